"""A column's values, sorted into answers and codes for no answer, for a draft."""

import re
from typing import NamedTuple

import numpy as np

from simworld.core.text import first_spellings, normalise_label
from simworld.survey.io.table import Column, is_number, parse
from simworld.survey.non_answers import is_blank, is_declined, missing_codes
from simworld.survey.question import is_non_answer

MOST_OPTIONS = 15  # of bare numbers. With more, a column holds amounts.
_TOP = re.compile(r"or (more|older|over|above)|and (over|above)|\d\+", re.IGNORECASE)


class Values(NamedTuple):
    """One spelling of each value that rows hold, without the file's own missing codes."""

    given: list[str]  # in order if they are numbers, and otherwise the most common first
    missing: list[str]
    are_numbers: bool

    @classmethod
    def of(cls, column: Column) -> "Values":
        values = held(column)
        blank = [each for each in values if is_blank(column.label(each)) and not ("+" in values and "-" in each)]
        numbers = {each: as_number(each) for each in values if each not in blank and is_number(each)}
        words = [each for each in values if each not in blank and each not in numbers]
        answers = [each for each in words if not is_declined(each)]
        # Among many amounts, a few words are slips.
        if not numbers or len(answers) > (len(numbers) / 5 if len(numbers) > MOST_OPTIONS else 0):
            codes = missing_codes([1, *numbers.values()]) if len(numbers) <= 3 and len(answers) > 1 else []
            # "N/A" is an answer that people choose, and "NA" is how a program writes none.
            missing = [each for each in blank if not is_non_answer(each)]
            missing += [each for each, n in numbers.items() if n in codes and not 0 <= n < 77]
            return cls([each for each in values if each not in missing], missing, False)
        # The labelled codes that nobody chose tell where the scale ends too.
        labelled = {as_number(code): label for code, label in column.labels.items() if is_number(code)}
        meant = {number for number, label in labelled.items() if not is_declined(label)}
        apart, is_amount = (
            set(missing_codes({*numbers.values(), *meant})),
            len(numbers.keys() - column.labels) > MOST_OPTIONS,
        )
        # Whatever its label, a code below 0 has no mirror image on a real scale, and one above the amounts is none.
        meant -= {
            x
            for x in apart
            if (x < 0 and not {-x, -1, -2} <= meant) or (is_amount and not _TOP.search(labelled.get(x, "")))
        }
        absent = apart - meant
        on_scale = {*numbers.values(), *meant} - absent - (labelled.keys() - meant)
        for number in labelled.keys() - meant:
            # A plain "Don't know" that follows on from the options was offered as one of them.
            if not (is_non_answer(labelled[number]) and number - 1 in on_scale and len(on_scale) <= MOST_OPTIONS):
                absent.add(number)
        in_order = sorted(numbers, key=numbers.__getitem__)
        missing = [each for each in in_order if numbers[each] in absent]
        return cls([each for each in in_order if each not in missing], [*missing, *blank, *words], True)


def held(column: Column) -> list[str]:
    """The values that rows hold, most common first, one spelling of each, without the file's own missing codes."""
    return [value for code, value in first_spellings(column.commonest).items() if code not in column.missing]


def as_number(value: str) -> float:
    """By whichever decimal mark reads it."""
    number = parse(value, ".")
    return parse(value, ",") if np.isnan(number) else number


def numbers_of(column: Column, values: list[str]) -> np.ndarray:
    """Each row's number if its value is one of these, and otherwise NaN."""
    wanted = {normalise_label(value): as_number(value) for value in values}
    return np.array([wanted.get(normalise_label(value), np.nan) for value in column.values])[column.codes]
