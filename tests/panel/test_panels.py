import re

import numpy as np
import pandas as pd
import pytest
from helpers import SCALE, Fixed, one, personas, write
from server import options_in

import simworld as sw

TOPICS = ["higher taxes", "a new airport", "free buses", "a longer school day"]
PROMPTS = [f"Should we have {topic}?" for topic in TOPICS]
NEW = "Should we have a carbon tax?"


def people():
    """Two thirds are for everything and a third against, and a few of each live on the island."""
    return sw.Population.of(
        {"camp": "Blue" if n % 3 else "Red", "home": "Island" if n > 27 else "Town"} for n in range(30)
    )


def partisan(prompt):
    topic = re.search(r"Should we have (.*)\?", prompt)
    if "Sum up" in prompt or "A panel will be" in prompt:
        return None
    return f"I {'support' if 'Blue' in prompt else 'oppose'} {topic[1]}."


@pytest.fixture
def pool(server):
    server.says = partisan
    return sw.World(people(), sw.Mind(**server.model)).pool(prompts=PROMPTS)


@pytest.mark.model
def test_seats_follow_the_camps_and_cost_k_generations_and_a_synthesis(pool, server):
    server.requests.clear()
    panel = pool.ask(NEW, k=3)
    assert len(server.requests) == 3 + 1
    assert sorted(panel.voices["reply"]) == ["I oppose a carbon tax.", *["I support a carbon tax."] * 2]
    assert (panel.make_up.query("field == 'camp'")["share"].round(9) == 1).all()
    assert panel.minorities == {"home: Island": pytest.approx(2 / 30)}
    assert all(text in str(panel) for text in ("the pool of 30", "going by predicted viewpoints", "Island (7%)"))
    shares = panel.run.query("SELECT sum(share) AS seat FROM v_seats WHERE run_id = :run_id GROUP BY member_id")
    assert shares["seat"].tolist() == pytest.approx([0.1] * 30)
    assert pool.members(NEW, 3).source_ids.tolist() == panel.members.source_ids.tolist()
    assert len(sw.World(panel.members, Fixed()).deliberate(SCALE, rounds=1).people) == 3
    assert '"Speakers"' in sw.load_run(panel.run.id).report("panel.html").read_text("utf-8")


@pytest.mark.model
def test_a_pool_of_any_size_costs_the_same_and_is_paid_for_once(server):
    server.says = partisan
    world = sw.World(people(), sw.Mind(**server.model))
    first = world.pool(150, PROMPTS[:2])
    server.requests.clear()
    assert world.pool(150, PROMPTS[:2]).run.id == sw.load_pool().run.id == first.run.id
    sw.load_pool().ask(NEW, k=3, quote=True)
    assert len(server.requests) == 3
    assert world.pool(5, PROMPTS[:2]).run.id != first.run.id


@pytest.mark.model
def test_the_check_finds_a_question_that_divides_people_in_a_new_way(server):
    server.says = partisan
    crowd = sw.Population.of({"camp": "Blue", "n": n} for n in range(12))
    pool = sw.World(crowd, sw.Mind(**server.model, cache=False)).pool(prompts=PROMPTS)
    assert pool.ask(NEW, k=2, check=True).verdict.satisfied
    server.says = lambda prompt: "I support it." if re.search(r"n: [0-5]\.", prompt) else "I oppose it."
    panel = pool.ask(NEW, k=2, check=True, quote=True)
    assert (panel.verdict.satisfied, panel.verdict.witness.voters) == (False, list(range(6, 12)))
    assert "it fails" in panel.notes[-1]


@pytest.mark.model
def test_the_space_separates_stances_and_the_predictor_is_tested_on_held_out_prompts(pool):
    distances = pool.viewpoints(NEW).distances()
    assert distances[0, 1] > 1.2 > 0.3 > distances[1, 2]
    scores = pool.test(k=3)
    assert one(scores, metric="distance_correlation").value > 0.95
    assert one(scores, group="routed").value == 1 > one(scores, group="random").value


@pytest.mark.model
def test_replies_that_are_noise_are_not_predicted(server):
    words = ["rain", "piano", "football", "soup", "Venus", "taxes", "horses", "glass"]
    rng = np.random.default_rng(0)
    server.says = lambda prompt: f"I think of {rng.choice(words)}."
    pool = sw.World(personas(25), sw.Mind(**server.model, concurrency=1)).pool(prompts=PROMPTS)
    assert abs(one(pool.test(3), metric="distance_correlation").value) < 0.1


@pytest.mark.model
def test_personas_speak_from_their_own_or_the_fits_answers_and_are_routed_by_them(server, toy):
    server.says = lambda prompt: "No, I oppose it." if "Disagree" in prompt else "Yes, I support it."
    prompts = ["Should taxes on fuel rise?", "Should income taxes rise?", "Are taxes too low?"]
    for crowd in (toy.people.sample(20), personas(20)):
        pool = sw.World(crowd, sw.Mind(toy, **server.model)).pool(prompts=prompts)
        assert "Your earlier answers:\nShould taxes rise? " in server.prompts[-1]
        assert pool.ask("Should taxes on land rise?", k=4, check=True, quote=True).verdict.satisfied


@pytest.mark.model
@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("Two voices support a carbon tax [{0}][{1}]. One opposes a carbon tax. [{2}]", None),
        ("Two voices support a carbon tax [{0}, {1}].", "leaves out voice"),
        ("Some support a carbon tax [{0}][{1}][{2}]. It is a good idea.", "cites no voice"),
        ("Some 80% support a carbon tax [{0}][{1}][{2}].", "'80' is in none"),
        ('They call a carbon tax "daylight robbery" [{0}][{1}][{2}].', "'daylight robbery' is in none"),
        ("I oppose a carbon tax [{0}][{1}]. I support a carbon tax [{2}].", "not what the voices"),
        ("The panel supports a carbon tax [{0}][{1}][{2}].", "only for what that voice did not say"),
        ("Some support a carbon tax, as Sweden has one [{0}][{1}]. One opposes it [{2}].", "'Sweden' is in none"),
        ("2 of the 3 support a U.S. carbon tax [{0}][{1}]. One opposes a carbon tax [{2}].", None),
        ("Penguins are fine swimmers [{0}][{1}][{2}].", "not what the voices"),
    ],
)
def test_a_synthesis_that_invents_is_replaced_by_quotes(pool, server, written, fault):
    def says(prompt):
        seats = [seat for side in ("support", "oppose") for seat in re.findall(rf"\[(\d)\] I {side}", prompt)]
        return partisan(prompt) or written.format(*seats)

    server.says = says
    panel = pool.ask(NEW, k=3)
    assert panel.synthesis.startswith("“I ") == bool(fault)
    assert (fault or "written by the model") in panel.notes[1]
    assert all(f"[{seat}]" in panel.synthesis for seat in (1, 2, 3))


@pytest.mark.model
def test_the_pool_is_narrowed_by_a_filter_or_by_the_model(pool, server):
    assert set(pool.ask(NEW, k=2, where={"camp": "red"}).voices["reply"]) == {"I oppose a carbon tax."}
    server.says = lambda prompt: partisan(prompt) or '```json\n{"Home": ["island"], "camp": []}\n```'
    assert "the 2 whose Home is island, as the model chose" in pool.ask(NEW, k=2, where="auto").notes[0]
    with pytest.raises(sw.InputError, match="3 seats cannot be filled from 2"):
        pool.ask(NEW, k=3, where="auto")
    server.says = lambda prompt: '{"home": ["Mars"]}'
    with pytest.raises(sw.InputError, match=r"cannot be used.*no value 'Mars'"):
        pool.ask("Should we have rain?", where="auto")


@pytest.mark.model
def test_a_failed_voice_is_shown_and_a_stopped_panel_resumes(pool, server, cli):
    server.says = lambda prompt: " " if "Red" in prompt else partisan(prompt)
    server.fault = lambda body: (401, "no", {}) if "Sum up" in str(body) else None
    assert cli("panel", NEW, "-k", 3).status == 1
    server.fault = lambda body: None
    server.requests.clear()
    result = cli("resume")
    assert (result.status, len(server.requests)) == (0, 1)
    assert "gave no usable reply, so those people go unheard" in result.out


@pytest.mark.model
def test_the_command_prepares_a_pool_from_a_study_once(server, toy, cli):
    assert "--study" in cli("panel", NEW).err
    questions = [{"id": f"q{n}", "text": text} for n, text in enumerate(PROMPTS[:2])]
    write(
        "study.yaml", {"population": {"survey": "toy.yaml", "size": 12}, "questions": questions, "mind": server.model}
    )
    assert (cli("panel", NEW, "-k", 50, "--study", "study.yaml").status, server.requests) == (2, [])
    for calls in (24 + 3, 0):
        server.requests.clear()
        result = cli("panel", NEW, "-k", 2, "--study", "study.yaml", "--where", "party=Left", "--json").json
        assert (len(server.requests), len(result["voices"])) == (calls, 2)
    assert "whose party is Left" in result["included"]


@pytest.mark.model
def test_langchain_can_call_a_panel(pool):
    assert (pool.as_runnable(3, quote=True) | (lambda panel: len(panel.voices))).invoke(NEW) == 3
    assert "I oppose a carbon tax." in pool.as_tool(3).invoke({"question": NEW})


def test_representatives_from_a_surveys_predicted_answers(toy):
    crowd = sw.Population.of({"party": party, "weight": w} for party, w in [("Left", 3), ("Right", 1)] * 10)
    chosen = sw.World(crowd, sw.Mind(toy)).survey(SCALE).representatives(4)
    assert sorted(chosen.profiles["party"]) == ["Left", "Left", "Left", "Right"]


@pytest.mark.model
def test_someone_who_weighs_four_seats_holds_four(server):
    server.says = partisan
    crowd = sw.Population.of([{"camp": "Blue", "weight": 80}, *[{"camp": "Red", "weight": 2}] * 10]).where(
        camp=["Blue", "Red"]
    )
    panel = sw.World(crowd, sw.Mind(**server.model)).pool(prompts=PROMPTS).ask(NEW, k=5, check=True, quote=True)
    assert (panel.voices["persona_id"].tolist().count(0), panel.verdict.satisfied) == (4, True)
    assert "only those whose camp is Blue or Red" in panel.notes[0]
    panel.run.report("heavy.html")


@pytest.mark.model
def test_a_pool_that_failed_is_not_kept(server):
    server.says = lambda prompt: " "
    world = sw.World(personas(3), sw.Mind(**server.model))
    with pytest.raises(sw.RunStopped, match="3 of 3 answers to 'p1' failed: the reply is empty"):
        world.pool(prompts=PROMPTS)
    server.says = partisan
    assert world.pool(prompts=PROMPTS).ask(NEW, k=1, quote=True).synthesis == "“I oppose a carbon tax.” [1]"


@pytest.mark.model
def test_leanings_give_a_model_that_agrees_with_everything_the_forecasts_split_and_seats_follow_it(server):
    """A third are for each plan. The model says whatever it is reminded of, and otherwise yes."""

    def says(prompt):
        if "Answer in your own words" in prompt:
            topic = re.findall(r"Should we have (.*)\?", prompt)[-1]
            return f"No, I oppose {topic}." if 'answer is "No"' in prompt else f"Yes, I support {topic}."

    def odds(prompt):
        yes = 99 if "Raise it" in prompt else 1
        return {letter: yes if label == "Yes" else 100 - yes for letter, label in options_in(prompt).items()}

    server.says, server.odds, server.forecast = says, odds, lambda prompt, group: {"A": 2, "B": 1}
    table = pd.DataFrame({"age": range(20, 50), "tax": ["Raise it", "Cut it", "Cut it"] * 10})
    related = {"id": "tax", "text": "What should be done with the tax on petrol?", "options": ["Cut it", "Raise it"]}
    survey = sw.read_survey({"profile": ["age"], "questions": [related]}, table)
    world = sw.World(survey.people, sw.Mind(**server.model))
    plain, pool = (world.pool(prompts=PROMPTS, leanings=each) for each in (None, True))
    assert not plain.run.answers()["answer"].str.startswith("No").any()
    assert pool.run.answers()["answer"].str.startswith("No").mean() == pytest.approx(2 / 3, abs=0.12)
    assert one(pool.test(3), metric="distance_correlation").value > 0.9
    panel = sw.load_pool().ask(NEW, k=3, check=True)
    yes = panel.run.answers()["answer"].str.startswith("Yes")
    assert (yes == (table["tax"] == "Raise it")).mean() > 0.9 and panel.verdict
    assert sorted(reply[:2] for reply in panel.voices["reply"]) == ["No", "No", "Ye"]
    assert "the split is only a forecast" in str(panel)
    assert panel.members.questions.ids == pool.members(NEW, 3).questions.ids == pool.people.questions.ids
    assert list(panel.members.recorded) == ["tax"]
    server.says = lambda prompt: "Rents."
    for text in ("What worries you most?", "Can you describe your street?"):
        assert "too few earlier replies" in str(pool.ask(text, k=2))


@pytest.mark.model
def test_no_leaning_overrules_real_answers_to_the_same_question(server):
    def says(prompt):
        if "Answer in your own words" in prompt:
            return "No, never." if re.search(r"carbon tax\?.*No|answer is .No", prompt) else "Yes, do."

    server.says, server.forecast = says, lambda prompt, group: {"A": 2, "B": 1}
    table = pd.DataFrame({"age": range(20, 50), "tax": ["Yes"] * 27 + ["No"] * 3})
    same = {"id": "tax", "text": "Do you think we need a carbon tax?", "options": ["No", "Yes"]}
    people = sw.read_survey({"profile": ["age"], "questions": [same]}, table).people
    panel = sw.World(people, sw.Mind(**server.model)).pool(prompts=PROMPTS, leanings=True).ask(NEW, k=3, check=True)
    assert panel.run.answers()["answer"].str.split(",").str[0].tolist() == table["tax"].tolist()
    assert "only a forecast" not in str(panel)
