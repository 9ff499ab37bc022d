"""Planted truths, and whether the analysis finds them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import SCALE, Fixed, Follower, one, personas
from scales import TENTHS, survey

import simworld as sw
from simworld.core.intervals import clustered_mean, detectable
from simworld.core.metrics import softmax
from simworld.core.random import seed_for

PAIRED = {"rounds": 1, "arms": ["debate", "monologue"]}


class Deaf(Fixed):
    """What it hears only seeds its noise, which a whole group shares."""

    def probabilities(self, batch):
        seeds = [seed_for(sorted(remark.id for remark in context.heard)) for context in batch.contexts]
        shared = np.array([np.random.default_rng(seed).normal(size=3) for seed in seeds])
        return softmax(np.sin(batch.personas[:, None] * [1, 2, 3]) + 0.5 * shared)


@pytest.mark.slow
def test_with_no_peer_effect_the_interval_holds_zero_95_times_in_100():
    run = sw.World([{}] * 9000, Deaf(), graph=sw.graphs.groups(3)).deliberate(SCALE, **PAIRED)
    table = sw.PeerEffect().differences(run, "debate", "monologue").sort_values("unit")
    by_group, rng = table["shift"].to_numpy().reshape(3000, 3), np.random.default_rng(0)
    for count in (3, 10, 30):
        samples = (by_group[rng.choice(3000, count, replace=False)].ravel() for _ in range(1000))
        found = [clustered_mean(each, np.ones(3 * count), np.arange(3 * count) // 3) for each in samples]
        assert 0.92 <= np.mean([low <= 0 <= high for _, low, high in found]) <= 0.98
    row = one(run.evaluate(sw.PeerEffect()), metric="peer_shift")
    assert row.high - row.value == pytest.approx(1.96 * by_group.mean(axis=1).std() / 3000**0.5, rel=0.01)


def test_followers_are_found_against_both_controls():
    run = sw.World(personas(60), Follower()).deliberate(SCALE, rounds=1, arms=["debate", "monologue", "placebo"])
    pulls = run.evaluate(sw.PeerEffect()).query("metric == 'peer_pull'")
    assert pulls["control"].tolist() == ["monologue", "placebo"]
    assert (pulls["low"] > 0).all()
    assert set(pulls["basis"]) == {"10 simulated groups"}
    more = one(run.evaluate(sw.PeerEffect(control="placebo", groups=40)), metric="peer_pull")
    assert more.detectable == pytest.approx(pulls["detectable"].iloc[1] * 0.456, rel=0.02)


def test_the_detectable_effect_is_found_80_times_in_100():
    rng, ones, clusters = np.random.default_rng(0), np.ones(5), np.arange(5)
    effect = detectable(np.array([-1, -1, 0, 1, 1]), ones, clusters)
    found = [clustered_mean(rng.normal(effect, 1, 5), ones, clusters).low > 0 for _ in range(2000)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.03)


def test_a_connected_graph_is_one_unit_however_many_stand_beside_it():
    graph = nx.disjoint_union(nx.cycle_graph(40), nx.path_graph(2))
    graph.add_nodes_from([42, 43])
    world = sw.World(personas(44), Follower(), graph=graph)
    once = world.deliberate(SCALE, **PAIRED).evaluate(sw.PeerEffect())
    assert (once["low"].isna().all(), set(once["n"])) == (True, {42})
    assert "one connected group" in once.attrs["notes"][0]
    assert world.deliberate(SCALE, **PAIRED, replicates=3).evaluate(sw.PeerEffect())["low"].notna().all()


def test_the_same_rooms_in_many_replicates_are_still_those_rooms():
    world = sw.World([{"room": n % 4} for n in range(12)], Follower(), graph=sw.graphs.rooms("room"))
    assert set(world.deliberate(SCALE, **PAIRED, replicates=3).evaluate(sw.PeerEffect())["basis"]) == {
        "4 simulated groups"
    }


def test_dependence_on_the_start_tells_a_mind_that_forgets_from_one_that_does_not(toy):
    arms = ["debate", "flipped"]
    forgets = sw.World(personas(24), Fixed(tax=[1, 2, 7])).deliberate(SCALE, arms=arms)
    keeps = sw.World(toy.people.sample(24), sw.Mind(toy)).deliberate(SCALE, arms=arms, rule="degroot")
    assert one(forgets.evaluate(sw.StartDependence())).value == pytest.approx(0)
    assert one(keeps.evaluate(sw.StartDependence())).value == pytest.approx(1)


def test_group_change_gives_the_published_vector():
    class Moved(Fixed):
        def probabilities(self, batch):
            return np.eye(12)[[5, 7, 9] if batch.contexts[0].heard else [2, 6, 10]]

    people = survey([0] * 3, degree=["no", "no", "yes"]).people
    scores = sw.World(people, Moved()).deliberate(TENTHS, arms=["debate"]).evaluate(sw.GroupChange({"degree": "yes"}))
    assert scores.set_index("metric")["value"].to_dict() == pytest.approx(
        {"homogenisation": 0.2, "polarisation": 0.1, "domination": 0.1}
    )
    assert one(scores, metric="homogenisation").baseline == 0.013


POINTS = [
    ["Higher taxes would pay for better schools.", "More tax money means our schools get better."],
    ["Our roads and bridges are falling apart.", "The bridges and roads badly need repair."],
    ["Hospitals need many more nurses.", "There are too few nurses in the hospitals."],
]


@pytest.mark.model
def test_the_argument_map_and_its_coverage_of_real_replies():
    class Arguing(Fixed):
        def text(self, batch):
            return [
                POINTS[int(len(c.heard) > 0 and p > 2)][p % 2]
                for p, c in zip(batch.personas, batch.contexts, strict=True)
            ]

    run = sw.World(personas(6), Arguing(tax=[0, 0, 1])).deliberate(SCALE, arms=["debate"])
    found = run.arguments()
    assert found.groupby("argument")["text"].agg(set).tolist() == [set(POINTS[0]), set(POINTS[1])]
    assert found.query("argument == 2 and first")[["round", "persona_id"]].to_numpy().tolist() == [
        [2, n] for n in (3, 4, 5)
    ]
    row = one(run.evaluate(sw.ArgumentCoverage({"tax": pd.Series(np.ravel(POINTS * 10))})))
    assert (row.value, row.baseline, row.n) == (pytest.approx(2 / 3, abs=0.01), pytest.approx(1, abs=0.02), 12)


@pytest.mark.slow
def test_replicates_of_the_same_people_do_not_shrink_the_interval_away():
    class Fidgety(Fixed):
        """Each person has a way of moving of their own, whoever is heard."""

        def probabilities(self, batch):
            heard = np.array([len(context.heard) for context in batch.contexts])
            return softmax(np.sin((batch.personas * heard)[:, None] * [1, 2, 3]))

    world = sw.World(personas(18), Fidgety())
    run = world.deliberate(SCALE, **PAIRED, replicates=10)
    row, own = (
        one(run.evaluate(sw.PeerEffect()), metric="peer_shift"),
        sw.PeerEffect().differences(run, *PAIRED["arms"]),
    )
    assert row.high - row.value > 2 * own.groupby("persona")["shift"].mean().sem()
    copies = world.deliberate(SCALE, **PAIRED, replicates=3, graph="complete").evaluate(sw.PeerEffect())
    assert np.isnan(one(copies, metric="peer_shift").low)


def test_an_arm_with_no_control_is_named():
    run = sw.World(personas(12), Follower()).deliberate(
        SCALE, arms=["debate", "monologue", {"told": {"briefing": "Hi"}}]
    )
    notes = " ".join(run.evaluate(sw.PeerEffect()).attrs["notes"])
    assert "'told' has no peer effect" in notes
    assert "no placebo" in notes


def test_the_gap_in_polarisation_between_two_arms():
    arms = {"mixed": {"graph": {"balance": "opinion"}}, "alike": {"graph": {"alike": "opinion"}}, "again": {"order": 1}}
    run = sw.World(personas(120), Follower(0.9)).deliberate(SCALE, rounds=1, arms=arms)
    scores = run.evaluate(sw.GroupChange(control="mixed"))
    mixed, alike = (one(scores, metric="homogenisation", arm=arm) for arm in ("mixed", "alike"))
    gap = one(scores, metric="homogenisation_gap", arm="alike")
    assert (gap.value, gap.control) == (pytest.approx(alike.value - mixed.value), "mixed")
    assert (gap.high - gap.value) ** 2 == pytest.approx(
        (alike.high - alike.value) ** 2 + (mixed.high - mixed.value) ** 2
    )
    assert set(scores.query("metric == 'polarisation_gap'")["arm"]) == {"alike", "again"}
