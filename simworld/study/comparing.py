"""Any runs side by side, with the settings in which they differ."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from simworld.core.errors import InputError
from simworld.report.methods import digests
from simworld.store.database import DEFAULT_PATH
from simworld.study.run import Run, load_run
from simworld.study.runs import Runs

_NOT_SETTINGS = {"name", "source", "questions", "version", "past", "pool", "panel"}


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
