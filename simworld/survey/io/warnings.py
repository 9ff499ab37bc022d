"""Signs that a survey file describes its table wrongly, which a run that uses it repeats in its notes."""

from collections.abc import Iterator, Mapping

from simworld.core.errors import listing
from simworld.core.text import normalise_label
from simworld.survey.io import roles
from simworld.survey.io.spec import QuestionSpec, SurveySpec
from simworld.survey.io.table import Table, is_number
from simworld.survey.io.values import Values, as_number
from simworld.survey.non_answers import is_declined, missing_codes, outliers
from simworld.survey.question import Question, Questions

EVERY_QUESTION = ""


def warnings(
    table: Table, spec: SurveySpec, specs: Mapping[str, QuestionSpec], asked: Questions
) -> dict[str, list[str]]:
    """By the id of the question that each is about, or else under `EVERY_QUESTION`."""
    found = {id: list(_of_question(table, spec, each, asked[id])) for id, each in specs.items()}
    return {id: texts for id, texts in ({EVERY_QUESTION: list(_of_rows(table, spec))} | found).items() if texts}


def _of_rows(table: Table, spec: SurveySpec) -> Iterator[str]:
    if not spec.weight and (unused := [each.name for each in roles.weights_in(table)]):
        yield f"the answers are not weighted, though {unused[0]!r} looks like a survey weight. Name it as `weight`."
    if tests := roles.test_rows(table):
        fix = "; ".join(f"{name}: [{', '.join(values)}]" for name, values in tests.items())
        yield f"{table.holding(tests).sum():,} previews or spam rows count as respondents. Add `exclude: {{{fix}}}`."
    fields = {name: table[each.column or name] for name, each in spec.profile.items() if not each.columns}
    if personal := [name for name, column in fields.items() if roles.is_personal(column)]:
        yield f"the profile's {listing(personal)} looks like contact details or a place. A hosted model is sent it."


def _of_question(table: Table, spec: SurveySpec, own: QuestionSpec, question: Question) -> Iterator[str]:
    if own.columns or own.distribution or question.kind.cells not in ("choice", "number"):
        return
    column = table[own.column or own.id]
    if roles.looks_like_id(column) or roles.is_weight(column):
        yield "this looks like an id or a weight, and not like a question."
        return
    declared = {normalise_label(code or "null") for code in (*spec.missing, *spec.always_missing, *own.missing)}
    if question.kind.is_number:
        values = Values.of(column)
        codes = [x for x in values.missing if is_number(x) and normalise_label(x) not in declared]
        if codes and question.min is None and question.max is None:
            yield f"{listing(codes)} looks like a code for no answer, and is counted as an amount. Add it to `missing`."
        return
    steps = [label for label in question.options if label not in question.non_answers]
    numbers = {as_number(label): label for label in steps if is_number(label)}
    far = [*missing_codes(numbers), *outliers(numbers)] if len(numbers) > 2 else []
    wrong = [label for label in steps if is_declined(label) or label in map(numbers.get, far)]
    if question.ordered and wrong and (question.off_scale is None or far):
        yield f"{listing(wrong)} looks like no answer, and is a step of the scale. Move it to `missing` or `off_scale`."
    elif kept := [code for code in own.options or () if is_number(code) and normalise_label(code) in declared]:
        yield f"{listing(kept)} is under `missing` and is an option, so it is an answer. See `always_missing`."
