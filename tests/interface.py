"""What programs can lean on: public names, signatures, commands, file keys, view columns and entry points.

Each entry has what is `ordered` (positional arguments, a view's columns), what is `named` and what is `required`.
"""

import argparse
import inspect
import json
import tempfile
import typing
from contextlib import chdir
from importlib.metadata import entry_points
from importlib.resources import files

from helpers import SCALE, Follower, personas

import simworld as sw
from simworld.cli.main import parser

MODULES = ("graphs", "rules", "datasets", "panel")


def entry(ordered=(), named=(), required=()):
    return {"ordered": list(ordered), "named": sorted(named), "required": sorted(required)}


def broken(released, now):
    """What a program written against `released` would miss."""
    for path, old in released.items():
        if path not in now:
            yield f"{path} is gone"
            continue
        ordered, named, required = (old.get(key, []) for key in ("ordered", "named", "required"))
        if now[path]["ordered"][: len(ordered)] != ordered:
            yield f"{path} no longer begins with {ordered}"
        yield from (f"{path} has lost {name}" for name in named if name not in now[path]["named"])
        yield from (f"{path} now requires {name}" for name in now[path]["required"] if name not in required)


def exported():
    """Every exported function, class and module, by its dotted name."""
    found = {f"simworld.{name}": getattr(sw, name) for name in sw.__all__}
    for module in MODULES:
        found |= {
            f"simworld.{module}.{name}": getattr(getattr(sw, module), name) for name in getattr(sw, module).__all__
        }
    return found


def members(subject):
    """The public attributes that simworld itself gives a class or an object."""
    kind = subject if isinstance(subject, type) else type(subject)
    found = {} if subject is kind else dict.fromkeys(getattr(subject, "__dict__", ()))
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("simworld"):
            found |= dict.fromkeys(vars(base).get("__annotations__", ())) | vars(base)
    return {name: each for name, each in found.items() if not name.startswith(("_", "model_"))}


def parameters(function):
    if typing.is_typeddict(function) or getattr(function, "_is_protocol", False):  # these only name a type
        return []
    found = inspect.signature(function).parameters.values()
    return [each for each in found if each.name not in ("self", "cls")]


def keywords(parameter):
    """The names that a parameter such as `**settings: Unpack[Options]` stands for."""
    typed = typing.get_origin(parameter.annotation) is typing.Unpack
    return list(typing.get_args(parameter.annotation)[0].__annotations__) if typed else []


def signature(subject):
    subject = getattr(subject, "__func__", subject)
    if not (inspect.isfunction(subject) or inspect.isclass(subject)):
        return entry()
    if inspect.isclass(subject) and issubclass(subject, Exception):
        return entry(named=[base.__name__ for base in subject.__mro__])
    if typing.is_typeddict(subject):
        return entry(named=subject.__annotations__)
    ordered, named, required = [], [], []
    for each in parameters(subject):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            named.append("*" if each.kind == each.VAR_POSITIONAL else "**")
            named += keywords(each)
            continue
        if each.kind != each.KEYWORD_ONLY:
            ordered.append(each.name)
        if each.kind != each.POSITIONAL_ONLY:
            named.append(each.name)
        if each.default is each.empty:
            required.append(each.name)
    return entry(ordered, named, required)


def given():
    """Objects that the public functions return, or hand to an extension. A class stands in for a costly one."""
    seen = {}

    class Mind(Follower):
        def prepare(self, request):
            seen["request"] = request
            return self

        def probabilities(self, batch):
            seen.update(batch=batch, item=batch.item, context=batch.contexts[0])
            return super().probabilities(batch)

    class Agent(sw.PersonaAgent):
        def listen(self, question, remarks, weights):
            seen.update(agent=self, model=self.model, remark=remarks[0])
            return super().listen(question, remarks, weights)

    class Protocol(sw.Protocol):
        def round(self, floor):
            seen.update(floor=floor, speech=floor.speak(floor.personas)[0])

    world = sw.World(personas(4), Mind(), agent=Agent)
    run = world.deliberate(SCALE, rounds=1, arms=["debate"], protocol=Protocol())
    sweep = world.sweep(SCALE, {"seed": [1, 2]})
    seen |= {"world": world, "run": run, "questions": run.questions, "sweep": sweep, "figures": run.figures()}
    seen |= {"comparison": sw.compare(*sweep.runs), "mind": sw.Mind(model="openai:test")}
    makers = {"backtest": sw.backtest, "character test": sw.check_character, "adapter": sw.train_adapter}
    makers |= {"estimate": sw.estimate_study, "shares": sw.read_shares, "panel": sw.Pool.ask}
    for name, maker in makers.items():
        seen[name] = inspect.signature(maker).return_annotation
    return seen


def commands():
    (choices,) = (each.choices for each in parser()._actions if isinstance(each, argparse._SubParsersAction))
    for name, command in choices.items():
        flags = [flag for each in command._actions for flag in each.option_strings]
        ordered = [each.dest for each in command._actions if not each.option_strings]
        required = [(each.option_strings or [each.dest])[-1] for each in command._actions if each.required]
        yield f"command {name}", entry(ordered, flags, required)


def file_keys(kind):
    """The keys at each place in a file, and the values of those that take only a few."""
    schema = json.loads((files("simworld") / "schemas" / f"{kind}.schema.json").read_text("utf-8"))
    found = {}

    def walk(node, path):
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            walk(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        names = [*node.get("properties", ()), *node.get("enum", ()), *([node["const"]] if "const" in node else [])]
        if names:
            found.setdefault(path, set()).update(map(str, names))
        for key, inner in node.get("properties", {}).items():
            walk(inner, f"{path}.{key}")
        for inner in (*node.get("anyOf", ()), node.get("items")):
            walk(inner, path)
        walk(node.get("additionalProperties"), f"{path}.*")

    walk(schema, f"{kind} file")
    return {path: entry(named=names) for path, names in found.items()}


def describe():
    found = {}
    for path, subject in exported().items():
        found[path] = signature(subject)
        if inspect.isclass(subject):
            found |= {f"{path}.{name}": signature(each) for name, each in members(subject).items()}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for label, subject in given().items():
            found |= {f"{label}: {name}": signature(each) for name, each in members(subject).items()}
        for view in sw.query("SELECT name FROM sqlite_master WHERE type = 'view'")["name"]:
            found[f"view {view}"] = entry(sw.query(f"SELECT * FROM {view} LIMIT 0").columns)
    found["evaluators"] = entry(named=entry_points(group="simworld.evaluators").names)
    return found | dict(commands()) | file_keys("study") | file_keys("survey")
