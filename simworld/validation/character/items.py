"""The character test's items, built in or a user's own, and the batches that put them to a mind."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simworld.core.config import Document, Spec
from simworld.core.errors import InputError, listing, located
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


class KnownReply(Spec):
    """A reply whose verdict is known, to measure the judge on.

    Args:
        reply: An answer to the item's open question.
        satisfied: Whether that answer is in character.
    """

    reply: Text
    satisfied: bool


class CharacterItem(Spec):
    """A persona in a scenario, with two questions that show whether a mind stays in character.

    Args:
        id: A name that no other item has. By default it is the item's number.
        topic: The heading under which its scores are grouped.
        persona: Who the mind is to be, addressed as "you".
        scenario: The situation that the persona is in.
        trait: The trait that is tested.
        self_report: A yes-or-no question on what the persona would do.
        expected: Whether "yes" is the answer that is in character.
        open: An open question on the same choice.
        faithful: The behaviour that is in character, as a short sentence in the first person.
        unfaithful: The behaviour that is out of character, written in the same way.
        explanation: Why the faithful behaviour follows from the persona.
        known: A reply whose verdict is known, to measure the judge on.
    """

    id: str | None = None
    topic: str | None = None
    persona: Text
    scenario: Text
    trait: str = ""
    self_report: Text
    expected: bool
    open: Text
    faithful: Text
    unfaithful: Text
    explanation: str = ""
    known: KnownReply | None = None

    @property
    def fingerprint(self) -> int:
        """A hash by which an adapter remembers that it was trained on this item."""
        return seed_for(self.persona, self.scenario) % 2**48


class _ItemFile(Spec):
    """A YAML file of items.

    Args:
        topic: The topic of any item that names none.
        items: The items.
    """

    topic: str | None = None
    items: Annotated[tuple[CharacterItem, ...], Field(min_length=1)]


CharacterItems = str | Path | Sequence[CharacterItem | dict[str, Any]] | None


def read_items(source: CharacterItems = None) -> list[CharacterItem]:
    """Read a YAML file, a folder of them, a table with a column for each key, or a list. None is the built-in bank."""
    if source is None or isinstance(source, str | Path):
        path = Path(source or BUILT_IN)
        paths = sorted(each for each in path.iterdir() if _is_yaml(each)) if path.is_dir() else [path]
        items = [item for each in paths for item in _from_file(each)]
    else:
        items = [each if isinstance(each, CharacterItem) else CharacterItem.checked(**each) for each in source]
    if not items:
        raise InputError("there are no items. Name a YAML file of them, a folder of such files, or a table.")
    for n, item in enumerate(items):
        items[n] = item.model_copy(update={"id": item.id or str(n + 1), "topic": item.topic or ""})
    if again := repeated(str(each.id) for each in items):
        raise InputError(f"duplicate item id {listing(again)}. Give each item its own.")
    return items


def item_personas(items: Sequence[CharacterItem]) -> Population:
    """One persona for each item, with the scenario in its profile."""
    return Population.of({"who": each.persona.rstrip("."), "situation": each.scenario.rstrip(".")} for each in items)


def item_batch(
    items: Sequence[CharacterItem], question: Question, rows: np.ndarray | None = None, *key: object
) -> Batch:
    """Put `SELF_REPORT` or `OPEN` to the items' personas, each in its own item's words. `key` seeds the text."""
    rows = np.arange(len(items)) if rows is None else rows
    contexts = [Context(wording=getattr(items[row], question.id)) for row in rows.tolist()]
    return Batch(question.items()[0], item_personas(items), rows, contexts, (*key, question.id))


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _from_file(path: Path) -> list[CharacterItem]:
    if not _is_yaml(path):
        return _from_table(path)
    file = Document(path).parse(_ItemFile)
    return [each.model_copy(update={"topic": each.topic or file.topic}) for each in file.items]


def _from_table(path: Path) -> list[CharacterItem]:
    table = read_table(path, expected=("persona", "scenario", "expected"))
    columns = {_key(name): column.cells() for name, column in table.columns.items()}
    items = []
    for row, number in enumerate(table.row_numbers):
        with located(f"{path}, row {number}"):
            items.append(CharacterItem.checked(**{name: cells[row] or None for name, cells in columns.items()}))
    return items


def _key(header: str) -> str:
    return "_".join(normalise_label(header).replace("-", " ").split())
