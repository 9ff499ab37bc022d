"""The private tables, declared for SQLAlchemy Core. Only this package may use them; the rest read the views.

The migrations make the tables, with their constraints and indexes, and say what each column holds.
"""

import json
from collections.abc import Collection
from typing import Any

from sqlalchemy import BLOB, INTEGER, REAL, TEXT, Column, MetaData, Select, Table, func, literal_column, select

metadata = MetaData()
rowid: Any = literal_column("rowid")  # it rises as rows are added

# A column holds text unless it is named here, or its table gives it another type.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["key", "sweep", "run", "step", "item", "graph", "persona", "speaker", "listener"], INTEGER),
    **dict.fromkeys(["replicate", "round", "turn", "position", "number", "moment"], INTEGER),
    **dict.fromkeys(["seed", "derived", "given", "choice", "attempts", "tokens"], INTEGER),
    **dict.fromkeys(["weight", "value", "money"], REAL),
}


def _table(name: str, primary_key: list[str], others: list[str], /, **own_types: Any) -> Table:
    types = _TYPES | own_types
    columns = [Column(each, types.get(each, TEXT), primary_key=each in primary_key) for each in primary_key + others]
    return Table(name, metadata, *columns)


runs = _table("runs", ["key"], ["id", "name", "status", "seed", "created_at", "study", "mind", "versions", "cause"])
sweeps = _table("sweeps", ["key"], ["id", "name", "kind", "about"])
swept = _table("swept", ["sweep", "run"], ["settings"])

# What a run is made of.
files = _table("files", ["run", "name"], ["data", "derived"], data=BLOB)
personas = _table("personas", ["run", "id"], ["source_id", "weight", "profile", "extra", "name"], id=INTEGER)
items = _table("items", ["key"], ["run", "question_id", "item", "position", "type", "text", "basis"], item=TEXT)
options = _table("options", ["item", "position"], ["label"])
graphs = _table("graphs", ["key"], ["run", "digest"])
edges = _table("edges", ["graph", "speaker", "listener"], ["weight"])
members = _table("members", ["graph", "persona"], ["number"])
steps = _table("steps", ["key"], ["run", "arm", "replicate", "round", "graph"])

# What happens in a step.
answers = _table(
    "answers",
    ["step", "item", "persona"],
    ["status", "given", "choice", "value", "text", "source", "probabilities", "details"],
    status=INTEGER,
)
utterances = _table(
    "utterances",
    ["step", "id"],
    ["question_id", "turn", "persona", "stance", "text", "opening", "error", "call", "kind", "details"],
)
heard = _table("heard", ["step", "turn", "listener", "utterance"], [])
probes = _table("probes", ["step", "question_id", "probe", "number", "persona"], ["probabilities", "text", "details"])
votes = _table("votes", ["step", "question_id", "persona"], ["choice"], choice=TEXT)
states = _table("states", ["step", "persona"], ["state", "literal"])
actions = _table(
    "actions",
    ["step", "topic", "turn", "persona"],
    ["question", "status", "answer", "value", "source", "probabilities", "details"],
    status=INTEGER,
)
events = _table("events", ["step", "moment", "kind", "persona"], ["details"])

# Questions that were put to a persona afterwards.
interviews = _table(
    "interviews",
    ["run", "id", "number"],
    ["arm", "replicate", "round", "persona", "question", "reply", "model", "prompt", "tokens", "money"],
)

# Calls to a language model: a run's own, and those that belong to no run.
calls = _table("calls", ["run", "id"], ["prompt", "reply", "attempts", "tokens", "money", "scope", "rejected"])
cache = _table("cache", ["scope", "id"], ["reply"])


def json_values(array: Any) -> Select[Any]:
    """The values of a JSON array, for `in_`. It takes one parameter, where a long list would pass SQLite's limit."""
    return select(func.json_each(array).table_valued("value").c.value)


def among(column: Any, values: Collection[Any]) -> Any:
    """The condition that a column has one of these values, however many there are."""
    return column.in_(json_values(json.dumps(list(values))))
