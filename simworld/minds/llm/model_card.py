"""The card in an adapter's folder: what it was trained on, how it must be prompted, and how it scored."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from simworld.core.config import Spec
from simworld.core.errors import InputError
from simworld.core.text import lookup, normalise_label
from simworld.minds.backends.hf import files
from simworld.minds.backends.registry import provider_of, split_model
from simworld.survey.harmonise import matching_question, normalised_labels
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions

FORMAT_VERSION = 2
_HALF = 12  # of a fingerprint


class TrainedQuestion(Spec):
    """One question that was trained on.

    Args:
        question: The question.
        shares: The real share of each option.
        people: Those who answered it, as positions in the card's `people`. Published shares have none.
    """

    question: Question
    shares: tuple[float, ...]
    people: tuple[int, ...]

    @property
    def learnt_from(self) -> str:
        """In words."""
        return f"{len(self.people):,} real answers" if self.people else "published shares"


class ModelCard(Spec):
    """What an adapter's card.json holds.

    Args:
        version: The version of this format. From 2 on, options are scored by the first words that set them apart.
        method: The training method.
        model: The base model.
        data: What it was trained on, in words.
        digest: A digest of the data and settings, to tell a rerun from another training.
        training: The training's settings.
        settings: The mind's settings, which a study that uses the adapter takes unless it sets its own.
        templates: The user's own templates in training, which such a study takes in the same way.
        fields: The profile fields that it was trained with, which are those in the fingerprints.
        people: A fingerprint of each person who was trained on.
        lessons: The questions that were trained on.
        router: For a mixture, the `Router` that places personas in clusters.
        learnt: What the method chose for itself, such as a radius.
        scores: The rows of its held-out scores.
    """

    version: int = FORMAT_VERSION
    method: str
    model: str
    data: str
    digest: str
    training: dict[str, Any]
    settings: dict[str, Any]
    templates: dict[str, str] = {}
    fields: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    lessons: tuple[TrainedQuestion, ...] = ()
    router: dict[str, Any] | None = None
    learnt: dict[str, Any] = {}
    scores: tuple[dict[str, Any], ...] = ()

    @classmethod
    def of(cls, model: Any) -> "ModelCard | None":
        """Of a mind's `model`, if that is a trained adapter."""
        provider = provider_of(model) if isinstance(model, str) else None
        return cls.read(Path(split_model(model)[1])) if provider and provider.folders else None

    @classmethod
    def read(cls, folder: Path) -> "ModelCard | None":
        """The card in a folder, or None if it has none."""
        if not (folder / files.CARD).is_file():
            return None
        try:
            return cls.from_bytes((folder / files.CARD).read_bytes())
        except (ValidationError, json.JSONDecodeError, AttributeError):
            raise InputError(f"{folder / files.CARD}: this card is damaged. Restore it, or train again.") from None

    @classmethod
    def from_bytes(cls, data: bytes) -> "ModelCard":
        written = json.loads(data)
        if written.get("version", 0) > FORMAT_VERSION:
            raise InputError("a newer simworld trained this adapter. Upgrade simworld to use it.")
        return cls.model_validate({"version": 1} | written)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    def trained_question(self, question: Question) -> TrainedQuestion | None:
        """The record of this question's training, or None if it was not trained on."""
        own = matching_question(question, Questions(each.question for each in self.lessons))
        return next((each for each in self.lessons if each.question is own), None)

    def overlap(self, people: Population, record: TrainedQuestion) -> tuple[float, float]:
        """The share of these people who have the id of someone trained on, and the share who are that someone.

        Two files are often both numbered from 1, so the profile must match too, beyond how often it does by chance.
        """
        trained = {self.people[n] for n in record.people}
        ids = {each[:_HALF] for each in trained}
        by_id = float(np.mean([each[:_HALF] in ids for each in fingerprints(people, ())]))
        if not all(lookup(name, people.profiles) for name in self.fields):
            return by_id, 0.0
        shifted = replace(people, source_ids=np.roll(people.source_ids, len(people) // 2))
        own = np.mean([each in trained for each in fingerprints(people, self.fields)])
        chance = np.mean([each in trained for each in fingerprints(shifted, self.fields)])
        return by_id, 1.0 if own == 1 else float(np.maximum(own - chance, 0) / np.maximum(1 - chance, 1e-9))


def fingerprints(people: Population, fields: tuple[str, ...]) -> list[str]:
    """A hash of each person's id, then one of their id and profile."""
    ids = map(normalise_label, people.source_ids)  # not `normalise_name`, since cards store these hashes
    columns = [normalised_labels(people.column(name)) for name in fields]
    return [_hashed(row[:1]) + _hashed(row) for row in zip(ids, *columns, strict=True)]


def _hashed(values: tuple[str, ...]) -> str:
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=_HALF // 2).hexdigest()
