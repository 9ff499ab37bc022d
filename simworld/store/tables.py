"""The private tables, declared for SQLAlchemy Core. Only this package may use them; the rest read the views.

The migrations make the tables, with their constraints and indexes, and say what each column holds.
"""

from typing import Any

from sqlalchemy import BLOB, INTEGER, REAL, TEXT, Column, MetaData, Select, Table, func, literal_column, select

metadata = MetaData()
rowid: Any = literal_column("rowid")  # it rises as rows are added


def _table(name: str, primary_key: str, /, **types: Any) -> Table:
    columns = [Column(column, kind, primary_key=column in primary_key.split()) for column, kind in types.items()]
    return Table(name, metadata, *columns)


runs = _table(
    "runs",
    "key",
    key=INTEGER,
    id=TEXT,
    name=TEXT,
    status=TEXT,
    seed=INTEGER,
    created_at=TEXT,
    study=TEXT,
    mind=TEXT,
    versions=TEXT,
    cause=TEXT,
)
sweeps = _table("sweeps", "key", key=INTEGER, id=TEXT, name=TEXT, kind=TEXT, about=TEXT)
swept = _table("swept", "sweep run", sweep=INTEGER, run=INTEGER, settings=TEXT)

# What a run is made of.
files = _table("files", "run name", run=INTEGER, name=TEXT, data=BLOB, derived=INTEGER)
personas = _table("personas", "run id", run=INTEGER, id=INTEGER, source_id=TEXT, weight=REAL, profile=TEXT, extra=TEXT)
items = _table(
    "items",
    "key",
    key=INTEGER,
    run=INTEGER,
    question_id=TEXT,
    item=TEXT,
    position=INTEGER,
    type=TEXT,
    text=TEXT,
    basis=TEXT,
)
options = _table("options", "item position", item=INTEGER, position=INTEGER, label=TEXT)
graphs = _table("graphs", "key", key=INTEGER, run=INTEGER, digest=TEXT)
edges = _table("edges", "graph speaker listener", graph=INTEGER, speaker=INTEGER, listener=INTEGER, weight=REAL)
steps = _table("steps", "key", key=INTEGER, run=INTEGER, arm=TEXT, replicate=INTEGER, round=INTEGER, graph=INTEGER)

# What happens in a step.
answers = _table(
    "answers",
    "step item persona",
    step=INTEGER,
    item=INTEGER,
    persona=INTEGER,
    status=INTEGER,
    given=INTEGER,
    choice=INTEGER,
    value=REAL,
    text=TEXT,
    source=TEXT,
    probabilities=TEXT,
    details=TEXT,
)
utterances = _table(
    "utterances",
    "step id",
    step=INTEGER,
    id=TEXT,
    question_id=TEXT,
    turn=INTEGER,
    persona=INTEGER,
    stance=TEXT,
    text=TEXT,
    opening=TEXT,
    error=TEXT,
    call=TEXT,
    kind=TEXT,
)
heard = _table("heard", "step listener turn utterance", step=INTEGER, turn=INTEGER, listener=INTEGER, utterance=TEXT)
probes = _table(
    "probes",
    "step question_id probe number persona",
    step=INTEGER,
    question_id=TEXT,
    probe=TEXT,
    number=INTEGER,
    persona=INTEGER,
    probabilities=TEXT,
    text=TEXT,
    details=TEXT,
)
votes = _table("votes", "step question_id persona", step=INTEGER, question_id=TEXT, persona=INTEGER, choice=TEXT)
states = _table("states", "step persona", step=INTEGER, persona=INTEGER, state=TEXT)

# Calls to a language model: a run's own, and those that belong to no run.
calls = _table(
    "calls",
    "run id",
    run=INTEGER,
    id=TEXT,
    prompt=TEXT,
    reply=TEXT,
    attempts=INTEGER,
    tokens=INTEGER,
    money=REAL,
    scope=TEXT,
    rejected=TEXT,
)
cache = _table("cache", "id scope", scope=TEXT, id=TEXT, reply=TEXT)


def json_values(array: Any) -> Select[Any]:
    """The values of a JSON array, for `in_`. It takes one parameter, where a long list would pass SQLite's limit."""
    return select(func.json_each(array).table_valued("value").c.value)
