"""What a mind is asked and what it gives back. Subclass `BaseMind` to write your own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from simworld.core.errors import InputError
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.executor import Executor
from simworld.survey.binning import even_bins
from simworld.survey.population import Population, records
from simworld.survey.question import Item, Question, Questions

# Reserved persona ids. A moderator's words depend on the talk, and a briefing's are fixed beforehand.
MODERATOR, BRIEFING = -1, -2


class Utterance(NamedTuple):
    """Something that was said or written: by a persona, a moderator or a briefing.

    A mind fills in the first four fields, and the floor the rest. With an error and no text, it failed.

    Attributes:
        text: The words.
        opening: The start of the text that a template dictated.
        error: Why there is no text.
        call: The id of the model call that wrote it, as in `v_calls`.
        id: Its `utterance_id` in the views.
        question_id: The question that was being discussed.
        speaker: The persona's id, or -1 for the moderator and -2 for a briefing.
        round: The round in which it was said.
        turn: The turn within that round, from 0.
        stance: The option that the speaker argued for.
        kind: One of speech, placebo, briefing and moderator.
    """

    text: str = ""
    opening: str = ""
    error: str | None = None
    call: str | None = None
    id: str = ""
    question_id: str = ""
    speaker: int = MODERATOR
    round: int = 0
    turn: int = 0
    stance: str | None = None
    kind: str = "speech"

    @property
    def persona(self) -> int:
        """The same as `speaker`."""
        return self.speaker


class Context(NamedTuple):
    """What one persona brings to a question, beyond its profile."""

    heard: tuple[Utterance, ...] = ()
    earlier: tuple[tuple[str, str], ...] = ()  # its own earlier questions and answers
    wording: str | None = None  # its form's text for the question
    reverse: bool | None = None  # its form fixes the option order, as declared or reversed
    piped: tuple[tuple[str, str], ...] = ()  # answers to put in place of {id} in the text
    repeat: int = 0  # a further asking, which must not be answered from the cache

    def blank(self) -> "Context":
        """The same question as first written, with nothing heard or remembered."""
        return Context(reverse=None if self.reverse is None else False, piped=self.piped)


@dataclass(frozen=True)
class Batch:
    """One item put to many personas."""

    item: Item
    people: Population
    personas: np.ndarray  # row numbers in `people`
    contexts: Sequence[Context]
    key: tuple[object, ...] = ()  # with a persona's id, seeds its sampled text. It starts with seed and replicate.
    stances: np.ndarray | None = None  # for speech: the option each speaker argues for, or -1. None otherwise.
    flipped: bool = False  # the personas started from the mirror image of what this mind gave them

    def __len__(self) -> int:
        return len(self.personas)

    @property
    def question(self) -> Question:
        return self.item.question

    @property
    def options(self) -> tuple[str, ...]:
        return self.item.options

    @property
    def profiles(self) -> list[dict[str, str]]:
        return records(self.people.profiles.iloc[self.personas])

    def take(self, rows: np.ndarray) -> "Batch":
        stances = None if self.stances is None else self.stances[rows]
        return replace(self, personas=self.personas[rows], contexts=[self.contexts[n] for n in rows], stances=stances)


@dataclass
class Probabilities:
    """A batch's option probabilities. A row of NaN is a failed answer."""

    probabilities: np.ndarray
    source: str = "custom"  # how they were had: fit, words, logprobs, stated, or fit+ one of those
    # By row, for those that have any: error, source, calls, by_order, order_gap, uninformative, mass.
    details: dict[int, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRequest:
    """All that a run will ask, so that a mind can refuse or get ready before it starts."""

    people: Population
    questions: Questions
    call_log: CallLog
    talks: bool = False
    experiments: bool = False  # the wording or order differs between personas
    probes: bool = False  # questions are asked again in other ways
    recall: bool = False  # personas see their own earlier answers
    self_test: bool = True  # find the error of estimates from pilots. A backtest does that itself.
    language: str = "en"
    context: str = ""
    executor: Executor = field(default_factory=Executor)
    saved: dict[str, bytes] = field(default_factory=dict)  # on resume, the files of the mind's first `Account`


@dataclass
class MindMetadata:
    """What a mind tells the store about itself."""

    settings: dict[str, Any] = field(default_factory=dict)
    # By question id: its `kind`, the `basis` that its answers rest on, and what is known of their error.
    questions: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)


class BaseMind:
    """Write `probabilities`, and `text` too if personas are to speak or answer open questions."""

    batch_size = 256  # personas asked, and then stored, at a time
    likes_together = False  # whether a batch should hold personas with like profiles

    def probabilities(self, batch: Batch) -> Probabilities | np.ndarray:
        """For each persona, a probability for each of `batch.options`."""
        raise NotImplementedError

    def text(self, batch: Batch) -> Sequence[Utterance | str]:
        """For each persona, its speech if `batch.stances` is given, and otherwise its open answer."""
        raise NotImplementedError

    def compose(self, task: str, cases: Sequence[Mapping[str, Any]]) -> Sequence[Utterance] | None:
        """Texts from no persona, such as a panel's synthesis. `task` names their template. None if this mind cannot."""
        return None

    def draws(self, batch: Batch) -> np.ndarray | None:
        """Each persona's draw in [0, 1), for a mind that links them across questions. None leaves them independent."""
        return None

    def adapt(self, question: Question) -> Question:
        """The question as this mind will answer it. A numeric one gets its bins here."""
        return even_bins(question) if question.kind.is_number and not question.bins else question

    def prepare(self, assignment: RunRequest) -> "BaseMind":
        """A mind ready for this run. Raise `InputError` for anything that it cannot do."""
        writes = assignment.talks or any(question.kind.is_text for question in assignment.questions)
        if writes and type(self).text is BaseMind.text:
            raise InputError(
                f"{type(self).__name__} has no `text` method, so it cannot speak or answer open questions."
            )
        return self

    def calibrate(self, advance: Callable[[float], None]) -> None:
        """Preparation that makes model calls, and so has to wait until the run is stored. Report shares done."""

    def account(self) -> MindMetadata:
        return MindMetadata({"class": f"{type(self).__module__}.{type(self).__qualname__}"})


# The first release's names, which a mind of a user's own may import.
Assignment, Account, Reading, Remark, Words = RunRequest, MindMetadata, Probabilities, Utterance, Utterance
