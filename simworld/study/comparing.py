"""Runs side by side."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.evaluate.base import Evaluator
from simworld.report.findings import findings, footing
from simworld.report.notebook import Glance, Shown
from simworld.report.tables import labels
from simworld.store.database import DEFAULT_PATH
from simworld.study.run import Run, load_run

if TYPE_CHECKING:
    from simworld.report.figures import Figures

_MOST_FINDINGS = 12
_NOT_SETTINGS = {"name", "source", "questions", "version", "past", "pool", "panel"}


class Runs(Shown):
    """What a sweep, an audit and a comparison have in common."""

    name: str
    kind: str
    settings: dict[str, dict[str, Any]]  # by run id: what sets it apart

    @property
    def runs(self) -> list[Run]:
        raise NotImplementedError

    def evaluate(self, *evaluators: Evaluator) -> pd.DataFrame:
        """Every run's scores, each row with its run's id and settings."""
        return self._stacked({run.id: run.evaluate(*evaluators) for run in self.runs})

    def shares(self, by: str | None = None) -> pd.DataFrame:
        return self._stacked({run.id: run.shares(by) for run in self.runs})

    def figures(self, scores: pd.DataFrame | None = None) -> "Figures":
        from simworld.report import several  # imports plotly

        runs = self.runs
        names = labels(runs, self.settings)
        scored = several.score_figures(self.evaluate() if scores is None else scores, names)
        found = several.share_figures(runs, names)
        return type(found)({**dict(list(scored.items())[:3]), **found, **scored})

    def report(self, path: str | Path, scores: pd.DataFrame | None = None) -> Path:
        """Write one HTML file that works offline."""
        from simworld.report import several

        runs, scores = self.runs, self.evaluate() if scores is None else scores
        names, said = labels(runs, self.settings), []
        for run in runs[:_MOST_FINDINGS]:
            own = scores[scores["run_id"] == run.id]
            lines = findings(run, own, run.shares() if own.empty or not run.study["deliberation"] else None)
            said += [f"{names[run.id]}. {line}" for line in lines[:1]]
        said += dict.fromkeys(text for run in runs for text in footing(run, scores))
        whose: dict[str, list[str]] = {}
        for run in runs:
            for note in run.notes:
                whose.setdefault(note, []).append(names[run.id])
        own_notes = [note if len(ids) == len(runs) else f"In {listing(ids, 3)}: {note}" for note, ids in whose.items()]
        notes = [*self._notes(), *scores.attrs.get("notes", []), *own_notes]
        parts = {"findings": said, "notes": notes[:20], "scores": scores, "figures": self.figures(scores)}
        return several.write_several(Path(path), self.name, runs, self.settings, **parts)

    def _notes(self) -> Iterator[str]:
        if len(self.settings) > _MOST_FINDINGS:
            yield f"Those are the first {_MOST_FINDINGS} of {len(self.settings)} runs."

    def _stacked(self, frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        rows = [{"run_id": id, **self.settings[id]} for id, frame in frames.items() for _ in range(len(frame))]
        together = pd.concat(frames.values(), ignore_index=True)
        about = pd.DataFrame(rows, columns=None if rows else ["run_id"])
        together = pd.concat(
            [about.rename(columns=lambda key: f"{key}_setting" if key in together else key), together], axis=1
        )
        together.attrs["notes"] = list(
            dict.fromkeys(note for each in frames.values() for note in each.attrs.get("notes", ()))
        )
        return together

    def _glance(self) -> Glance:
        def charts() -> Iterator[Any]:
            from simworld.report import several

            yield from several.share_figures(runs, labels(runs, self.settings)).values()

        runs = self.runs
        table = pd.DataFrame(
            {"run_id": run.id, "name": run.name, **self.settings[run.id], "status": run.status} for run in runs
        )
        return Glance(f"{self.name}: a {self.kind} of {len(runs)} runs", list(self._notes()), [table], charts())


class Comparison(Runs):
    kind = "comparison"

    def __init__(self, runs: list[Run]) -> None:
        self._runs, self.name = runs, f"{len(runs)} runs compared"
        described = pd.DataFrame(
            [dict(_flattened(_described(run))) for run in runs], [run.id for run in runs], dtype=object
        )
        differing = described.loc[:, described.astype(str).fillna("").nunique() > 1]
        self.settings = differing.fillna("not set").to_dict("index")

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.settings)})"

    @property
    def runs(self) -> list[Run]:
        return self._runs

    @cached_property
    def notes(self) -> list[str]:
        return list(self._notes())

    def _notes(self) -> Iterator[str]:
        yield from super()._notes()
        first, *rest = self._runs
        if any(not run.people.profiles.astype(str).equals(first.people.profiles.astype(str)) for run in rest):
            yield "The runs have different people or profiles, which may account for a difference between them."
        if any(list(run.questions) != list(first.questions) for run in rest):
            yield "The runs have different questions, so a mean over all questions is not of the same ones."


def compare(*runs: Run | str, db: str | Path = DEFAULT_PATH) -> Comparison:
    """Runs, or their ids or names in `db`."""
    loaded = [load_run(each, db) if isinstance(each, str) else each for each in runs]
    if not all(isinstance(each, Run) for each in loaded):
        raise InputError("give the runs one by one, as in compare(first, second) or compare(*runs).")
    if len(distinct := {run.id: run for run in loaded}) < 2:
        raise InputError("a comparison needs two or more different runs. A name stands for the newest run that has it.")
    return Comparison(list(distinct.values()))


def _described(run: Run) -> dict[str, Any]:
    plan = {key: value for key, value in run.study.items() if key not in _NOT_SETTINGS}
    plan["evaluate"] = [name for each in plan["evaluate"] for name in each]
    talk = plan.pop("deliberation") or {}
    arms = {"arms": list(talk["arms"])} | {f"arms.{name}": own for name, own in talk["arms"].items()} if talk else {}
    fit = run.mind.get("fit", {})
    mind = run.mind.get("settings", {}) | {"class": run.mind.get("class"), "templates": run.mind.get("templates")}
    mind |= {"fit": fit and f"{fit['name']} ({fit['people']:,})"}
    return {
        "people": len(run.people),
        "profile": list(run.people.profiles),
        "questions": run.questions.ids,
        **plan,
        **talk,
        **arms,
        "mind": {**mind, **(plan["mind"] or {})},
    }


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value not in (None, [], ""):
            yield prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else value
