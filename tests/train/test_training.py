"""Each rule against a case worked out by hand, and a short run of each method on a real model."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from characters import ITEMS, Marker
from helpers import PETS, SCALE, SMALL_MODEL, Fixed, one, write
from safetensors.torch import load_file

import simworld as sw
from simworld.core.embeddings import EMBEDDER
from simworld.core.metrics import subjectivity
from simworld.minds.base import RunRequest
from simworld.store.calls import CallCache
from simworld.store.database import Database
from simworld.train import loop, orpo
from simworld.train.examples import choice_loss, orpo_loss
from simworld.train.salt import FieldSpace, SimilarPeople, best_scale, effective_options
from simworld.train.settings import Training
from simworld.validation.character.items import OPEN, item_personas, read_items

pytestmark = pytest.mark.model

SHORT = {"steps": 4, "batch": 2, "layers": 1, "held_out": 0.01}


def survey(size=400, seed=0):
    """Party foretells `a`. `b` copies `a` and `clue` gives it away, though no profile does."""
    rng = np.random.default_rng(seed)
    party = rng.choice(["Left", "Right"], size)
    a = np.where(rng.random(size) < np.where(party == "Left", 0.8, 0.3), "Yes", "No")
    table = pd.DataFrame({"id": np.arange(size) + 10_000 * seed, "party": party, "a": a, "b": a, "clue": a})
    questions = [{"id": id, "text": f"{id}?", "options": ["No", "Yes"]} for id in ("a", "b", "clue")]
    return sw.read_survey({"id": "id", "profile": ["party"], "questions": questions}, table)


def scores(adapter):
    return adapter.scores.drop_duplicates("metric", keep="last").set_index("metric")


def test_the_choice_loss_is_kl_over_the_options_alone():
    raw = torch.log(torch.tensor([0.02, 0.06, 0.02]))
    assert choice_loss(raw, np.array([0.5, 0.5, 0])).item() == pytest.approx(
        0.5 * math.log(2.5) + 0.5 * math.log(5 / 6)
    )
    assert choice_loss(raw, np.array([0, 1, 0])).item() == pytest.approx(-math.log(0.6))


def test_the_orpo_loss():
    # Per token, the chosen reply has probability 1/2 and so odds of 1, and the rejected one 3/4 and odds of 3.
    raw = torch.tensor([2 * math.log(0.5), 3 * math.log(0.75)])
    assert orpo_loss(raw, (2, 3), 0.1).item() == pytest.approx(math.log(2) + 0.1 * math.log(4), rel=1e-5)
    assert orpo_loss(torch.zeros(2), (1, 1), 0.1).isfinite()


def test_salts_radius_and_labels():
    half = np.array([0.5, 0.5, 0, 0])
    assert (subjectivity(half), effective_options(half)) == (pytest.approx(0.5), pytest.approx(2))
    # Sixteen people on a line, so the radius is the scale times the cube root of K_eff / 16.
    line = SimilarPeople(np.array([[0.0, 0], [1, 0], [3, 0]]), np.array([[4.0, 0, 0, 0], [1, 3, 0, 0], [0, 0, 8, 0]]))
    assert line.radius(2.2, half) == pytest.approx(1.1)
    assert line.label(0, 2.2, half).tolist() == [5 / 8, 3 / 8, 0, 0]
    assert line.label(0, 2.2, np.eye(4)[0]).tolist() == [1, 0, 0, 0]


def test_the_radius_is_wide_for_noise_and_narrow_for_signal():
    rng, places = np.random.default_rng(0), np.linspace(0, 1, 400)[:, None]
    noise, signal = rng.integers(0, 2, 400), (places[:, 0] * 8).astype(int) % 2
    assert (
        best_scale([SimilarPeople(places, np.eye(2)[noise])])
        > 4 * best_scale([SimilarPeople(places, np.eye(2)[signal])])
        > 0
    )


def test_neighbourhoods_keep_the_gap_of_the_field_that_matters_among_many_that_do_not():
    rng = np.random.default_rng(0)
    fields = {name: rng.choice(["high", "middling", "low"], 900) for name in ("age", "income", "height", "faith")}
    profiles = pd.DataFrame(fields | {"party": rng.choice(["Left", "Right"], 900), "country": "Chile"})
    is_left = (profiles["party"] == "Left").to_numpy()
    answers = np.eye(2)[(rng.random(900) < np.where(is_left, 0.8, 0.3)).astype(int)]
    people = SimilarPeople(FieldSpace(profiles, EMBEDDER).points(answers, np.arange(900)), answers)
    scale = best_scale([people])
    labels = np.array([people.label(n, scale, answers.mean(axis=0))[1] for n in range(900)])
    assert np.abs(labels - np.where(is_left, 0.8, 0.3)).mean() < 0.04


def test_pairs_and_the_rate_follow_the_verdicts():
    columns = ["item", "reply", "satisfied", "score"]
    own = pd.DataFrame(
        [
            [0, "bad", 0, 1],
            [0, "fair", 1, 3],
            [0, "?", np.nan, np.nan],
            [1, "poor", 0, 2],
            [2, "off", 0, 1],
            [2, "ok", 1, 3],
        ],
        columns=columns,
    )
    teacher = pd.DataFrame([[0, "best", 1, 5], [0, "worse", 0, 1], [3, "fine", 1, 4]], columns=columns)
    found = orpo.pairs(own, [teacher], seed=0)
    assert found == [(0, "best", "bad", 5), (2, "ok", "off", 3)]
    calls = [loop.Call("text", ())] * 3
    for method, rate in (("adaorpo", 0.8), ("orpo", 1)):
        dataset = orpo.preference_dataset(found, calls, len, Training(method=method))
        assert dataset.batch(0, np.random.default_rng(0))[1] == rate


@pytest.mark.parametrize("method", ["salt", "whole", "mixture", "adaorpo"])
def test_each_method_trains_a_real_model(method):
    if method == "adaorpo":
        own = {"data": ITEMS[:2], "held_out": 0.5, "judge": Marker(), "mind": {"max_tokens": 6, "temperature": 2}}
    else:
        own = {"data": survey(), "questions": ["a", "b"]} | ({"clusters": 2} if method == "mixture" else {})
    adapter = sw.train_adapter(method, SMALL_MODEL, "adapter", **SHORT | own)
    files = list(Path("adapter").rglob("*.safetensors"))
    assert len(files) == 1 + (method in ("whole", "mixture"))
    for file in files:
        assert all(each.any() and "layers.29." in name for name, each in load_file(file).items())
    assert scores(adapter)["value"].notna().any()
    assert "Held-out scores" in Path("adapter/README.md").read_text("utf-8")


@pytest.mark.parametrize("method", ["salt", "hard", "shares"])
def test_a_model_learns_each_partys_shares_and_a_study_reproduces_its_card(tiny, method, cli):
    past, fresh = survey(), survey(seed=1)
    settings = {"questions": "a", "by": "party", "steps": 80, "batch": 32, "mind": {"persona_last": True}}
    adapter = sw.train_adapter(method, tiny, "mine/adapter", past, held_out=fresh, **settings)
    found = scores(adapter).loc["group_tv"]
    assert found.value < 0.4 * found.baseline
    assert found.fit < 0.4 * found.baseline and found.fit != found.value
    assert adapter.verdict[0].startswith("The adapter is better than giving everyone the overall shares")
    untrained = sw.train_adapter(method, tiny, "untrained", past, held_out=fresh, **settings | {"steps": 0})
    assert untrained.verdict[1].startswith("The adapter is worse than a fit to the same people")
    assert untrained.verdict[2] in (untrained.folder / "README.md").read_text()
    run = sw.World(fresh.people, sw.Mind(model="hf:mine/adapter")).survey(fresh.questions[:2])
    match = run.evaluate(sw.DistributionMatch(fresh, by="party")).query(
        "metric == 'tv' and by == 'party' and group == 'all'"
    )
    assert one(match, question="a").value == pytest.approx(found.value, abs=1e-4)
    assert match.set_index("question")["basis"][["a", "b"]].tolist() == [
        "a model trained on 400 real answers, held-out people",
        "the model alone",
    ]
    assert one(run.evaluate(sw.DistributionMatch(past)), metric="tv", question="a").basis.endswith(", in-sample")
    strangers = replace(fresh, people=replace(fresh.people, source_ids=past.people.source_ids))
    assert "may be in-sample" in one(run.evaluate(sw.DistributionMatch(strangers)), metric="tv", question="a").basis
    assert run.mind["settings"] == {"model": "hf:mine/adapter"}


def test_whole_respondents_keep_the_marginals_and_link_the_answers(tiny):
    loud = {"earlier": "{{ earlier[-1][1] * 12 }}"}  # a model this small would miss one word
    fresh, settings = survey(seed=1), {"questions": ["a", "b"], "steps": 120, "mind": {"templates": loud}}
    adapter = sw.train_adapter("whole", tiny, "adapter", survey(), **settings)
    runs = [
        sw.World(fresh.people, sw.Mind(model=adapter.model, coherent=each)).survey(
            fresh.questions[:2], compare_with=fresh
        )
        for each in (False, True)
    ]
    single, whole = (one(run.evaluate(sw.Coherence()), metric="correlation_error").value for run in runs)
    assert whole < single / 2
    assert runs[0].probabilities()["probability"].tolist() == pytest.approx(
        runs[1].probabilities()["probability"].tolist(), abs=1e-4
    )
    assert "to within 0.000" in runs[1].notes[-1]
    wanted = runs[1].probabilities(option="Yes")["probability"].mean()
    assert (runs[1].answers()["answer"] == "Yes").mean() == pytest.approx(wanted, abs=0.06)


def test_a_mixture_routes_by_other_answers_and_never_by_those_asked(tiny):
    fresh, settings = survey(seed=1), {"questions": "a", "cluster_on": "clue", "clusters": 2, "steps": 40}
    adapter = sw.train_adapter("mixture", tiny, "adapter", survey(), **settings)
    assert scores(adapter).fit["accuracy"] == 1  # the fit is told the clue too
    world = sw.World(fresh.people, sw.Mind(model=adapter.model))
    helped, blind = (
        world.survey(asked).evaluate(sw.PersonMatch()) for asked in (fresh.questions["a"], fresh.questions)
    )
    assert one(helped, metric="accuracy", question="a").value == 1
    assert 0.55 < one(blind, metric="accuracy", question="a").value < 0.75


def test_a_mixture_of_one_cluster_can_be_used(tiny):
    adapter = sw.train_adapter("mixture", tiny, "adapter", survey(), questions="a", clusters=1, **SHORT)
    run = sw.World(survey(8).people, sw.Mind(model=adapter.model)).survey(survey().questions["a"])
    assert set(run.answers()["status"]) == {"ok"}


def test_a_mixture_can_cluster_by_writing(tiny):
    table = pd.DataFrame({"why": ["I love my dogs.", "Taxes are too high."] * 20, "a": ["Yes", "No"] * 20})
    questions = [{"id": "why", "text": "Why?"}, {"id": "a", "text": "a?", "options": ["No", "Yes"]}]
    data = sw.read_survey({"questions": questions}, table)
    adapter = sw.train_adapter("mixture", tiny, "adapter", data, cluster_on="why", clusters=2, steps=30)
    assert scores(adapter).value["accuracy"] == 1


def test_an_interrupted_training_resumes_to_the_same_weights(tiny, toy, cli, monkeypatch):
    def command(folder, *more):
        settings = ["steps=6", "check_every=3", "batch=4", "questions=[tax, pet]", *more]
        return cli(
            "train",
            "whole",
            "--model",
            tiny,
            "--data",
            "toy.yaml",
            "--held-out",
            0.02,
            "-o",
            folder,
            *(part for each in settings for part in ("--set", each)),
        )

    assert command("whole").status == 0
    with monkeypatch.context() as patch:
        patch.setattr(
            loop, "schedule", lambda step, steps, real=loop.schedule: real(step, steps) if step < 4 else _stop()
        )
        assert "same command again" in command("cut").err
    with pytest.raises(sw.InputError, match="not finished"):
        sw.World(toy.people, sw.Mind(model="hf:cut")).survey([SCALE, PETS])
    assert "other data or settings" in command("cut", "seed=1").err
    assert command("cut").status == command("cut").status == 0
    for name in ("adapter_model.safetensors", "sequential/adapter_model.safetensors"):
        torch.testing.assert_close(load_file(f"cut/{name}"), load_file(f"whole/{name}"))
    assert {row["step"] for row in json.loads(Path("cut/card.json").read_bytes())["scores"]} == {3, 6}
    assert "p0001" not in Path("cut/card.json").read_text("utf-8")


def _stop():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["salt", "--model", "openai:x"], "only a local model"),
        (["dpo"], "'salt', 'hard'"),
        (["shares"], "Say which groups"),
        (["hard", "--set", "radius=1"], "'radius' does nothing in `hard`"),
        (["hard", "--set", "questions=taks"], "no question 'taks'"),
        (["hard", "--held-out", "toy.yaml"], "600 of the held-out people"),
        (["whole", "--set", "steps=3"], "Take at least 4"),
        (["hard", "-o", "."], "is there already"),
    ],
)
def test_a_bad_training_is_refused_before_a_model_loads(toy, cli, arguments, message):
    result = cli("train", arguments[0], "--model", "hf:none", "--data", "toy.yaml", "-o", "out", *arguments[1:])
    assert (result.status, message in result.err) == (2, True), result.err


def test_whole_distributions_are_scored_person_by_person():
    write("balls.csv", "id;lo;mid;hi\n1;2;2;6\n2;5;5;\n3;;;\n")
    question = {
        "id": "tax",
        "text": SCALE.text,
        "ordered": True,
        "distribution": dict(zip(["lo", "mid", "hi"], SCALE.options, strict=True)),
    }
    real = sw.read_survey({"data": "balls.csv", "id": "id", "questions": [question]})
    assert real.people.recorded["tax"][[0, 2]].tolist() == [2, -1]
    found = (
        sw.World(real.people, Fixed(tax=[0.2, 0.2, 0.6]))
        .survey(SCALE, compare_with=real)
        .evaluate(sw.DistributionMatch())
    )
    row = one(found, metric="person_tv", question="tax")
    assert (row.value, row.baseline, row.n) == (pytest.approx(0.3), pytest.approx(0.3), 2)
    assert one(found, metric="tv", question="tax").value == pytest.approx(0.3)


def test_a_teacher_is_asked_only_until_it_is_satisfactory_and_never_again_for_the_character_test(server):
    teacher = sw.Mind(**server.model)
    sw.check_character(teacher, ITEMS, judge=Marker())
    sent, log = len(server.requests), CallCache(Database("simworld.db"))
    ready = teacher.prepare(RunRequest(item_personas(items := read_items(ITEMS)), sw.Questions(OPEN), log))

    def judge(asked, replies):
        return pd.DataFrame({"satisfied": [float(each is not items[1]) for each in asked], "score": 3.0})

    found = orpo.taught(ready, items, np.arange(1, len(items)), judge, Training(method="orpo", samples=3))
    assert found["item"].tolist() == [*range(1, len(items)), 1, 1]
    assert len(server.requests) == sent + 2


def test_an_adapters_influence_is_measured_after_the_lead_that_it_was_trained_with(tiny):
    data = survey()
    mind = sw.Mind(data, sw.train_adapter("hard", tiny, "adapter", data, **SHORT).model, max_tokens=2)
    run = sw.World(data.people.sample(2), mind).deliberate(data.questions["a"], arms="debate", rounds=1)
    prompts = run.query("SELECT prompt FROM v_calls")["prompt"]
    assert len(prompts) > 30 and not prompts.str.contains("convinces me").any()
