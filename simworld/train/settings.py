"""How an adapter is trained."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field

from simworld.core.config import Keyword, OneOrMore, Spec
from simworld.minds.mind import MindChanges

ON_SURVEYS = ("salt", "hard", "shares", "whole", "mixture")
Method = Annotated[Literal["salt", "hard", "shares", "whole", "mixture", "adaorpo", "orpo"], Keyword]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
# The settings that only some methods have, by those methods.
_METHOD_SETTINGS = {
    ON_SURVEYS: ("questions", "by"),
    ("salt",): ("radius",),
    ("mixture",): ("clusters", "cluster_on"),
    ("adaorpo", "orpo"): ("judge", "teachers", "samples", "penalty"),
}


class Training(Spec):
    """The checked settings of a training. `train_adapter` describes each of them.

    The fields and their order are hashed into the digest by which a half-finished folder is recognised.
    """

    method: Method
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    steps: Annotated[int, Field(ge=0, le=10_000_000)] = 200
    batch: Annotated[int, Field(ge=1, le=4096)] = 16
    rate: Annotated[float, Field(gt=0, le=1)] = 1e-3
    rank: Annotated[int, Field(ge=1, le=1024)] = 8
    layers: Count | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2
    check_every: Count = 100
    check_size: Count = 5000
    language: str = "en"
    context: str = ""
    mind: dict[str, Any] = {}
    questions: OneOrMore[str] = ()
    by: OneOrMore[str] = ()
    radius: Annotated[float, Field(ge=0)] | None = None
    clusters: Annotated[int, Field(ge=1, le=1000)] = 4
    cluster_on: OneOrMore[str] = ()
    teachers: OneOrMore[str] = ()
    samples: Annotated[int, Field(ge=1, le=100)] = 4
    penalty: Annotated[float, Field(ge=0)] = 0.1

    @property
    def unused(self) -> set[str]:
        """The settings that do nothing in this method."""
        return {name for methods, names in _METHOD_SETTINGS.items() if self.method not in methods for name in names}


class TrainingOptions(TypedDict, total=False):
    """The keyword options of `train_adapter`, which describes each, for editors and type checkers."""

    seed: int
    steps: int
    batch: int
    rate: float
    rank: int
    layers: int | None
    check_every: int
    check_size: int
    language: str
    context: str
    mind: MindChanges
    questions: str | Sequence[str]
    by: str | Sequence[str]
    radius: float | None
    clusters: int
    cluster_on: str | Sequence[str]
    teachers: str | Sequence[str]
    samples: int
    penalty: float
