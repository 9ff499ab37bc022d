"""Forecasting one question, with no study file and no survey."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError
from simworld.core.text import require
from simworld.datasets import us_adults
from simworld.minds.forecast.card import UNITED_STATES, names_place
from simworld.minds.forecast.forecaster import RECOMMENDED, Forecaster
from simworld.minds.mind import Mind, MindChanges
from simworld.report.tables import percent_interval
from simworld.store.database import DEFAULT_PATH
from simworld.study.design import Design
from simworld.study.local_models import with_local_models
from simworld.study.run import Run, execute
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.scales import is_scale
from simworld.survey.weights import Margins

_EVERYONE = "everyone"


@dataclass(repr=False)
class AskedQuestion(NotebookDisplay):
    """What `ask` found.

    Attributes:
        run: The stored run, which can be shown, exported and reported like any other.
        by: The fields whose groups were asked for.
    """

    run: Run
    by: Sequence[str] = ()

    @property
    def shares(self) -> pd.DataFrame:
        """The rows of `Run.shares` for everyone and then for each group, with the group's `field`."""
        parts = [self.run.shares(name).assign(field=name or "") for name in (None, *self.by)]
        first = ["field", "group", "option", "share", "low", "high"]
        return pd.concat(parts, ignore_index=True)[[*first, "worth", "error", "basis", "date"]]

    @property
    def notes(self) -> list[str]:
        """What the shares rest on, how far such shares missed when they were tested, and any warnings."""
        return self.run.notes

    @property
    def heading(self) -> str:
        """The question, and whom it is put to."""
        setting = f" ({self.run.plan.context})" if self.run.plan.context else ""
        return f"{self.run.questions[0].text}{setting}"

    def table(self) -> pd.DataFrame:
        """Return the shares in percent with their 95% intervals, with a row for each group."""
        shares = self.shares
        cells = [f"{100 * row.share:.0f}{percent_interval(row)}" for row in shares.itertuples()]
        names = (shares["field"] + ": " + shares["group"]).where(shares["field"] != "", _EVERYONE)
        wide = pd.DataFrame({"who": names, "option": shares["option"], "cell": cells}).pivot(
            index="who", columns="option", values="cell"
        )
        return wide.loc[names.unique(), shares["option"].unique()].rename_axis(index=None, columns=None)

    def __repr__(self) -> str:
        notes = "\n".join(self.notes)
        return f"{self.heading}\n{self.table().to_string()}\n{notes}\nStored as run {self.run.id}."

    def _summary(self) -> Summary:
        return Summary(self.heading, self.notes, [self.table().rename_axis("group").reset_index()], [])


def ask(
    question: str | Question,
    options: Sequence[str] = (),
    *,
    by: str | Sequence[str] = (),
    people: Population | Margins | None = None,
    place: str | None = None,
    date: str | None = None,
    language: str = "en",
    name: str = "ask",
    db: str | Path = DEFAULT_PATH,
    progress: bool | None = None,
    **settings: Unpack[MindChanges],
) -> AskedQuestion:
    """Forecast how people would answer one question, and store that as a run.

    With no other arguments, it needs no survey and no key. It asks about adults in the United States, and uses the
    forecaster that comes with simworld, whose model of 6 GB is downloaded the first time.

    Args:
        question: The question's wording, or a single-choice `Question`.
        options: The answers to choose among, if `question` is text.
        by: The profile fields whose groups are wanted. US adults have party, age, sex and education.
        people: Whom to ask: a population, or each value's share by field, as in {"sex": {"female": 51, "male": 49}}.
            The default is the fit's respondents, or else the people that the forecaster knows, or US adults.
        place: Where the question is asked. The default is the fit's place, or the forecaster's, or the United States.
        date: When it is asked. The default is this month, or the fit's date if there is one.
        language: The question's language, as a code such as en or ko.
        name: A name to find the run by later.
        db: The SQLite file that the run is stored in.
        progress: Whether to show progress. By default it is shown in a terminal or notebook.
        **settings: Any of `Mind`'s arguments, such as a chat `model`, or a `fit` of surveys or published shares.

    Returns:
        The shares with their intervals, what they rest on, and the stored run.

    Raises:
        InputError: If the question, a field or a setting is wrong. Nothing has been stored.
    """
    asked = single_choice(question, options)
    mind = _mind(settings)
    places = [each.place for each in mind.toplines if each.place] or (
        mind.forecaster.card.places if mind.forecaster else []
    )
    if place is None and not mind.fit and (people is None or places):
        place = max(places, key=places.count, default=UNITED_STATES)
    if date is None and not (mind.fit or mind.published):
        date = datetime.date.today().strftime("%Y-%m")
    population = default_people(people, mind, place or "")
    by = [by] if isinstance(by, str) else by
    if by and not population.fields:
        raise InputError(f"simworld does not know the make-up of {place}. To have groups, give its `people`.")
    fields = list(dict.fromkeys(require(each, population.fields, "field", "by") for each in by))
    about = {"name": name, "language": language, "context": ", ".join(str(each) for each in (place, date) if each)}
    design = with_local_models(Design.new(population, mind, asked, **about))
    return AskedQuestion(execute(design, db, None, progress), fields)


def single_choice(question: str | Question, options: Sequence[str]) -> Question:
    if isinstance(question, Question):
        if options or not question.kind.one_choice:
            raise InputError("`ask` takes a single-choice question, with its options given once.")
        return question
    if isinstance(options, str) or len(options) < 2:
        raise InputError('give at least two options, such as ["Favor", "Oppose"], or --options Favor,Oppose.')
    labels = [str(each) for each in options]
    return Question.checked(id="question", text=question, options=labels, ordered=is_scale(labels))


def _mind(settings: MindChanges) -> Mind:
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    if isinstance(folder := given.get("forecaster"), str | Path):
        given["forecaster"] = Forecaster.load(folder)
    given.setdefault("model", given["forecaster"].card.model if "forecaster" in given else RECOMMENDED)
    given = {"new_questions": "estimate", "readout": "forecast", **given}
    return Mind(**given)


def default_people(people: Population | Margins | None, mind: Mind, place: str) -> Population:
    if people is not None:
        return people if isinstance(people, Population) else Population.crossed(people)
    if mind.fit:
        return replace(mind.fit.people, questions=Questions(), recorded={})
    if mind.forecaster and mind.forecaster.card.margins:
        return Population.crossed(mind.forecaster.card.margins)
    return us_adults() if names_place(place, UNITED_STATES) else Population.of([{}])
