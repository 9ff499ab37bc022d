"""Who is asked what, and in which order: forms, skip logic and piping."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simworld.core.draws import uniforms
from simworld.core.errors import InputError, suggest
from simworld.core.text import lookup, require
from simworld.survey.population import Population, answered, labelled
from simworld.survey.question import PIPE, Question, Questions
from simworld.world.plan import Form, Plan

FORM = "form"


class Route:
    """One form's way through the questionnaire."""

    def __init__(self, plan: Plan, name: str | None, people: Population) -> None:
        self._all = Questions(plan.questions)
        self._place = f"form {name!r}" if name else ""
        form = plan.forms[name] if name else Form()
        self.personas = np.flatnonzero(people.extra[FORM] == name) if name else np.arange(len(people))
        if plan.only is not None:
            self.personas = np.intersect1d(self.personas, plan.only)
        self.wording = {self._id(id): text for id, text in form.text.items()}
        reversed_anywhere = {self._id(id) for each in plan.forms.values() for id in each.reverse}
        self.reverse = {id: id in map(self._id, form.reverse) for id in reversed_anywhere}
        moved = list(dict.fromkeys(map(self._id, form.order)))
        replacements = iter(moved)
        self.questions: list[Question] = [self._all[next(replacements) if id in moved else id] for id in self._all.ids]
        for position, question in enumerate(self.questions):
            self._check(question, self.questions[:position], people)

    def pipes(self, question: Question) -> list[str]:
        """The questions whose answers this one's text quotes. Braces around anything else are plain text."""
        return [id for id in PIPE.findall(self.wording.get(question.id, question.text)) if id in self._all]

    def _id(self, name: str) -> str:
        return require(name, self._all.ids, "question", self._place)

    def _check(self, question: Question, before: list[Question], people: Population) -> None:
        place = ", ".join(filter(None, [self._place, f"question {question.id!r}"]))
        tests = [test for rule in (*question.ask_if, *question.skip_if) for test in rule.items()]
        gates = [id for name, _ in tests if (id := lookup(name, self._all.ids))]
        for id in (*self.pipes(question), *gates):
            if all(each.id != id for each in before):
                raise InputError(f"{place} depends on {id!r}, which is not asked before it. Change their order.")
        for name, wanted in tests:
            known = [*self._all.ids, *people.fields, *people.questions.ids]
            try:
                if gate := lookup(name, self._all.ids):
                    items = self._all[gate].items()
                    kind = float if self._all[gate].type == "numeric" else object
                    answered(items, [labelled(item, np.zeros(0, int)).astype(kind) for item in items], wanted)
                elif lookup(name, known):
                    people.meets(name, wanted)
                else:
                    raise InputError(f"there is no question or field {name!r}. {suggest(name, known)}")
            except InputError as error:
                raise InputError(f"{place}, skip logic: {error}") from None


def routes(plan: Plan, people: Population) -> list[Route]:
    return [Route(plan, name, people) for name in plan.forms] or [Route(plan, None, people)]


def with_forms(plan: Plan, people: Population) -> Population:
    """The people, dealt at random into forms of equal size."""
    if not plan.forms:
        return people
    if len(plan.forms) < 2:
        raise InputError("an experiment needs at least two `forms`. A form with no settings is the control.")
    if lookup(FORM, people.fields):
        raise InputError(f"the field {FORM!r} is kept for the experiment's forms. Rename the population's.")
    ranks = np.argsort(np.argsort(uniforms(np.arange(len(people)), plan.seed, "form")))
    dealt = pd.Categorical.from_codes(ranks % len(plan.forms), list(plan.forms))
    return replace(people, extra=people.extra.assign(**{FORM: dealt}))
