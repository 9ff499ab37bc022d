"""Audience segments."""

from simworld.core.errors import InputError
from simworld.core.text import lookup
from simworld.minds.fitted.segments import field_gains
from simworld.survey.population import Population
from simworld.survey.survey import Survey


def choose_segments(survey: Survey, among: Population | None = None, most: int = 3) -> dict[str, float]:
    """The few profile fields that best predict a survey's answers, each with the held-out log loss that it saves.

    Pass the result to `Population.segments`. With `among`, only fields that those people have are considered.
    """
    fields = [name for name in survey.people.profiles if among is None or lookup(name, among.profiles)]
    if not (gains := field_gains(survey.people, fields, most)):
        raise InputError("no profile field predicts the real answers better than none. Name the segments' fields.")
    return gains
