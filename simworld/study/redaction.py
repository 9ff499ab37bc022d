"""What a replication package may hold of real people, and saying what is left."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.evaluate.base import ALL
from simworld.minds.regression.coverage import question_coverage
from simworld.store.reader import StoredRun
from simworld.survey.population import Population, numbered_ids
from simworld.survey.question import Questions
from simworld.survey.survey import Survey

_RARE = 3  # a value that fewer people have points to one of them
_SMALL_BASE = 10  # real answers
_AGAINST_REAL = ["match", "persons", "coherence", "flattening", "subjectivity", "replay", "fit"]
_SIMULATED_GROUPS = ["forms", "messages", "vignettes"]


def check_numbers(run: StoredRun) -> None:
    """A numeric question's bins repeat the fit's own answers, and its simulated answers are drawn from those."""
    for question in (each for each in run.questions if each.kind.is_number):
        if run.fit and (source := question_coverage(run.fit.people, question).source):
            values, counts = np.unique(run.fit.people.recorded[source.id], return_counts=True)
            if rare := np.isin(values[counts < _RARE], np.concatenate(question.bins)).sum():
                raise InputError(
                    f"the answers to {question.id} are drawn from real ones, {rare:,} of which fewer than {_RARE} "
                    "people gave, so a package would give those away. Run it with `bins` of round numbers of your "
                    "own, such as [[0], [10], [20]]."
                )


def public_plan(run: StoredRun) -> dict[str, Any]:
    """The plan without what it was given of people: written personas, and real answers for an evaluator."""
    plan = json.loads(json.dumps(run.study))
    plan["evaluate"] = [each for each in plan["evaluate"] if not any("real" in own for own in each.values())]
    if source := plan.get("source"):
        for key in list(source):
            if key.strip().lower() == "evaluate":
                del source[key]
            elif key.strip().lower() == "population":
                source[key] = {name: own for name, own in source[key].items() if name.strip().lower() != "personas"}
    return dict(plan)


def public_notes(run: StoredRun, notes: list[str]) -> list[str]:
    """Notes may quote the values of a field, which can be names. The rare ones are taken out."""
    rare: set[str] = set()
    for survey in (each for each in (run.fit, run.comparison) if isinstance(each, Survey)):
        for name in survey.people.fields:
            counts = survey.people.column(name).value_counts()
            rare |= {listing([value]) for value in counts.index[counts < _RARE]}
    return [
        re.sub(r"""'[^']*'(?!\w)|"[^"]*\"""", lambda found: "…" if found[0] in rare else found[0], x) for x in notes
    ]


def public_scores(run: StoredRun, scores: pd.DataFrame) -> pd.DataFrame:
    """A score on a few real people would give their answers away, and a theme may quote them."""
    evaluator, has_real = scores["evaluator"], public_plan(run)["evaluate"] != run.study["evaluate"]
    quoting = evaluator.isin(["themes", "arguments"]) & (has_real or isinstance(run.comparison, Survey))
    in_group = (scores["group"] != ALL) & ~evaluator.isin(_SIMULATED_GROUPS)
    small = evaluator.isin(_AGAINST_REAL) & (scores["n"].astype(float) < _SMALL_BASE) & ~in_group
    of_small = (scores["question"] == ALL) & evaluator.isin(evaluator[small])  # a mean would let it be worked out
    shown = scores[~(quoting | in_group | small | of_small)].drop(columns="example", errors="ignore")
    shown.attrs["notes"] = public_notes(run, scores.attrs["notes"])
    return shown


def fewer_details_first(run: StoredRun) -> Iterator[Population]:
    """The personas with more and more of their real answers, for as long as the run is found to need them."""
    people, plan = run.people, json.dumps(run.study | {"source": None})

    def own_values(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: values.cat.remove_unused_categories() for name, values in frame.items()})

    # A column's categories and the codebook list the values of people who are no personas.
    people = replace(people, profiles=own_values(people.profiles), extra=own_values(people.extra), codebook={})
    people = replace(people, warnings={}, notes=tuple(public_notes(run, list(people.notes))), numbered=False)
    numbered = replace(people, source_ids=numbered_ids(len(people)), numbered=True)
    asked = {each.id for question in run.questions for each in people.questions.worded_like(question)}
    named = {id for id in people.questions.ids if json.dumps(id).lower() in plan.lower()}  # as in a condition
    closed = {each.id for each in people.questions if not each.kind.is_text}
    for ids in dict.fromkeys(map(frozenset, ((), named - asked, asked | named, asked | named | closed))):
        kept = Questions(each for each in people.questions if each.id in ids)
        recorded = {item.key: people.recorded[item.key] for each in kept for item in each.items()}
        yield replace(people if '"ids": ["' in plan else numbered, questions=kept, recorded=recorded)
    yield people  # a user's own code may read anything


def personal_data(run: StoredRun, people: Population) -> Iterator[str]:
    """What the package of a run tells of real people, if it holds these personas."""
    fields = listing(people.fields, len(people.fields)) or "no field"
    yield (
        f"It holds the {len(people):,} personas' weights and their values of {fields}. If the personas are real "
        "respondents, a rare combination of these may identify one."
    )
    yield "Their ids are replaced by row numbers." if people.numbered else "It holds their ids, which the run needs."
    own = run.people
    told = [id for id in own.questions.ids if id in own.chosen_by or set(own.twins.get(id, ())) & set(own.fields)]
    if people.questions:
        yield (
            f"It holds the personas' own real answers to {listing(people.questions.ids, len(people.questions))}, since "
            "the run's starts, prompts or design use some of them."
        )
    elif not told:
        yield "It holds none of their real answers."
    if told:
        yield f"Their real answers to {listing(told, len(told))} can be told from a field, or from who was chosen."
    if inputs := (run.mind.get("fit") or {}).get("inputs"):
        yield f"Their probabilities were predicted from their real answers to {listing(inputs, 6)}, and hint at those."
    if people.biographies is not None:
        yield "It holds their biographies in full."
    if run.fit or isinstance(run.comparison, Survey):
        yield (
            "It holds no row, id or answer of any other respondent. What remains of them is the probabilities that "
            "were fitted to them, scores over everyone, and any groups' shares that a model was shown."
        )
    if few := [id for id, about in run.mind["questions"].items() if 0 < (about.get("answers") or 0) < _SMALL_BASE]:
        yield f"Fewer than {_SMALL_BASE} people answered {listing(few)}, so the probabilities hint at their answers."
    if run.plan.source or run.mind.get("settings", {}).get("base_url"):
        yield "It holds your settings as you wrote them, with any names of files and addresses of servers."
