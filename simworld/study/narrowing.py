"""Those in a pool whom a question concerns."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from simworld.core.errors import InputError
from simworld.minds.base import Assignment
from simworld.minds.ledger import MemoryLedger
from simworld.panel.electorate import checked_seats
from simworld.study.design import Design
from simworld.study.pooling import open_question
from simworld.survey.conditions import described
from simworld.survey.question import Questions

_MOST_VALUES = 60

Where = Mapping[str, Any] | str | None


def included(pool: Design, question: str, where: Where, k: int) -> tuple[np.ndarray, str]:
    """Their rows, and who they are in words."""
    if not isinstance(where, Mapping | None) and str(where).lower() != "auto":
        raise InputError(f'`where` is a condition such as {{"party": "Democrat"}}, or "auto", not {where!r}.')
    condition = _concerned(pool, question) if isinstance(where, str) else dict(where or {})
    rows, about = (
        np.flatnonzero(pool.people.meets_all(condition) & (pool.people.weights > 0)),
        pool.plan.pool or {},
    )
    who = f"the pool of {len(pool.people):,}"
    who += f", drawn from {about['drawn_from']:,} people" if about["drawn_from"] not in (None, len(pool.people)) else ""
    if condition:
        chosen = ", as the model chose," * isinstance(where, str)
        who = f"the {len(rows):,} whose {described(condition)}{chosen} in {who}"
    elif where == "auto":
        who += ", all of whom the model found it to concern"
    try:
        checked_seats(k, len(rows))
    except InputError as error:
        raise InputError(f"{error} Included: {who}.") from None
    return rows, who


def _concerned(pool: Design, question: str) -> dict[str, Any]:
    plan, asked = pool.plan, Questions(open_question("panel", question))
    job = Assignment(pool.people, asked, MemoryLedger(), language=plan.language, context=plan.context)
    fields = {name: values.dropna().unique().tolist() for name, values in pool.people.profiles.items()}
    case = {
        "question": question,
        "fields": {name: each for name, each in fields.items() if len(each) <= _MOST_VALUES},
    }
    if not (written := pool.mind.prepare(job).compose("concerned", [case])):
        raise InputError('`where: auto` needs a chat model. Give a condition, such as {"party": "Democrat"}.')
    (words,) = written
    try:
        chosen = json.loads(re.findall(r"\{.*\}", words.text, re.DOTALL)[0])
        chosen = {name: values for name, values in chosen.items() if values}
        pool.people.meets_all(chosen)
    except (IndexError, ValueError) as error:
        why = words.error or (error if isinstance(error, InputError) else f"it replied {words.text[:80]!r}")
        raise InputError(f"the model's choice of people cannot be used ({why}). Give `where` yourself.") from None
    return dict(chosen)
