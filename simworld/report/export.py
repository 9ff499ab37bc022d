"""A run's answers, transcript or graph as a file for another program, which says that they are simulated."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.io import replacing
from simworld.core.text import as_text
from simworld.evaluate.toplines import toplines
from simworld.report.writers import WRITERS, Table, xml_text
from simworld.store.reader import StoredRun
from simworld.survey.binning import as_numbers
from simworld.survey.codebook import Coding, field_key
from simworld.survey.harmonise import coding_of
from simworld.survey.population import records
from simworld.survey.survey import Survey

_UNMEASURED = "worth no known number of real people"


def export(run: StoredRun, path: Path, wide: bool | None = None) -> Path:
    """Write a run in the format of the path's ending. Answers are long by default, but wide for SPSS and Stata."""
    ending = path.suffix.lower()
    if ending not in (*WRITERS, ".jsonl", ".graphml"):
        formats = f"{', '.join(WRITERS)} for answers, .jsonl for the transcript or .graphml for the graph"
        raise InputError(f"{path}: end the name in {formats}.")
    if ending not in WRITERS and not run.plan.deliberation:
        raise InputError(
            f"run {run.id} is a plain survey, so it has no transcript or graph. Export its answers as .csv."
        )
    with replacing(path) as temporary:
        if ending == ".jsonl":
            _transcript(run, temporary)
        elif ending == ".graphml":
            _graph(run, temporary)
        else:
            is_wide = wide or (wide is None and ending in (".sav", ".dta"))
            WRITERS[ending](_answers(run, is_wide), temporary)
    return path


def _answers(run: StoredRun, is_wide: bool) -> Table:
    people, codings = _personas(run)
    shares = toplines(run)
    worth = shares[shares["round"] == 0].groupby("question", sort=False)["worth"].min().dropna()
    worth = worth.clip(upper=run.people.effective_size * run.plan.replicates)  # each row has only one drawn answer
    words = {id: f"worth about {_rounded(size)} real people" for id, size in worth.items()}
    overall = _UNMEASURED
    if words:
        sizes = " to ".join(dict.fromkeys(map(_rounded, (worth.min(), worth.max()))))
        overall = f"worth {'about' if len(words) == len(run.questions) else 'at most'} {sizes} real people"
    about = [
        f"Simulated answers, {overall}.",
        f"Nobody gave these answers. They are from the simworld run {run.id}. Its {len(run.people):,} personas are not "
        "a sample size, so standard errors and tests that are computed from these rows are wrong.",
        *(
            ["Answers after round 0 were moved by the simulation, and no real people stand behind that."]
            if run.plan.deliberation
            else []
        ),
    ]
    alike: dict[str, list[str]] = {}
    for id in run.questions.ids:
        rests = f"resting on {run.basis[id]}, " if id in run.basis else ""
        alike.setdefault(rests + words.get(id, _UNMEASURED), []).append(id)
    about += [f"{listing(ids, len(ids))}: {text}." for text, ids in alike.items()]
    wording: dict[str, str] = {}
    if is_wide:
        frame, wording, more = _wide(run, people)
        codings, marks = more | codings, pd.Series(overall, frame.index)
    else:
        frame = run.answers().astype({"value": float, "order_gap": float})
        frame = frame.merge(people, "left", "persona_id", suffixes=("", "_field"))
        marks = frame["question_id"].map({id: words.get(id, _UNMEASURED) for id in run.questions.ids})
        if not run.plan.deliberation:
            del frame[run.group_column]
    # A field that is named like one of the run's own columns has been renamed.
    codings = {f"{name}_field" if f"{name}_field" in frame else name: each for name, each in codings.items()}
    marks = marks.where(frame["round"] == 0, _UNMEASURED) if "round" in frame else marks
    return Table(frame, wording, codings, about, "yes, " + marks.astype(object))


def _rounded(size: float) -> str:
    return f"{float(f'{size:.2g}'):,.0f}"


def _personas(run: StoredRun) -> tuple[pd.DataFrame, dict[str, Coding]]:
    """Their frame, with numbers as numbers and labels in order, and its columns' codes."""
    people, frame, codings = run.people, run.personas(), {}
    for name, column in zip(people.fields, frame.columns[-len(people.fields) :], strict=False):
        values, coding = people.in_order(name), people.codebook.get(field_key(name))
        labels = list(values.cat.categories)
        numbers = as_numbers(labels)
        # A postcode such as 01234 would lose its zero.
        if labels and [as_text(each) for each in numbers.tolist()] == [_plain(label) for label in labels]:
            values = pd.Series(np.append(numbers, np.nan)[values.cat.codes])
            values = values.astype("Int64") if not (numbers % 1).any() else values
        frame[column] = values
        if coding:
            codings[column] = coding
    return frame, codings


def _plain(label: str) -> str:
    return label.rstrip("0").rstrip(".") if "." in label else "" if label in ("nan", "inf") else label


def _wide(run: StoredRun, people: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str], dict[str, Coding]]:
    """One row per persona, in each arm, replicate and round, and each question's wording and codes by its column.

    A skipped or failed answer is an empty cell.
    """
    frames, wording, codings = [], {}, {}
    sources = [run.people, *(each.people for each in (run.fit, run.comparison) if isinstance(each, Survey))]
    for step in run.steps:
        columns = {}
        for item in (item for question in run.questions for item in question.items()):
            question, answers = item.question, run.columns(item, step)
            name = f"{question.id}_{question.options.index(item.name) + 1}" if item.name else question.id
            while name in people or name in (*step._fields, run.group_column) or name in columns:
                name += "_answer"
            wording[name] = f"{item.name}: {question.text}" if item.name else question.text
            if not item.name:
                codings[name] = coding_of(question, sources)
            values = answers.coded(question.kind)
            if question.kind.has_shares:
                values = pd.Categorical.from_codes(values, item.options, ordered=item.ordered)
            elif question.kind.has_options:  # ranks are numbers
                values = answers.values
            columns[name] = pd.Series(values, index=answers.personas).reindex(people.index)
        where = pd.DataFrame(step._asdict(), index=people.index)
        if len(groups := run.groups(step)):
            where[run.group_column] = groups
        who = where.merge(people, left_index=True, right_index=True, suffixes=("", "_field"))
        frames.append(pd.concat([who, pd.DataFrame(columns)], axis=1))
    return pd.concat(frames, ignore_index=True) if frames else people, wording, codings


def _transcript(run: StoredRun, path: Path) -> None:
    listeners = run.heard().groupby("utterance_id")["listener_id"].agg(list).to_dict()
    profiles = records(run.people.profiles)
    with path.open("w", encoding="utf-8") as file:
        for row in (
            run.utterances()
            .astype({run.group_column: "Int64"})
            .astype(object)
            .replace({np.nan: None})
            .to_dict("records")
        ):
            row["profile"] = profiles[row["persona_id"]] if row["persona_id"] >= 0 else {}
            row["heard_by"] = listeners.get(row["utterance_id"], [])
            file.write(json.dumps(row | {"simulated": True}, ensure_ascii=False) + "\n")


def _graph(run: StoredRun, path: Path) -> None:
    graph = run.graph.copy()
    if all(graph.get_edge_data(b, a) == tie for a, b, tie in graph.edges(data=True)):
        graph = graph.to_undirected()
    people, groups = run.people, run.groups(run.steps[0]) if run.steps else ()
    for persona, group in enumerate(groups):
        graph.nodes[persona][run.group_column] = int(group)
    for persona, fields in enumerate(records(people.profiles.join(people.extra))):
        about = fields | {"source_id": people.source_ids[persona]}
        texts = {xml_text(name): xml_text(value) for name, value in about.items()}
        graph.nodes[persona].update(texts, weight=float(people.weights[persona]))
    graph.graph["simulated"] = True
    nx.write_graphml(graph, path)
