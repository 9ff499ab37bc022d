"""Sending each persona to the adapter of the cluster that it belongs with."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from simworld.core import encoders
from simworld.core.documents import Spec
from simworld.core.draws import choose, uniforms
from simworld.core.metrics import softmax
from simworld.core.text import lookup
from simworld.minds.fitted.knowledge import safe_inputs
from simworld.survey.matching import counterpart, folded, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions


class Router(Spec):
    questions: tuple[Question, ...]  # the answers or the writing that people were clustered by
    embedder: str
    centres: tuple[tuple[tuple[float, ...], ...], ...]  # by question, then cluster
    sizes: tuple[float, ...]
    profiles: dict[str, dict[str, tuple[float, ...]]]  # by field and value: its log share in each cluster

    def route(self, people: Population, asked: Iterable[Question]) -> np.ndarray:
        """The nearest centre, by any answers that give no asked one away. Without those, a draw by profile."""
        known = Population(
            people.profiles, people.weights, people.source_ids, people.extra, questions=Questions(self.questions)
        )
        safe = {each.id for each in safe_inputs(known, people, Questions(asked), writing=True)}
        gaps, placed = np.zeros((len(people), len(self.sizes))), np.zeros(len(people), bool)
        for question, centres in zip(self.questions, self.centres, strict=True):
            if question.id in safe:
                own = points(people, question, self.embedder)
                gaps += np.nan_to_num(np.column_stack([((own - centre) ** 2).sum(axis=1) for centre in centres]))
                placed |= ~np.isnan(own[:, 0])
        odds = np.tile(np.log(self.sizes), (len(people), 1))
        for name, values in self.profiles.items():
            if lookup(name, people.profiles):
                table = np.vstack([*values.values(), np.zeros(len(self.sizes))])
                odds += table[pd.Index(values).get_indexer(folded(people.column(name)))]
        return np.where(placed, gaps.argmin(axis=1), choose(softmax(odds), uniforms(np.arange(len(people)), "cluster")))


def points(people: Population, question: Question, embedder: str) -> np.ndarray:
    """Each person's answer as a point, of NaN if they gave none."""
    own, item = counterpart(question, people.questions), question.items()[0]
    assert own, "only questions that the people have are passed"
    answers = recorded_answers(people, item, own)
    if question.type == "open":
        return np.where((answers != "")[:, None], encoders.embed(answers.tolist(), embedder), np.nan)
    return np.pad(item.points, ((0, 1), (0, 0)), constant_values=np.nan)[answers]


def adapter_name(cluster: int) -> str:
    """The first adapter in a folder is peft's default one."""
    return f"cluster{cluster}" if cluster else "default"
