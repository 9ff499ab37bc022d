"""The character test's items, built in or a user's own, and the batches that put them to a mind."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simworld.core.config import Document, Spec
from simworld.core.errors import InputError, listing
from simworld.core.random import seed_for
from simworld.core.text import normalise_label, repeated
from simworld.minds.base import Batch, Context
from simworld.survey.io.readers import read_table
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions, Text

BUILT_IN = Path(__file__).with_name("item_bank")
# Each persona is given its own item's words in place of these.
SELF_REPORT = Question(id="self_report", text="Would you?", options=("No", "Yes"))
OPEN = Question(id="open", text="What do you do?", type="open")
QUESTIONS = Questions([SELF_REPORT, OPEN])


class Known(Spec):
    """A reply whose verdict is known, to measure the judge on."""

    reply: Text
    satisfied: bool


class CharacterItem(Spec):
    id: str | None = None
    topic: str | None = None
    persona: Text
    scenario: Text
    trait: str = ""
    self_report: Text
    expected: bool
    open: Text
    faithful: Text  # the behaviour, as a short sentence in the first person
    unfaithful: Text
    explanation: str = ""
    known: Known | None = None

    @property
    def fingerprint(self) -> int:
        """By which an adapter remembers that it was trained on this item."""
        return seed_for(self.persona, self.scenario) % 2**48


class _File(Spec):
    topic: str | None = None
    items: Annotated[tuple[CharacterItem, ...], Field(min_length=1)]


CharacterItems = str | Path | Sequence[CharacterItem | dict[str, Any]] | None


def read_items(source: CharacterItems = None) -> list[CharacterItem]:
    """From a YAML file, a folder of them, a table with a column for each key, or a list."""
    if source is None or isinstance(source, str | Path):
        path = Path(source or BUILT_IN)
        paths = sorted(each for each in path.iterdir() if _is_yaml(each)) if path.is_dir() else [path]
        items = [item for each in paths for item in (_from_yaml(each) if _is_yaml(each) else _from_table(each))]
    else:
        items = [each if isinstance(each, CharacterItem) else CharacterItem.checked(**each) for each in source]
    if not items:
        raise InputError("there are no items. Name a YAML file of them, a folder of such files, or a table.")
    items = [
        each.model_copy(update={"id": each.id or str(n), "topic": each.topic or ""}) for n, each in enumerate(items, 1)
    ]
    if again := repeated(str(each.id) for each in items):
        raise InputError(f"duplicate item id {listing(again)}. Give each item its own.")
    return items


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _from_yaml(path: Path) -> list[CharacterItem]:
    file = Document(path).parse(_File)
    return [each.model_copy(update={"topic": each.topic or file.topic}) for each in file.items]


def _from_table(path: Path) -> list[CharacterItem]:
    table, items = read_table(path, expected=("persona", "scenario", "expected")), []
    columns = {
        "_".join(normalise_label(name).replace("-", " ").split()): column.cells()
        for name, column in table.columns.items()
    }
    for row, number in enumerate(table.row_numbers):
        try:
            items.append(CharacterItem.checked(**{name: cells[row] or None for name, cells in columns.items()}))
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    return items


def item_personas(items: Sequence[CharacterItem]) -> Population:
    return Population.of({"who": each.persona.rstrip("."), "situation": each.scenario.rstrip(".")} for each in items)


def item_batch(
    items: Sequence[CharacterItem], question: Question, rows: np.ndarray | None = None, *key: object
) -> Batch:
    rows = np.arange(len(items)) if rows is None else rows
    contexts = [Context(wording=getattr(items[row], question.id)) for row in rows.tolist()]
    return Batch(question.items()[0], item_personas(items), rows, contexts, (*key, question.id))
