"""Whether a finding survives choices that should not matter: the study again, with one thing varied at a time."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from simworld.core import plugins
from simworld.core.config import Document
from simworld.core.display import Summary
from simworld.core.embeddings import is_english
from simworld.core.errors import InputError, listing
from simworld.core.text import lookup, require
from simworld.evaluate.base import score_frame
from simworld.experiments.sweep import Sweep, start_sweep
from simworld.minds.backends.dask import Cluster, executor_for
from simworld.minds.backends.registry import provider_of
from simworld.minds.base import BaseMind
from simworld.minds.calibration import HUMAN_EFFECT, MOST_EFFECT, MOST_PULL, ROOM_PULL, Calibration
from simworld.minds.mind import Mind
from simworld.minds.settings import MindSettings
from simworld.report.findings import validation_caveats
from simworld.report.summary import capitalised
from simworld.report.tables import MEANINGS
from simworld.simulation.protocols import Protocol
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.writer import add_file
from simworld.study.design import AgentClasses, Design, check_not_by_hand
from simworld.study.run import Run

if TYPE_CHECKING:
    from simworld.report.figures import Figures

FACTORS = ("seed", "persona format", "wording", "option order", "speaking order", "temperature", "influence", "model")
_NEVER_VARIED = "the people, the kind of graph, the protocol and the memory"
# The evaluator that each effect comes from.
_EFFECTS = {
    "peers": ("peer_pull", "peer_shift", "peer_changed"),
    "drift": ("stance_shift", "expected_shift"),
    "groups": ("homogenisation", "polarisation"),
    "start": ("start_kept",),
    "assortativity": ("assortativity",),
    "forms": ("form_effect",),
    "messages": ("message_effect",),
    "vignettes": ("marginal_effect",),
}
_ROW_KEYS = ("metric", "question", "item", "attribute", "option", "form", "group", "arm", "control", "round")
_SIGNS = {True: "keeps its sign", False: "does not"}
Metric = Callable[[Run], Any]
_Variant = tuple[str, dict[str, Any]]  # its name, and the changes that make it


class Audit(Sweep):
    """A study run again with one thing varied at a time, to see whether an effect holds.

    `audit` makes one, and `load_sweep` opens one that is stored. Its first run is the study itself.
    """

    @cached_property
    def table(self) -> pd.DataFrame:
        """The effect and its interval in the study itself, and then in each variant.

        `keeps_sign` is whether a row has the study's sign, and `moved` whether their intervals do not overlap.
        """
        rows = []
        for run in self.runs:
            own = json.loads(run.file(self._file) or "{}") if self.about.get("own") else self._effect(run)
            about = self.settings[run.id] or {"varied": "nothing", "variant": "the study itself"}
            rows.append({**about, "value": np.nan, "low": np.nan, "high": np.nan, **own, "run_id": run.id})
        table = pd.DataFrame(rows)
        first = table.iloc[0]
        table["keeps_sign"] = np.sign(table["value"].round(9)) * np.sign(round(first["value"], 9)) > 0
        table["moved"] = (table["low"] > first["high"] + 1e-9) | (table["high"] < first["low"] - 1e-9)
        return table

    def measure(self, metric: Metric) -> Self:
        """Take a metric of your own in each finished run, store its values, and return this audit.

        `audit` does this itself. Call it after resuming an audit that had stopped.

        Args:
            metric: The function that the audit was made with.
        """
        if not self.about.get("own"):
            raise InputError(f"audit {self.id} follows {self.about['effect']['metric']}, and no metric of your own.")
        for run in self.runs:
            add_file(self.database, run.id, self._file, json.dumps(self._effect(run, metric)).encode())
        vars(self).pop("table", None)
        return self

    @property
    def _file(self) -> str:
        return f"audit {self.id}"

    def _effect(self, run: Run, own: Metric | None = None) -> dict[str, float]:
        where = dict(self.about["effect"])
        last = where.pop("round", None) if self.about.get("at_end") else None
        scores = _effect_scores(run, where, own) if run.status == "finished" else pd.DataFrame()
        if last is not None and len(scores):  # a variant's groups may all stop sooner or later than the study's
            scores = scores[scores["round"] == scores["round"].max()]
        return scores.iloc[0][["value", "low", "high"]].astype(float).to_dict() if len(scores) else {}

    @property
    def _meaning(self) -> str:
        metric = self.about["effect"]["metric"]
        return f"{metric}, a metric of your own" if self.about.get("own") else MEANINGS[metric]

    @property
    def labels(self) -> dict[str, str]:
        """What tables and charts call each run, by its id."""
        return {
            id: f"{own['varied']}: {own['variant']}" if own else "the study itself" for id, own in self.settings.items()
        }

    @property
    def stable(self) -> bool:
        """Whether the sign holds in every variant."""
        return bool(self.table["keeps_sign"].all())

    @property
    def verdict(self) -> list[str]:
        """What the audit found, in sentences: first whether the effect holds, and then what it depends on."""
        table, effect = self.table, self.about["effect"]
        first, known = table.iloc[0], table.dropna(subset="value")
        where = ", ".join(f"{key} {value}" for key, value in effect.items() if key != "metric" and value != "")
        named = f"{effect['metric']} ({where})" if where else effect["metric"]
        if self.about.get("own") and not any(run.file(self._file) for run in self.runs):
            return [f"{named} is a metric of your own, and has not been taken. Give it to this audit's `measure`."]
        if (table["value"].abs() < 1e-9).all():
            return [f"{named} is 0 in every run, so there is no effect to audit."]
        lines = [self._conclusion(effect["metric"]), f"{named} is {first['value']:+z.3f} in the study itself."]
        if np.isnan(first["low"]):
            lines.append("It has no interval there, so it may be chance. Add groups or replicates.")
        elif first["low"] <= 0 <= first["high"]:
            lines.append(f"Its interval there, {first['low']:+z.3f} to {first['high']:+z.3f}, holds zero.")
        least, most = known["value"].min(), known["value"].max()
        lines.append(f"There and in {len(known) - 1} variants it runs from {least:+z.3f} to {most:+z.3f}.")
        if len(moved := known[known["keeps_sign"] & known["moved"]]):
            lines.append(f"Its size depends on {', '.join(moved['varied'].unique())}.")
        skipped = [f"{factor} ({why})" for factor, why in self.about["skipped"].items()]
        return [*lines, f"Not varied: {'; '.join([*skipped, _NEVER_VARIED])}."]

    def _conclusion(self, metric: str) -> str:
        """A sign that never changes means little where the intervals hold zero, so the two are said together."""
        table = self.table
        variants, bounded = table[1:], table.dropna(subset="low")
        zero = int(((bounded["low"] <= 1e-9) & (bounded["high"] >= -1e-9)).sum())
        count = f"{zero} of {len(bounded)} intervals hold zero" if len(bounded) else "no run has an interval"
        parts = []
        if len(turned := variants[~variants["keeps_sign"] & variants["value"].notna()]):
            parts.append(
                f"Not stable: {metric} does not keep its sign under a change of {', '.join(turned['varied'].unique())}."
            )
        if len(unknown := table[table["value"].isna()]):
            parts.append(
                f"Not settled: a run is unfinished or has no usable answer for {', '.join(unknown['varied'].unique())}."
            )
        if parts:
            return f"{' '.join(parts)} {capitalised(count)}."
        if len(bounded) not in (0, len(table)):
            count += f" and {len(table) - len(bounded)} runs have none"
        own = table.iloc[0]
        if 2 * (len(bounded) - zero) <= len(table) or not (own["low"] > 0 or own["high"] < 0):
            return f"Stable in sign only: {metric} keeps its sign in every variant, but {count}, so it may be chance."
        return f"Stable: {metric} keeps its sign in every variant, and {count}."

    def findings(self, *, scores: pd.DataFrame | None = None) -> list[str]:
        """Return the `verdict`, with what the effect means.

        Args:
            scores: Not used, since an audit follows one effect.
        """
        first, *rest = self.verdict
        return [first, f"The effect is {self._meaning}.", *rest]

    def figures(self, *, scores: pd.DataFrame | None = None) -> "Figures":
        """Return the chart of the effect in each variant, by the effect's name, as a plotly figure.

        Args:
            scores: Scores from `evaluate`. If they are given, a sweep's charts of them come first.
        """
        from simworld.report import figures, plots  # imports plotly

        metric, table = self.about["effect"]["metric"], self.table
        rows = table.assign(label=table["run_id"].map(self.labels), series=table["keeps_sign"].map(_SIGNS))
        others = {} if scores is None else super().figures(scores=scores)
        return figures.Figures({**others, metric: plots.estimates(rows, self._meaning)})

    def report(self, path: str | Path, *, scores: pd.DataFrame | None = None) -> Path:
        """Write the verdict, the chart and the table of variants to one HTML file, and return its path.

        Args:
            path: The file to write.
            scores: Scores from `evaluate`, to be shown as well. The default is the effect alone.
        """
        from simworld.report.comparison import write_several

        runs = self.runs
        shown = pd.DataFrame(columns=["run_id"]) if scores is None else scores
        talks = any(runs[0].plan.arm(name).speaks or runs[0].plan.arm(name).rule for name in runs[0].plan.arms)
        notes = [*(validation_caveats(runs[0], score_frame([])) if talks else ()), *runs[0].notes]
        parts = {"findings": self.findings(), "notes": notes, "figures": self.figures(scores=scores)}
        variants = self.table.round(3).astype(object).fillna("")
        return write_several(Path(path), self.name, runs, self.settings, self.labels, shown, variants=variants, **parts)

    def _summary(self) -> Summary:
        return Summary(f"{self.name}: an audit", self.verdict, [self.table], self.figures().values())


def audit(
    run: Run,
    effect: str | Metric = "peer_pull",
    where: Mapping[str, Any] | None = None,
    *,
    vary: Sequence[str] = FACTORS,
    models: Sequence[str] = (),
    wording: Mapping[str, str] | None = None,
    mind: BaseMind | None = None,
    agent: AgentClasses = None,
    protocols: Sequence[Protocol] = (),
    workers: Cluster = None,
    progress: bool | None = None,
) -> Audit:
    """Run a study again with one thing varied at a time, and see whether an effect keeps its sign.

    It costs up to about 13 runs, which are stored beside the first and resume as a sweep does.

    Args:
        run: A finished run that is not a fork.
        effect: The metric to follow: any of `PeerEffect`, `StartDependence` or `Assortativity`, or "stance_shift",
            "expected_shift", "homogenisation", "polarisation" or "form_effect". Or a function of your own from a run
            to a number, to a tuple of that and its interval's ends, or to a frame of scores.
        where: Picks the effect's row among the scores, as in `{"question": "tax", "arm": "debate"}`. Of the rows that
            are left, the first in the last round is taken.
        vary: What to vary, out of "seed", "persona format", "wording", "option order", "speaking order",
            "temperature", "influence" and "model". The default is all that apply to the run.
        models: Other models to try, such as "openai:NAME".
        wording: Another text to try for a question, by its id.
        mind: The mind, if the run used one of your own or a model object, as for `resume`.
        agent: The agent class, if the run used one of your own.
        protocols: The protocol objects of your own that the run used.
        workers: As for `World`.
        progress: Whether to show progress. By default it is shown in a terminal or a notebook.
    """
    if run.status != "finished":
        raise InputError(f"run {run.id} is not finished. Resume it first.")
    if past := run.plan.past:
        raise InputError(f"run {run.id} is a fork, whose past no variant would change. Audit run {past[0].run}.")
    design = Design.of(run, mind, agent, protocols)
    check_not_by_hand(run)
    metric = effect if callable(effect) else None
    effect, wanted = check_request(effect, vary)
    row = _effect_row(run, effect, where or {})
    points, skipped = [], {}
    for factor, found in _variants(design, run, [models] if isinstance(models, str) else models, wording or {}).items():
        if isinstance(found, str):
            skipped[factor] = found
        elif factor not in wanted:
            skipped[factor] = "left out"
        else:
            points += [({"varied": factor, "variant": name}, design.changed(changes)) for name, changes in found]
    if not points:
        raise InputError(f"nothing can be varied: {'; '.join(f'{name} ({skipped[name]})' for name in wanted)}.")
    about: dict[str, Any] = {"effect": row, "skipped": skipped} | ({"own": True} if metric else {})
    if (run.plan.protocols or design.own.agent_classes) and not lookup("round", where or ()):
        about["at_end"] = True
    with executor_for(workers) as executor:
        sweep = start_sweep(f"{run.name}-audit", points, run.database.path, executor, "audit", about, run.id)
        finished = Audit(run.database, sweep.finish(points, None, progress, executor).id)
    return finished.measure(metric) if metric else finished


def load_sweep(sweep_id: str = "latest", db: str | Path = DEFAULT_PATH) -> Sweep:
    """Open a stored sweep, or an audit, which comes back as an `Audit`.

    Args:
        sweep_id: Its id, its name, or "latest". A name gives the newest sweep or audit that has it.
        db: The run database.
    """
    sweep = Sweep(Database(db), sweep_id)
    return Audit(sweep.database, sweep.id) if sweep.kind == "audit" else sweep


def check_request(effect: str | Metric, vary: Sequence[str]) -> tuple[str | Metric, list[str]]:
    """Refuse an unknown effect or factor, and return them as they are spelt here."""
    names = [re.sub("[_-]", " ", name) for name in ([vary] if isinstance(vary, str) else vary)]
    known = [metric for metrics in _EFFECTS.values() for metric in metrics]
    wanted = [require(name, FACTORS, "thing to vary") for name in names]
    return effect if callable(effect) else require(effect, known, "effect"), wanted


def _effect_row(run: Run, effect: str | Metric, where: Mapping[str, Any]) -> dict[str, Any]:
    """All that tells the effect's row from the others, so that every variant is read at the same one."""
    rows = _effect_scores(run, where, effect) if callable(effect) else _effect_scores(run, {"metric": effect, **where})
    if rows["value"].isna().all():
        name = getattr(effect, "__name__", effect)
        raise InputError(f"run {run.id} has no {name} for {dict(where) or 'any question'}. See `simworld show`.")
    row = rows[rows["round"].fillna(0) == rows["round"].fillna(0).max()].iloc[0]
    keys = [key for key in _ROW_KEYS if key in row and (key != "form" or row[key] != row["group"])]
    return {key: str(row[key]) for key in keys if not pd.isna(row[key]) and (key, row[key]) != ("group", "all")}


def _own_scores(run: Run, metric: Metric) -> pd.DataFrame:
    """What a user's metric gives, as a frame of scores."""
    name = getattr(metric, "__name__", type(metric).__name__).strip("<>")
    try:
        found = metric(run)
    except Exception as error:
        error.add_note(f"That was the metric {name}, on run {run.id}, whose arms reached the rounds {run.reached}.")
        raise
    if isinstance(found, pd.DataFrame) and "value" in found:
        return score_frame(found.to_dict("records"), metric=name)
    value, low, high = found if isinstance(found, tuple) and len(found) == 3 else (found, np.nan, np.nan)
    if not all(isinstance(each, Real) for each in (value, low, high)) or low > value or value > high:
        wanted = "a number, a tuple of value, low and high, or a frame with the column `value`"
        raise InputError(f"the metric {name} must give {wanted}, and gave {found!r:.60}.")
    return score_frame([{"metric": name, "value": value, "low": low, "high": high, "question": "", "arm": ""}])


def _effect_scores(run: Run, where: Mapping[str, Any], own: Metric | None = None) -> pd.DataFrame:
    if own:
        scores = _own_scores(run, own)
    else:
        name = next(name for name, metrics in _EFFECTS.items() if where["metric"] in metrics)
        arms = {key: where.get(key) for key in ("arm", "control")}
        settings: dict[str, Any] = {"drift": {"speech": False}, "peers": arms}
        # The run's own settings say which groups there are, and what an effect is towards.
        given = run.plan.evaluator_settings(name) or {}
        if name == "messages" and not given.get("goal"):
            raise InputError("with no `goal`, each variant may measure towards another answer. Give the test a `goal`.")
        scores = run.evaluate(plugins.build("evaluator", name, given | settings.get(name, {})))
    if scores.empty:
        return scores
    for key, value in where.items():
        column = scores[require(key, scores.columns, "column")].astype(str)
        scores = scores[column == lookup(value, column.dropna())]
    return scores


def _variants(
    design: Design, run: Run, models: Sequence[str], wording: Mapping[str, str]
) -> dict[str, list[_Variant] | str]:
    """For each factor, its variants, or why it has none."""
    plan, mind = design.plan, design.mind
    talks = any(plan.arm(name).speaks for name in plan.arms)
    seeds = [(plan.seed + step) % 2**63 for step in (1, 2)]
    order = plan.deliberation.order + 1 if plan.deliberation else 0
    found: dict[str, list[_Variant] | str] = {
        "seed": [(f"seed {seed}", {"seed": seed}) for seed in seeds],
        "speaking order": [("another order", {"order": order})] if talks else "nobody speaks",
    }
    reworded: list[_Variant] = []
    if texts := {plan.question(id).id: text for id, text in wording.items()}:
        asked = [q.changed(text=texts[q.id], same_as=q.same_as or q.id) if q.id in texts else q for q in plan.questions]
        reworded.append((f"your wording of {listing(texts)}", {"questions": asked}))
    if not isinstance(mind, Mind) or not run.mind.get("backend"):
        why = "no language model was used" if isinstance(mind, Mind) else "the mind is your own"
        found["wording"] = reworded or why
        return found | dict.fromkeys(("persona format", "option order", "temperature", "influence", "model"), why)

    settings = mind.settings
    written = Document(Path(__file__).with_name("audit_templates.yaml")).data if is_english(plan.language) else {}

    # A template of the user's own may hold the study's manipulation, so no variant takes its place in any arm.
    own = {*mind.templates, *(name for arm in plan.arms for name in plan.arm(arm).mind.get("templates", ()))}

    def templates(key: str) -> list[_Variant]:
        variants = []
        for name, texts in written.get(key, {}).items():
            if kept := {part: text for part, text in texts.items() if part not in own}:
                left = f", but for your own {listing(sorted(own & texts.keys()))}" if len(kept) < len(texts) else ""
                variants.append((name + left, {"mind.templates": kept}))
        return variants

    unvaried = "the `persona` template is your own" if written else "its other formats are in English"
    found["persona format"] = templates("persona") or unvaried
    found["wording"] = templates("wording") + reworded or "give another `wording`"
    orders = {"as declared only": False, "reversed only": True}
    found["option order"] = [(name, {"mind.orders": 1, "mind.reverse": reverse}) for name, reverse in orders.items()]
    if settings.model is None:
        found["temperature"] = "the model is an object of your own"
    elif not talks:
        found["temperature"] = "nobody speaks"
    else:
        others = [each for each in (0.2, 0.6, 1.0) if each != settings.temperature]
        found["temperature"] = [(str(each), {"mind.temperature": each}) for each in others]
    scaled = _influences(settings)
    found["influence"] = scaled if mind.fit or mind.published or mind.forecasts else "the mind has no fit"
    found["model"] = [(name, _other_model(mind, name)) for name in models] or "no other was named"
    return found


def _influences(settings: MindSettings) -> list[_Variant]:
    """Half and twice what the run used."""
    if settings.influence is not None or settings.method < 4:
        used = 1.0 if settings.influence is None else settings.influence
        return [(f"{used * by:g}", {"mind.influence": used * by}) for by in (0.5, 2)]
    own = settings.calibration or Calibration()
    wording = 1.0 if own.wording_influence is None else own.wording_influence

    def scaled(by: float) -> dict[str, Any]:
        effect, pull = (own.effect or HUMAN_EFFECT) * by, (own.room_pull or ROOM_PULL) * by
        changed = {"effect": min(effect, MOST_EFFECT), "room_pull": min(pull, MOST_PULL)}
        return {"mind.calibration": changed | {"wording_influence": wording * by}}

    return [("half", scaled(0.5)), ("twice", scaled(2))]


def _other_model(mind: Mind, name: str) -> dict[str, Any]:
    """An address and a read-out belong to one provider."""
    if provider_of(name) == mind.settings.provider:
        return {"mind.model": name}
    return {"mind.model": name, "mind.base_url": None, "mind.readout": None}
