"""A run's answers, transcript or graph, in other programs' formats."""

import json
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.text import require
from simworld.core.writing import replacing
from simworld.report.formats import WRITERS, Sheet, printable
from simworld.store.reader import StoredRun
from simworld.survey.population import records


def export(run: StoredRun, path: Path, wide: bool | None = None) -> Path:
    """Answers are long by default, and one row per respondent for SPSS and Stata."""
    ending = path.suffix.lower()
    if ending not in (*WRITERS, ".jsonl", ".graphml"):
        raise InputError(
            f"{path}: end the name in {', '.join(WRITERS)} for answers, .jsonl for the transcript "
            "or .graphml for the graph."
        )
    if ending not in WRITERS and not run.study["deliberation"]:
        raise InputError(
            f"run {run.id} is a plain survey, so it has no transcript or graph. Export its answers as .csv."
        )
    with replacing(path) as temporary:
        if ending == ".jsonl":
            _transcript(run, temporary)
        elif ending == ".graphml":
            _graph(run, temporary)
        else:
            by_respondent = ending in (".sav", ".dta") if wide is None else wide
            WRITERS[ending](_wide(run) if by_respondent else _long(run), temporary)
    return path


def write_table(path: Path) -> Callable[[pd.DataFrame], None]:
    """The ending is checked now, before the frame is paid for."""
    writer = WRITERS[require(path.suffix, WRITERS, "file ending", str(path))]

    def write(frame: pd.DataFrame) -> None:
        with replacing(path) as temporary:
            writer(Sheet(frame, {}), temporary)

    return write


def _long(run: StoredRun) -> Sheet:
    return Sheet(run.answers(profiles=True).astype({"value": float, "order_gap": float}), {})


def _wide(run: StoredRun) -> Sheet:
    """One row per persona, in each arm, replicate and round. A skipped or failed answer is an empty cell."""
    people, frames, texts = run.personas(), [], {}
    for step in run.steps:
        columns = {}
        for item in (item for question in run.questions for item in question.items()):
            question, answers = item.question, run.columns(item, step)
            name = f"{question.id}_{question.options.index(item.name) + 1}" if item.name else question.id
            while name in people or name in step._fields or name in columns:
                name += "_answer"
            texts[name] = f"{item.name}: {question.text}" if item.name else question.text
            values = {"open": answers.texts, "numeric": answers.values, "ranking": answers.values}.get(question.type)
            if values is None:
                values = pd.Categorical.from_codes(answers.choices, item.options, ordered=item.ordered)
            columns[name] = pd.Series(values, index=answers.personas).reindex(people.index)
        where = pd.DataFrame(step._asdict(), index=people.index)
        frames.append(
            pd.concat(
                [
                    where.merge(people, left_index=True, right_index=True, suffixes=("", "_field")),
                    pd.DataFrame(columns),
                ],
                axis=1,
            )
        )
    return Sheet(pd.concat(frames, ignore_index=True) if frames else people, texts)


def _transcript(run: StoredRun, path: Path) -> None:
    listeners = run.heard().groupby("utterance_id")["listener_id"].agg(list).to_dict()
    profiles = records(run.people.profiles)
    with path.open("w", encoding="utf-8") as file:
        for row in run.utterances().replace({np.nan: None}).to_dict("records"):
            more = {
                "profile": profiles[row["persona_id"]] if row["persona_id"] >= 0 else {},
                "heard_by": listeners.get(row["utterance_id"], []),
            }
            file.write(json.dumps(row | more, ensure_ascii=False) + "\n")


def _graph(run: StoredRun, path: Path) -> None:
    graph = run.graph.copy()
    if all(graph.get_edge_data(b, a) == tie for a, b, tie in graph.edges(data=True)):
        graph = graph.to_undirected()
    people = run.people
    for persona, fields in enumerate(records(people.profiles.join(people.extra))):
        about = fields | {"source_id": people.source_ids[persona]}
        graph.nodes[persona].update(
            {printable(k): printable(v) for k, v in about.items()}, weight=float(people.weights[persona])
        )
    nx.write_graphml(graph, path)
