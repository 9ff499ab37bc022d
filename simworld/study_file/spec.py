"""The keys of a study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from simworld.core.config import Keyword, OneOrMore, Spec
from simworld.minds.settings import MindSettings
from simworld.plan.arms import Deliberation, Setting
from simworld.plan.plan import Forms, Recall, Seed
from simworld.plan.probes import Probes
from simworld.survey.conditions import Condition
from simworld.survey.population import MAX_SIZE

# A plug-in's name, alone or as the one key above its settings.
Plugin = Annotated[
    dict[str, dict[str, Any]],
    BeforeValidator(
        lambda v: {v: {}} if isinstance(v, str) else {k: s or {} for k, s in v.items()} if isinstance(v, dict) else v
    ),
    Field(min_length=1, max_length=1),
]


class SourceSpec(Spec):
    """Real people, from a survey file or an example dataset. `half` splits them by the study's seed."""

    survey: str | None = None
    dataset: str | None = None
    half: Annotated[Literal["first", "second"], Keyword] | None = None
    where: Condition | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        origins = [key for key in ("survey", "dataset", "margins", "personas") if key in type(self).model_fields]
        if sum(getattr(self, key) is not None for key in origins) != 1:
            raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in origins)}.")
        if self.half and not (self.survey or self.dataset):
            raise ValueError("`half` needs a `survey` or `dataset`.")
        return self


SourceOrPath = Annotated[
    SourceSpec, BeforeValidator(lambda value: {"survey": value} if isinstance(value, str) else value)
]
Personas = tuple[dict[str, str | None], ...]


class PersonasFile(Spec):
    personas: Personas


class Targets(Spec):
    shares: dict[str, dict[str, str]]


class PopulationSpec(SourceSpec):
    personas: Any = None  # a list, or the path of a file that has one
    margins: Any = None  # like `rake` and `quota`: shares by field, or the path of a file of them
    size: Annotated[int, Field(ge=1, le=MAX_SIZE)] | None = None
    rake: Any = None
    segments: OneOrMore[str] = ()  # profile fields, or `auto`
    trim: float | None = None
    quota: Any = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.margins or self.quota) and not self.size:
            raise ValueError("`margins` and `quota` need a `size`.")
        if self.trim and not self.rake:
            raise ValueError("`trim` needs `rake`.")
        return self


class MindSpec(MindSettings):
    fit: OneOrMore[SourceOrPath] = ()
    load: str | None = None  # a saved mind, which the other keys change
    templates: str | None = None
    plugin: Plugin | None = None


class StudySpec(Spec):
    name: str | None = None
    seed: Seed = 0
    language: str = "en"
    context: Setting = ""
    population: PopulationSpec
    questions: Annotated[OneOrMore[Any], Field(min_length=1)] | None = None  # ids, or questions written out
    mind: MindSpec
    replicates: Annotated[int, Field(ge=1, le=10_000)] = 1
    recall: Recall = 0
    forms: Forms = {}
    probes: Probes = Probes()
    deliberation: Deliberation | None = None
    compare_with: SourceOrPath | None = None
    evaluate: OneOrMore[Plugin] = ()
    sweep: dict[str, Annotated[OneOrMore[Any], Field(min_length=1)]] = {}  # values, by key with dots for depth
