"""Learning to stay in character from a judge's verdicts: AdaORPO, and plain ORPO as its control."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from simworld.minds.backends.base import Call
from simworld.minds.base import BaseMind
from simworld.simulation.answers import generate_texts
from simworld.train.loop import Dataset, Example, orpo_loss
from simworld.train.settings import Training
from simworld.validation.character.items import OPEN, CharacterItem, item_batch
from simworld.validation.character.judge import Judge


class Pair(NamedTuple):
    item: int
    chosen: str
    rejected: str
    score: float  # the chosen reply's


def sampled(mind: BaseMind, items: Sequence[CharacterItem], judge: Judge, training: Training) -> pd.DataFrame:
    """A prepared mind's replies to each item's open question, with their verdicts."""
    rows = []
    for sample in range(training.samples):
        replies = generate_texts(mind, item_batch(items, OPEN, None, training.seed, "sample", sample))
        rows += [(item, each.text) for item, each in enumerate(replies) if each.text]
    table = pd.DataFrame(rows, columns=["item", "reply"]).drop_duplicates(ignore_index=True)
    return table.join(judge([items[n] for n in table["item"]], table["reply"].tolist()))


def pairs(own: pd.DataFrame, others: Sequence[pd.DataFrame], seed: int) -> list[Pair]:
    """Each of the model's own failures, against the best satisfactory reply from anyone. Ties are broken at random."""
    good = pd.concat([own, *others]).query("satisfied == 1").sample(frac=1, random_state=seed % 2**32)
    best = good.sort_values("score", kind="stable").drop_duplicates("item", keep="last").set_index("item")
    rejected = own[(own["satisfied"] == 0) & own["item"].isin(best.index)]
    chosen = best.loc[rejected["item"]]
    return list(map(Pair, rejected["item"], chosen["reply"], rejected["reply"], chosen["score"]))


def preference_dataset(
    found: Sequence[Pair], calls: Sequence[Call], length: Callable[[str], int], training: Training
) -> Dataset:
    """Batches of pairs. `calls` has each item's open question, and `length` counts a reply's tokens."""

    def batch(step: int, rng: np.random.Generator) -> tuple[list[Example], float]:
        chosen = [found[n] for n in rng.permutation(len(found))[: training.batch]]
        examples = []
        for each in chosen:
            call = Call("words", calls[each.item].messages, "", (each.chosen, each.rejected))
            lengths = length(each.chosen), length(each.rejected)
            examples.append(Example(call, partial(orpo_loss, lengths=lengths, penalty=training.penalty)))
        return examples, float(np.mean([each.score for each in chosen]) / 5) if training.method == "adaorpo" else 1.0

    return batch
