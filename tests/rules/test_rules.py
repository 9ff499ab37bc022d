from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from helpers import PETS, SCALE, Fixed, one, write_toy_survey
from scales import TENTHS, survey

import simworld as sw
from simworld import rules

FIVE = sw.Question(id="x", text="Where are you?", options=list("abcde"), ordered=True)


def play(starts, rule, graph=None, rounds=1, **settings):
    world = sw.World(survey(starts).people, Fixed(), graph=sw.graphs.complete() if graph is None else graph)
    return world.deliberate(TENTHS, **{"arms": ["debate"]} | settings, rule=rule, rounds=rounds, start="recorded")


def places(run, arm="debate"):
    return run.answers(arm=arm, round=run.steps[-1].round)["value"].to_numpy(float)


def test_friedkin_johnsen_gives_the_published_vector_and_stores_no_speech():
    run = play([0, 10], rules.FriedkinJohnsen(susceptibility=0.5), rounds=3, arms=["debate", "monologue", "silent"])
    assert places(run) == pytest.approx([0.25, 0.75])
    assert places(run, "monologue").tolist() == places(run, "silent").tolist() == [0, 1]
    assert run.utterances().empty
    assert run.heard().empty


@pytest.mark.parametrize("seed", range(3))
def test_the_limits_are_the_closed_forms(seed):
    rng = np.random.default_rng(seed)
    weights, starts, open_to = rng.random((7, 7)), rng.integers(0, 11, 7), rng.uniform(0, 0.6, 7)
    graph, trust = nx.from_numpy_array(weights, create_using=nx.DiGraph), weights.T / weights.T.sum(1, keepdims=True)
    limit = np.linalg.solve(np.eye(7) - open_to[:, None] * trust, (1 - open_to) * starts / 10)
    run = play(starts, rules.FriedkinJohnsen(susceptibility=open_to.tolist()), graph, rounds=20)
    assert places(run) == pytest.approx(limit, abs=1e-5)
    assert places(play(starts, "degroot", graph, rounds=3)) == pytest.approx(trust @ trust @ trust @ starts / 10)


def test_bounded_confidence_takes_a_gap_of_exactly_the_bound():
    assert places(play([1, 4, 7, 8], rules.BoundedConfidence(confidence=0.3))) == pytest.approx(
        [0.25, 0.4, 1.9 / 3, 0.75]
    )


def test_deffuant_moves_pairs_under_the_bound_and_keeps_the_mean():
    pairs = nx.Graph([(0, 1), (2, 3)])
    assert places(play([2, 4, 4, 7], rules.Deffuant(confidence=0.3, step=0.25), pairs)) == pytest.approx(
        [0.25, 0.35, 0.4, 0.7]
    )
    assert places(play([2, 4], "deffuant", nx.DiGraph([(0, 1)]))) == pytest.approx([0.2, 0.3])
    end = places(play(range(11), rules.Deffuant(confidence=2), rounds=15))
    assert (end.mean(), np.ptp(end) < 0.05) == (pytest.approx(0.5), True)


def test_those_with_no_opinion_or_no_ties_stay_and_the_committed_pull():
    graph = nx.complete_graph(3)
    graph.add_node(3)
    run = play([0, 4, 11, 9], rules.DeGroot(own_weight=0), graph)
    assert run.answers(round=1)["answer"].tolist() == ["4", "0", "Don't know", "9"]
    run = play([0, 0, 0], "degroot", rounds=2, committed={"ids": 3, "answer": 9})
    assert places(run) == pytest.approx([0.5, 0.5, 0.9])


def test_a_rule_refuses_what_it_cannot_move():
    world = sw.World([{}] * 4, Fixed())
    with pytest.raises(sw.InputError, match="'pet' has none"):
        world.deliberate([SCALE, PETS], rule="degroot")
    with pytest.raises(sw.InputError, match="reads no text"):
        world.deliberate(SCALE, rule="degroot", briefing="Hello")


@pytest.mark.slow
@pytest.mark.parametrize("copying", [0, 0.5])
def test_a_fitted_rule_finds_the_rooms_pull_only_where_there_is_one(copying):
    rng, room = np.random.default_rng(0), np.arange(3000) // 5
    first = rng.integers(0, 5, 3000)
    other = room * 5 + (np.arange(3000) + rng.integers(1, 5, 3000)) % 5
    source = np.where(rng.random(3000) < copying, other, rng.permutation(3000))
    before, after = survey(first, FIVE, room=room), survey(np.where(rng.random(3000) < 0.4, first, first[source]), FIVE)
    world = sw.World(before.people, Fixed(), graph=sw.graphs.rooms("room"))
    rule = rules.fit(before, after, rooms="room")
    run = world.deliberate(FIVE, rounds=1, rule=rule, start="recorded", arms=["debate"], compare_with=after)
    scores = run.evaluate()
    assert one(scores, metric="room_pull").value == pytest.approx(0.6 * copying, abs=0.1)
    changed, error = one(scores, metric="share_changed"), one(scores, metric="person_rmse")
    assert changed.value == pytest.approx(changed.baseline, abs=0.03)
    assert error.high < error.baseline
    assert abs(rules.fit(before, after, rooms="room", shuffle=True).weights["room"]) < 1


@pytest.mark.slow
def test_persistence_is_recovered_and_the_arms_waver_alike():
    people = survey(np.random.default_rng(0).integers(0, 5, 2000), FIVE).people
    world = sw.World(people, Fixed(), graph=sw.graphs.groups(50))
    real = world.deliberate(FIVE, rounds=2, arms=["silent"], start="recorded", persistence=0.8)
    last = real.answers(round=2)
    assert last["answer"].value_counts(normalize=True).to_numpy() == pytest.approx(0.2, abs=0.03)
    after = survey(last["answer"].map(FIVE.options.index), FIVE)
    still = world.deliberate(FIVE, rounds=2, arms=["silent"], start="recorded")
    found = one(still.evaluate(sw.ChangeFit(after)), metric="persistence")
    assert found.low < 0.8 < found.high < found.low + 0.06
    both = sw.World([{}] * 30, Fixed()).deliberate(FIVE, persistence=0.5).answers(round=2)
    assert both.groupby("persona_id")["answer"].nunique().max() == 1


@pytest.mark.slow
def test_influence_is_recovered(server, tmp_path):
    toy = sw.read_survey(write_toy_survey(tmp_path, 3000))
    server.odds = lambda prompt: {"A": 1, "B": 1, "C": 4 if "Please agree" in prompt else 1}

    def briefed(influence, **settings):
        world = sw.World(toy.people, sw.Mind(toy, **server.model, orders=1, influence=influence))
        arms = {"told": {"like": "silent", "briefing": "Please agree."}}
        return world.deliberate(SCALE, rounds=1, arms=arms, start="recorded", **settings)

    choices = briefed(0.6, persistence=0.9).answers(round=1)["answer"].map(SCALE.options.index).to_numpy(np.int16)
    after = replace(toy, people=replace(toy.people, recorded=toy.people.recorded | {"tax": choices}))
    found = briefed(2).evaluate(sw.ChangeFit(after)).set_index("metric")["value"]
    assert found["influence"] == pytest.approx(0.6, abs=0.1)
    assert found["persistence"] == pytest.approx(0.9, abs=0.02)
