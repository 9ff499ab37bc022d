"""Whether a finding survives choices that should not matter: the study again, with one thing varied at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simworld.core import plugins
from simworld.core.config import Document
from simworld.core.display import Summary
from simworld.core.embeddings import is_english
from simworld.core.errors import InputError, listing
from simworld.core.text import lookup, require
from simworld.experiments.sweep import Sweep, start_sweep
from simworld.minds.backends.dask import Cluster, executor_for
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.report.tables import MEANINGS
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.protocols import Protocol
from simworld.store.database import DEFAULT_PATH, Database
from simworld.study.design import Design
from simworld.study.run import Run

if TYPE_CHECKING:
    from simworld.report.figures import Figures

FACTORS = ("seed", "persona format", "wording", "option order", "speaking order", "temperature", "influence", "model")
_NEVER = "the people, the kind of graph, the protocol and the memory"
# The evaluator that each effect comes from.
_EFFECTS = {
    "peers": ("peer_pull", "peer_shift", "peer_changed"),
    "drift": ("stance_shift", "expected_shift"),
    "groups": ("homogenisation", "polarisation"),
    "start": ("start_kept",),
    "assortativity": ("assortativity",),
    "forms": ("form_effect",),
}

_SIGNS = {True: "keeps its sign", False: "does not"}
_Variant = tuple[str, dict[str, Any]]  # its name, and the changes that make it


class Audit(Sweep):
    @cached_property
    def table(self) -> pd.DataFrame:
        """The effect in the study itself, and in each variant. `moved` is whether their intervals do not overlap."""
        rows = []
        for run in self.runs:
            scores = _effect(run, self.about["effect"]) if run.status == "finished" else pd.DataFrame()
            own = scores.iloc[0][["value", "low", "high"]] if len(scores) else {}
            about = self.settings[run.id] or {"varied": "nothing", "variant": "the study itself"}
            rows.append({**about, "value": np.nan, "low": np.nan, "high": np.nan, **own, "run_id": run.id})
        table = pd.DataFrame(rows)
        first = table.iloc[0]
        table["keeps_sign"] = np.sign(table["value"].round(9)) * np.sign(round(first["value"], 9)) > 0
        table["moved"] = (table["low"] > first["high"] + 1e-9) | (table["high"] < first["low"] - 1e-9)
        return table

    @property
    def stable(self) -> bool:
        """Whether the sign holds in every variant."""
        return bool(self.table["keeps_sign"].all())

    @property
    def verdict(self) -> list[str]:
        table, effect = self.table, self.about["effect"]
        first, known = table.iloc[0], table.dropna(subset="value")
        where = ", ".join(f"{key} {value}" for key, value in effect.items() if key != "metric" and value != "")
        lines = [f"{effect['metric']} ({where}) is {first['value']:+z.3f} in the study itself."]
        if np.isnan(first["low"]):
            lines.append("It has no interval there, so it may be chance. Add groups or replicates.")
        elif first["low"] <= 0 <= first["high"]:
            lines.append(f"Its interval there, {first['low']:+z.3f} to {first['high']:+z.3f}, holds zero.")
        least, most = known["value"].min(), known["value"].max()
        lines.append(f"There and in {len(known) - 1} variants it runs from {least:+z.3f} to {most:+z.3f}.")
        if (known["value"].abs() < 1e-9).all() and len(known) == len(table):
            return [f"{effect['metric']} ({where}) is 0 in every run, so there is no effect to audit."]
        for rows, text in (
            (known[1:][~known["keeps_sign"][1:]], "Not stable: it does not keep its sign under a change of"),
            (table[table["value"].isna()], "Not settled: a run is unfinished or has no usable answer for"),
            (known[known["keeps_sign"] & known["moved"]], "Its size depends on"),
        ):
            lines += [f"{text} {', '.join(dict.fromkeys(rows['varied']))}."] * bool(len(rows))
        lines += ["Stable: it keeps its sign in every variant."] * self.stable
        skipped = [f"{factor} ({why})" for factor, why in self.about["skipped"].items()]
        return [*lines, f"Not varied: {'; '.join([*skipped, _NEVER])}."]

    def figures(self) -> "Figures":  # type: ignore[override]
        from simworld.report import figures, plots  # imports plotly

        metric, table = self.about["effect"]["metric"], self.table
        rows = table.assign(
            label=table["varied"] + ": " + table["variant"].astype(str), series=table["keeps_sign"].map(_SIGNS)
        )
        rows.loc[0, "label"] = "the study itself"
        return figures.Figures({metric: plots.estimates(rows, MEANINGS[metric])})

    def report(self, path: str | Path) -> Path:  # type: ignore[override]
        from simworld.report.comparison import write_several

        runs, variants = self.runs, self.table.round(3).astype(object).fillna("")
        findings = [f"The effect is {MEANINGS[self.about['effect']['metric']]}.", *self.verdict]
        parts = {"findings": findings, "notes": runs[0].notes, "figures": self.figures(), "variants": variants}
        return write_several(
            Path(path), self.name, runs, self.settings, scores=pd.DataFrame(columns=["run_id"]), **parts
        )

    def _summary(self) -> Summary:
        return Summary(f"{self.name}: an audit", self.verdict, [self.table], self.figures().values())


def audit(
    run: Run,
    effect: str = "peer_pull",
    where: Mapping[str, Any] | None = None,
    *,
    vary: Sequence[str] = FACTORS,
    models: Sequence[str] = (),
    wording: Mapping[str, str] | None = None,
    mind: BaseMind | None = None,
    agent: type[PersonaAgent] | None = None,
    protocols: Sequence[Protocol] = (),
    workers: Cluster = None,
    progress: bool | None = None,
) -> Audit:
    """`where` picks the effect's row, as in {"question": "tax", "arm": "debate"}. The default is the first.

    `wording` gives another text for a question, by id. Pass again any objects of your own, as for `resume`.
    """
    if run.status != "finished":
        raise InputError(f"run {run.id} is not finished. Resume it first.")
    if past := run.plan.past:
        raise InputError(f"run {run.id} is a fork, whose past no variant would change. Audit run {past[0].run}.")
    design = Design.of(run, mind, agent, protocols)
    effect, wanted = check_request(effect, vary)
    chosen = _chosen(run, effect, where or {})
    cells, skipped = [], {}
    for factor, found in _variants(design, run, [models] if isinstance(models, str) else models, wording or {}):
        if factor not in wanted or isinstance(found, str):
            skipped[factor] = found if isinstance(found, str) else "left out"
        else:
            cells += [({"varied": factor, "variant": name}, design.changed(changes)) for name, changes in found]
    if not cells:
        raise InputError(f"nothing can be varied: {'; '.join(f'{name} ({skipped[name]})' for name in wanted)}.")
    about = {"effect": chosen, "skipped": skipped}
    with executor_for(workers) as executor:
        sweep = start_sweep(f"{run.name}-audit", cells, run.database.path, executor, "audit", about, beside=run)
        return Audit(run.database, sweep.finish(cells, None, progress, executor).id)


def load_sweep(sweep_id: str = "latest", db: str | Path = DEFAULT_PATH) -> Sweep:
    """A stored sweep or audit, by its id or name, or the latest."""
    sweep = Sweep(Database(db), sweep_id)
    return Audit(sweep.database, sweep.id) if sweep.kind == "audit" else sweep


def check_request(effect: str, vary: Sequence[str]) -> tuple[str, list[str]]:
    """Their own spellings."""
    names = [re.sub("[_-]", " ", name) for name in ([vary] if isinstance(vary, str) else vary)]
    known = [metric for metrics in _EFFECTS.values() for metric in metrics]
    return require(effect, known, "effect"), [require(name, FACTORS, "thing to vary") for name in names]


def _chosen(run: Run, effect: str, where: Mapping[str, Any]) -> dict[str, Any]:
    """All that tells the effect's row from the others, so that every variant is read at the same one."""
    rows = _effect(run, {"metric": effect, **where})
    if rows.empty:
        raise InputError(f"run {run.id} has no {effect} for {dict(where) or 'any question'}. See `simworld show`.")
    row = rows[rows["round"].fillna(0) == rows["round"].fillna(0).max()].iloc[0]
    keys = [key for key in ("metric", "question", "item", "option", "group", "arm", "control", "round") if key in row]
    return {key: str(row[key]) for key in keys if not pd.isna(row[key]) and (key, row[key]) != ("group", "all")}


def _effect(run: Run, where: Mapping[str, Any]) -> pd.DataFrame:
    name = next(name for name, metrics in _EFFECTS.items() if where["metric"] in metrics)
    settings: dict[str, Any] = {
        "drift": {"speech": False},
        "peers": {key: where.get(key) for key in ("arm", "control")},
    }
    scores = run.evaluate(plugins.build("evaluator", name, settings.get(name, {})))
    for key, value in where.items() if len(scores) else ():
        column = scores[require(key, scores.columns, "column")].astype(str)
        scores = scores[column == lookup(value, column.dropna())]
    return scores


def _variants(
    design: Design, run: Run, models: Sequence[str], wording: Mapping[str, str]
) -> Iterator[tuple[str, list[_Variant] | str]]:
    """For each factor, its variants, or why it has none."""
    plan, mind = design.plan, design.mind
    talks = any(plan.arm(name).speaks for name in plan.arms)
    yield "seed", [(f"seed {seed}", {"seed": seed}) for seed in ((plan.seed + n) % 2**63 for n in (1, 2))]
    order = plan.deliberation.order + 1 if plan.deliberation else 0
    yield "speaking order", [("another order", {"order": order})] if talks else "nobody speaks"
    texts = {plan.question(id).id: text for id, text in wording.items()}
    asked = [q.changed(text=texts[q.id], same_as=q.same_as or q.id) if q.id in texts else q for q in plan.questions]
    reworded: list[_Variant] = [(f"your wording of {listing(texts)}", {"questions": asked})] * bool(texts)
    if not isinstance(mind, Mind) or not run.mind.get("backend"):
        why = "no language model was used" if isinstance(mind, Mind) else "the mind is your own"
        yield "wording", reworded or why
        yield from ((factor, why) for factor in ("persona format", "option order", "temperature", "influence", "model"))
        return
    settings, english = mind.settings, is_english(plan.language)
    written = Document(Path(__file__).with_name("audit_templates.yaml")).data if english else {}

    def templates(key: str) -> list[_Variant]:
        return [(name, {"mind.templates": each}) for name, each in written.get(key, {}).items()]

    yield "persona format", templates("persona") or "its other formats are in English"
    yield "wording", templates("wording") + reworded or "give another `wording`"
    sides = (("as declared only", False), ("reversed only", True))
    yield "option order", [(name, {"mind.orders": 1, "mind.reverse": reverse}) for name, reverse in sides]
    heats = [(str(each), {"mind.temperature": each}) for each in (0.2, 0.6, 1.0) if each != settings.temperature]
    named = "the model is an object of your own" if settings.model is None else None
    yield "temperature", named or (heats if talks else "nobody speaks")
    scaled = [(f"{settings.influence * by:g}", {"mind.influence": settings.influence * by}) for by in (0.5, 2)]
    yield "influence", scaled if mind.fit else "the mind has no fit"
    yield "model", [(name, _other_model(mind, name)) for name in models] or "no other was named"


def _other_model(mind: Mind, name: str) -> dict[str, Any]:
    """An address and a read-out belong to one kind of provider."""
    same = name.lower().split(":")[0] == (mind.settings.model or "").split(":")[0]
    return {"mind.model": name} | ({} if same else {"mind.base_url": None, "mind.readout": None})
