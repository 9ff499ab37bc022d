"""Whether an open reply is in character, and how well, from 1 to 5. The judge never learns which model wrote it."""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.errors import InputError
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.registry import provider_of
from simworld.minds.base import BaseMind, RunRequest, Utterance
from simworld.minds.mind import Mind
from simworld.simulation.answers import answer, generate_texts
from simworld.validation.character.items import OPEN, QUESTIONS, SELF_REPORT, CharacterItem, item_batch, item_personas

_BATCH = 20
_STEPS = (-3.0, 0.0, 3.0, 6.0)  # log odds at which the score rises


class Judge:
    """Judges open replies. `model` is an entailment model's name, a chat model's such as "openai:NAME", or a mind."""

    def __init__(self, model: str | BaseMind | None, call_log: CallLog) -> None:
        if isinstance(model, str) and provider_of(model):
            model = Mind(model=model)
        self._model = model.changed(temperature=0) if isinstance(model, Mind) else model or embeddings.JUDGE
        self._call_log, self.name = call_log, name_of(self._model)

    def __call__(self, items: Sequence[CharacterItem], replies: Sequence[str]) -> pd.DataFrame:
        """A verdict on each reply. `satisfied` and `score` are NaN where one could not be read."""
        if not items:
            return pd.DataFrame({"satisfied": [], "score": []})
        if isinstance(self._model, str):
            return _by_entailment(items, replies, self._model)
        ready = self._model.prepare(RunRequest(item_personas(items), QUESTIONS, self._call_log))
        described = [item.model_dump(exclude={"known"}) for item in items]
        cases = [{"item": item, "reply": text} for item, text in zip(described, replies, strict=True)]
        if (written := ready.compose("judge", cases)) is None:
            raise InputError(f"{self.name} cannot judge. Name a chat model, or an entailment model with no `hf:`.")
        return pd.DataFrame(map(_verdict, written), columns=["satisfied", "score"])

    def examine(
        self, mind: BaseMind, items: Sequence[CharacterItem], seed: int, advance: Callable[[int], None] = lambda n: None
    ) -> pd.DataFrame:
        """A row per item, from a prepared mind. The self-report is its likelier answer, and a tie counts as a miss."""
        yes, said = [], []
        for start in range(0, len(items), _BATCH):
            rows = np.arange(start, min(start + _BATCH, len(items)))
            yes += answer(mind, item_batch(items, SELF_REPORT, rows, seed, 0))[0][1].probabilities[:, 1].tolist()
            said += generate_texts(mind, item_batch(items, OPEN, rows, seed, 0))
            advance(len(rows))
        table = pd.DataFrame([each.model_dump(exclude={"known"}) for each in items])
        table = table.rename(columns={"self_report": "question", "open": "open_question"})
        table = table.assign(yes=yes, reply=[each.text for each in said])
        as_expected = np.sign(table["yes"] - 0.5) == np.where(table["expected"], 1, -1)
        table["self_report"] = as_expected.where(table["yes"].notna()).astype(float)
        usable = np.flatnonzero(table["reply"] != "")
        verdicts = self([items[row] for row in usable.tolist()], table["reply"][usable].tolist()).set_axis(usable)
        return table.assign(open=verdicts["satisfied"], score=verdicts["score"])


def name_of(mind: str | BaseMind) -> str:
    """A mind's model, or else the name of its class."""
    if isinstance(mind, str):
        return mind
    return getattr(getattr(mind, "settings", None), "model", None) or type(mind).__name__


def _by_entailment(items: Sequence[CharacterItem], replies: Sequence[str], model: str) -> pd.DataFrame:
    """Judge by how much better each reply supports the faithful behaviour than the unfaithful one, in log odds."""
    pairs = []
    for item, text in zip(items, replies, strict=True):
        pairs += [(text, item.faithful), (text, item.unfaithful)]
    margin = embeddings.entailment_log_odds(pairs, model).reshape(-1, 2) @ [1, -1]
    return pd.DataFrame({"satisfied": (margin > 0).astype(float), "score": 1.0 + np.searchsorted(_STEPS, margin)})


def _verdict(reply: Utterance) -> tuple[float, float]:
    try:
        found = json.loads(re.findall(r"\{[^{}]*\}", reply.text.lower())[-1])
        satisfied, score = {"true": 1.0, "false": 0.0}[str(found["satisfied"]).lower()], float(found["score"])
    except (IndexError, KeyError, TypeError, ValueError):
        return np.nan, np.nan
    return (satisfied, score) if 1 <= score <= 5 else (np.nan, np.nan)
