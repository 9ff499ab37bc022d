"""Several runs side by side, each with the settings that set it apart."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError, listing
from simworld.evaluate.base import Evaluator
from simworld.report.findings import findings, validation_caveats
from simworld.report.methods import digests
from simworld.report.tables import labels
from simworld.store.database import DEFAULT_PATH
from simworld.study.run import Run, load_run

if TYPE_CHECKING:
    from simworld.report.figures import Figures

_MOST_FINDINGS, _MOST_NOTES = 12, 30
_NOT_SETTINGS = {"name", "source", "questions", "version", "past", "pool", "panel"}


class RunCollection(NotebookDisplay):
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

    def figures(self, *, scores: pd.DataFrame | None = None) -> "Figures":
        from simworld.report import comparison  # imports plotly

        runs = self.runs
        names = labels(runs, self.settings)
        scored = comparison.score_figures(self.evaluate() if scores is None else scores, names)
        found = comparison.share_figures(runs, names)
        return type(found)({**dict(list(scored.items())[:3]), **found, **scored})

    def report(self, path: str | Path, *, scores: pd.DataFrame | None = None) -> Path:
        """Write one HTML file that works offline."""
        from simworld.report import comparison

        runs, scores = self.runs, self.evaluate() if scores is None else scores
        names, said, footings = labels(runs, self.settings), [], []
        for run in runs[:_MOST_FINDINGS]:
            own = scores[scores["run_id"] == run.id]
            footings += (own_footing := list(validation_caveats(run, own)))
            lines = findings(run, own, run.shares() if own.empty or not run.plan.deliberation else None)
            said += [f"{names[run.id]}. {line}" for line in lines[:1] if line not in own_footing]
        said += [f"Those are the first {_MOST_FINDINGS} of {len(runs)} runs."] * (len(runs) > _MOST_FINDINGS)
        notes = [*self.notes, *self._attributed({run.id: run.notes for run in runs}), *scores.attrs.get("notes", [])]
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES} more notes."] * (len(notes) > _MOST_NOTES)
        parts = {"findings": [*said, *dict.fromkeys(footings)], "notes": notes, "figures": self.figures(scores=scores)}
        return comparison.write_several(Path(path), self.name, runs, self.settings, scores=scores, **parts)

    @property
    def notes(self) -> list[str]:
        """What to beware of in setting these runs side by side."""
        return []

    def _attributed(self, notes: Mapping[str, Sequence[str]]) -> list[str]:
        """Each note once, with its runs unless it holds for all."""
        whose: dict[str, list[str]] = {}
        for id, note in ((id, note) for id, each in notes.items() for note in each):
            whose.setdefault(note, []).append(id)
        names = labels(self.runs, self.settings) if whose else {}
        return [
            note if len(ids) == len(notes) else f"For {listing(map(names.get, ids), 3)}: {note}"
            for note, ids in whose.items()
        ]

    def _stacked(self, frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        rows = [{"run_id": id, **self.settings[id]} for id, frame in frames.items() for _ in range(len(frame))]
        together = pd.concat(frames.values(), ignore_index=True)
        about = pd.DataFrame(rows, columns=None if rows else ["run_id"])
        together = pd.concat(
            [about.rename(columns=lambda key: f"{key}_setting" if key in together else key), together], axis=1
        )
        together.attrs["notes"] = self._attributed({id: each.attrs.get("notes", ()) for id, each in frames.items()})
        return together

    def _summary(self) -> Summary:
        def charts() -> Iterator[Any]:
            from simworld.report import comparison

            yield from comparison.share_figures(runs, labels(runs, self.settings)).values()

        runs = self.runs
        table = pd.DataFrame(
            {"run_id": run.id, "name": run.name, **self.settings[run.id], "status": run.status} for run in runs
        )
        return Summary(f"{self.name}: a {self.kind} of {len(runs)} runs", self.notes, [table], charts())


class Comparison(RunCollection):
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

    @property
    def notes(self) -> list[str]:
        first, *rest = self._runs
        found = {
            "The runs' people, profiles or weights differ, which may account for a difference between them.": any(
                digests(run)["population"] != digests(first)["population"] for run in rest
            ),
            "The runs have different questions, so a mean over all questions is not of the same ones.": any(
                list(run.questions) != list(first.questions) for run in rest
            ),
        }
        return [note for note, holds in found.items() if holds]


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
        "data": digests(run),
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
