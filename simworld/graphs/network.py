"""Who hears whom, as a sparse matrix, so that a million people cost array operations."""

import hashlib
from collections.abc import Collection
from functools import cached_property

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from simworld.core.errors import InputError
from simworld.core.io import pack, unpack
from simworld.core.random import uniforms

FORMAT_VERSION = 1
MAX_TIES = 40_000_000  # a tie that works both ways counts twice


class Network:
    """A tie runs from a speaker to a listener. One from a person to themself is the weight of their own view."""

    def __init__(
        self, size: int, speakers: ArrayLike, listeners: ArrayLike, weights: ArrayLike = 1.0, mutual: bool = False
    ) -> None:
        ends = np.asarray(speakers, np.int32), np.asarray(listeners, np.int32)
        matrix = sparse.csr_array((np.broadcast_to(np.asarray(weights, float), ends[0].shape), ends), (size, size))
        matrix = matrix.maximum(matrix.T).tocsr() if mutual else matrix
        matrix.eliminate_zeros()
        matrix.sort_indices()
        self.matrix = matrix  # a row per speaker

    @classmethod
    def of_groups(cls, labels: np.ndarray) -> "Network":
        """Everyone hears everyone with the same label. Those with a label below 0 hear nobody."""
        members = np.flatnonzero(labels >= 0)
        check_ties(float((np.bincount(labels[members]).astype(float) ** 2).sum()))
        membership = sparse.csr_array((np.ones(len(members)), (members, labels[members])), (len(labels), len(labels)))
        pairs = (membership @ membership.T).tocoo()
        return cls(len(labels), pairs.row, pairs.col, pairs.row != pairs.col)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def ties(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Speakers, listeners and weights."""
        entries = self.matrix.tocoo()
        return entries.row, entries.col, entries.data

    @cached_property
    def others(self) -> sparse.csr_array:
        """The matrix without anyone's tie to themself."""
        matrix = (self.matrix - sparse.diags_array(self.matrix.diagonal())).tocsr()
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def mutual(self) -> bool:
        """Whether every tie works both ways, with the same weight."""
        return not (self.matrix != self.matrix.T).nnz

    @cached_property
    def groups(self) -> np.ndarray:
        """For each person, the number of the connected group that they are in."""
        return connected_components(self.matrix, directed=False)[1]

    @cached_property
    def digest(self) -> str:
        """A hash of the ties, which is the same on any machine."""
        parts = self.matrix.indptr.astype("<i8"), self.matrix.indices.astype("<i8"), self.matrix.data.astype("<f8")
        return hashlib.blake2b(b"".join(part.tobytes() for part in parts), digest_size=12).hexdigest()

    def audience(self, speaker: int) -> dict[int, float]:
        """Those who hear this person, each with the tie's weight."""
        row = slice(*self.others.indptr[speaker : speaker + 2])
        return dict(zip(self.others.indices[row].tolist(), self.others.data[row].tolist(), strict=True))

    def without(self, people: Collection[int]) -> "Network":
        """The same network, in which these people have no ties."""
        if not people:
            return self
        speakers, listeners, weights = self.ties
        kept = ~(np.isin(speakers, list(people)) | np.isin(listeners, list(people)))
        return Network(len(self), speakers[kept], listeners[kept], weights[kept])

    def heard_mean(self, values: np.ndarray) -> np.ndarray:
        """For each person, the weighted mean over the others whom they hear. NaN if none of those has a value."""
        with np.errstate(invalid="ignore"):
            return (np.nan_to_num(values) @ self.others) / (~np.isnan(values) @ self.others)

    def pairs(self, *key: object) -> np.ndarray:
        """Rows of two tied people, nobody twice, and no tied pair left over. A heavier tie is likelier to be used."""
        entries = sparse.triu(self.others.maximum(self.others.T)).tocoo()
        order = np.argsort(-np.log1p(-uniforms(np.arange(entries.nnz), *key)) / entries.data)
        ends = np.column_stack([entries.row, entries.col])[order]
        chosen, taken = [ends[:0]], np.zeros(len(self), bool)
        while len(ends):
            # A tie that comes first for both of its ends is one that going down the list would have taken.
            first = np.full(len(self), len(ends))
            np.minimum.at(first, ends, np.arange(len(ends))[:, None])
            chosen.append(ends[(first[ends] == np.arange(len(ends))[:, None]).all(axis=1)])
            taken[chosen[-1]] = True
            ends = ends[~taken[ends].any(axis=1)]
        return np.vstack(chosen)

    def to_graph(self) -> nx.DiGraph:
        """The network as a networkx graph, whose nodes are persona ids."""
        graph = nx.empty_graph(len(self), nx.DiGraph)
        graph.add_weighted_edges_from(zip(*(part.tolist() for part in self.ties), strict=True))
        return graph

    def to_bytes(self) -> bytes:
        arrays = dict(zip(("speakers", "listeners", "weights"), self.ties, strict=True))
        return pack("graph", FORMAT_VERSION, {"size": len(self)}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Network":
        about, arrays = unpack("graph", FORMAT_VERSION, data)
        return cls(about["size"], arrays["speakers"], arrays["listeners"], arrays["weights"])


def check_ties(count: float) -> None:
    """Raise `InputError` before a graph of this many ties is built, if it would be too large."""
    if count > MAX_TIES:
        raise InputError(f"this graph has {count:,.0f} ties and the limit is {MAX_TIES:,}. Make it sparser.")
