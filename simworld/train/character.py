"""Learning to stay in character, from a judge's verdicts on replies to character items."""

from collections.abc import Callable

import numpy as np

from simworld.core.errors import InputError
from simworld.core.intervals import CHANGE, clustered_mean
from simworld.core.random import shuffled
from simworld.evaluate.base import ALL, ScoreRow
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.hf import load
from simworld.minds.base import BaseMind, RunRequest
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.mind import Mind
from simworld.survey.question import Questions
from simworld.train import orpo
from simworld.train.folder import TrainingFolder
from simworld.train.settings import Training
from simworld.train.task import Prepared, Untrained
from simworld.train.verdict import UNTRAINED, lead_over
from simworld.validation.character.check import rates
from simworld.validation.character.items import OPEN, QUESTIONS, CharacterItem, item_batch, item_personas
from simworld.validation.character.judge import Judge


class PreferenceTask:
    """A share of the personas is set aside."""

    asked = QUESTIONS

    def __init__(
        self, items: list[CharacterItem], training: Training, judge: Judge, call_log: CallLog, student: Mind
    ) -> None:
        personas = list(dict.fromkeys(each.persona for each in items))
        order = shuffled(len(personas), training.seed, "held out")
        held = {personas[n] for n in order[: round(len(personas) * training.held_out)]}
        self._all, self._rows = items, np.flatnonzero([each.persona not in held for each in items])
        self._held_out = [each for each in items if each.persona in held]
        if not (len(self._rows) and self._held_out):
            raise InputError(f"{len(personas)} personas are too few to hold {training.held_out:.0%} of them out.")
        self._training, self._judge, self._call_log = training, judge, call_log
        self._minds = [student, *(Mind(model=name, templates=student.templates) for name in training.teachers)]
        self._before: np.ndarray | None = None
        self.data = "".join([judge.name, *(each.model_dump_json() for each in items)]).encode()

    def prepare(self, mind: LanguageMind, length: Callable[[str], int], folder: TrainingFolder) -> Prepared:
        training, items = self._training, [self._all[n] for n in self._rows]
        if "pairs" not in folder.progress and training.steps:
            folder.keep(pairs=self._pairs())
            load.release()
        found = [orpo.Pair(*each) for each in folder.progress.get("pairs", ())]
        calls = mind.text_calls(item_batch(items, OPEN))
        learnt = {"items": [each.fingerprint for each in items], "pairs": len(found)}
        data = f"{len(found):,} pairs of replies to {len(items):,} items, judged by {self._judge.name}"
        return {"default": orpo.preference_dataset(found, calls, length, training)}, {"data": data, "learnt": learnt}

    def check(self, mind: LanguageMind, card: ModelCard, untrained: Untrained) -> list[ScoreRow]:
        if self._before is None:
            with untrained() as before:
                self._before = self._in_character(before)
        after, personas = self._in_character(mind), [each.persona for each in self._held_out]
        lead = clustered_mean(after - self._before, np.ones(len(after)), personas, within=CHANGE)
        rows = [
            row for row in rates(self._judge.examine(mind, self._held_out, self._training.seed)) if row["group"] == ALL
        ]
        paired = ~np.isnan(after - self._before)
        if paired.any():
            about = {"n": int(paired.sum()), "untrained": self._before[paired].mean()}
            rows.append(lead_over(UNTRAINED, "open", lead) | about)
        return [row | {"basis": "held-out personas"} for row in rows]

    def _pairs(self) -> list[orpo.Pair]:
        """Their items are counted among those that are trained on."""
        training, (student, *teachers), asked = self._training, self._minds, (self._all, self._rows)
        own = orpo.sampled(self._ready(student), *asked, range(training.samples), self._judge, training.seed)
        others = [orpo.taught(self._ready(each), *asked, self._judge, training) for each in teachers]
        if not (found := orpo.pairs(own, others, training.seed)):
            raise InputError(
                "no item had both a satisfactory and an unsatisfactory reply, so there is nothing to learn from. "
                "Raise `samples`, or add a stronger model under `teachers`."
            )
        return [each._replace(item=int(np.searchsorted(self._rows, each.item))) for each in found]

    def _in_character(self, mind: BaseMind) -> np.ndarray:
        """For each held-out item, the share of its sampled replies that satisfy the judge."""
        rows, training = np.arange(len(self._held_out)), self._training
        table = orpo.sampled(mind, self._held_out, rows, range(training.samples), self._judge, training.seed)
        return table.groupby("item")["satisfied"].mean().reindex(rows).to_numpy(float)

    def _ready(self, mind: Mind) -> BaseMind:
        setting = self._training.model_dump(include={"language", "context"})
        return mind.prepare(RunRequest(item_personas(self._all), Questions(OPEN), self._call_log, **setting))
