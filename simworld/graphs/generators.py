"""The graphs that can be named in a study, and how their ties change between rounds."""

from typing import Annotated, Literal, Self

import networkx as nx
import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from simworld.core.config import Keyword, Kind, OneOrMore, Share, Spec
from simworld.core.errors import InputError
from simworld.core.random import seed_for, uniforms
from simworld.core.text import normalise_name, require
from simworld.graphs.network import Network, check_ties
from simworld.survey.population import Population

OPINION = "opinion"
Ties = Annotated[int, Field(ge=2, multiple_of=2)]


class GraphInputs:
    """What a graph is drawn from: the people, their latest opinions, and a key that seeds it."""

    def __init__(self, people: Population, opinions: np.ndarray, key: tuple[object, ...]) -> None:
        self.people, self.opinions, self.key = people, opinions, key
        self.rng = np.random.default_rng(seed_for(*key, "graph"))

    def __len__(self) -> int:
        return len(self.people)

    def codes(self, *fields: str) -> np.ndarray:
        """A number for each combination of values, in their order. It is -1 where one is missing."""
        columns = [self.opinions if normalise_name(name) == OPINION else self.people.column(name) for name in fields]
        frame = pd.DataFrame(dict(enumerate(columns)))
        return frame.groupby(list(frame), observed=True).ngroup().fillna(-1).to_numpy(int)

    def shuffled(self, *fields: str) -> np.ndarray:
        """Everyone, in order of these fields and otherwise at random."""
        chance = uniforms(np.arange(len(self)), *self.key, "groups")
        return np.lexsort([chance, *(self.codes(name) for name in reversed(fields))])

    def someone_like(self, personas: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """For each of these people, another with the same code, or themself if there is none."""
        order = np.argsort(codes, kind="stable")
        first, end = (np.searchsorted(codes[order], codes[personas], side) for side in ("left", "right"))
        steps = 1 + (self.rng.random(len(personas)) * (end - first - 1)).astype(int)
        return order[first + (np.argsort(order)[personas] - first + steps) % (end - first)]

    def anyone(self, personas: np.ndarray) -> np.ndarray:
        """For each of these people, another at random."""
        return self.someone_like(personas, np.zeros(len(self), int))


class GraphSpec(Kind):
    """A recipe for who hears whom. Each replicate draws its own graph from it.

    Args:
        kind: Which kind of graph this is.
    """

    def check(self, people: Population) -> None:
        """Raise `InputError` for a field that these people lack."""
        for name in self._fields():
            require(name, [*people.fields, OPINION], "field", "graph")

    @property
    def needs_opinions(self) -> bool:
        """Whether it can be drawn only once people have answered."""
        return OPINION in map(normalise_name, self._fields())

    def _fields(self) -> list[str]:
        named = (getattr(self, key, None) or () for key in ("by", "balance", "alike"))
        return [name for each in named for name in ([each] if isinstance(each, str) else each)]

    def build(self, inputs: GraphInputs) -> Network:
        """Draw the graph."""
        raise NotImplementedError


class Complete(GraphSpec):
    """Everyone hears everyone.

    Args:
        kind: `complete`, in which everyone hears everyone.
    """

    kind: str = "complete"

    def build(self, inputs: GraphInputs) -> Network:
        return Network.of_groups(np.zeros(len(inputs), int))


class Groups(GraphSpec):
    """Groups within which everyone hears everyone. They are random, unless `balance` or `alike` is given.

    Args:
        kind: `groups`, for small groups that talk apart.
        size: About how many people are in each group. Sizes differ by at most one.
        balance: Fields, or `opinion`, on which each group is to mirror the whole population.
        alike: Fields, or `opinion`, on which each group is to be as uniform as it can. Give this or `balance`.
    """

    kind: str = "groups"
    size: Annotated[int, Field(ge=2)] = 6
    balance: OneOrMore[str] = ()
    alike: OneOrMore[str] = ()

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if self.balance and self.alike:
            raise ValueError("groups take `balance` or `alike`, not both.")
        return self

    def build(self, inputs: GraphInputs) -> Network:
        count = max(round(len(inputs) / self.size), 1)
        places = np.argsort(inputs.shuffled(*self.balance, *self.alike))
        return Network.of_groups(places % count if self.balance else places * count // len(inputs))


class Rooms(GraphSpec):
    """A group for each value of a field.

    Args:
        kind: `rooms`, for groups that a field gives, such as the real rooms of an event.
        by: The field, or `opinion`. People who have no value for it hear nobody.
        shuffle: Whether to deal people at random into rooms of the same sizes.
    """

    kind: str = "rooms"
    by: str
    shuffle: bool = False

    def build(self, inputs: GraphInputs) -> Network:
        codes = inputs.codes(self.by)
        return Network.of_groups(codes[inputs.shuffled()] if self.shuffle else codes)


class SmallWorld(GraphSpec):
    """Watts and Strogatz's ring, with some shortcuts across it.

    Args:
        kind: `small_world`, for a ring of neighbours with shortcuts.
        ties: How many ties the average person has, an even number.
        shortcuts: The share of ties that are moved at random.
    """

    kind: str = "small_world"
    ties: Ties = 4
    shortcuts: Share = 0.1

    def build(self, inputs: GraphInputs) -> Network:
        _check_degree(self.ties, inputs)
        return _populate(nx.watts_strogatz_graph(len(inputs), self.ties, self.shortcuts, seed_for(*inputs.key)), inputs)


class ScaleFree(GraphSpec):
    """Barabási and Albert's graph, which has a few hubs.

    Args:
        kind: `scale_free`, for a graph in which a few people have many ties.
        ties: About how many ties the average person has, an even number.
    """

    kind: str = "scale_free"
    ties: Ties = 4

    def build(self, inputs: GraphInputs) -> Network:
        _check_degree(self.ties, inputs)
        return _populate(nx.barabasi_albert_graph(len(inputs), self.ties // 2, seed_for(*inputs.key)), inputs)


class Blocks(GraphSpec):
    """A stochastic block model, in which each pair is tied by chance.

    Args:
        kind: `blocks`, for ties with one chance within a block and another between blocks.
        by: The field, or `opinion`, whose values are the blocks. Without it, the blocks are random.
        count: How many random blocks there are, if `by` is not given.
        within: The chance that two people in the same block are tied.
        between: The chance that two people in different blocks are tied.
    """

    kind: str = "blocks"
    by: str | None = None
    count: Annotated[int, Field(ge=1)] = 2
    within: Share = 0.5
    between: Share = 0.05

    def build(self, inputs: GraphInputs) -> Network:
        size = len(inputs)
        codes = inputs.codes(self.by) if self.by else np.argsort(inputs.shuffled()) % self.count
        blocks = [rows.to_numpy() for _, rows in pd.Series(np.arange(size)).groupby(codes)]
        check_ties(self.between * size**2 + self.within * sum(len(rows) ** 2 for rows in blocks))

        def pairs(rows: np.ndarray, chance: float) -> np.ndarray:
            """Cells of the square are drawn without listing them all, and those on one side of its diagonal kept."""
            cells = inputs.rng.choice(len(rows) ** 2, inputs.rng.binomial(len(rows) ** 2, chance), replace=False)
            ends = rows[np.array(np.divmod(cells, len(rows)))]
            return ends[:, ends[0] < ends[1]]

        across = pairs(np.arange(size), self.between)
        across = across[:, codes[across[0]] != codes[across[1]]]
        ends = np.hstack([across, *(pairs(rows, self.within) for rows in blocks)])
        return Network(size, ends[0], ends[1], mutual=True)


class Homophily(GraphSpec):
    """Ties that go mostly to people who are alike.

    Args:
        kind: `homophily`, for ties between people who are alike.
        by: Fields, or `opinion`, on which two people must be the same to be alike.
        ties: About how many ties the average person has, an even number.
        strength: The share of ties that go to someone alike. The rest go to anyone.
    """

    kind: str = "homophily"
    by: Annotated[OneOrMore[str], Field(min_length=1)] = (OPINION,)
    ties: Ties = 4
    strength: Share = 0.8

    def build(self, inputs: GraphInputs) -> Network:
        _check_degree(self.ties, inputs)
        own = np.repeat(np.arange(len(inputs)), self.ties // 2)
        alike = inputs.rng.random(len(own)) < self.strength
        other = np.where(alike, inputs.someone_like(own, inputs.codes(*self.by)), inputs.anyone(own))
        ends = np.unique(np.array([own, other])[:, own != other], axis=1)
        return Network(len(inputs), ends[0], ends[1], mutual=True)


class CustomGraph(GraphSpec):
    """A user's own graph, which is stored with the run.

    Args:
        kind: `given`, for a graph that was passed in or read from a file.
        name: The name under which the run stores it.
    """

    kind: str = "given"
    name: str


class File(GraphSpec):
    """A graph in a file. It is read when the study is, and stored with the run.

    Args:
        kind: `file`, for a graph of your own.
        path: GraphML, or a table with the columns `source` and `target`, which hold people's ids, and perhaps `weight`.
        directed: Whether a table's ties run only from speaker to listener. GraphML says so itself.
    """

    kind: str = "file"
    path: str
    directed: bool = False


GRAPH_SPECS = (Groups, Complete, Rooms, SmallWorld, ScaleFree, Blocks, Homophily, File, CustomGraph)


class Rewire(Spec):
    """How ties change between rounds. A listener drops a tie and takes up another, so their number stays the same.

    Args:
        share: The chance that a tie is moved in a round.
        to: Who a new tie goes to: `anyone`, or someone `like_minded`. With the latter, only ties to people who
            disagree are dropped.
    """

    share: Share = 0.1
    to: Annotated[Literal["anyone", "like_minded"], Keyword] = "anyone"

    def apply(self, network: Network, inputs: GraphInputs) -> Network:
        """Return the network with some ties moved."""
        speakers, listeners, weights = network.ties
        size, mutual = len(network), network.mutual
        if mutual:  # each tie once, and either end may be the one who moves it
            once = speakers <= listeners
            ends = inputs.rng.permuted(np.array([speakers[once], listeners[once]]), axis=0)
            speakers, listeners, weights = ends[0], ends[1], weights[once]

        def tie_ids(speakers: np.ndarray) -> np.ndarray:
            ends = np.sort([speakers, listeners], axis=0) if mutual else np.array([speakers, listeners])
            return ends[0].astype(np.int64) * size + ends[1]

        moving = (inputs.rng.random(len(speakers)) < self.share) & (speakers != listeners)
        if self.to == "like_minded":
            codes = inputs.codes(OPINION)
            moving &= codes[speakers] != codes[listeners]
            new = inputs.someone_like(listeners, codes)
        else:
            new = inputs.anyone(listeners)
        # A move that would double a tie is not made, so the number of ties never changes.
        moving &= (new != listeners) & ~np.isin(tie_ids(new), tie_ids(speakers))
        moves = np.flatnonzero(moving)
        moves = moves[np.unique(tie_ids(new)[moves], return_index=True)[1]]
        speakers = speakers.copy()
        speakers[moves] = new[moves]
        return Network(size, speakers, listeners, weights, mutual)


Rewiring = Annotated[Rewire, BeforeValidator(lambda v: v if isinstance(v, dict | Rewire) else {"share": v})]


def _check_degree(ties: int, inputs: GraphInputs) -> None:
    if ties >= len(inputs):
        raise InputError(f"{len(inputs)} people cannot have {ties} ties each. Lower `ties`, or add people.")
    check_ties(ties * len(inputs))


def _populate(graph: nx.Graph, inputs: GraphInputs) -> Network:
    """People take their places at random, or the first rows of a file would always be the hubs."""
    ends = inputs.shuffled()[np.array(graph.edges, int).reshape(-1, 2).T]
    return Network(len(inputs), ends[0], ends[1], mutual=True)
