"""Learning to stay in character from a judge's verdicts: AdaORPO, and plain ORPO as its control."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from simworld.core.random import shuffled
from simworld.minds.backends.base import Call
from simworld.minds.base import BaseMind
from simworld.simulation.answers import generate_texts
from simworld.train.examples import VALIDATED, Dataset, Example, orpo_loss
from simworld.train.settings import Training
from simworld.validation.character.items import OPEN, CharacterItem, item_batch
from simworld.validation.character.judge import Judge

_LEAST_VALIDATING = 5  # items


class Pair(NamedTuple):
    item: int
    chosen: str
    rejected: str
    score: float  # the chosen reply's


def sampled(
    mind: BaseMind, items: Sequence[CharacterItem], rows: np.ndarray, samples: Sequence[int], judge: Judge, seed: int
) -> pd.DataFrame:
    """A prepared mind's replies to the open questions of the items at `rows`, with their verdicts.

    Sample 0 is the reply that the character test asks for, so a model that has taken the test is not asked again.
    """
    copies = (rows[:, None] + len(items) * np.array(samples)).ravel()
    replies = generate_texts(mind, item_batch([*items] * (max(samples) + 1), OPEN, copies, seed, 0))
    table = pd.DataFrame({"item": copies % len(items), "reply": [each.text for each in replies]})
    table = table[table["reply"] != ""].reset_index(drop=True)
    return table.join(judge([items[n] for n in table["item"]], table["reply"].tolist()))


def taught(
    teacher: BaseMind, items: Sequence[CharacterItem], rows: np.ndarray, judge: Judge, training: Training
) -> pd.DataFrame:
    """A teacher is dear, so it is asked again only where it has not yet been satisfactory."""
    found = []
    for sample in range(training.samples):
        found.append(sampled(teacher, items, rows, [sample], judge, training.seed))
        if not len(rows := np.setdiff1d(rows, found[-1].query("satisfied == 1")["item"])):
            break
    return pd.concat(found)


def pairs(own: pd.DataFrame, others: Sequence[pd.DataFrame], seed: int) -> list[Pair]:
    """Each of the model's own failures, against the best satisfactory reply from anyone. Ties are broken at random."""
    good = pd.concat([own, *others]).query("satisfied == 1").sample(frac=1, random_state=seed % 2**32)
    best = good.sort_values("score", kind="stable").drop_duplicates("item", keep="last").set_index("item")
    rejected = own[(own["satisfied"] == 0) & own["item"].isin(best.index)].drop_duplicates()
    chosen = best.loc[rejected["item"]]
    return list(map(Pair, rejected["item"], chosen["reply"], rejected["reply"], chosen["score"]))


def preference_dataset(
    found: Sequence[Pair], calls: Sequence[Call], length: Callable[[str], int], training: Training
) -> Dataset:
    """Batches of pairs. `calls` has each item's open question, and `length` counts a reply's tokens."""
    items = np.unique([each.item for each in found])
    count = round(training.validation * len(items))
    validating = set(items[shuffled(len(items), training.seed, "validation")[: count * (count >= _LEAST_VALIDATING)]])
    learnt = [each for each in found if each.item not in validating]

    def example(pair: Pair) -> Example:
        call = Call("words", calls[pair.item].messages, "", (pair.chosen, pair.rejected))
        lengths = length(pair.chosen), length(pair.rejected)
        return Example(call, partial(orpo_loss, lengths=lengths, penalty=training.penalty))

    def batch(step: int, rng: np.random.Generator) -> tuple[list[Example], float]:
        chosen = [learnt[n] for n in rng.permutation(len(learnt))[: training.batch]]
        factor = float(np.mean([each.score for each in chosen]) / 5) if training.method == "adaorpo" else 1.0
        return list(map(example, chosen)), factor

    validation = [example(each) for each in found if each.item in validating][:VALIDATED]
    return Dataset(batch, validation, len(learnt) / training.batch)
