"""Who hears whom. In a directed graph an edge runs from the speaker to the listener."""

from collections.abc import Callable
from itertools import combinations

import networkx as nx
import numpy as np

from simworld.core.draws import uniforms
from simworld.core.errors import InputError
from simworld.survey.population import Population

MAX_EDGES = 20_000_000

# Makes the graph once the people and the seed are known.
Recipe = Callable[[Population, int], nx.Graph]


def groups(size: int = 6) -> Recipe:
    """Random groups of about `size`, in which everyone hears everyone. Sizes differ by at most one."""
    if size < 2:
        raise InputError(f"a group needs a size of at least 2, not {size}.")

    def build(people: Population, seed: int) -> nx.Graph:
        if len(people) * min(size, len(people)) / 2 > MAX_EDGES:
            raise InputError(f"these groups are past the limit of {MAX_EDGES:,} ties. Make them smaller.")
        order = np.argsort(uniforms(np.arange(len(people)), seed, "groups"))
        graph = nx.empty_graph(len(people))
        for members in np.array_split(order, max(round(len(people) / size), 1)):
            graph.add_edges_from(combinations(members.tolist(), 2))
        return graph

    return build


def complete() -> Recipe:
    """Everyone hears everyone."""
    return lambda people, seed: groups(max(len(people), 2))(people, seed)


def resolve(graph: nx.Graph | Recipe, people: Population, seed: int) -> nx.Graph:
    """The graph with persona ids as its nodes.

    Nodes may be the numbers 0 to n - 1 or the people's source ids. Any others are taken in the graph's own order.
    """
    made = graph if isinstance(graph, nx.Graph) else graph(people, seed)
    if len(made) != len(people):
        raise InputError(f"the graph has {len(made):,} nodes and there are {len(people):,} people. Give each one node.")
    by_source = {id: persona for persona, id in enumerate(people.source_ids)}
    if set(made) == set(range(len(people))):
        persona = {node: int(node) for node in made}
    elif set(map(str, made)) == set(by_source):
        persona = {node: by_source[str(node)] for node in made}
    else:
        persona = {node: n for n, node in enumerate(made)}
    resolved = nx.empty_graph(len(people), nx.DiGraph if made.is_directed() else nx.Graph)
    ties = made.edges(data="weight", default=1.0)
    resolved.add_weighted_edges_from((persona[a], persona[b], weight) for a, b, weight in ties if a != b)
    return resolved


def clusters(graph: nx.Graph) -> np.ndarray:
    """For each persona, the number of the connected group that it is in."""
    found = np.zeros(len(graph), int)
    for number, members in enumerate(nx.connected_components(graph.to_undirected(as_view=True))):
        found[list(members)] = number
    return found
