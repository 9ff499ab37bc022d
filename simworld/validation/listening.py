"""Whether a mind listens: does hearing a side move it towards that side, and is it the reasons that do it?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from simworld.core.config import Document, Spec
from simworld.core.display import progress_bar
from simworld.core.errors import InputError
from simworld.core.intervals import Estimate, clustered_mean, clustered_share
from simworld.core.metrics import total_variation
from simworld.minds.backends.call_log import CallLog
from simworld.minds.base import BaseMind, Batch, Context, RunRequest
from simworld.minds.contrasts import heard
from simworld.simulation.answers import answer
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions, Text

TOPICS = Path(__file__).with_name("topics.yaml")
_NO_GAP = 0.001  # anything less is within the rounding of a model's probabilities
Reasons = Annotated[tuple[Text, ...], Field(min_length=1)]


class Topic(Spec):
    """A question, with reasons for each end of its scale.

    Args:
        text: The question.
        options: Its answers, in the order of their scale.
        statements: Each option as a claim that a speaker can open with. Without them, a speaker quotes the option.
        first: Reasons for the first option, each written to follow "because".
        last: Reasons for the last option, written in the same way.
    """

    text: Text
    options: Annotated[tuple[Text, ...], Field(min_length=2)]
    statements: tuple[Text, ...] = ()
    first: Reasons
    last: Reasons


class Topics(Spec):
    """A file of topics for the listening check.

    Args:
        listeners: The profiles of the personas who listen. They take the topics in turn.
        small_talk: At least four remarks that have nothing to do with any topic.
        topics: The questions that are talked about.
    """

    listeners: Annotated[tuple[dict[str, str], ...], Field(min_length=1)]
    small_talk: Annotated[tuple[Text, ...], Field(min_length=4)]
    topics: Annotated[tuple[Topic, ...], Field(min_length=1)]


def check_listening(mind: BaseMind, topics: str | Path = TOPICS, progress: bool | None = None) -> pd.DataFrame:
    """Test whether hearing a side moves a mind towards that side, and whether it is the reasons that do it.

    On each topic a listener hears talk for one end of the scale, and apart from that, talk for the other. This is done
    with arguments, with reasons alone, with bare assertions and with off-topic talk.

    Args:
        mind: The mind to test.
        topics: A YAML file of `listeners`, `small_talk` and `topics`, in the form of the built-in one.
        progress: Whether to show progress. By default it is shown in a terminal or notebook.

    Returns:
        A row for each kind of talk. `right_way` is the share of topics on which the listener ends nearer the side that
        it heard, with its 95% interval in `low` and `high`. `gap` is the mean distance between hearing the two sides,
        on a scale of 0 to 1, with its interval in `gap_low` and `gap_high`. `excess_low` is the low end of the interval
        for that gap less twice the gap for reasons alone. `movement` is the mean total variation from its answer with
        nothing heard.

    Raises:
        InputError: If the mind gives no usable answer.
    """
    file = Document(Path(topics)).parse(Topics)
    people = Population.of(file.listeners)
    asked = (topic.model_dump(exclude={"first", "last"}) for topic in file.topics)
    questions = [Question.checked(id=str(n), ordered=True, **each) for n, each in enumerate(asked)]
    ready = mind.prepare(RunRequest(people, Questions(questions), CallLog(), talks=True))
    ready.calibrate(lambda done: None)
    rows = []
    with progress_bar(len(questions), progress) as bar:
        for n, (topic, question) in enumerate(zip(file.topics, questions, strict=True)):
            bar.stage(topic.text)
            talk = _talk(topic, np.roll(file.small_talk, -n).tolist())
            contexts = [
                Context(),
                *(Context(heard(texts, "talk", len(people))) for sides in talk.values() for texts in sides),
            ]
            batch = Batch(question.items()[0], people, np.full(len(contexts), n % len(people)), contexts)
            ((item, answers),) = answer(ready, batch)
            blank, after = answers.probabilities[0], answers.probabilities[1:].reshape(len(talk), 2, -1)
            for kind, pair in zip(talk, after, strict=True):
                gap = (pair[1] - pair[0]) @ np.nan_to_num(item.values, nan=0.5)
                rows.append({"heard": kind, "topic": n, "gap": gap, "movement": total_variation(pair, blank).mean()})
            bar.advance(1)
    results = pd.DataFrame(rows).dropna()
    if results.empty:
        raise InputError(f"the model gave no usable answer: {answers.details.get(0, {}).get('error')}")
    reasons = results[results["heard"] == "reasons alone"].set_index("topic")["gap"]
    results["excess"] = results["gap"] - 2 * results["topic"].map(reasons)
    return pd.DataFrame([_summary(kind, part) for kind, part in results.groupby("heard", sort=False)])


def verdict(results: pd.DataFrame) -> str:
    """What the results of `check_listening` say of the model, in a sentence or two."""
    row = results.set_index("heard").to_dict("index")
    if not {"arguments", "reasons alone", "bare assertion"} <= row.keys():
        return "Too many answers failed to tell."
    arguments, reasons, assertion = (row[name] for name in ("arguments", "reasons alone", "bare assertion"))
    if not (arguments["gap_low"] > _NO_GAP or arguments["gap_high"] < -_NO_GAP):
        return (
            "No verdict: the gap between hearing the two sides' arguments cannot be told from zero. Either this model "
            "does not listen, or these topics are too few to show that it does."
        )
    if arguments["right_way"] < 0.8:
        return "This model does not listen: arguments move it the right way on under 80% of topics."
    text = "This model listens: arguments move it the right way on at least 80% of topics."
    if assertion["gap_low"] > _NO_GAP and assertion["excess_low"] > 0:
        text += (
            " It is largely a parrot, though: a bare assertion moves it more than twice as far as reasons alone, so "
            "read its opinion change as conformity more than persuasion."
        )
    elif not reasons["gap_low"] > _NO_GAP:
        text += " What reasons alone do to it cannot be told from zero."
    return text


def _talk(topic: Topic, small_talk: list[str]) -> dict[str, list[Sequence[str]]]:
    """Each kind of talk, for the first option and for the last. Arguments open as a persona's speech does."""
    stances = topic.statements or [f'My answer is "{option}"' for option in topic.options]
    sides = [(stances[0], topic.first), (stances[-1], topic.last)]
    return {
        "arguments": [[f"{stance}, because {reason}." for reason in reasons] for stance, reasons in sides],
        "reasons alone": [[f"{reason[0].upper()}{reason[1:]}." for reason in reasons] for _, reasons in sides],
        "bare assertion": [[f"{stance}."] * len(reasons) for stance, reasons in sides],
        "off-topic": [small_talk[:2], small_talk[2:4]],
    }


def _summary(kind: str, part: pd.DataFrame) -> dict[str, Any]:
    right = (part["gap"] > 1e-6).to_numpy(float)
    share, low, high = clustered_share(right, np.ones(len(part)), np.arange(len(part)))
    found = {"heard": kind, "topics": len(part), "right_way": share, "low": low, "high": high, "chance": 0.5}
    found |= dict(zip(("gap", "gap_low", "gap_high"), _mean(part["gap"]), strict=True))
    return found | {"excess_low": _mean(part["excess"]).low, "movement": part["movement"].mean()}


def _mean(values: pd.Series) -> Estimate:
    """Over topics. Where there are several and all give one value, that value is sure."""
    found = clustered_mean(values, np.ones(len(values)), np.arange(len(values)))
    return Estimate(*[found.value] * 3) if np.isnan(found.low) and values.count() > 2 else found
