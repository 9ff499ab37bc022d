"""A user's own objects, which a plan can only name, and the record of their classes and parameters that it keeps."""

import copy
import hashlib
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

from simworld.core import plugins
from simworld.core.errors import InputError
from simworld.core.printable import printable
from simworld.core.text import lookup, require
from simworld.graphs.network import Network
from simworld.plan.arms import Arm
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.protocols import BUILT_IN, Protocol
from simworld.store.records import as_json, strict_json

# A name is matched as its words. A game may well have `tokens`, a `secret` or a sort `key`.
_SECRET_NAME = re.compile(
    r"(\w keys?|apikeys?|\btoken|(access|auth|api) ?tokens?|\w secret|\bauth|authori[sz]ation|headers)$"
    r"|passw|credential"
)
_SECRET_VALUE = re.compile(r"(sk-|hf_|AIza|Bearer )[\w.-]{8}")
_LONGEST = 10_000  # characters of JSON. Of a longer parameter, only a digest is kept.
_DEEPEST = 6


@dataclass(frozen=True)
class UserObjects:
    """The world's agent class, and the graphs, protocols and single arms' agent classes by their names in the plan."""

    agent: type[PersonaAgent] = PersonaAgent
    graphs: Mapping[str, Network] = field(default_factory=dict)
    protocols: Mapping[str, Protocol] = field(default_factory=dict)
    agents: Mapping[str, type[PersonaAgent]] = field(default_factory=dict)

    def agent_for(self, arm: Arm) -> type[PersonaAgent]:
        return self.agents[arm.agent] if arm.agent else self.agent

    @property
    def agent_classes(self) -> list[type[PersonaAgent]]:
        """As `resume` takes them."""
        return [*([] if self.agent is PersonaAgent else [self.agent]), *self.agents.values()]

    def described(self) -> dict[str, dict[str, Any]]:
        """A plan's `classes`."""
        objects: dict[str, Any] = {} if self.agent is PersonaAgent else {"agent": self.agent}
        return {name: described(each) for name, each in {**objects, **self.agents, **self.protocols}.items()}


def find_protocol(arm: Arm, own: Mapping[str, Protocol]) -> Protocol:
    """An arm's protocol with its parameters: one of the user's `own` objects, a built-in one, or another package's."""
    name, parameters = arm.protocol, arm.protocol_parameters
    if name in own:
        return _with_parameters(own[name], parameters) if parameters else own[name]
    if not (found := lookup(name, BUILT_IN)):
        return plugins.build("protocol", name, plugins.typed(parameters), also=BUILT_IN)
    if parameters:
        raise InputError(f"the protocol {found} has no parameters, so it takes no {min(parameters)!r}.")
    return BUILT_IN[found]()


def described(own: Any) -> dict[str, Any]:
    """An agent class's or a protocol's `class` and `parameters`, as JSON values."""
    parameters = {name: _storable(value, name) for name, value in _parameters_of(own).items()}
    return {"class": (own if isinstance(own, type) else type(own)).__qualname__, "parameters": parameters}


def _parameters_of(own: Any) -> dict[str, Any]:
    """The constants in the body of a user's class, and for a protocol the arguments that it was made with."""
    kind = own if isinstance(own, type) else type(own)
    bases = [each for each in reversed(kind.__mro__) if each.__module__.partition(".")[0] not in ("simworld", "mesa")]
    names = [name for base in bases for name, value in vars(base).items() if _is_constant(name, value)]
    return {name: getattr(own, name) for name in names} | ({} if own is kind else _arguments(own))


def _with_parameters(protocol: Protocol, changes: Mapping[str, Any]) -> Protocol:
    """Another protocol of the same class, with these parameters changed."""
    known, arguments = _parameters_of(protocol), _arguments(protocol)
    changes = {require(name, known, f"parameter of {type(protocol).__name__}"): each for name, each in changes.items()}
    if changes.keys() & arguments.keys():
        made = type(protocol)(**{name: changes.get(name, value) for name, value in arguments.items()})
        vars(made).update({name: value for name, value in vars(protocol).items() if name not in vars(made)})
    else:
        made = copy.copy(protocol)
    for name in known.keys() - arguments.keys():
        object.__setattr__(made, name, changes.get(name, known[name]))
    return made


def _arguments(protocol: Any) -> dict[str, Any]:
    if type(protocol).__init__ is object.__init__:
        return {}
    args, keywords = getattr(protocol, "_made_with", ((), {}))
    signature = inspect.signature(protocol.__init__)
    bound = signature.bind_partial(*args, **keywords)
    bound.apply_defaults()
    found: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if signature.parameters[name].kind == inspect.Parameter.VAR_KEYWORD:
            found |= value
        elif repr(value) == "<factory>":  # a dataclass's mark for a default that it makes
            found[name] = getattr(protocol, name)
        elif signature.parameters[name].kind != inspect.Parameter.VAR_POSITIONAL or value:
            found[name] = value
    # An attribute that differs from its argument was either worked out from that, or set afterwards.
    if differing := [name for name in found if not _same(getattr(protocol, name, found[name]), found[name])]:
        fresh = type(protocol)(*args, **keywords)
        now = {name: getattr(protocol, name) for name in differing}
        found |= {name: value for name, value in now.items() if not _same(value, getattr(fresh, name, None))}
    return found


def _same(first: Any, second: Any) -> bool:
    return first is second or _plain(first, "", _DEEPEST) == _plain(second, "", _DEEPEST)


def check_no_secret(parameters: Mapping[str, Any]) -> None:
    """Changes to a protocol's parameters are stored as they are, so that a resumed run can make them again."""
    for name, value in parameters.items():
        if "[hidden]" in as_json(_plain(value, str(name), _DEEPEST)):
            raise InputError(
                f"the protocol's parameter {name!r} looks like a key or a password, and a change to one is stored "
                "with the run. Have the protocol read it from an environment variable, or give it another name."
            )


def _is_secret(name: str, value: Any) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    if isinstance(value, str) and _SECRET_VALUE.match(value):
        return True
    return bool(_SECRET_NAME.search(words)) and not isinstance(value, int | float | None)


def _is_constant(name: str, value: Any) -> bool:
    return not (name.startswith("_") or callable(value) or hasattr(value, "__get__"))


def _storable(value: Any, name: str) -> Any:
    plain = _plain(value, name, _DEEPEST)
    if len(text := as_json(plain)) > _LONGEST:
        return f"{len(text):,} characters, whose SHA-256 digest begins {hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return plain


def _plain(value: Any, name: str, depth: int) -> Any:
    """As JSON values. An object of another kind is only named, since it may hold anything, such as a client's key."""
    if _is_secret(name, value):
        return "[hidden]"
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, BaseModel) and type(value).__module__.startswith("simworld."):
        value = value.model_dump(exclude_defaults=True)
    if isinstance(value, Mapping) and depth:
        return {str(key): _plain(each, str(key), depth - 1) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range) and depth:
        found = [_plain(each, name, depth - 1) for each in value]
        return sorted(found, key=strict_json) if isinstance(value, set | frozenset) else found
    if isinstance(value, str):
        return printable(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return str(value) if isinstance(value, float) else getattr(value, "__qualname__", type(value).__qualname__)
