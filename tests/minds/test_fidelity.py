"""Pilots, new questions, intervals and whole respondents, on invented people whose true chances are known."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, one, personas, stored, write
from server import options_in
from statements import OPTIONS, STATEMENTS, frame, question, survey

import simworld as sw
from simworld.core.metrics import cronbach_alpha, subjectivity
from simworld.survey.subgroups import Subgroups, composition
from simworld.survey.weights import ipf


def piloted(rows, size, id="s5"):
    return rows.assign(**{id: rows[id].where(rows.index < size)})


def profiles(rows):
    return sw.Population.of(rows[["party", "town"]].to_dict("records"))


@pytest.fixture(scope="module")
def everyone():
    return survey(frame())


@pytest.mark.model
def test_questions_are_listed_by_kind_before_the_run(cli, server):
    piloted(frame(300), 40).to_csv("all.csv", index=False)
    write(
        "all.yaml",
        {"data": "all.csv", "date": "May 2024", "profile": ["party"], "questions": [question(id) for id in STATEMENTS]},
    )
    asked = [
        "s0",
        "s5",
        question("s1", id="again", text="Other words?", same_as="s1"),
        question("s2", id="fresh", text="New?"),
    ]
    result = cli(
        "run",
        write(
            "study.yaml",
            {"population": {"survey": "all.yaml"}, "questions": asked, "mind": {"fit": "all.yaml", **server.model}},
        ),
    )
    listed = result.err.splitlines()[:4]
    assert [line.split()[0].rstrip(":") for line in listed] == ["Known", "Piloted", "Reworded", "New"]
    assert listed[1] == "Piloted (a pilot of 40): 's5'"
    assert "Estimates hold for May 2024" in result.out
    assert len(re.findall(r"(such estimates missed by|expected to miss by about) 0\.\d\d overall", result.out)) == 2


@pytest.mark.slow
def test_a_pilot_beats_its_own_crosstab_even_for_personas_with_only_a_profile(everyone):
    for use_answers in (True, False):
        table = sw.backtest(everyone, "pilot", pilot=40, draws=2, use_answers=use_answers).table["group_tv"]
        assert table["simworld"] < 0.65 * table["the fit's own crosstab"]
        assert table["simworld"] < min(table["logistic regression"], table["overall shares"])


def test_a_pilot_may_be_a_file_of_other_people_who_share_some_columns(everyone):
    past, pilot = (
        survey(frame().drop(columns="s5")),
        survey(frame(150, seed=1)[["id", "party", "town", "s0", "s1", "s5"]]),
    )
    run = sw.World(past.people, sw.Mind(fit=[past, pilot])).survey(pilot.questions["s5"])
    row = one(
        run.evaluate(sw.DistributionMatch(everyone, by="party")), metric="tv", question="s5", by="party", group="all"
    )
    assert (row.basis, row.value < 0.08) == ("a pilot of 150, held-out people", True)
    persons = one(run.evaluate(sw.PersonMatch(everyone)), metric="log_loss", question="s5")
    assert persons.value < 0.85 * persons.baseline


@pytest.mark.model
def test_scrambling_held_out_answers_changes_no_piloted_new_or_coherent_prediction():
    mind = sw.Mind(fit=survey(piloted(frame(400).drop(columns="s2"), 60)), coherent=True, new_questions="estimate")
    rows = frame(150, seed=1)
    scrambled = rows.assign(**{id: rows[id].to_numpy()[::-1] for id in ("s0", "s2", "s5")})
    first, second = (
        sw.World(s.people, mind).survey([s.questions[id] for id in ("s0", "s2", "s5")])
        for s in map(survey, (rows, scrambled))
    )
    assert [about["kind"] for about in first.mind["questions"].values()] == ["known", "new", "piloted"]
    assert stored(first) == stored(second)


def widths(run, **where):
    shares = run.shares(**where)
    return (shares["high"] - shares["low"]).to_numpy()


def test_more_personas_do_not_shrink_an_interval_past_the_real_data():
    fit = survey(frame(400))
    few, many, same = (
        sw.World(people, sw.Mind(fit=fit)).survey(fit.questions["s5"])
        for people in (fit.people.sample(10), fit.people.sample(20_000), fit.people)
    )
    assert same.shares()["worth"].tolist() == pytest.approx([400] * 3, rel=0.01)
    assert (widths(many) >= 0.98 * widths(same)).all()
    assert widths(few).mean() > 1.5 * widths(many).mean()
    # The parties differ widely, so each borrows little from the other, and that mostly for the middle option.
    own = frame(400)["party"].value_counts().sort_index().repeat(3).to_numpy()
    assert (same.shares(by="party")["worth"] / own).between(0.95, 1.3).all()


def test_weights_and_a_design_effect_widen_intervals():
    rows = frame(400).assign(w=[1, 3] * 200)
    for more, worth in (({"weight": "w"}, 320), ({"weight": "w", "design_effect": 2}, 200)):
        fit = survey(rows, **more)
        assert sw.World(fit.people, sw.Mind(fit=fit)).survey(fit.questions[0]).shares()["worth"][0] == pytest.approx(
            worth, rel=0.01
        )


@pytest.mark.slow
def test_a_pilots_intervals_gain_from_prediction_and_mostly_hold_the_truth(everyone):
    held = []
    for seed in range(8):
        fit = survey(piloted(frame().sample(frac=1, random_state=seed, ignore_index=True), 100))
        run = sw.World(fit.people, sw.Mind(fit=fit)).survey(fit.questions["s5"])
        assert 110 < run.shares()["worth"][0] < 300
        real = sw.DistributionMatch(everyone, by="party").shares(run)[["group", "option", "real"]]
        shares = run.shares(by="party").merge(real)
        held += shares["real"].between(shares["low"], shares["high"]).tolist()
        assert (shares["error"] < 0.15).all()
    assert np.mean(held) >= 0.85


def test_a_groups_make_up_is_a_share_of_that_group(everyone):
    groups = Subgroups.of(everyone.people, ["party", "town"])
    shares = composition(groups.members(everyone.people), everyone.people.weights)
    assert np.diag(shares) == pytest.approx(1)
    assert shares[:, groups.within("town")].sum(axis=1) == pytest.approx(1)


def test_what_no_real_data_supports_has_no_interval(toy):
    assert np.isnan(widths(sw.World(personas(5), Fixed()).survey(toy.questions))).all()
    assert np.isnan(widths(sw.World(toy.people, sw.Mind(fit=toy)).survey(toy.questions), by="town")).all()


def flattening_model(prompt):
    """Knows every statement, but loves to agree, and shows a tenth of the real gap between the parties."""
    found = re.search(r"Statement (\S+) (\S+)\?", prompt)
    level, lean = map(float, found.groups()) if found else (0, 0)
    slope = 1.5 + 0.5 * level + 0.06 * lean * (("party: Left" in prompt) - ("party: Right" in prompt))
    return {letter: np.exp(slope * OPTIONS.index(label)) for letter, label in options_in(prompt).items()}


@pytest.mark.model
def test_new_questions_correct_a_models_bias_and_restore_the_gaps_that_it_flattens(everyone, server):
    server.odds = flattening_model
    table = sw.backtest(everyone, "blocks", by="party", readout="logprobs", **server.model).table
    assert table["group_tv"]["simworld"] < 0.5 * table["group_tv"][["model alone", "uniform guess"]].min()
    assert table["group_tv"]["simworld"] < table["group_tv"]["simworld, no model"]
    assert table["gap_size"]["model alone"] < 0.15 < 0.7 < table["gap_size"]["simworld"] < 1.3
    paid = len(server.requests)
    sw.backtest(everyone, "blocks", by="party", readout="logprobs", **server.model)
    assert len(server.requests) == paid


@pytest.mark.model
def test_a_new_question_costs_calls_per_segment_carries_its_error_and_resumes(everyone, server):
    server.odds = flattening_model
    past, asked = survey(frame().drop(columns="s5")), everyone.questions["s5"]
    with pytest.raises(sw.RunStopped):
        sw.World(past.people, sw.Mind(fit=past, budget={"calls": 9}, readout="logprobs", **server.model)).survey(asked)
    run = sw.resume(calls=1000)
    assert len(server.requests) == 12 * 2 * 2
    shares = run.shares(by="party").merge(
        sw.DistributionMatch(everyone, by="party").shares(run)[["group", "option", "real"]]
    )
    assert shares["real"].between(shares["low"], shares["high"]).all()
    assert shares["error"].between(0.01, 0.15).all()
    assert run.mind["questions"]["s5"]["segments"] == ["party"]


def test_projection_matches_its_worked_case():
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    weights = ipf(rows, np.array([0.4, 0.1, 0.1, 0.4]), [np.array([0.7, 0.3]), np.array([0.6, 0.4])])
    assert weights == pytest.approx([0.545695, 0.154305, 0.054305, 0.245695], abs=1e-6)


def test_alpha_and_subjectivity_match_their_definitions():
    answers = np.random.default_rng(0).normal(size=(50, 1)) + np.random.default_rng(1).normal(size=(50, 4))
    by_hand = 4 / 3 * (1 - answers.var(axis=0).sum() / answers.sum(axis=1).var())
    assert cronbach_alpha(np.cov(answers.T)) == pytest.approx(by_hand)
    assert subjectivity(np.array([0.5, 0.5, 0, 0])) == pytest.approx(0.5)


@pytest.mark.slow
def test_coherent_personas_correlate_as_real_ones_do_and_keep_their_shares(everyone):
    people, real = profiles(frame(1500, seed=1)), survey(frame(4000, seed=2))
    run, again, apart = (
        sw.World(people, sw.Mind(fit=everyone, coherent=coherent), batch_size=size).survey(everyone.questions)
        for coherent, size in ((True, None), (True, 400), (False, None))
    )
    assert stored(run) == stored(again)
    assert run.probabilities()["probability"].equals(apart.probabilities()["probability"])
    scores = run.evaluate(sw.Coherence(real))
    assert (scores["value"] < scores["baseline"] / 3).all()
    assert one(apart.evaluate(sw.Coherence(real)), metric="correlation_error").value == pytest.approx(
        scores["baseline"][0], rel=0.1
    )
    shares = run.shares()
    assert (shares["share"] - shares["drawn"]).abs().groupby(shares["question"]).sum().max() / 2 < 0.01


def test_coherence_links_unordered_questions_and_ticks():
    rng = np.random.default_rng(0)
    pet = rng.choice(["Cat", "Dog", "Fish"], 900)
    rows = pd.DataFrame({"pet": pet, "lead": (pet == "Dog") * 1, "tank": (pet == "Fish") * 1})
    owns = {"id": "own", "text": "Own?", "type": "multi", "columns": {"lead": "Lead", "tank": "Tank"}}
    real = sw.read_survey({"questions": [{"id": "pet", "text": "Pet?", "options": ["Cat", "Dog", "Fish"]}, owns]}, rows)
    answers = sw.World(personas(300), sw.Mind(fit=real, coherent=True)).survey(real.questions).answers()
    wide = answers.pivot(index="persona_id", columns="item", values="answer")
    assert ((wide[""] == "Dog") == (wide["Lead"] == "Selected")).mean() > 0.85


def test_person_scores_against_a_case_worked_by_hand():
    real = survey(
        pd.DataFrame(
            {"id": list("abcd"), "party": "Left", "town": "Ash", "s0": ["Agree", "Agree", "Agree", "Disagree"]}
        )
    )
    scores = sw.World(real.people, Fixed(s0=[0.4, 0.35, 0.25])).survey(real.questions).evaluate(sw.PersonMatch())
    rows = scores.query("question == 's0'").set_index("metric")
    assert rows["value"].to_dict() == pytest.approx(
        {"accuracy": 0.25, "ordinal_alignment": 0.5, "log_loss": -np.log(0.25**3 * 0.4) / 4}
    )
    assert rows["baseline"][["accuracy", "ordinal_alignment"]].tolist() == [0.75, 0.75]


@pytest.mark.slow
def test_flattening_tells_a_faithful_mind_from_a_flat_one_and_a_backward_one(everyone):
    def scores(mind, people=everyone.people):
        run = sw.World(people, mind).survey(everyone.questions)
        return run.evaluate(sw.Flattening(everyone, by="party")).query("question == 'all'").set_index("metric")["value"]

    swapped = frame().replace({"Left": "Right", "Right": "Left"})
    faithful, flat, backward = (
        scores(sw.Mind(fit=survey(frame(seed=1)))),
        scores(Fixed(s0=[0, 0, 1])),
        scores(sw.Mind(fit=survey(swapped))),
    )
    assert faithful.tolist() == pytest.approx([1, 1, 1, 0], abs=0.15)
    assert flat[["between_variance", "gap_size", "reversed_gaps"]].tolist() == pytest.approx([0, 0, 0], abs=1e-9)
    assert backward[["gap_size", "reversed_gaps"]].tolist() == pytest.approx([-1, 1], abs=0.1)


def test_scores_are_split_by_subjectivity(everyone):
    scores = sw.World(personas(2), Fixed()).survey(everyone.questions).evaluate(sw.Subjectivity(everyone))
    assert one(scores, group="more divided").value < one(scores, group="more agreed").value
    assert one(scores, question="s0").value == pytest.approx(
        subjectivity(frame()["s0"].value_counts(normalize=True).to_numpy())
    )


def test_segments_keep_the_field_that_matters_and_its_real_shares(everyone, toy):
    fields = sw.choose_segments(everyone)
    segments = everyone.people.segments(fields)
    assert list(fields) == ["party"]
    assert dict(zip(segments.column("party"), segments.weights, strict=True)) == pytest.approx(
        frame()["party"].value_counts(normalize=True).to_dict()
    )
    run = sw.run_study(
        write(
            "study.yaml",
            {
                "population": {"survey": "toy.yaml", "segments": "auto"},
                "mind": {"fit": "toy.yaml"},
                "compare_with": "toy.yaml",
            },
        )
    )
    assert len(run.people) == 2
    assert one(run.evaluate(), metric="tv", question="all", by="").value < 0.01


@pytest.mark.model
def test_free_text_is_rated_by_similarity(server):
    asked = sw.Question(id="trip", text="How do you get to work?", options=["Car", "Bicycle", "Train"])
    server.says = lambda prompt: "I cycle on my bike." if "Left" in prompt else "I take the railway."
    run = sw.World(personas(2), sw.Mind(**server.model, readout="similarity")).survey(asked)
    chances = run.probabilities().pivot(index="persona_id", columns="option", values="probability")
    assert chances.idxmax(axis=1).tolist() == ["Bicycle", "Train"]
    assert (chances > 0).all(axis=None)
    assert not any("Bicycle" in prompt for prompt in server.prompts)


def test_a_saved_mind_gives_the_same_answers(toy, cli):
    mind = sw.Mind(fit=toy, coherent=True, templates={"persona": "Me."})
    loaded = sw.Mind.load(mind.save("toy.mind"))
    assert (loaded.settings, loaded.templates) == (mind.settings, mind.templates)
    from_study = sw.run_study(write("study.yaml", {"population": {"survey": "toy.yaml"}, "mind": {"load": "toy.mind"}}))
    assert stored(from_study) == stored(sw.World(toy.people, mind).survey(toy.questions))
    for content in (b"", b"text", Path("toy.mind").read_bytes()[:200], toy.to_bytes()):
        Path("bad.mind").write_bytes(content)
        with pytest.raises(sw.InputError, match=r"bad\.mind"):
            sw.Mind.load("bad.mind")


def test_backtest_of_people_and_of_a_later_wave(toy, cli):
    result = cli("backtest", "toy.yaml", "--json", "-o", "test.html")
    loss = pd.DataFrame(result.json["scores"]).query("metric == 'log_loss'").set_index("predictor")["value"]
    assert loss["simworld"] < loss["overall shares"] < loss["uniform guess"]
    assert "sampling floor" in Path("test.html").read_text()
    pd.read_csv("toy.csv").assign(tax=3).to_csv("later.csv", index=False)
    write("later.yaml", Path("toy.yaml").read_text().replace("toy.csv", "later.csv"))
    details = pd.DataFrame(cli("backtest", "toy.yaml", "--later", "later.yaml", "--json").json["details"])
    assert (
        one(details, predictor="simworld", question="pet").tv
        < 0.01
        < 0.5
        < one(details, predictor="simworld", question="tax").tv
    )


@pytest.mark.parametrize(
    "arguments", [["--hold-out", "wave"], ["--hold-out", "blocks"], ["--pilot", 500], ["--by", "shoe"]]
)
def test_a_backtest_that_cannot_be_done_says_why(toy, cli, arguments):
    assert cli("backtest", "toy.yaml", *arguments).status == 2
