"""The numbers by which a survey's own table held its answers, kept so that an export can use the same ones."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from simworld.core.text import normalise_label
from simworld.survey.binning import as_numbers


class Coding(NamedTuple):
    """The codes of one question or field."""

    codes: dict[str, float]  # by label. It is empty if the table held the labels themselves, or amounts.
    missing: list[tuple[float, str]]  # the codes that stand for no answer, each with its label or ""

    @classmethod
    def of(cls, labels: Mapping[str, str], missing: Iterable[tuple[str, str]] = ()) -> "Coding":
        """From labels by their codes, as text. Codes that are not all numbers are of no use to SPSS or Stata."""
        numbers, codes = as_numbers(list(labels)).tolist(), dict[str, float]()
        if all(abs(number) < 1e9 for number in numbers):  # which NaN is not
            for number, label in zip(numbers, labels.values(), strict=True):
                codes.setdefault(label, number)
        absent = dict(missing)
        pairs = zip(as_numbers(list(absent)).tolist(), absent.values(), strict=True)
        return cls(codes, sorted((code, label) for code, label in pairs if abs(code) < 1e9))

    def numbers(self, labels: Iterable[str]) -> list[float] | None:
        """Each label's code, or None unless all have one."""
        known = {normalise_label(label): code for label, code in self.codes.items()}
        wanted = list(map(normalise_label, labels))
        return [known[label] for label in wanted] if wanted and known.keys() >= set(wanted) else None


def field_key(name: str) -> str:
    """Where a codebook keeps a field, which may have the same name as a question."""
    return f"{name}\nfield"
