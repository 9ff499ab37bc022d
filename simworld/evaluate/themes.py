"""Open answers coded into themes, with each theme's share beside that in real open answers."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.embeddings import is_english
from simworld.core.errors import InputError
from simworld.core.intervals import Estimate, resampled, wilson
from simworld.core.metrics import effective_size, normalise, total_variation
from simworld.core.random import evenly
from simworld.core.text import lookup, normalise_label, normalise_whitespace, repeated, require
from simworld.evaluate.answers import embedder_for, usable_answers
from simworld.evaluate.base import ScoreRow, endpoints, score_frame, score_row
from simworld.evaluate.readers import groups_by
from simworld.evaluate.sampling import sample_rows, sampled
from simworld.evaluate.toplines import By
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import matching_question
from simworld.survey.question import Question
from simworld.survey.survey import Survey

Codebook = Mapping[str, str | Sequence[str]]

REAL, OTHER = "(real)", "(other)"
_MOST_CODED = 10_000  # distinct texts, of the simulated answers and of the real ones
_MOST_LINKED = 3000  # linkage costs the square of this
_MOST_THEMES = 100
_NEAR = 0.25  # the cosine similarity that an answer needs to a theme of the user's
_STEM = 5  # letters
_RESAMPLES = 200
_NOTE = (
    "A model coded these answers by their embeddings, which tell topics apart better than opinions. The intervals hold "
    "only the chance of who was asked, and no error of the coding or of the language model."
)


class Themes:
    """Codes each open answer into one theme, and gives each theme's share beside that among real answers.

    The column `option` names the theme, and `example` is its most central answer. Real shares are the `baseline`, with
    their interval in `real_low` and `real_high`.

    Metrics:
        theme_share: The weighted share of answers that have a theme.
        theme_tv: The total variation between the simulated and the real shares, beside that of even shares.

    Args:
        themes: How many themes to find in the simulated and real answers together, by default up to 12. Or your own,
            by name, each with a description or a list of example answers. An answer near none of those is "(other)".
        by: Fields such as party, for the shares in each of their groups.
        real: A survey with the same open questions, or lists of real answers by question id. The default is the run's
            `compare_with`, if it has them.
        embedder: The sentence-transformers model. The default suits the run's language.
    """

    def __init__(
        self,
        themes: int | Codebook | None = None,
        by: By = None,
        real: Survey | Mapping[str, Sequence[str]] | None = None,
        embedder: str | None = None,
    ) -> None:
        if isinstance(themes, Mapping):
            if not themes or repeated([*map(str, themes), OTHER]) or not all(map(_examples, themes.values())):
                raise InputError("each of your `themes` needs a name of its own, and a description or some examples.")
        elif themes is not None and not (isinstance(themes, int) and 2 <= themes <= _MOST_THEMES):
            raise InputError(f"`themes` is a number from 2 to {_MOST_THEMES}, or your own themes by name.")
        self.themes, self.by, self.real, self.embedder = themes, by, real, embedder

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        groups, coded = list(groups_by(run.people, self.by)), self.coded(run)
        rows: list[ScoreRow] = []
        for id, part in coded.groupby("question_id", sort=False):
            examples = part.groupby("theme", sort=False)["example"].first()
            names = list(dict.fromkeys([*examples.index, *(self.themes if isinstance(self.themes, Mapping) else ())]))
            real, simulated = part[part["arm"] == REAL], part[part["arm"] != REAL]
            for (arm, round), own in simulated.groupby(["arm", "round"], sort=False):
                size, total = coded.attrs["coded"][id]
                basis = f"the model's open answers{sampled(size, total, 'answers')}"
                for field, group, members in groups:
                    ours, theirs = own[members[own["persona_id"]]], self._real_group(run, real, field, group)
                    about = {"question": id, "arm": arm, "round": round, "by": field, "group": group, "basis": basis}
                    for row in _rows(ours, theirs, names) if len(ours) else ():
                        rows.append(row | about | {"example": examples.get(row.get("option"), "")})
        return score_frame(rows, [_NOTE], evaluator="themes")

    def coded(self, run: StoredRun) -> pd.DataFrame:
        """Return each open answer with its `theme`, the commonest themes first, so that the coding can be checked.

        These are the answers at the start and in each arm's last round. Real ones have the arm "(real)".

        Args:
            run: A run with an open question.
        """
        asked = [each for each in run.questions if each.kind.is_text]
        if not asked:
            raise InputError(f"run {run.id} has no open question, so there are no answers to code into themes.")
        parts, counts = [], {}
        for question in asked:
            item = question.items()[0]
            found = [
                usable_answers(run, item, arm, round).assign(arm=arm, round=round) for arm, round in endpoints(run)
            ]
            simulated = pd.concat(found, ignore_index=True)[["arm", "round", "replicate", "persona", "weight", "text"]]
            sides = [each[each["weight"] > 0] for each in (simulated, self._real_answers(run, question))]
            kept = [each.iloc[sample_rows(each["text"].tolist(), _MOST_CODED, run.seed)] for each in sides if len(each)]
            if len(sides[0]):
                counts[question.id] = len(kept[0]), len(sides[0])
                parts.append(self._with_themes(run, question, pd.concat(kept, ignore_index=True)))
        if not parts:
            raise InputError(f"run {run.id} has no usable open answer.")
        coded = pd.concat(parts, ignore_index=True).rename(columns={"persona": "persona_id"})
        coded.attrs["coded"] = counts
        return coded

    def _with_themes(self, run: StoredRun, question: Question, answers: pd.DataFrame) -> pd.DataFrame:
        model, texts = embedder_for(run, self.embedder), answers["text"].tolist()
        vectors = embeddings.embed(texts, model)
        # Simulated and real answers count alike, or the larger set would decide what the themes are.
        weights = (answers["weight"] / answers.groupby(answers["arm"] == REAL)["weight"].transform("sum")).to_numpy()
        if isinstance(self.themes, Mapping):
            own = (embeddings.embed(_examples(each), model) for each in self.themes.values())
            near = np.column_stack([(vectors @ each.T).max(axis=1) for each in own])
            codes, names = np.where(near.max(axis=1) >= _NEAR, near.argmax(axis=1), -1), [*map(str, self.themes), OTHER]
        else:
            codes = _clusters(vectors, weights, self.themes)
            names = _keywords(texts, codes, question.text, is_english(run.plan.language))
        answers = answers.assign(theme=np.array(names, object)[codes], example="")
        for _, rows in answers.index.to_series().groupby(codes):
            central = (vectors[rows] @ (weights[rows] @ vectors[rows])).argmax()
            answers.loc[rows, "example"] = texts[rows.iloc[central]]
        answers.insert(0, "question_id", question.id)
        sizes = pd.Series(weights).groupby(codes).transform("sum").to_numpy().round(12)
        return answers.iloc[np.lexsort((codes, -sizes))]

    def _real_answers(self, run: StoredRun, question: Question) -> pd.DataFrame:
        real = run.comparison if self.real is None else self.real
        texts: Sequence[object] = ()
        weights: np.ndarray | float = 1.0
        if isinstance(real, Survey):
            if other := matching_question(question, real.questions):
                texts, weights = real.people.recorded[other.id].tolist(), real.people.weights
            elif self.real is not None:
                raise InputError(f"{real.name} has no open question like {question.id!r}. Match them with `same_as`.")
        elif isinstance(real, Mapping):
            texts = {require(id, run.questions.ids, "question"): each for id, each in real.items()}.get(question.id, ())
            if isinstance(texts, str):
                raise InputError(f"the real answers to {question.id!r} must be a list of texts.")
        cleaned = [normalise_whitespace(each) if isinstance(each, str) else "" for each in texts]
        columns = {"arm": REAL, "round": 0, "replicate": 0, "persona": np.arange(len(cleaned)), "weight": weights}
        frame = pd.DataFrame(columns | {"text": cleaned})
        return frame[frame["text"] != ""]

    def _real_group(self, run: StoredRun, real: pd.DataFrame, field: str, group: str) -> pd.DataFrame:
        """Nobody, if the real people lack the field."""
        survey = run.comparison if self.real is None else self.real
        if not field:
            return real
        if not (isinstance(survey, Survey) and lookup(field, survey.people.fields)):
            return real[:0]
        values = survey.people.column(field).astype(object).fillna("").map(normalise_label).to_numpy()
        return real[values[real["persona_id"]] == normalise_label(group)]


def _examples(theme: object) -> list[str]:
    given = theme if isinstance(theme, list | tuple) else [theme]
    return [each for each in given if isinstance(each, str) and each.strip()]


def _clusters(vectors: np.ndarray, weights: np.ndarray, count: int | None) -> np.ndarray:
    """By k-means, from Ward's clusters, since random starts often go wrong among so many dimensions.

    The default count grows with the number of different answers.
    """
    from sklearn.cluster import AgglomerativeClustering, KMeans

    distinct, rows = np.unique(vectors.round(6), axis=0, return_inverse=True)
    count = min(count or int(np.clip(np.sqrt(len(distinct) / 5), 2, 12)), len(distinct))
    if count < 2:
        return np.zeros(len(vectors), int)
    some = distinct[evenly(len(distinct), _MOST_LINKED)]
    start = pd.DataFrame(some).groupby(AgglomerativeClustering(count).fit_predict(some)).mean().to_numpy()
    found = KMeans(count, init=start, n_init=1).fit_predict(distinct, sample_weight=np.bincount(rows.ravel(), weights))
    return np.unique(found, return_inverse=True)[1][rows.ravel()]


def _keywords(texts: list[str], codes: np.ndarray, question: str, english: bool) -> list[str]:
    """A name for each cluster: the words that most set it apart from the others."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(binary=True, stop_words="english" if english else None)
    try:
        counts = counter.fit_transform([question, *texts])
    except ValueError:  # none of the texts has a word
        return [f"theme {n + 1}" for n in range(codes.max() + 1)]
    words = counter.get_feature_names_out()
    asked = {word[:_STEM] for word in words[counts[0].indices]}  # so that "protests" rules out "protesting"
    unasked, counts = np.array([word[:_STEM] not in asked for word in words]), counts[1:]
    names: list[str] = []
    for code in range(codes.max() + 1):
        lead = (np.asarray(counts[codes == code].mean(axis=0) - counts.mean(axis=0))[0] * unasked).round(9)
        name = ", ".join(words[n] for n in np.argsort(-lead, kind="stable")[:3] if lead[n] > 0)
        names.append(name if name and name not in names else f"{name} (theme {code + 1})".strip())
    return names


def _shares(answers: pd.DataFrame, names: list[str]) -> tuple[np.ndarray, float]:
    """With the number of people that they are worth. A persona counts once, however many replicates there are."""
    totals = answers.groupby("theme")["weight"].sum().reindex(names, fill_value=0).to_numpy()
    return normalise(totals), effective_size(answers.groupby("persona_id")["weight"].sum().to_numpy())


def _rows(simulated: pd.DataFrame, real: pd.DataFrame, names: list[str]) -> Iterator[ScoreRow]:
    ours, size = _shares(simulated, names)
    theirs, real_size = _shares(real, names) if len(real) else (np.full(len(names), np.nan), np.nan)
    columns = names, ours, *wilson(ours, np.array(size)), theirs, *wilson(theirs, np.array(real_size))
    for name, share, low, high, baseline, real_low, real_high in zip(*columns, strict=True):
        row = score_row("theme_share", Estimate(share, low, high), option=name, n=len(simulated), baseline=baseline)
        yield row | {"baseline_name": "real answers" * bool(len(real)), "real_low": real_low, "real_high": real_high}
    if len(real):
        rng, sizes = np.random.default_rng(0), (round(size), round(real_size))

        def gaps(*shares: np.ndarray) -> np.ndarray:
            return total_variation(
                *(rng.multinomial(n, each, _RESAMPLES) / n for n, each in zip(sizes, shares, strict=True))
            )

        row = score_row("theme_tv", resampled(float(total_variation(ours, theirs)), gaps(ours, theirs)), n=len(real))
        even = float(total_variation(np.full(len(names), 1 / len(names)), theirs))
        yield row | {"baseline": even, "baseline_name": "even shares", "floor": gaps(theirs, theirs).mean()}
