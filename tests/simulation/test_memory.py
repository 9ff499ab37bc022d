"""What a prompt holds, and opinion that outlasts it."""

import numpy as np
import pytest
from helpers import PETS, SCALE, Fixed, personas, prompts_of, protocol, views
from server import options_in

import simworld as sw

YES_NO = sw.Question(id="ban", text="Ban it?", options=["No", "Yes"])
SHORT = {"tokens": 600, "earlier": 0}  # the last two rounds


class Adding(sw.BaseMind):
    """Each "pro" in mind adds 1 to the log odds of Yes, and each "con" takes 1 away."""

    asked = 0

    def probabilities(self, batch):
        self.asked += 1
        texts = [[each.text for each in context.heard] + [context.notes] for context in batch.contexts]
        return np.array([[1, np.exp(own.count("pro") - own.count("con"))] for own in texts])

    def text(self, batch):
        return ["Hm."] * len(batch)


def told(script, mind=None, agent=sw.PersonaAgent, **settings):
    own = protocol(lambda floor: floor.announce(*script[floor.round - 1]))
    world = sw.World(personas(1), mind or Adding(), agent=agent)
    return world.deliberate(
        YES_NO, **{"protocol": own, "rounds": len(script), "arms": "debate", "memory": SHORT, **settings}
    )


def log_odds(run):
    yes = run.probabilities(option="Yes")["probability"].to_numpy()
    return np.log(yes / (1 - yes)).round(6).tolist()


@pytest.mark.parametrize(
    ("decay", "path"), [(0, [0, 1, 1, 1, 1, 1]), (0.5, [0, 1, 1, 0.5, 0.25, 0.125]), (1, [0, 1, 1, 0, 0, 0])]
)
def test_a_change_outlasts_its_cause_and_fades_as_it_is_set_to(decay, path):
    assert log_odds(told([["pro"], [], [], [], []], decay=decay)) == path


@pytest.mark.parametrize("seed", range(4))
def test_with_no_decay_a_short_memory_ends_where_a_full_one_does(seed):
    """Remarks leave memory and are recalled again, and none is counted twice."""
    rng = np.random.default_rng(seed)
    script = [rng.choice(["pro", "con", "Something else."], rng.integers(4)).tolist() for _ in range(8)]
    short = told(script, memory={"tokens": 600, "earlier": 2, "embedder": "words"})
    totals = np.cumsum([0] + [each.count("pro") - each.count("con") for each in script]).tolist()
    assert log_odds(short) == log_odds(told(script, memory="full")) == totals


def test_nothing_more_is_asked_while_nothing_is_forgotten():
    told([["pro"]] * 4, mind := Adding(), memory="full")
    assert mind.asked == 5


def test_an_agents_notes_and_summaries_are_replaced_and_not_carried():
    class Moody(sw.PersonaAgent):
        def notes(self, question):
            return "pro" if self.model.round == 2 else ""

        def recall(self, question):
            return [*([sw.Utterance(text="con")] if self.model.round in (2, 3) else []), *super().recall(question)]

    assert log_odds(told([["pro"], [], [], [], []], agent=Moody)) == [0, 1, 1, 0, 1, 1]


def test_a_grounded_change_lasts_and_resumes(server, toy):
    server.odds = lambda prompt: {
        k: 9 if v == "Agree" and "Schools" in prompt else 1 for k, v in options_in(prompt).items()
    }
    own = protocol(lambda floor: floor.announce("Schools need it." if floor.round == 1 else f"Round {floor.round}."))

    def run(calls):
        world = sw.World(toy.people.sample(2), sw.Mind(toy, **server.model, cache=False, budget={"calls": calls}))
        return world.deliberate(
            [SCALE, PETS.changed(id="pets", type="multi")], protocol=own, rounds=5, arms="debate", memory=SHORT
        )

    whole = run(1000)
    agree = whole.probabilities(option="Agree", persona=0)["probability"].tolist()
    assert agree[1] > agree[0] + 0.1
    assert agree[1:] == pytest.approx([agree[1]] * 5)
    with pytest.raises(sw.RunStopped):
        run(len(server.requests) * 3 // 4)
    assert views(sw.resume(protocols=[own], calls=1000)) == views(whole)


def test_no_treatment_is_dropped_and_the_treated_keep_as_much_talk(server):
    briefing, message = "Brief. " * 143, "Message. " * 78
    messages = {"text": message, "ids": "1"}
    world = sw.World(personas(4), sw.Mind(**server.model, prompts="brief"))
    run = world.deliberate(SCALE, briefing=briefing, messages=messages, arms="debate", memory=40, rounds=1)
    treated, other = (prompts_of(run, "answer", round=1, persona_id=id)[0] for id in (0, 1))
    assert briefing.strip() in treated and message.strip() in treated and message.strip() not in other
    assert treated.count("Remark") == other.count("Remark") > 0


def test_the_store_tells_what_each_prompt_held(server):
    run = sw.World(personas(3), sw.Mind(**server.model)).deliberate(
        SCALE, arms="debate", rounds=3, memory=SHORT, protocol="turns", decay=1
    )
    held = run.query("SELECT r.*, u.text FROM v_recalled r JOIN v_utterances u USING (run_id, utterance_id)")
    for purpose in ("answer", "speech"):
        own = held.query("purpose == @purpose and round == 3 and persona_id == 1").sort_values("position")
        prompt = prompts_of(run, purpose, round=3, persona_id=1)[0].partition("You are Person")[0]
        assert [line.split('"')[1] for line in prompt.splitlines() if "Remark" in line] == own["text"].tolist()
    assert len(held.query("purpose == 'answer' and round == 3 and persona_id == 1")) == 6 < len(run.heard(listener=1))


def test_a_remark_that_was_cut_to_fit_is_marked():
    class Wordy(Fixed):
        def text(self, batch):
            return ["word " * 100] * len(batch)

    run = sw.World(personas(1), Wordy()).deliberate(SCALE, arms="debate", rounds=1, memory=20)
    assert run.query("SELECT whole FROM v_recalled")["whole"].tolist() == [0]


def test_full_memory_holds_everything():
    run = told([[f"Line {n}." for n in range(400)]] * 2, arms={"all": {"memory": "Full"}})
    assert len(run.query("SELECT * FROM v_recalled WHERE round = 2")) == 800


def test_the_chance_in_picked_options_is_not_carried(server):
    rng, server.has_logprobs = np.random.default_rng(0), False
    server.says = lambda prompt: rng.choice(["A", "B"]) if options_in(prompt) else None
    run = told([["One."], ["Two."], ["Three."], ["Four."], ["Five."]], sw.Mind(**server.model, orders=1))
    assert set(run.probabilities()["probability"]) == {0, 1}
    assert any("was not carried forward" in note for note in run.notes)
