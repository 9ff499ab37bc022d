"""A survey: real people and what they answered."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.io import pack, unpack
from simworld.core.random import shuffled
from simworld.survey.codebook import Coding
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions

FORMAT_VERSION = 1


class Fieldwork(NamedTuple):
    """When a question was asked, and the design effect of its survey, weighting included."""

    date: str | None = None
    design_effect: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """Real people and what they answered. `read_survey` makes one from a file.

    Attributes:
        name: What reports call the survey.
        people: The respondents, with their weights and recorded answers.
        fieldwork: By question id, the date on which it was asked and the design effect.
    """

    name: str
    people: Population
    fieldwork: dict[str, Fieldwork] = field(default_factory=dict)

    @property
    def questions(self) -> Questions:
        """The questions that the survey asked."""
        return self.people.questions

    def __len__(self) -> int:
        return len(self.people)

    def __repr__(self) -> str:
        return f"Survey({self.name!r}, {len(self):,} people, {len(self.questions)} questions)"

    def split(self, share: float = 0.5, seed: int = 0) -> tuple["Survey", "Survey"]:
        """Deal the people at random into two surveys, so that a mind can be fitted on one and scored on the other.

        Args:
            share: The share of the people who go into the first.
            seed: Seeds the split.

        Example:
            >>> past, fresh = sw.datasets.gss_spending().split(0.75)
            >>> len(past), len(fresh)
            (1761, 587)
        """
        cut = round(len(self) * share)
        if not 0 < cut < len(self):
            raise InputError(f"a share of {share} of {len(self):,} people leaves one side of the split empty.")
        order = shuffled(len(self), seed, "split")
        first, second = (replace(self, people=self.people.take(np.sort(rows))) for rows in np.split(order, [cut]))
        return first, second

    def to_bytes(self) -> bytes:
        """Return the survey in the form in which a run stores it."""
        people = self.people
        texts = {key: values.tolist() for key, values in people.recorded.items() if values.dtype == object}
        numeric = [key for key in people.recorded if key not in texts]
        arrays = {"weights": people.weights} | {f"answers{n}": people.recorded[key] for n, key in enumerate(numeric)}
        labels = {}
        for part, frame in (("profiles", people.profiles), ("extra", people.extra)):
            labels[part] = {name: list(frame[name].cat.categories) for name in frame}
            arrays |= {f"{part}{n}": frame[name].cat.codes.to_numpy() for n, name in enumerate(frame)}
        description = {
            "name": self.name,
            "ids": people.source_ids.tolist(),
            "labels": labels,
            "bands": people.bands,
            "notes": people.notes,
            "sampled": people.sampled,
            "chosen_by": people.chosen_by,
            "numbered": people.numbered,
            "twins": people.twins,
            "fieldwork": self.fieldwork,
            "questions": [question.model_dump(exclude_defaults=True) for question in people.questions],
            "numeric": numeric,
            "texts": texts,
        }
        if people.biographies is not None:  # someone who was drawn many times has theirs stored once
            arrays["biographies"], distinct = pd.factorize(people.biographies)
            description["biographies"] = list(distinct)
        # These are left out where there are none, since a pool is found again by a hash of these bytes.
        areas = people.areas is not None and people.areas.to_dict("list")
        later = {"wave": people.wave, "areas": areas, "codebook": people.codebook, "warnings": people.warnings}
        description |= {key: value for key, value in later.items() if value}
        return pack("survey", FORMAT_VERSION, description, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Survey":
        """Read a stored survey.

        Args:
            data: What `to_bytes` returned.
        """
        about, arrays = unpack("survey", FORMAT_VERSION, data)

        def frame(part: str) -> pd.DataFrame:
            columns = enumerate(about["labels"][part].items())
            values = {name: pd.Categorical.from_codes(arrays[f"{part}{n}"], labels) for n, (name, labels) in columns}
            return pd.DataFrame(values, index=range(len(about["ids"])))

        people = Population(
            profiles=frame("profiles"),
            weights=arrays["weights"],
            source_ids=np.array(about["ids"], object),
            extra=frame("extra"),
            bands={name: tuple(starts) for name, starts in about["bands"].items()},
            questions=Questions(Question.model_validate(each) for each in about["questions"]),
            recorded={key: arrays[f"answers{n}"] for n, key in enumerate(about["numeric"])}
            | {key: np.array(texts, object) for key, texts in about["texts"].items()},
            notes=tuple(about["notes"]),
            sampled=about["sampled"],
            chosen_by=tuple(about["chosen_by"]),
            numbered=about["numbered"],
            twins={id: tuple(names) for id, names in about["twins"].items()},
            biographies=np.array(lives, object)[arrays["biographies"]] if (lives := about.get("biographies")) else None,
            warnings=about.get("warnings", {}),
            wave=about.get("wave"),
            areas=pd.DataFrame(about["areas"], dtype=object) if "areas" in about else None,
            codebook={key: Coding(*each) for key, each in about.get("codebook", {}).items()},
        )
        return cls(about["name"], people, {id: Fieldwork(*work) for id, work in about["fieldwork"].items()})
