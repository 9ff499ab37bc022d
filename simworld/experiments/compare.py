"""Several runs side by side, each with the settings that set it apart."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError, listing
from simworld.evaluate.base import Evaluator, score_frame
from simworld.report.findings import validation_caveats
from simworld.report.methods import digests
from simworld.report.settings_effects import setting_findings
from simworld.report.tables import labels
from simworld.store.database import DEFAULT_PATH
from simworld.study.run import Run, load_run

if TYPE_CHECKING:
    from simworld.report.figures import Figures

_MOST_NOTES = 30
_NOT_SETTINGS = {"name", "source", "questions", "version", "past", "pool", "panel"}


class RunCollection(NotebookDisplay):
    """What a sweep, an audit and a comparison have in common.

    Attributes:
        name: The title of its report.
        kind: "sweep", "audit" or "comparison".
        settings: The settings that set each run apart, by the run's id.
    """

    name: str
    kind: str
    settings: dict[str, dict[str, Any]]

    @property
    def runs(self) -> list[Run]:
        """Its runs, in order."""
        raise NotImplementedError

    @property
    def labels(self) -> dict[str, str]:
        """What tables and charts call each run, by its id."""
        return labels(self.runs, self.settings, named=self.kind == "comparison")

    @property
    def notes(self) -> list[str]:
        """What to beware of in setting these runs side by side."""
        return []

    def evaluate(self, *evaluators: Evaluator, progress: bool | None = None) -> pd.DataFrame:
        """Return every run's scores in one frame, each row with its run's id and settings.

        A run that was stopped too soon to be scored is left out, with a note.

        Args:
            *evaluators: As for `Run.evaluate`. With none, each run gets those that it would get alone.
            progress: Whether to show the progress of embedding and judging. By default it is shown in a terminal or a
                notebook.
        """
        frames, runs = {}, self.runs
        for run in runs:
            try:
                frames[run.id] = run.evaluate(*evaluators, progress=progress)
            except InputError:
                if run.status == "finished" or all(each.status != "finished" for each in runs):
                    raise
                frames[run.id] = score_frame([])
            if run.status != "finished":
                result = "its scores are of the rounds that it reached" if len(frames[run.id]) else "it has no scores"
                frames[run.id].attrs["notes"].append(f"The run is not finished, so {result}.")
        return self._stacked(frames)

    def findings(self, *, scores: pd.DataFrame | None = None) -> list[str]:
        """Return what sets the finished runs' results apart, in sentences, with the main one first.

        Args:
            scores: The scores to go by, from `evaluate`. The default is `evaluate()`.
        """
        scores = self.evaluate() if scores is None else scores
        return list(setting_findings(self.runs, self.settings, self.labels, scores, is_grid=self.kind == "sweep"))

    def shares(self, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Return every run's `shares` in one frame, each row with its run's id and settings.

        Args:
            by: A profile or extra field to break the shares down by, or a list of them to cross.
        """
        return self._stacked({run.id: run.shares(by) for run in self.runs})

    def figures(self, *, scores: pd.DataFrame | None = None) -> "Figures":
        """Return the report's charts by name, as plotly figures.

        Args:
            scores: The scores to chart, from `evaluate`. The default is `evaluate()`.
        """
        from simworld.report import comparison  # imports plotly

        runs = self.runs
        scores = self.evaluate() if scores is None else scores
        return comparison.all_figures(scores, comparison.leading_shares(runs), self.labels)

    def report(self, path: str | Path, *, scores: pd.DataFrame | None = None) -> Path:
        """Write one HTML file that sets the runs side by side and works offline, and return its path.

        Args:
            path: The file to write.
            scores: The scores to show, from `evaluate`. The default is `evaluate()`.
        """
        from simworld.report.comparison import all_figures, leading_shares, write_several

        runs = self.runs
        scores = self.evaluate() if scores is None else scores
        caveats = (text for run in runs for text in validation_caveats(run, scores[scores["run_id"] == run.id]))
        notes = [*dict.fromkeys(caveats), *self.all_notes(scores)]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES} more notes."]
        found, figures = self.findings(scores=scores), all_figures(scores, leading_shares(runs), self.labels)
        about = Path(path), self.name, runs, self.settings, self.labels
        return write_several(*about, scores, findings=found, notes=notes, figures=figures)

    def all_notes(self, scores: pd.DataFrame) -> list[str]:
        """Return what to beware of in the runs, in setting them side by side and in their scores.

        Args:
            scores: The scores that are shown, from `evaluate`.
        """
        of_runs = self._attributed({run.id: run.notes for run in self.runs})
        return list(dict.fromkeys([*self.notes, *of_runs, *scores.attrs.get("notes", [])]))

    def _attributed(self, notes: Mapping[str, Sequence[str]]) -> list[str]:
        """Each note once, with its runs unless it holds for all."""
        whose: dict[str, list[str]] = {}
        for id, own in notes.items():
            for note in own:
                whose.setdefault(note, []).append(id)
        names = self.labels if whose else {}
        return [
            note if len(ids) == len(notes) else f"For {listing(map(names.get, ids), 3)}: {note}"
            for note, ids in whose.items()
        ]

    def _stacked(self, frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """The runs' frames as one, with each run's id and settings in front of its rows."""
        rows = [{"run_id": id, **self.settings[id]} for id, frame in frames.items() for _ in range(len(frame))]
        together = pd.concat([each for each in frames.values() if len(each)] or frames.values(), ignore_index=True)
        about = pd.DataFrame(rows, columns=None if rows else ["run_id"])
        about = about.rename(columns=lambda key: f"{key}_setting" if key in together else key)
        together = pd.concat([about, together], axis=1)
        together.attrs["notes"] = self._attributed({id: each.attrs.get("notes", ()) for id, each in frames.items()})
        return together

    def _summary(self) -> Summary:
        def charts() -> Iterator[Any]:
            from simworld.report import comparison

            yield from comparison.share_figures(comparison.leading_shares(runs), self.labels).values()

        runs = self.runs
        rows = [{"run_id": run.id, "name": run.name, **self.settings[run.id], "status": run.status} for run in runs]
        return Summary(f"{self.name}: a {self.kind} of {len(runs)} runs", self.notes, [pd.DataFrame(rows)], charts())


class Comparison(RunCollection):
    """Any runs side by side, with the settings in which they differ. `compare` makes one.

    Args:
        runs: Two or more different runs.
    """

    kind = "comparison"

    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs
        self.name = f"{len(runs)} runs compared"
        rows = [dict(_flattened(_described(run))) for run in runs]
        described = pd.DataFrame(rows, [run.id for run in runs], dtype=object)
        differing = described.loc[:, described.astype(str).fillna("").nunique() > 1]
        self.settings = differing.fillna("not set").to_dict("index")

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.settings)})"

    @property
    def runs(self) -> list[Run]:
        """The runs, in the order in which they were given."""
        return self._runs

    @property
    def notes(self) -> list[str]:
        """What to beware of in setting these runs side by side: people or questions that differ."""
        first, *rest = self._runs
        notes = []
        if any(digests(run)["population"] != digests(first)["population"] for run in rest):
            notes.append(
                "The runs' people, profiles or weights differ, which may account for a difference between them."
            )
        if any(list(run.questions) != list(first.questions) for run in rest):
            notes.append("The runs have different questions, so a mean over all questions is not of the same ones.")
        return notes


def compare(*runs: Run | str, db: str | Path = DEFAULT_PATH) -> Comparison:
    """Set runs side by side, to see how their settings, answers and scores differ.

    Args:
        *runs: Two or more different runs, or their ids or names. A name stands for the newest run that has it.
        db: The database in which ids and names are looked up.
    """
    loaded = [load_run(each, db) if isinstance(each, str) else each for each in runs]
    if not all(isinstance(each, Run) for each in loaded):
        raise InputError("give the runs one by one, as in compare(first, second) or compare(*runs).")
    if len(distinct := {run.id: run for run in loaded}) < 2:
        raise InputError("a comparison needs two or more different runs. A name stands for the newest run that has it.")
    return Comparison(list(distinct.values()))


def _described(run: Run) -> dict[str, Any]:
    """All that could set a run apart from another."""
    plan = {key: value for key, value in run.study.items() if key not in _NOT_SETTINGS}
    plan["evaluate"] = [name for each in plan["evaluate"] for name in each]
    for own in plan.pop("classes", {}).values():
        plan[own["class"].rpartition(".")[2]] = own["parameters"]
    talk = plan.pop("deliberation") or {}
    if talk:
        talk = talk | {"arms": list(talk["arms"])} | {f"arms.{name}": own for name, own in talk["arms"].items()}
    fit = run.mind.get("fit")
    mind = run.mind.get("settings", {}) | {"class": run.mind.get("class"), "templates": run.mind.get("templates")}
    mind["today"] = run.mind.get("backend", {}).get("today")  # the setting matters only if the model was told it
    if "settings" in run.mind:
        mind["method_version"] = run.mind.get("method_version", 1)
    mind["fit"] = f"{fit['name']} ({fit['people']:,})" if fit else None
    return {
        "people": len(run.people),
        "profile": list(run.people.profiles),
        "questions": run.questions.ids,
        "data": digests(run),
        **plan,
        **talk,
        "mind": {**mind, **(plan["mind"] or {})},
    }


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value not in (None, [], ""):
            yield prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else value
