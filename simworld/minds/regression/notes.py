"""Where a run's personas, surveys and published shares do not meet, in sentences for its notes."""

from collections.abc import Iterator, Sequence

from simworld.core.errors import listing
from simworld.core.text import lookup, normalise_name
from simworld.survey.harmonise import SOURCE, unmatched_labels
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.toplines import Topline


def mismatches(fit: Population, people: Population) -> Iterator[str]:
    """Between the fit's surveys, and between them and the personas."""
    for name, by_survey in unmatched_labels(fit).items():
        sides = "; ".join(f"{listing(labels, 60)} in {survey}" for survey, labels in by_survey.items())
        yield f"Not all the fit's surveys have these values of {name}: {sides}. If any are the same, label them alike."
    for survey, own in fit.profiles.groupby(fit.extra[SOURCE], observed=True) if SOURCE in fit.extra else ():
        if lacking := [name for name in own if own[name].isna().all()]:
            yield f"{survey} has no {listing(lacking)}, so its answers are not adjusted for that."
    are_cells = people.numbered and not len(people.questions)
    if are_cells and (lacking := [name for name in fit.profiles if not lookup(name, people.profiles)]):
        yield f"The personas have no {listing(lacking)}, so any skew of the fit's respondents in that is not corrected."
    if people.wave and people.column(people.wave).nunique() > 1:
        yield (
            "The personas are from several waves. They all answer as of one date, but their make-up is that of all the "
            f"waves together. For one wave's, filter them by {people.wave}."
        )


def unused_shares(questions: Sequence[Question], toplines: Sequence[Topline]) -> Iterator[str]:
    """For questions that no published shares matched, any shares that look as if they were meant to."""
    names = {name for each in toplines for name in _names(each.question)}
    if near := [each.id for each in questions if _names(each) & names]:
        yield (
            f"The published shares of {listing(near)} do not update the respondents. That takes a single choice with "
            "the same text and options, and shares from one place."
        )


def _names(question: Question) -> set[str]:
    return {normalise_name(question.id), normalise_name(question.text).rstrip("?.: ")}
