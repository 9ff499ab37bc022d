"""How an adapter is trained."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field, model_validator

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
_FIRST_DEFAULTS = {"steps": 200, "rate": 1e-3, "check_every": 100, "check_size": 5000, "validation": 0}
_LATER_SETTINGS = {"validation", "patience", "version"}
_TRAINED = 1 / 8  # of a model's layers, by default


class Training(Spec):
    """The checked settings of a training. `train_adapter` describes each of them.

    The fields and their order are hashed into the digest by which a half-finished folder is recognised.
    """

    method: Method
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    steps: Annotated[int, Field(ge=0, le=10_000_000)] = 240
    batch: Annotated[int, Field(ge=1, le=4096)] = 16
    rate: Annotated[float, Field(gt=0, le=1)] = 3e-3
    rank: Annotated[int, Field(ge=1, le=1024)] = 8
    layers: Count | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.2
    check_every: Count = 1000
    check_size: Count = 2000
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
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    patience: Count = 3
    version: Annotated[int, Field(ge=1, le=2)] = 2

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_version(cls, given: Any) -> Any:
        return _FIRST_DEFAULTS | given if str(given.get("version")) == "1" else given

    def as_hashed(self) -> str:
        """What tells one training from another. That leaves out the device, and how often it is checked."""
        mind = {key: value for key, value in self.mind.items() if key != "device"}
        later = _LATER_SETTINGS if self.version == 1 and not self.validation else None
        return self.model_copy(update={"check_every": 1, "mind": mind}).model_dump_json(exclude=later)

    def trained_layers(self, depth: int) -> int:
        """How many are trained of a model that has `depth`."""
        return min(self.layers or (depth if self.version == 1 else max(math.ceil(depth * _TRAINED), 2)), depth)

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
    validation: float
    patience: int
    version: int
