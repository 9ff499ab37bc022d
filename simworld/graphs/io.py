"""A user's own graph: reading it, and matching its nodes with the people."""

from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.io import check_file
from simworld.core.text import lookup, normalise_name
from simworld.graphs.network import Network
from simworld.survey.io.readers import read_table
from simworld.survey.io.table import read_numbers
from simworld.survey.population import Population

_MAX_MB = 500
_ENDS = (("source", "target"), ("from", "to"), ("speaker", "listener"), ("speaker_id", "listener_id"))


def read(path: str | Path, directed: bool = False) -> nx.Graph:
    """Read a graph from a file.

    Args:
        path: GraphML, or a table with the columns `source` and `target`, which hold people's ids, and perhaps `weight`.
        directed: Whether a table's ties run only from speaker to listener. GraphML says so itself.

    Returns:
        A networkx graph, to pass to `World` as `graph`.
    """
    path = Path(path)
    check_file(path, _MAX_MB)
    if path.suffix.lower() in (".graphml", ".xml"):
        try:
            return nx.read_graphml(path)
        except (nx.NetworkXError, ParseError, ValueError, KeyError) as error:
            raise InputError(f"{path}: cannot be read as GraphML ({error}).") from None
    table = read_table(path, expected=[name for pair in _ENDS for name in pair])
    names = next((pair for pair in _ENDS if all(lookup(name, table.columns) for name in pair)), None)
    if names is None:
        raise InputError(
            f"{path}: an edge list needs a header row with `source` and `target`, and has {listing(table.columns)}."
        )
    for column in (table[name] for name in names):
        table.refuse(column, [column.values.index("")], "a tie lacks one of its ends", "Fill it in, or remove the row.")
    weights = np.ones(len(table))
    if lookup("weight", table.columns):
        column = table["weight"]
        values = read_numbers(table, column, np.array([not value for value in column.values]), None, "Correct it.")
        table.refuse(column, np.flatnonzero(~(values >= 0)), "a weight is missing or below 0", "Correct it.")
        weights = values[column.codes]
    ties = list(zip(table[names[0]].cells(), table[names[1]].cells(), weights.tolist(), strict=True))
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_weighted_edges_from(ties)
    if graph.number_of_edges() < len(ties):
        for first, second, weight in ties:
            if graph[first][second]["weight"] != weight:
                problem = f"{path}: the tie of {first!r} and {second!r} stands twice, with different weights."
                raise InputError(f"{problem} Keep one" if directed else f"{problem} Keep one, or set `directed`.")
    return graph


def resolve(graph: nx.Graph, people: Population) -> Network:
    """The graph as a network among these people."""
    if not isinstance(graph, nx.Graph):
        raise InputError(f"expected a networkx graph, and got a {type(graph).__name__}.")
    persona = _personas(list(graph), people)
    ties = list(graph.edges(data="weight", default=1.0))
    weights = pd.to_numeric(pd.Series([tie[2] for tie in ties]), errors="coerce").to_numpy(float)
    if (bad := np.flatnonzero(~(weights >= 0) | np.isinf(weights))).size:
        first, second, weight = ties[bad[0]]
        raise InputError(f"the tie from {first!r} to {second!r} has the weight {weight!r}. Use a number of 0 or more.")
    speakers, listeners = ([persona[tie[end]] for tie in ties] for end in (0, 1))
    return Network(len(people), speakers, listeners, weights, mutual=not graph.is_directed())


def _personas(nodes: list[Any], people: Population) -> dict[Any, int]:
    """Nodes are the numbers 0 to n - 1, or source ids. Any others are taken in order, if there is one for each."""
    if set(nodes) == set(range(len(people))):
        return {node: int(node) for node in nodes}
    ids = [normalise_name(id) for id in people.source_ids]
    by_id, times = {id: persona for persona, id in enumerate(ids)}, Counter(ids)
    known = {node: by_id[id] for node in nodes if times[id := normalise_name(node)] == 1}
    # Too few whole numbers could be rows as well as ids, so only text may leave people out.
    if len(known) == len(nodes) and (len(nodes) == len(people) or all(isinstance(node, str) for node in nodes)):
        return known
    if set(nodes) == set(map(str, range(len(people)))):
        return {node: int(node) for node in nodes}
    unknown = [node for node in nodes if isinstance(node, str) and node not in known]
    if any(times[normalise_name(node)] for node in unknown):
        raise InputError("some people were drawn twice, so the graph cannot name them by id. Leave out `size`.")
    if unknown and (known or len(nodes) != len(people)):
        raise InputError(f"the graph names {listing(unknown, 4)}, and nobody has such an id. Correct or remove them.")
    if len(nodes) != len(people):
        raise InputError(
            f"the graph has {len(nodes):,} nodes and there are {len(people):,} people. Give each one node."
        )
    return {node: n for n, node in enumerate(nodes)}
