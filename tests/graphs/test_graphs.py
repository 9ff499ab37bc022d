import networkx as nx
import numpy as np
import pytest
from helpers import SCALE, Fixed, Follower, personas, write

import simworld as sw
from simworld import graphs

STILL = {"rule": sw.rules.FriedkinJohnsen(susceptibility=0), "arms": ["debate"]}


def run_on(graph, people=60, **settings):
    people = personas(people) if isinstance(people, int) else people
    return sw.World(people, Follower(), graph=graph).deliberate(SCALE, **{"rounds": 1} | STILL | settings)


def rooms_of(run):
    return sorted(map(sorted, nx.weakly_connected_components(run.graph)))


def ties(run, round=0, replicate=0):
    sql = "SELECT speaker_id, listener_id FROM v_edges WHERE run_id = :run_id AND round = :r AND replicate = :n"
    return set(map(tuple, run.query(sql, r=round, n=replicate).to_numpy()))


def alike(pairs, values):
    return np.mean([values[a] == values[b] for a, b in pairs])


@pytest.mark.parametrize(("count", "sizes"), [(18, [6, 6, 6]), (19, [6, 6, 7]), (4, [4]), (1, [1])])
def test_groups_leave_nobody_over(count, sizes):
    assert sorted(map(len, rooms_of(run_on(graphs.groups(6), count)))) == sizes


def test_groups_can_mirror_the_whole_or_be_uniform():
    assert {sum(n % 2 for n in room) for room in rooms_of(run_on(graphs.groups(6, balance="party")))} == {3}
    assert {sum(n % 2 for n in room) for room in rooms_of(run_on(graphs.groups(6, alike="Party")))} == {0, 6}
    run = run_on(graphs.groups(6, alike="opinion"))
    first = run.answers(round=0)["answer"]
    assert sum(first[room].nunique() > 1 for room in rooms_of(run)) <= 2


def test_rooms_follow_a_field_and_someone_without_one_sits_alone():
    people = sw.Population.of([{"room": "a"}, {"room": "b"}, {"room": "a"}, {}, {}, {"room": "a"}, {"room": "b"}])
    assert rooms_of(run_on(graphs.rooms("room"), people)) == [[0, 2, 5], [1, 6], [3], [4]]
    shuffled = rooms_of(run_on(graphs.rooms("room", shuffle=True), people))
    assert sorted(map(len, shuffled)) == [1, 1, 2, 3]
    assert shuffled != [[0, 2, 5], [1, 6], [3], [4]]


def test_small_world_and_scale_free_have_their_shapes():
    ring = run_on(graphs.small_world(4, shortcuts=0), 200).graph.to_undirected()
    assert ({degree for _, degree in ring.degree}, nx.average_clustering(ring)) == ({4}, 0.5)
    degrees = np.array([degree for _, degree in run_on(graphs.scale_free(4), 500).graph.out_degree])
    assert degrees.mean() == pytest.approx(4, abs=0.1)
    assert degrees.max() > 25


def test_blocks_have_their_densities():
    pairs = ties(run_on(graphs.blocks("party", within=0.3, between=0.05), 200))
    inside = sum(a % 2 == b % 2 for a, b in pairs)
    assert inside / (2 * 100 * 99) == pytest.approx(0.3, abs=0.02)
    assert (len(pairs) - inside) / (2 * 100 * 100) == pytest.approx(0.05, abs=0.01)


def test_homophily_on_profile_or_opinion():
    party = np.arange(400) % 2
    assert alike(ties(run_on(graphs.homophily("party", strength=0.8), 400)), party) == pytest.approx(0.9, abs=0.03)
    run = run_on(graphs.homophily(strength=1), 90)
    assert alike(ties(run), run.answers(round=0)["answer"]) == 1


def test_each_replicate_draws_its_own_graph_and_arms_share_it():
    run = run_on(graphs.groups(4), 12, replicates=2, arms=["debate", "monologue"])
    assert ties(run, replicate=0) != ties(run, replicate=1)
    assert len(ties(run)) == 12 * 3


@pytest.mark.parametrize("graph", [graphs.small_world(), nx.gnm_random_graph(60, 240, seed=1, directed=True)])
def test_rewiring_keeps_the_number_of_ties_and_sorts_people_by_opinion(graph):
    run = run_on(graph, rounds=5, rewire={"share": 0.5, "to": "like-minded"})
    rounds, first = [ties(run, round) for round in range(6)], run.answers(round=0)["answer"]
    assert rounds[0] == rounds[1] != rounds[2]
    assert len(set(map(len, rounds))) == 1
    assert alike(rounds[5], first) > alike(rounds[1], first) + 0.3
    scores = run.evaluate(sw.Assortativity()).set_index("round")["value"]
    graph = nx.DiGraph(list(rounds[5]))
    nx.set_node_attributes(graph, run.answers(round=5)["value"].to_dict(), "place")
    assert scores[5] == pytest.approx(nx.numeric_assortativity_coefficient(graph, "place"))


def test_redrawn_groups_join_everyone_into_one_unit():
    run = run_on(graphs.groups(4), 16, rounds=3, redraw=True)
    assert ties(run, 1) != ties(run, 2)
    assert run.evaluate(sw.Drift())["low"].isna().all()


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\nann,bo,2.5\ncy,ann,1\n",
        "Our ties\n\nFrom;To;Weight\nANN;bo;2,5\n;;\ncy; ann;1\n",
    ],
)
@pytest.mark.parametrize("directed", [False, True])
def test_an_edge_list_may_leave_people_out(text, directed):
    people = sw.Population.of({"id": name} for name in ("ann", "bo", "cy", "di"))
    found = run_on(graphs.read(write("ties.csv", text), directed), people).graph
    wanted = {(0, 1, 2.5), (2, 0, 1.0)}
    assert set(found.edges(data="weight")) == wanted | {(b, a, w) for a, b, w in wanted if not directed}


def test_an_exported_graph_reads_back_in_a_study(toy, tmp_path):
    run = run_on(graphs.small_world(), toy.people.sample(20))
    (tmp_path / "mine").mkdir()
    run.export("mine/ties.graphml")
    talk = {"rule": "degroot", "graph": {"kind": "file", "path": "ties.graphml"}}
    study = {"population": {"survey": "../toy.yaml", "size": 20}, "questions": "tax", "mind": {"fit": "../toy.yaml"}}
    assert ties(sw.run_study(write("mine/study.yaml", study | {"deliberation": talk}))) == ties(run)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda: graphs.read(write("t.csv", "source,target\n1,2\n3,nobody\n")), "names 'nobody'"),
        (lambda: graphs.read(write("t.csv", "1,2\n3,4\n")), "header row with `source`"),
        (lambda: graphs.read(write("t.csv", "source,target,weight\n1,2,-1\n")), "first at row 2"),
        (lambda: graphs.read(write("t.graphml", "<graphml")), "cannot be read as GraphML"),
        (lambda: graphs.groups(1), "greater than or equal to 2"),
        (lambda: graphs.rooms("partey"), "Did you mean 'party'"),
        (lambda: graphs.small_world(8), "6 people cannot have 8 ties"),
        (lambda: "ring", "no kind of graph 'ring'"),
    ],
)
def test_a_bad_graph_is_refused_before_anything_is_stored(graph, message, tmp_path):
    with pytest.raises(sw.InputError, match=message):
        sw.World(personas(6), Fixed(), graph=graph()).deliberate(SCALE)
    assert not (tmp_path / "simworld.db").exists()
