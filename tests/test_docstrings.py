"""Every public name says what it does and describes its parameters, and the examples in docstrings run."""

import doctest
import inspect
import pkgutil
from functools import cached_property
from importlib import import_module

import docstrings
import interface
import pytest

import simworld as sw

WITH_EXAMPLES = [
    *("World", "World.survey", "World.deliberate", "World.sweep", "Mind", "Question", "Population", "Survey.split"),
    *("read_survey", "Run.evaluate", "Run.fork", "query", "BaseMind", "Protocol", "PersonaAgent", "DistributionMatch"),
    *("Drift", "backtest", "graphs.groups", "rules.DeGroot", "panel.select"),
]


def documented():
    """Exported names, the classes of the objects that they give, and the methods and properties of both."""
    found = interface.exported()
    kinds = [each if inspect.isclass(each) else type(each) for each in interface.given().values()]
    found |= {
        kind.__name__: kind
        for kind in kinds
        if kind not in found.values() and not kind.__module__.startswith("interface")
    }
    for path, kind in [(path, each) for path, each in found.items() if inspect.isclass(each)]:
        for name, member in interface.members(kind).items():
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member) or isinstance(member, property | cached_property):
                found[f"{path}.{name}"] = getattr(kind, name)
    return found


def faults(path, subject):
    if not (vars(subject).get("__doc__") if inspect.isclass(subject) else inspect.getdoc(subject)):
        return ["has no docstring"]
    is_built_by_users = inspect.isclass(subject) and path.startswith("simworld.") and not issubclass(subject, Exception)
    if not (is_built_by_users or inspect.isfunction(subject) or inspect.ismethod(subject)):
        return []
    if subject is sw.MindSettings:  # its keys are described where users meet them
        return faults(path, sw.Mind)
    described, wanted = {name.lstrip("*") for name in docstrings.described(subject)}, set()
    for each in interface.parameters(subject):
        # Typed keywords may be described one by one, in place of the `**` that holds them.
        wanted |= {each.name} if each.name in described else set(interface.keywords(each)) or {each.name}
    return [f"does not describe {name}" for name in sorted(wanted - described)]


@pytest.mark.model
def test_every_public_name_describes_itself_and_its_parameters():
    found = [f"{path} {fault}" for path, subject in documented().items() for fault in faults(path, subject)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("path", WITH_EXAMPLES)
def test_a_main_name_has_an_example(path):
    assert ">>>" in pkgutil.resolve_name(f"simworld:{path}").__doc__


def examples():
    modules = {inspect.getmodule(each) for each in interface.exported().values()}
    modules |= {import_module("simworld.store.reader")}
    found = [test for module in modules for test in doctest.DocTestFinder().find(module) if test.examples]
    return sorted(found, key=lambda test: test.name)


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_an_example_gives_what_it_shows(example):
    example.globs = {"sw": sw}
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example).failed
