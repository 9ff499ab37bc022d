"""Who hears whom in one model, round by round, with the changes that are made to its networkx graph."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from simworld.core.errors import InputError
from simworld.graphs.generators import CustomGraph, GraphInputs
from simworld.graphs.io import resolve
from simworld.graphs.network import Network

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

_Weights = dict[tuple[int, int], float]


class Ties:
    """A round has one network. A change to `graph` shows in the next round's.

    Attributes:
        network: This round's, without those who have left.
    """

    network: Network

    def __init__(self, model: "SimulationModel") -> None:
        self._model = model
        self._drawn: Network | None = None  # with those who have left, so that groups keep their numbers
        self._graph: nx.DiGraph | None = None  # made only if someone asks for it
        self._shown: _Weights = {}  # the graph's ties, as they were last put there
        self._shown_for: object = None

    @property
    def graph(self) -> nx.DiGraph:
        if self._graph is None:
            self._current()
            self._graph = nx.empty_graph(len(self._model.people), nx.DiGraph)
            self._show()
        return self._graph

    def replace(self, graph: nx.Graph) -> None:
        new = resolve(graph, self._model.people).without(self._model.events.removed).to_graph()
        self.graph.clear_edges()
        self.graph.update(new)

    def connect(self, draw: bool) -> None:
        """Settle who can hear whom in this round."""
        model, settings, removed = self._model, self._model.settings, self._model.events.removed
        stored = model.stored.network(model.now)
        if stored is not None and not removed:
            self._drawn = stored
        elif draw:
            self._drawn = self._draw()
        elif settings.rewire and model.round > 1:
            self._drawn = settings.rewire.apply(self._current(), self._inputs())
        self.network = self._current().without(removed) if stored is None else stored
        if stored is None:
            model.writer.network(model.now, self.network, self._current().groups)
        self._show()

    def change(self) -> dict[str, list[list[Any]]] | None:
        """The ties that have been `added` to the graph, with their weights, and those `removed` from it."""
        model = self._model
        if self._graph is None:
            return None
        if strangers := [node for node in self._graph if node not in range(len(model.people))]:
            raise InputError(f"`model.graph` has the node {strangers[0]!r}, which is no persona's id. Remove it.")
        now = {(int(a), int(b)): weight for a, b, weight in self._graph.edges(data="weight", default=1.0)}
        if now == self._shown:
            return None
        added = {tie: weight for tie, weight in now.items() if self._shown.get(tie) != weight}
        if model.plan.version > 1:
            self._check(added)
        removed = sorted(self._shown.keys() - now.keys())
        return {"added": [[*tie, float(added[tie])] for tie in sorted(added)], "removed": list(map(list, removed))}

    def apply(self, change: dict[str, list[list[Any]]]) -> None:
        ties = _weights(self._current()) | {(a, b): weight for a, b, weight in change["added"]}
        for a, b in change["removed"]:
            ties.pop((a, b), None)
        speakers, listeners = np.array(list(ties), int).reshape(-1, 2).T
        self._drawn = Network(len(self._model.people), speakers, listeners, list(ties.values()))
        self._show()

    def _check(self, added: _Weights) -> None:
        model = self._model
        if not model.plan.deliberation:
            raise InputError("`model.graph` was changed, and in a survey nobody hears anybody. Use `deliberate`.")
        if model.settings.redraw:
            raise InputError("`model.graph` was changed, and `redraw` would undo that. Remove one or the other.")
        for (a, b), weight in added.items():
            if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
                raise InputError(f"the tie from {a} to {b} has the weight {weight!r}. Use a number of 0 or more.")
            if model.events.removed & {a, b}:
                raise InputError(f"the tie from {a} to {b} is to a persona who was removed. Leave it out.")

    def _current(self) -> Network:
        if self._drawn is None:
            self._drawn = self._draw()
        return self._drawn

    def _draw(self) -> Network:
        model, spec = self._model, self._model.settings.graph
        if not model.plan.deliberation:
            return Network(len(model.people), [], [])
        if isinstance(spec, CustomGraph):
            return model.own.graphs[spec.name]
        if spec.needs_opinions and not model.has_answered:
            raise InputError("this graph is drawn from the first answers, so `model.graph` is there from `step` on.")
        return spec.build(self._inputs())

    def _inputs(self) -> GraphInputs:
        model = self._model
        opinions = model.responses.opinions((model.agenda or model.plan.questions)[0])
        return GraphInputs(model.people, opinions, (model.plan.seed, model.replicate, model.round))

    def _show(self) -> None:
        """The graph stays the same object, with any attributes of the user's own."""
        removed = self._model.events.removed
        if self._graph is not None and self._shown_for != (self._current(), len(removed)):
            self._shown, self._shown_for = _weights(self._current().without(removed)), (self._drawn, len(removed))
            self._graph.add_nodes_from(range(len(self._model.people)))
            self._graph.remove_edges_from([tie for tie in self._graph.edges if tie not in self._shown])
            self._graph.add_weighted_edges_from((*tie, weight) for tie, weight in self._shown.items())


def _weights(network: Network) -> _Weights:
    return {(a, b): weight for a, b, weight in zip(*(part.tolist() for part in network.ties), strict=True)}
