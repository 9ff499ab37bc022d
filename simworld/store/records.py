"""What goes into the store and comes back out, and its encoding as JSON."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simworld.plan.plan import Plan
from simworld.survey.population import records
from simworld.survey.question_types import QuestionType

OK, FAILED, SKIPPED = 0, 1, 2
BEFORE, DURING, AFTER = 0, 1, 2  # the moments of a round, by its talk
NOTES = "simworld notes"  # the file of what turned up while a run was played
PACKAGED = "simworld package"  # the file that marks a run which is rerun from its own replies
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each)
)
_OwnMind = TypedDict("_OwnMind", {"class": str}, total=False)  # `class` is a keyword, so it needs this form


class StoredMind(_OwnMind):
    """A run's `MindMetadata`, as it is stored. A mind of a user's own has `class`, and none of a `Mind`'s keys."""

    questions: dict[str, dict[str, Any]]
    notes: list[str]
    files: list[str]
    settings: NotRequired[dict[str, Any]]  # those that the user gave
    templates: NotRequired[dict[str, str]]  # the user's own
    prompts: NotRequired[dict[str, str]]  # every template that was in force
    prompt_set: NotRequired[str]  # only if it is not the brief one
    fit: NotRequired[dict[str, Any]]
    published: NotRequired[dict[str, Any]]
    method_version: NotRequired[int]  # the first release stored none
    adapter: NotRequired[dict[str, Any]]
    backend: NotRequired[dict[str, Any]]  # the model's identity, if one was used
    arms: NotRequired[dict[str, dict[str, Any] | None]]  # the same, for each arm with a mind of its own
    calibration: NotRequired[dict[str, Any]]  # the influence that was used, and what is known of the model's error
    arm_calibrations: NotRequired[dict[str, dict[str, Any]]]  # the same, for each arm with a mind of its own


def bases(plan: Plan, questions: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """What each question's answers rest on. Real answers do not stand behind what a model made of another form."""
    moved = set[str]().union(*map(plan.changed_by, plan.forms.values()))
    found = {id: about["basis"] for id, about in questions.items() if "basis" in about}
    real = (id for id in moved & found.keys() if questions[id].get("kind") not in (None, "new", "trained"))
    return found | dict.fromkeys(real, "the model's response to the forms, from a fitted start")


class Step(NamedTuple):
    """One round of one arm, in one replicate. A plain survey is the default.

    Attributes:
        arm: The arm's name.
        replicate: The replicate's number, from 0.
        round: The round's number. Round 0 holds the answers that come before any talk.
    """

    arm: str = "main"
    replicate: int = 0
    round: int = 0

    def utterance_id(self, turn: int, speaker: int | str, question_id: str) -> str:
        """Return the id of something that is said in this step.

        Args:
            turn: The turn within the round, from 0.
            speaker: The persona's id, or a label for any other speaker.
            question_id: The question that is being discussed.
        """
        return f"{self.arm}/{self.replicate}/{self.round}/{turn}/{speaker}/{question_id}"


class Action(NamedTuple):
    """One persona's answer to a protocol's question, as it is stored. The migration says what each field holds."""

    topic: str
    turn: int
    persona: int
    question: str
    status: int
    answer: str | None
    value: float | None
    source: str | None
    probabilities: str | None
    details: str


class Event(NamedTuple):
    """A change to the model. Its kind is stopped, removed, profile, state, ties or ended, and its details are JSON."""

    kind: str
    persona: int = -1
    details: str = "{}"


@dataclass
class Answers:
    """Some personas' answers to one item, as arrays with a row for each persona.

    Attributes:
        personas: The personas' ids.
        status: 0 for ok, 1 for failed and 2 for skipped.
        choices: The position of the chosen option, or -1 for none.
        values: The answer as a number, or NaN for none.
        probabilities: The chance of each option, or a row of NaN for none.
        sources: The name of what gave the answer, or None.
        texts: The answer in words, or None where it is an option's label.
        given: Whether the answer was imposed, and not drawn.
        details: Anything more that the mind said of an answer, such as an error, by row.
    """

    personas: np.ndarray
    status: np.ndarray
    choices: np.ndarray
    values: np.ndarray
    probabilities: np.ndarray
    sources: np.ndarray
    texts: np.ndarray
    given: np.ndarray
    details: dict[int, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def empty(cls, personas: np.ndarray, options: int, status: int) -> "Answers":
        """Rows that have this status, and no answer yet."""
        count = len(personas)
        return cls(
            personas,
            np.full(count, status, np.int8),
            np.full(count, -1, np.int16),
            np.full(count, np.nan),
            np.full((count, options), np.nan),
            np.full(count, None, object),
            np.full(count, None, object),
            np.zeros(count, bool),
        )

    def coded(self, kind: QuestionType) -> np.ndarray:
        """The column that holds the answers to a question of this type."""
        if kind.has_options:
            return self.choices
        return self.texts if kind.is_text else self.values

    def take(self, rows: np.ndarray) -> "Answers":
        """These rows alone."""
        columns = {name: column[rows] for name, column in vars(self).items() if name != "details"}
        if not self.details:  # the usual case in a large run, where the loop below would be slow
            return Answers(**columns)
        details = {new: self.details[old] for new, old in enumerate(rows.tolist()) if old in self.details}
        return Answers(**columns, details=details)


def as_json(value: Any) -> str:
    """JSON that SQLite will take: it refuses half of a surrogate pair, which a server can send."""
    return _ENCODER.encode(value).encode(errors="replace").decode()


def strict_json(value: Any) -> str:
    """JSON that a view can look into, with null for any number that is not finite."""
    text = as_json(value)
    return as_json(json.loads(text, parse_constant=lambda _: None)) if "NaN" in text or "Infinity" in text else text


def encode_state(state: Any) -> dict[str, Any]:
    """An agent's `state` as JSON, and as a Python `literal` too if JSON would change its keys, tuples or sets."""
    text, plain = as_json(_with_json_keys(state)), _literal(state)
    return {"state": text, "literal": None if repr(json.loads(text)) == plain else plain}


def decode_state(state: str, literal: str | None) -> Any:
    """The state from what `encode_state` gave. An object of a class of its own comes back as a text."""
    with suppress(ValueError, SyntaxError):
        if literal:
            return ast.literal_eval(literal)
    return json.loads(state)


def _with_json_keys(value: Any) -> Any:
    if isinstance(value, dict):
        keys = (key if isinstance(key, str | int | float | None) else str(key) for key in value)
        return dict(zip(keys, map(_with_json_keys, value.values()), strict=True))
    return list(map(_with_json_keys, value)) if isinstance(value, list | tuple) else value


def _literal(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, tuple):
        return f"({''.join(f'{_literal(each)},' for each in value)})"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_literal, value))) + "}" if value else "set()"
    return repr(value if isinstance(value, str | int | float | None) else str(value))


def json_objects(frame: pd.DataFrame) -> list[str]:
    """A JSON object for each row. Profiles repeat, so each distinct one is written out once."""
    if not frame.shape[1]:
        return ["{}"] * len(frame)
    codes, _ = pd.factorize(pd.util.hash_pandas_object(frame, index=False))
    first = np.unique(codes, return_index=True)[1]
    return np.array([as_json(row) for row in records(frame.iloc[first])], object)[codes].tolist()


def json_arrays(probabilities: np.ndarray) -> np.ndarray:
    """A JSON array for each row, or None for a row of NaN."""
    if not probabilities.size:
        return np.full(len(probabilities), None, object)
    numbers = pc.cast(pa.array(probabilities.ravel()), pa.string())
    rows = pa.FixedSizeListArray.from_arrays(numbers, probabilities.shape[1]).cast(pa.list_(pa.string()))
    texts = pc.binary_join_element_wise("[", pc.binary_join(rows, ","), "]", "")
    found = texts.to_numpy(zero_copy_only=False)
    found[np.isnan(probabilities[:, 0])] = None
    return found
