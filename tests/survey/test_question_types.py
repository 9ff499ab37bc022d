import numpy as np
import pandas as pd
import pytest
from helpers import SMALL_MODEL, Fixed, one, personas
from server import options_in

import simworld as sw

DESCRIPTION = {
    "profile": ["group"],
    "questions": [
        {"id": "own", "text": "Which do you own?", "type": "multi", "columns": {"car": "Car", "bike": "Bike"}},
        {"id": "hours", "text": "Hours online?", "type": "numeric", "min": 0, "max": 100},
        {"id": "best", "text": "Rank these.", "type": "ranking", "options": ["Tea", "Milk", "Soda"]},
        {"id": "rate", "text": "Rate", "type": "grid", "rows": {"bus": "buses", "rail": "trains"}, "ordered": True}
        | {"options": ["Bad", "Don't know", "Fine", "Good"]},
    ],
}


@pytest.fixture(scope="module")
def survey():
    rng, size = np.random.default_rng(0), 3000
    young = rng.random(size) < 0.5
    tastes = rng.gumbel(size=(size, 3)) + np.where(young[:, None], [0, 1, 2], [2, 1, 0])
    columns = {
        "group": np.where(young, "young", "old"),
        "car": (rng.random(size) < np.where(young, 0.2, 0.9)).astype(int),
        "bike": (rng.random(size) < 0.5).astype(int),
        "hours": np.minimum(rng.exponential(np.where(young, 20, 5)).round(), 100),
        "best": [";".join(row) for row in np.array(["Tea", "Milk", "Soda"])[np.argsort(-tastes)]],
        "bus": rng.choice(["Bad", "Don't know", "Fine", "Good"], size, p=[0.05, 0.3, 0.05, 0.6]),
        "rail": rng.choice(["Bad", "Fine", "Good"], size),
    }
    return sw.read_survey(DESCRIPTION, pd.DataFrame(columns))


def test_a_fit_answers_every_type_close_to_held_out_people(survey):
    past, fresh = survey.split()
    run = sw.World(fresh.people, sw.Mind(fit=past)).survey(survey.questions, compare_with=fresh)
    scores = run.evaluate().query("by == 'group' and group == 'all' and item == ''")
    for question, metric in (
        ("own", "tv"),
        ("hours", "ks"),
        ("hours", "wasserstein"),
        ("best", "wasserstein"),
        ("bus", "tv"),
    ):
        row = one(scores, question=question, metric=metric)
        assert row.value < min(row.baseline / 3, 0.07), (question, metric)
    hours = run.answers(question_id="hours")["value"]
    assert hours.mean() == pytest.approx(fresh.people.recorded["hours"].mean(), rel=0.1)
    assert (hours % 1 == 0).all()


@pytest.mark.model
@pytest.mark.parametrize("kind", ["chat", "local"])
def test_a_language_model_answers_every_type(survey, server, kind):
    mind = sw.Mind(**server.model) if kind == "chat" else sw.Mind(model=SMALL_MODEL)
    answers = sw.World(personas(1), mind).survey(survey.questions).answers()
    assert set(answers["status"]) == {"ok"}
    by_question = dict(iter(answers.groupby("question_id")))
    assert set(by_question["own"]["item"]) == {"Car", "Bike"}
    assert set(by_question["own"]["answer"]) <= {"Selected", "Not selected"}
    assert sorted(by_question["best"]["value"]) == [1, 2, 3]
    assert 0 <= by_question["hours"]["value"].item() <= 100


def test_a_number_with_no_range_and_no_real_answers_is_refused_before_the_run(server):
    with pytest.raises(sw.InputError, match="needs `min` and `max`"):
        sw.World(personas(1), sw.Mind(**server.model)).survey(sw.Question(id="n", text="How many?", type="numeric"))
    assert not server.requests


def test_dont_know_stays_off_the_scale(survey, server):
    run = sw.World(personas(40), sw.Mind(**server.model)).survey(survey.questions["bus"])
    values = run.answers().groupby("answer")["value"].first().fillna(-1).to_dict()
    assert values == {"Bad": 0, "Fine": 0.5, "Good": 1, "Don't know": -1}
    shown = {tuple(options_in(prompt).values()) for prompt in server.prompts}
    assert shown == {("Bad", "Don't know", "Fine", "Good"), ("Good", "Don't know", "Fine", "Bad")}


def test_none_of_these_stands_alone_and_shares_are_kept():
    question = sw.Question(id="m", text="?", type="multi", options=["A", "B", "None"], exclusive="none")
    mind = Fixed(**{"m[A]": [0.5, 0.5], "m[B]": [0.8, 0.2], "m[None]": [0.7, 0.3]})
    ticks = (
        sw.World(personas(4000), mind)
        .survey(question)
        .answers()
        .pivot(index="persona_id", columns="item", values="value")
    )
    assert ticks.mean().tolist() == pytest.approx([0.5, 0.2, 0.3], abs=0.025)
    assert not ticks[ticks["None"] == 1][["A", "B"]].any(axis=None)


def test_at_most_so_many_are_ticked():
    question = sw.Question(id="m", text="?", type="multi", options=list("ABCDE"), max_choices=2)
    assert sw.World(personas(200), Fixed()).survey(question).answers().groupby("persona_id")["value"].sum().max() == 2


@pytest.mark.model
def test_open_answers_are_matched_by_meaning():
    class Writes(Fixed):
        def text(self, batch):
            return [self.chances["text"]] * len(batch)

    frame = pd.DataFrame({"why": ["The buses are always late.", "Bus delays", None, "My bus never comes on time"]})
    real = sw.read_survey({"questions": [{"id": "why", "text": "What bothers you most?"}]}, frame)
    near, far = (
        one(
            sw.World(personas(2), Writes(text=text)).survey(real.questions, compare_with=real).evaluate(),
            question="why",
        )
        for text in ("Late buses.", "The price of cheese.")
    )
    assert (near.metric, near.n) == ("text_distance", 3)
    assert near.value < near.baseline / 2 < far.value


@pytest.mark.parametrize(("id", "options"), [("own", "'Car', 'Bike'"), ("best", "'Tea', 'Milk', 'Soda'")])
def test_a_condition_on_an_unknown_option_lists_the_options_in_their_order(survey, id, options):
    with pytest.raises(sw.InputError, match=f"Choose from {options}"):
        survey.people.where({id: "Horse"})
