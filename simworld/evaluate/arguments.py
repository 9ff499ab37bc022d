"""What was said, by meaning: searching it, clustering it into arguments, and comparing those with real people's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.display import step
from simworld.core.errors import InputError
from simworld.core.intervals import resampled
from simworld.core.random import evenly
from simworld.core.text import normalise_whitespace, require
from simworld.evaluate.answers import embedder_for, speeches
from simworld.evaluate.base import score_frame, score_row
from simworld.evaluate.consistency import side_of
from simworld.evaluate.sampling import MOST_EMBEDDED, sample_rows, sampled
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import matching_question
from simworld.survey.question import Question
from simworld.survey.survey import Survey

_SAME = 0.55  # the cosine similarity from which two texts are taken to make one argument
_MOST_CLUSTERED = 3000  # clustering costs the square of this. Any more texts join the nearest cluster.
_TOPIC = 0.99  # not all of it, since a speech may be the question word for word
_DRAWS = 200
_LEAST_REAL = 20
_CHUNK = 5000
_SEARCHED = 500  # at a time, so that a large run's vectors are never all held


def search(run: StoredRun, text: str, most: int, embedder: str | None, **where: Any) -> pd.DataFrame:
    """The utterances nearest in meaning to a text, or the nearest open answers of a run that has no utterances."""
    if not text.strip() or most < 1:
        raise InputError("a search needs some text, and a number of results from 1 up.")
    if run.query("SELECT 1 FROM v_utterances WHERE run_id = :run_id LIMIT 1").size:
        said = run.utterances(**where).query("kind != 'pass'")
    elif written := [each.id for each in run.questions if each.kind.is_text]:
        said = run.answers(**{"status": "ok", "question": written} | where).rename(columns={"answer": "text"})
    else:
        raise InputError(f"run {run.id} has no speech and no open answer to search.")
    model = embedder_for(run, embedder)
    codes, texts = said["text"].factorize()
    wanted, similarity = embeddings.embed([text], model)[0], np.zeros(len(texts))
    with step(f"searching {len(texts):,} texts", len(texts)) as advance:
        for start in range(0, len(texts), _SEARCHED):
            part = texts[start : start + _SEARCHED].tolist()
            similarity[start : start + _SEARCHED] = embeddings.embed(part, model) @ wanted
            advance(len(part))
    found = said.assign(similarity=similarity[codes])
    return found.sort_values("similarity", ascending=False, kind="stable", ignore_index=True).head(most)


def argument_map(run: StoredRun, embedder: str | None = None, only: Sequence[str] | None = None) -> pd.DataFrame:
    """A row per speech, or else per open answer.

    `argument` counts from 1, the commonest first, and `example` is its most central wording.

    `first` marks who raised it first in each arm and replicate. `only` are the ids of the speeches to take.
    """
    said = speeches(run) if only is None else speeches(run, utterance_id=only)
    if said.empty and only is None:
        said = _open_answers(run)
    said = said.sort_values(["replicate", "round", "turn", "arm"], kind="stable", ignore_index=True)
    if said.empty:
        raise InputError(f"run {run.id} has no speech and no open answer, so it has no arguments.")
    model, questions = embedder_for(run, embedder), [run.questions[id] for id in said["question_id"]]
    vectors = embeddings.embed(said["own"].tolist(), model)
    # Most of any speech is its topic. With that left in, nearly all of them would be one argument.
    topics = embeddings.embed([question.text for question in questions], model)
    vectors -= _TOPIC * (vectors * topics).sum(axis=1, keepdims=True) * topics
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    # Embeddings put the two sides of a point close together, so each side is clustered apart.
    said["side"] = [_side(question, stance) for question, stance in zip(questions, said["stance"], strict=True)]
    said["argument"], said["example"] = 0, ""
    for _, asked in said.groupby("question_id"):
        members = [
            rows.to_numpy()
            for _, part in asked.groupby("side")
            for _, rows in part.index.to_series().groupby(_cluster(vectors[part.index]))
        ]
        for number, rows in enumerate(sorted(members, key=lambda rows: (-len(rows), rows[0])), 1):
            central = rows[(vectors[rows] @ vectors[rows].sum(axis=0)).argmax()]
            said.loc[rows, ["argument", "example"]] = number, said.at[central, "text"]
    said["when"] = said["round"] * (said["turn"].max() + 1) + said["turn"]
    earliest = said.groupby(["question_id", "argument", "arm", "replicate"])["when"].transform("min")
    said["first"] = said["when"] == earliest
    columns = ["question_id", "argument", "side", "example", "arm", "replicate", "round", "turn", "persona_id"]
    columns += ["first", "utterance_id", "text"]
    return said[columns].sort_values(["question_id", "argument"], kind="stable", ignore_index=True)


def _open_answers(run: StoredRun) -> pd.DataFrame:
    """In the columns of `speeches`."""
    answers = run.answers(status="ok")
    answers = answers[answers["question_id"].isin([each.id for each in run.questions if each.kind.is_text])]
    return answers.assign(text=answers["answer"], own=answers["answer"], turn=0, stance=None, utterance_id=None)


def _side(question: Question, stance: Any) -> str:
    """The end of a scale that a stance leans to, or else the stance itself."""
    if pd.isna(stance):
        return ""
    (side,) = side_of(question, np.array([question.options.index(stance)]))
    return question.options[side] if side >= 0 else stance


class ArgumentCoverage:
    """Measures how many of real people's arguments an arm's speeches also make.

    Half of the real replies are clustered into arguments by their embeddings, and the interval is the spread over 200
    such splits. Embeddings tell topics apart better than claims, so an argument is nearer to a theme.
    Where an arm or the real replies have more than 2,000 distinct texts, that many are taken at random.

    Metrics:
        argument_coverage: The share of those arguments that the speeches make, beside as many of the other replies.

    Args:
        real: A survey with the same open questions, or lists of real replies by question id. A question needs at
            least 20 replies. The default is the run's `compare_with`.
        embedder: The sentence-transformers model. The default suits the run's language.
    """

    def __init__(self, real: Survey | Mapping[str, Sequence[str]] | None = None, embedder: str | None = None) -> None:
        self.real, self.embedder = real, embedder

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        model = embedder_for(run, self.embedder)
        said, rows = speeches(run), []
        for id, replies in self._replies(run).items():
            texts = [replies[row] for row in sample_rows(replies, MOST_EMBEDDED, run.seed, "real")]
            real = embeddings.embed(texts, model)
            against = f"the arguments in the other half of {len(texts)} real replies"
            against += sampled(len(texts), len(replies), "replies")
            for arm, part in said[said["question_id"] == id].groupby("arm", sort=False):
                spoken = part["own"].iloc[sample_rows(part["own"].tolist(), MOST_EMBEDDED, run.seed, "simulated")]
                scores, size = _coverage(real, embeddings.embed(spoken.tolist(), model))
                ours, theirs = scores.T
                basis = f"{size} texts on each side{sampled(len(spoken), len(part), 'speeches')}, against {against}"
                row = score_row("argument_coverage", resampled(ours.mean(), ours), question=id, arm=arm, n=size)
                rows.append(row | {"baseline": theirs.mean(), "baseline_name": "as many real replies", "basis": basis})
        return score_frame(rows, evaluator="arguments")

    def _replies(self, run: StoredRun) -> dict[str, list[str]]:
        real = run.comparison if self.real is None else self.real
        if isinstance(real, Survey):
            pairs = ((each.id, matching_question(each, real.questions)) for each in run.questions if each.kind.is_text)
            real = {id: real.people.recorded[other.id].tolist() for id, other in pairs if other}
        if not isinstance(real, Mapping) or not real:
            raise InputError(
                "argument coverage needs real replies: a survey with the same open question, or {id: texts}."
            )
        found = {}
        for name, texts in real.items():
            usable = [normalise_whitespace(text) for text in texts if isinstance(text, str) and text.strip()]
            if isinstance(texts, str) or len(usable) < _LEAST_REAL:
                raise InputError(f"argument coverage needs a list of at least {_LEAST_REAL} real replies to {name!r}.")
            found[require(name, run.questions.ids, "question")] = usable
        return found


def _coverage(real: np.ndarray, simulated: np.ndarray) -> tuple[np.ndarray, int]:
    """For each draw, the coverage by simulated texts and by real ones that had no part in defining the arguments."""
    rng, scores = np.random.default_rng(0), []
    half = min(len(real) // 2, 500)
    size = min(len(simulated), half)
    for _ in range(_DRAWS):
        order = rng.permutation(len(real))
        known = real[order[:half]]
        labels = _cluster(known)
        samples = simulated[rng.permutation(len(simulated))[:size]], real[order[half : half + size]]
        # A text makes an argument if it would have joined its cluster.
        means = np.array([known[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
        scores.append([((means @ sample.T).max(axis=1) >= _SAME).mean() for sample in samples])
    return np.array(scores), size


def _cluster(vectors: np.ndarray) -> np.ndarray:
    """A number for each unit vector, by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(vectors) < 2:
        return np.zeros(len(vectors), int)
    rows = evenly(len(vectors), _MOST_CLUSTERED)
    found = fcluster(linkage(vectors[rows], "average", "cosine").clip(0), 1 - _SAME, "distance") - 1
    centres = np.zeros((found.max() + 1, vectors.shape[1]))
    np.add.at(centres, found, vectors[rows])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    parts = np.array_split(vectors, len(vectors) // _CHUNK + 1)
    labels = np.concatenate([(part @ centres.T).argmax(axis=1) for part in parts])
    labels[rows] = found
    return labels
