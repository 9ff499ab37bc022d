"""Several runs, each with the settings that set it apart."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from simworld.core.errors import listing
from simworld.evaluate.base import Evaluator
from simworld.report.findings import findings, footing
from simworld.report.notebook import Glance, Shown
from simworld.report.tables import labels
from simworld.study.run import Run

if TYPE_CHECKING:
    from simworld.report.figures import Figures

_MOST_FINDINGS, _MOST_NOTES = 12, 30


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

    def figures(self, *, scores: pd.DataFrame | None = None) -> "Figures":
        from simworld.report import several  # imports plotly

        runs = self.runs
        names = labels(runs, self.settings)
        scored = several.score_figures(self.evaluate() if scores is None else scores, names)
        found = several.share_figures(runs, names)
        return type(found)({**dict(list(scored.items())[:3]), **found, **scored})

    def report(self, path: str | Path, *, scores: pd.DataFrame | None = None) -> Path:
        """Write one HTML file that works offline."""
        from simworld.report import several

        runs, scores = self.runs, self.evaluate() if scores is None else scores
        names, said, footings = labels(runs, self.settings), [], []
        for run in runs[:_MOST_FINDINGS]:
            own = scores[scores["run_id"] == run.id]
            footings += (own_footing := list(footing(run, own)))
            lines = findings(run, own, run.shares() if own.empty or not run.study["deliberation"] else None)
            said += [f"{names[run.id]}. {line}" for line in lines[:1] if line not in own_footing]
        said += [f"Those are the first {_MOST_FINDINGS} of {len(runs)} runs."] * (len(runs) > _MOST_FINDINGS)
        notes = [*self.notes, *self._attributed({run.id: run.notes for run in runs}), *scores.attrs.get("notes", [])]
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES} more notes."] * (len(notes) > _MOST_NOTES)
        parts = {"findings": [*said, *dict.fromkeys(footings)], "notes": notes, "figures": self.figures(scores=scores)}
        return several.write_several(Path(path), self.name, runs, self.settings, scores=scores, **parts)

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

    def _glance(self) -> Glance:
        def charts() -> Iterator[Any]:
            from simworld.report import several

            yield from several.share_figures(runs, labels(runs, self.settings)).values()

        runs = self.runs
        table = pd.DataFrame(
            {"run_id": run.id, "name": run.name, **self.settings[run.id], "status": run.status} for run in runs
        )
        return Glance(f"{self.name}: a {self.kind} of {len(runs)} runs", self.notes, [table], charts())
