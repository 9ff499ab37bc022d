"""The graphs that can be named in a study, and drawn again for each replicate."""

from typing import Annotated, Self

import networkx as nx
import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from simworld.core.documents import Kind, OneOrMore, Share
from simworld.core.draws import seed_for, uniforms
from simworld.core.errors import InputError
from simworld.core.network import Network, check_ties
from simworld.core.text import fold, require
from simworld.survey.population import Population

OPINION = "opinion"
Ties = Annotated[int, Field(ge=2, multiple_of=2)]


class Crowd:
    """What a graph is drawn from: the people, their latest opinions, and a key that seeds it."""

    def __init__(self, people: Population, opinions: np.ndarray, key: tuple[object, ...]) -> None:
        self.people, self.opinions, self.key = people, opinions, key
        self.rng = np.random.default_rng(seed_for(*key, "graph"))

    def __len__(self) -> int:
        return len(self.people)

    def codes(self, *fields: str) -> np.ndarray:
        """A number for each combination of values, in their order. It is -1 where one is missing."""
        columns = [self.opinions if fold(name) == OPINION else self.people.column(name) for name in fields]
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
        return self.someone_like(personas, np.zeros(len(self), int))


class Shape(Kind):
    def check(self, people: Population) -> None:
        """Raise `InputError` for a field that these people lack."""
        for named in (getattr(self, key, None) or () for key in ("by", "balance", "alike")):
            for name in [named] if isinstance(named, str) else named:
                require(name, [*people.fields, OPINION], "field", "graph")

    def build(self, crowd: Crowd) -> Network:
        raise NotImplementedError


class Complete(Shape):
    kind: str = "complete"

    def build(self, crowd: Crowd) -> Network:
        return Network.of_groups(np.zeros(len(crowd), int))


class Groups(Shape):
    kind: str = "groups"
    size: Annotated[int, Field(ge=2)] = 6
    balance: OneOrMore[str] = ()
    alike: OneOrMore[str] = ()

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if self.balance and self.alike:
            raise ValueError("groups take `balance` or `alike`, not both.")
        return self

    def build(self, crowd: Crowd) -> Network:
        count, places = max(round(len(crowd) / self.size), 1), np.argsort(crowd.shuffled(*self.balance, *self.alike))
        return Network.of_groups(places % count if self.balance else places * count // len(crowd))


class Rooms(Shape):
    kind: str = "rooms"
    by: str
    shuffle: bool = False

    def build(self, crowd: Crowd) -> Network:
        codes = crowd.codes(self.by)
        return Network.of_groups(codes[crowd.shuffled()] if self.shuffle else codes)


class SmallWorld(Shape):
    kind: str = "small_world"
    ties: Ties = 4
    shortcuts: Share = 0.1

    def build(self, crowd: Crowd) -> Network:
        _check_room(self.ties, crowd)
        return _seated(nx.watts_strogatz_graph(len(crowd), self.ties, self.shortcuts, seed_for(*crowd.key)), crowd)


class ScaleFree(Shape):
    kind: str = "scale_free"
    ties: Ties = 4

    def build(self, crowd: Crowd) -> Network:
        _check_room(self.ties, crowd)
        return _seated(nx.barabasi_albert_graph(len(crowd), self.ties // 2, seed_for(*crowd.key)), crowd)


class Blocks(Shape):
    kind: str = "blocks"
    by: str | None = None
    count: Annotated[int, Field(ge=1)] = 2
    within: Share = 0.5
    between: Share = 0.05

    def build(self, crowd: Crowd) -> Network:
        size = len(crowd)
        codes = crowd.codes(self.by) if self.by else np.argsort(crowd.shuffled()) % self.count
        blocks = [rows.to_numpy() for _, rows in pd.Series(np.arange(size)).groupby(codes)]
        check_ties(self.between * size**2 + self.within * sum(len(rows) ** 2 for rows in blocks))

        def pairs(rows: np.ndarray, chance: float) -> np.ndarray:
            """Cells of the square are drawn without listing them all, and those on one side of its diagonal kept."""
            cells = crowd.rng.choice(len(rows) ** 2, crowd.rng.binomial(len(rows) ** 2, chance), replace=False)
            ends = rows[np.array(np.divmod(cells, len(rows)))]
            return ends[:, ends[0] < ends[1]]

        across = pairs(np.arange(size), self.between)
        across = across[:, codes[across[0]] != codes[across[1]]]
        ends = np.hstack([across, *(pairs(rows, self.within) for rows in blocks)])
        return Network(size, ends[0], ends[1], mutual=True)


class Homophily(Shape):
    kind: str = "homophily"
    by: Annotated[OneOrMore[str], Field(min_length=1)] = (OPINION,)
    ties: Ties = 4
    strength: Share = 0.8

    def build(self, crowd: Crowd) -> Network:
        _check_room(self.ties, crowd)
        own = np.repeat(np.arange(len(crowd)), self.ties // 2)
        alike = crowd.rng.random(len(own)) < self.strength
        other = np.where(alike, crowd.someone_like(own, crowd.codes(*self.by)), crowd.anyone(own))
        ends = np.unique(np.array([own, other])[:, own != other], axis=1)
        return Network(len(crowd), ends[0], ends[1], mutual=True)


class Given(Shape):
    """A user's own graph, which is stored with the run as a file of this name."""

    kind: str = "given"
    name: str


class File(Shape):
    """In a study file. It is read when the study is, and is `Given` from then on."""

    kind: str = "file"
    path: str
    directed: bool = False


SHAPES = (Groups, Complete, Rooms, SmallWorld, ScaleFree, Blocks, Homophily, File, Given)


def _check_room(ties: int, crowd: Crowd) -> None:
    if ties >= len(crowd):
        raise InputError(f"{len(crowd)} people cannot have {ties} ties each. Lower `ties`, or add people.")
    check_ties(ties * len(crowd))


def _seated(graph: nx.Graph, crowd: Crowd) -> Network:
    """People take their places at random, or the first rows of a file would always be the hubs."""
    ends = crowd.shuffled()[np.array(graph.edges, int).reshape(-1, 2).T]
    return Network(len(crowd), ends[0], ends[1], mutual=True)
