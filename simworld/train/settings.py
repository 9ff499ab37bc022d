"""How an adapter is trained."""

from typing import Annotated, Any, Literal

from pydantic import Field

from simworld.core.config import Keyword, OneOrMore, Spec

ON_SURVEYS = ("salt", "hard", "shares", "whole", "mixture")
Method = Annotated[Literal["salt", "hard", "shares", "whole", "mixture", "adaorpo", "orpo"], Keyword]
Count = Annotated[int, Field(ge=1, le=10_000_000)]
# The settings that only some methods have, with those methods.
_METHOD_SETTINGS = {
    "questions": ON_SURVEYS,
    "by": ON_SURVEYS,
    "radius": ("salt",),
    "clusters": ("mixture",),
    "cluster_on": ("mixture",),
    "judge": ("adaorpo", "orpo"),
    "teachers": ("adaorpo", "orpo"),
    "samples": ("adaorpo", "orpo"),
    "penalty": ("adaorpo", "orpo"),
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
        return {name for name, methods in _METHOD_SETTINGS.items() if self.method not in methods}
