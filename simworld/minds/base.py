"""What a mind is asked and what it gives back. Subclass `BaseMind` to write your own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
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

    A mind fills in `text`, `opening`, `error` and `call`, and the floor the rest. One with an error has no text.

    Attributes:
        id: Its `utterance_id` in the views.
        speaker: The persona's id, or -1 for the moderator and -2 for a briefing.
        round: The round in which it was said.
        text: The words.
        opening: The start of the text that a template dictated.
        error: Why there is no text.
        call: The id of the model call that wrote it, as in `v_calls`.
        question_id: The question that was being discussed.
        turn: The turn within that round, from 0.
        stance: The option that the speaker argued for.
        kind: One of speech, pass, placebo, briefing, moderator, private (told to chosen people) and draft (composed
            for a protocol, and heard by nobody). A pass has no text.
        name: The speaker's name, if it is a persona.
    """

    id: str = ""
    speaker: int = MODERATOR
    round: int = 0
    text: str = ""
    opening: str = ""
    error: str | None = None
    call: str | None = None
    question_id: str = ""
    turn: int = 0
    stance: str | None = None
    kind: str = "speech"
    name: str = ""

    @property
    def persona(self) -> int:
        """The same as `speaker`."""
        return self.speaker


class Scene(NamedTuple):
    """Where a persona finds itself when it speaks, is asked by a protocol, or is interviewed. A ballot has none.

    Attributes:
        kind: One of speech, action and interview, or reason for a panel's persona whose side has been drawn.
        topic: The text of the agenda item.
        round: The round's number.
        first_answer: For speech, the persona's answer in round 0, or "". For a reason, the side to give it for.
        firmness: For speech, the chance that the persona gave to the side that it argues, or None if that is unknown.
        instruction: For speech, what the protocol asks the speaker to do, or "".
        exchanges: For an interview, its earlier questions and replies.
    """

    kind: str
    topic: str = ""
    round: int = 0
    first_answer: str = ""
    firmness: float | None = None
    instruction: str = ""
    exchanges: tuple[tuple[str, str], ...] = ()


class Context(NamedTuple):
    """What one persona brings to a question, beyond its profile.

    Attributes:
        heard: The utterances that it has in mind, its own included.
        earlier: Its own earlier questions and answers, as pairs of texts.
        wording: Its form's text for the question, or None for the question's own.
        reverse: Whether its form shows the options reversed or as declared. None if no form fixes their order.
        piped: Pairs of a question's id and the answer to put in place of `{id}` in the text.
        repeat: The number of a further asking, which must not be answered from the cache. It is 0 at first.
        name: Its own name, once it has heard something.
        notes: What its agent's `notes` gave.
        edits: The changes to its profile since the run began, as pairs of a field and its value, or None if it is gone.
        scene: The occasion, for anything but a survey question or a ballot.
    """

    heard: tuple[Utterance, ...] = ()
    earlier: tuple[tuple[str, str], ...] = ()
    wording: str | None = None
    reverse: bool | None = None
    piped: tuple[tuple[str, str], ...] = ()
    repeat: int = 0
    name: str = ""
    notes: str = ""
    edits: tuple[tuple[str, str | None], ...] = ()
    scene: Scene | None = None

    def blank(self) -> "Context":
        """Return the context of the same question as first written, with nothing heard or remembered."""
        return Context(reverse=None if self.reverse is None else False, piped=self.piped)


@dataclass(frozen=True)
class Batch:
    """One item put to many personas. Its length is their number.

    Attributes:
        item: What is asked: a question, or one option of a multi-select or ranking.
        people: The run's whole population.
        personas: Those who are asked, as row numbers in `people`.
        contexts: What each of them has heard and said.
        key: With a persona's id, this seeds its sampled text. It starts with the run's seed and the replicate.
        stances: For speech, the position of the option that each speaker argues for, or -1. Otherwise None.
        flipped: Whether the personas started from the mirror image of what this mind gave them.
    """

    item: Item
    people: Population
    personas: np.ndarray
    contexts: Sequence[Context]
    key: tuple[object, ...] = ()
    stances: np.ndarray | None = None
    flipped: bool = False

    def __len__(self) -> int:
        return len(self.personas)

    @property
    def question(self) -> Question:
        """The question that the item belongs to."""
        return self.item.question

    @property
    def options(self) -> tuple[str, ...]:
        """The item's options, in the order in which their probabilities are wanted."""
        return self.item.options

    @property
    def profiles(self) -> list[dict[str, str]]:
        """Each persona's profile as it now stands, as values by field."""
        profiles = records(self.people.profiles.iloc[self.personas])
        for row, context in enumerate(self.contexts):
            if context.edits:
                edited = {**profiles[row], **dict(context.edits)}
                profiles[row] = {name: value for name, value in edited.items() if value is not None}
        return profiles

    def take(self, rows: np.ndarray) -> "Batch":
        """Return the batch for only some of its personas.

        Args:
            rows: Their positions in this batch.
        """
        stances = None if self.stances is None else self.stances[rows]
        return replace(self, personas=self.personas[rows], contexts=[self.contexts[n] for n in rows], stances=stances)


@dataclass
class Probabilities:
    """A batch's option probabilities, with how they were had.

    Attributes:
        probabilities: A row for each persona and a column for each option. A row of NaN is a failed answer.
        source: Where they come from, as `v_answers.source` shows it, such as fit, words, logprobs or stated.
        details: By row, for those that have any: a dict with some of error, source, calls, by_order, order_gap,
            uninformative and mass.
    """

    probabilities: np.ndarray
    source: str = "custom"
    details: dict[int, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class RunRequest:
    """All that a run will ask, so that a mind can refuse or get ready before it starts.

    Attributes:
        people: The personas.
        questions: The questions.
        call_log: Where the run's model calls are recorded and cached.
        talks: Whether personas will speak.
        experiments: Whether the wording or order differs between personas.
        probes: Whether questions are asked again in other ways.
        recall: Whether personas see their own earlier answers.
        self_test: Whether to work out the error of estimates from pilots. A backtest does that itself.
        language: The study's language.
        context: The study's setting, such as its place and year.
        executor: Where the mind's work is done: in this process, on workers, or by a dry run's stand-in.
        saved: On resume, the contents of the `files` in the mind's first `MindMetadata`, by name.
        notes: Whether the agents have notes of their own for their prompts.
        speeches: Whether any arm has speeches. With only `talks`, personas may just have something to read.
        readings: Whether any arm has a briefing or messages.
        calibration: On resume, what the run had stored under `calibration` in the mind's settings.
    """

    people: Population
    questions: Questions
    call_log: CallLog
    talks: bool = False
    experiments: bool = False
    probes: bool = False
    recall: bool = False
    self_test: bool = True
    language: str = "en"
    context: str = ""
    executor: Executor = field(default_factory=Executor)
    saved: dict[str, bytes] = field(default_factory=dict)
    notes: bool = False
    speeches: bool = False
    readings: bool = False
    calibration: Mapping[str, Any] | None = None


@dataclass
class MindMetadata:
    """What a mind tells the store about itself.

    Attributes:
        settings: Anything that can be stored as JSON. It becomes part of `run.mind`.
        questions: By question id: its `kind`, the `basis` that its answers rest on, and what is known of their error.
        notes: Warnings to show with the run's results.
        files: By name, a function that gives the bytes of a file to store with the run.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    questions: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)


class BaseMind:
    """The base class of every mind. Write `probabilities`, and `text` too for speech and open questions.

    Attributes:
        batch_size: How many personas are asked, and then stored, at a time.
        likes_together: Whether a batch should hold personas with like profiles.

    Example:
        >>> import numpy as np
        >>> class Agreeable(sw.BaseMind):
        ...     def probabilities(self, batch):
        ...         return np.tile([0.0, 1.0], (len(batch), 1))
        >>> question = sw.Question(id="parks", text="Should there be more parks?", options=["No", "Yes"])
        >>> sw.World([{"age": 30}, {"age": 60}], Agreeable()).survey(question).answers()["answer"].tolist()
        ['Yes', 'Yes']
    """

    batch_size = 256
    likes_together = False

    def probabilities(self, batch: Batch) -> Probabilities | np.ndarray:
        """Return a row for each persona, with a probability for each of `batch.options`. NaN is a failed answer.

        A run calls this, and `text`, on the mind that `prepare` returns.

        Args:
            batch: The item, and the personas whom it is put to.
        """
        raise NotImplementedError

    def text(self, batch: Batch) -> Sequence[Utterance | str]:
        """Return each persona's speech if `batch.stances` is given, and otherwise its open answer.

        A speaker passes by giving the text "PASS".

        Args:
            batch: The question, and the personas who speak or write.
        """
        raise NotImplementedError

    def compose(self, task: str, cases: Sequence[Mapping[str, Any]]) -> Sequence[Utterance] | None:
        """Write texts that come from no persona, such as a panel's synthesis. Return None if this mind cannot.

        Args:
            task: The name of their template, such as "synthesise" or "judge". For `Floor.compose` it is "compose".
            cases: For each text, the template's values. For "compose" they are its `prompt`, and a `seed`.
        """
        return None

    def draws(self, batch: Batch) -> np.ndarray | None:
        """Return each persona's draw in [0, 1), to link its answers across questions. None leaves them independent.

        Args:
            batch: The item, and the personas whom it is put to.
        """
        return None

    def adapt(self, question: Question) -> Question:
        """Return the question as this mind will answer it. A numeric one gets its bins here.

        Args:
            question: The question as it was written.
        """
        return even_bins(question) if question.kind.is_number and not question.bins else question

    def prepare(self, assignment: RunRequest) -> "BaseMind":
        """Return a mind that is ready for this run, which may be this one.

        Args:
            assignment: All that the run will ask.

        Raises:
            InputError: If the run needs anything that this mind cannot do.
        """
        writes = assignment.talks or any(question.kind.is_text for question in assignment.questions)
        if writes and type(self).text is BaseMind.text:
            name = type(self).__name__
            raise InputError(f"{name} has no `text` method, so it cannot speak or answer open questions.")
        return self

    def calibrate(self, advance: Callable[[float], None]) -> None:
        """Do any preparation that makes model calls, and so has to wait until the run is stored.

        Args:
            advance: Call this with each share of the work as it is done, to move the progress bar.
        """

    def account(self) -> MindMetadata:
        """Return what is stored about this mind with the run. By default that is the name of its class."""
        return MindMetadata({"class": f"{type(self).__module__}.{type(self).__qualname__}"})


# The first release's names, which a mind of a user's own may import.
Assignment, Account, Reading, Remark = RunRequest, MindMetadata, Probabilities, Utterance
Words = partial(Utterance, "", MODERATOR, 0)
