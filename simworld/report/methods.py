"""How a run was made, as a paragraph for a paper and as settings for whoever reruns it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import yaml

from simworld.core.errors import listing
from simworld.core.text import counted
from simworld.graphs.generators import CustomGraph
from simworld.minds.contrasts import Channel
from simworld.minds.influence import is_scaled
from simworld.plan.arms import Arm
from simworld.plan.plan import Plan
from simworld.report.summary import capitalised, sources
from simworld.store.reader import StoredRun
from simworld.survey.survey import Survey

_LONGEST = 300_000
_SERVED = "SELECT DISTINCT json_extract(reply, '$.model') FROM v_calls WHERE run_id = :run_id"
_EVENTS = "SELECT DISTINCT kind FROM v_events WHERE run_id = :run_id AND kind != 'ended' ORDER BY 1"
_CHANGES = {
    "profile": "profiles were changed",
    "removed": "personas were removed",
    "state": "agents' states were changed by hand",
    "stopped": "groups were stopped",
    "ties": "ties were changed",
}
_STARTS = {
    "predicted": "round 0 is drawn from the mind",
    "recorded": "a persona that has a real answer of its own gives that in round 0, in place of a draw",
    "prompted": "a persona's own real answer is written into its prompts",
}
_INFLUENCES: dict[Channel, tuple[str, str, str]] = {
    "reading": ("influence", "reading", "effect"),
    "talk": ("talk_influence", "talk", "room_pull"),
}
_HEARS = {"self": "hear only themselves", "small_talk": "hear small talk in place of others", "nobody": "hear nobody"}


def paragraph(run: StoredRun) -> str:
    """The people, the mind, the design and the software of a run, in sentences."""
    return " ".join([*_people(run), *_mind(run), *_design(run), *_software(run)])


def settings(run: StoredRun) -> dict[str, str]:
    """All that a run was set up with, as YAML texts by title."""
    plan = run.plan.model_dump(mode="json", exclude={"source", "pool", "panel", "questions"})
    plan["questions"] = [each.model_dump(mode="json", exclude_defaults=True) for each in run.questions]
    mind = {
        key: run.mind[key] for key in ("class", "settings", "backend", "calibration", "arms", "fit") if key in run.mind
    }
    parts = {
        "The study file, before any later change": run.plan.source,
        "The plan, with every default": plan,
        "The mind": mind,
        "The prompt templates": run.mind.get("prompts"),
    }
    return {title: _yaml(each) for title, each in parts.items() if each}


def arm_in_words(arm: Arm, classes: Mapping[str, Mapping[str, Any]]) -> str:
    """What people do in an arm, as words that follow "personas". `classes` are the plan's."""
    graph = "a graph of your own" if isinstance(arm.graph, CustomGraph) else f"graph: {_spelt(arm.graph.model_dump())}"
    if arm.redraw:
        graph += ", drawn anew in each round"
    if arm.rewire:
        graph += ", rewired between rounds"
    protocol = _class_in_words(classes.get(arm.protocol, {"class": arm.protocol}), arm.protocol_parameters)
    text = _HEARS.get(arm.hears) or f"hear their neighbours (protocol: {protocol}; {graph})"
    agent = classes.get(arm.agent or "agent")
    if arm.rule:
        text = f"follow the rule {arm.rule.kind} " + (f"({graph})" if arm.hears == "others" else "with no neighbours")
    mind = {key: value for key, value in arm.mind.items() if key != "templates"}
    more = {
        "the opposite start": arm.flip,
        counted(len(arm.all_messages), "message"): arm.all_messages,
        "committed agents": arm.committed,
        "other wording": arm.wording or "templates" in arm.mind,
        f"the setting {arm.context}": arm.context,
        _spelt(mind): mind,
        f"agents of the class {_class_in_words(agent, {}) if agent else ''}": agent,
        f"talk only about {listing(arm.agenda)}": arm.agenda and arm.speaks,
        "a closing vote": arm.vote,
    }
    return text + "".join(f", with {words}" for words, holds in more.items() if holds)


def rerun_advice(run: StoredRun) -> str:
    """A sentence or two on how to make the run again."""
    plan = run.plan
    if plan.past:
        return f"To make it again, rerun {plan.past[0].run} and fork that with the settings below."
    named = plan.mind or ("settings" in run.mind and ("backend" not in run.mind or "model" in run.mind["settings"]))
    if plan.agent or plan.agents or plan.protocols or not named:
        return "With the database, run.rerun() in Python makes it again, if given the objects of your own that it used."
    return f"With the database, “simworld rerun {run.id}” makes it again. So do the same data and the settings below."


def digests(run: StoredRun) -> dict[str, str]:
    """The start of the SHA-256 digest of each set of data that the run holds."""
    files = {name: run.file(name) for name in ("population", "fit", "published", "forecaster", "comparison", "shares")}
    return {name: hashlib.sha256(data).hexdigest()[:12] for name, data in files.items() if data}


def _people(run: StoredRun) -> Iterator[str]:
    people = run.people
    drawn = ", drawn by weight with replacement," if people.sampled else ""
    fields = ", ".join(people.profiles) or "no field"
    if people.weights.std() > 1e-9:
        fields += f", and weights that make them worth {people.effective_size:,.0f}"
    yield f"{counted(len(people), 'simulated persona')}{drawn} had profiles of {fields}."
    if people.biographies is not None:
        yield "They also had biographies."
    yield from people.notes
    yield f"They were asked {counted(len(run.questions), 'question')}."
    if isinstance(real := run.comparison, Survey):
        yield f"The comparison is with {len(real):,} real respondents of {real.name}."
    elif real is not None:
        yield "The comparison is with published shares."


def _mind(run: StoredRun) -> Iterator[str]:
    if fit := run.mind.get("fit"):
        yield f"The mind was fitted to {fit['people']:,} respondents of {fit['name']}."
        if crosses := fit.get("interactions"):
            yield f"For some questions it had partially pooled interactions of {listing(crosses, 12)}."
    if published := run.mind.get("published"):
        yield f"It knew the published shares of {counted(published['questions'], 'question')} in {published['name']}."
    if backend := run.mind.get("backend"):
        about = _spelt({key: value for key, value in backend.items() if key != "model"})
        model = f"{backend['model']} ({about})" if about else backend["model"]
        yield f"The language model was {model}."
        if run.mind.get("prompt_set") == "conversation":
            yield "Personas had the conversation prompts, in which they answer each other by name."
        if used := _influences(run.mind.get("calibration", {})):
            yield f"The model's shifts in log odds were multiplied by {used}."
        if len(served := run.query(_SERVED).dropna()):
            yield f"Replies came from {listing(served.iloc[:, 0])}."
    yield sources(run)
    replicates = f", in {run.plan.replicates} replicates" if run.plan.replicates > 1 else ""
    yield f"Each answer is one draw from its probabilities, with seed {run.seed}{replicates}."


def _influences(calibration: Mapping[str, Any]) -> str:
    parts = []
    for channel, (key, what, target) in _INFLUENCES.items():
        if key in calibration:
            human = f"a human {target.replace('_', ' ')} of {calibration.get(target)}"
            why = f" (calibrated to {human})" if is_scaled(calibration, channel) else ""
            parts.append(f"{calibration[key]:.3g} for {what}{why}")
    if calibration.get("wording_influence", 1) != 1:
        parts.append(f"{calibration['wording_influence']:.3g} for wording")
    return " and ".join(parts)


def _design(run: StoredRun) -> Iterator[str]:
    plan = run.plan
    if plan.deliberation:
        for arm in plan.arms[:12]:
            rounds, last = counted(plan.rounds(arm), "round"), run.reached.get(arm, 0)
            if run.status == "finished" and last < plan.rounds(arm):
                rounds = f"{last} of at most {rounds}"
            yield f"In the arm {arm}, for {rounds}, personas {arm_in_words(plan.arm(arm), plan.classes)}."
        if len(plan.arms) > 12:
            yield f"The settings below have the other {len(plan.arms) - 12:,} arms."
    for past in plan.past:
        yield f"That holds after round {past.round}. Up to there it is a copy of run {past.run}, with its settings."
    if plan.forms:
        yield f"They were dealt at random into the forms {listing(plan.forms)}, of which the first is the control."
    if plan.deliberation:
        for describe in (_start, _persistence, _memory):
            yield from _by_arm(plan, describe)
        if kinds := run.query(_EVENTS)["kind"].tolist():
            yield f"During the run, {' and '.join(_CHANGES[each] for each in kinds)}, as v_events records."
        yield "Intervals treat people who could hear each other as one unit."


def _by_arm(plan: Plan, describe: Callable[[Arm], str]) -> Iterator[str]:
    """A sentence that holds for every arm, or else one for each set of arms that it holds for."""
    arms: dict[str, list[str]] = {}
    for name in plan.arms:
        if words := describe(plan.arm(name)):
            arms.setdefault(words, []).append(name)
    for words, names in arms.items():
        yield f"{capitalised(words)}." if len(arms) == 1 else f"In {listing(names, 12)}, {words}."


def _start(arm: Arm) -> str:
    return _STARTS[arm.start]


def _persistence(arm: Arm) -> str:
    if not isinstance(arm.persistence, tuple):
        return f"a persona's draw carries over between rounds with a correlation of {arm.persistence:g}"
    *first, last = (f"{each:g}" for each in arm.persistence)
    return f"a persona's draw carries over into each round with a correlation of {', '.join(first)} and then {last}"


def _memory(arm: Arm) -> str:
    if not (arm.speaks or arm.all_messages):
        return ""
    if arm.memory.tokens == "full":
        return "a prompt holds all that the persona has heard"
    fate = {0.0: "lasts", 1.0: "is undone"}.get(arm.decay, f"fades by {arm.decay:.0%} a round")
    held = f"a prompt holds up to {arm.memory.tokens:,} tokens of talk"
    return f"{held}, and a change of opinion {fate} once its cause has left the prompt"


def _class_in_words(record: Mapping[str, Any], changes: Mapping[str, Any]) -> str:
    parameters = ", ".join(f"{key}={value!r:.60}" for key, value in {**record.get("parameters", {}), **changes}.items())
    name = record["class"].rpartition(".")[2]
    return f"{name}({parameters})" if parameters else name


def _software(run: StoredRun) -> Iterator[str]:
    versions = {name: each for name, each in run.versions.items() if name != "draws"}
    yield f"Software: {_spelt(versions)}."
    yield f"The database holds the data, whose SHA-256 digests begin: {_spelt(digests(run))}."


def _yaml(value: Any) -> str:
    text = yaml.safe_dump(json.loads(json.dumps(value)), allow_unicode=True, sort_keys=False)
    if len(text) > _LONGEST:
        return text[:_LONGEST] + "\n# Cut short here. The database has the rest, in v_runs."
    return text


def _spelt(values: dict[str, Any]) -> str:
    """Settings as "key value, key value", without those that are empty."""
    shown = {key: " and ".join(map(str, each)) if isinstance(each, tuple) else each for key, each in values.items()}
    return ", ".join(f"{key} {each}".removeprefix("kind ") for key, each in shown.items() if each not in (None, ""))
