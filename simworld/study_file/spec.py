"""The keys of a study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from simworld.core.config import Keyword, OneOrMore, Spec
from simworld.minds.settings import MindSettings
from simworld.plan.arms import ContextText, Deliberation
from simworld.plan.plan import Forms, Plugin, Recall, Seed
from simworld.plan.probes import Probes
from simworld.survey.conditions import Condition
from simworld.survey.population import MAX_SIZE


class SourceSpec(Spec):
    """Real people, from a survey file or an example dataset.

    Args:
        survey: The path of a survey file. Under `compare_with`, it may be a file of published shares.
        dataset: The name of an example dataset, such as gss_spending.
        half: Take only the first or the second half of the people, split at random by the study's seed.
        where: Take only those who meet this condition, such as {party: Democrat}.
    """

    survey: str | None = None
    dataset: str | None = None
    half: Annotated[Literal["first", "second"], Keyword] | None = None
    where: Condition | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        origins = [
            key for key in ("survey", "dataset", "margins", "personas", "cells") if key in type(self).model_fields
        ]
        if sum(getattr(self, key) is not None for key in origins) != 1:
            raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in origins)}.")
        if self.half and not (self.survey or self.dataset):
            raise ValueError("`half` needs a `survey` or `dataset`.")
        return self


SourceOrPath = Annotated[
    SourceSpec, BeforeValidator(lambda value: {"survey": value} if isinstance(value, str) else value)
]
Personas = tuple[dict[str, OneOrMore[str] | None], ...]


class PersonasFile(Spec):
    personas: Personas


class Targets(Spec):
    shares: dict[str, dict[str, str]]


class PopulationSpec(SourceSpec):
    """The people who take part. The keys apply in the order: origin, half, where, rake, quota or size, segments.

    Args:
        personas: Written personas: a list of profiles, or the path of a YAML file or table that has them.
        margins: Invent `size` people who meet these shares by field. Give the shares, or the path of a file of them.
        cells: The path of a table with a row for each kind of person and a count of them, to post-stratify to.
        count: With `cells`, the column of counts, if it is not the only column of numbers or named like one.
        areas: With `cells`, the path of a table with a row for each area, and columns that predict its answers.
        biographies: The path of a folder with a .txt or .md file for each person, named for their id.
        size: How many personas to draw, by weight and with replacement.
        rake: Reweight the people to these shares by field. Give the shares, or the path of a file of them.
        segments: Use one persona for each combination of these profile fields. With auto, the fields are chosen.
        trim: With `rake`, the largest weight as a multiple of the mean.
        quota: Draw `size` people so that these shares by field are met. Give the shares, or the path of a file of them.
    """

    personas: Any = None
    margins: Any = None
    cells: str | None = None
    count: str | None = None
    areas: str | None = None
    biographies: str | None = None
    size: Annotated[int, Field(ge=1, le=MAX_SIZE)] | None = None
    rake: Any = None
    segments: OneOrMore[str] = ()
    trim: float | None = None
    quota: Any = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.margins or self.quota) and not self.size:
            raise ValueError("`margins` and `quota` need a `size`.")
        if (self.count or self.areas) and not self.cells:
            raise ValueError("`count` and `areas` need `cells`.")
        if self.trim and not self.rake:
            raise ValueError("`trim` needs `rake`.")
        return self


class MindSpec(MindSettings):
    """A study's mind. `Mind` describes the other keys.

    Args:
        fit: The real answers to learn from: a survey file, a part of one or of a dataset, a file of published shares,
            or a list of those.
        load: The path of a saved mind, which the other keys change.
        templates: The path of a YAML file of prompt templates, which replace the built-in ones of the same names.
        forecaster: The folder of a forecaster that `simworld train forecaster` made for the mind's local model.
        plugin: Another package's mind, by name and with its settings. It takes no other keys beside it.
    """

    fit: OneOrMore[SourceOrPath] = ()
    load: str | None = None
    templates: str | None = None
    forecaster: str | None = None
    plugin: Plugin | None = None


class StudySpec(Spec):
    """A whole study file. `World` and `World.survey` describe the other keys.

    Args:
        name: A name to find the run by later. The default is the file's name.
        population: The people who take part.
        questions: What to ask, in order: ids, names of blocks, or questions written out. The default is all of the
            survey's.
        mind: How the personas answer: from real answers (`fit`), a language model (`model`), or both.
        deliberation: The settings for rounds of talk. Leave it out for a plain survey.
        sweep: The values to try, by a key with dots for depth, as in {graph.size: [3, 6]}. Each combination is a run.
    """

    name: str | None = None
    seed: Seed = 0
    language: str = "en"
    context: ContextText = ""
    population: PopulationSpec
    questions: Annotated[OneOrMore[Any], Field(min_length=1)] | None = None
    mind: MindSpec
    replicates: Annotated[int, Field(ge=1, le=10_000)] = 1
    recall: Recall = 0
    forms: Forms = {}
    probes: Probes = Probes()
    deliberation: Deliberation | None = None
    compare_with: SourceOrPath | None = None
    evaluate: OneOrMore[Plugin] = ()
    local_models: bool = True
    sweep: dict[str, Annotated[OneOrMore[Any], Field(min_length=1)]] = {}
