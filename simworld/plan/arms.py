"""A deliberation's settings, and the arms that each change some of them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    TypeAdapter,
    model_validator,
)

from simworld.core.config import Keyword, OneOrMore, Share, Spec, one_of
from simworld.core.errors import InputError, located, suggest
from simworld.core.overrides import SHORTHAND, KeyPath, dotted, override, partial_changes
from simworld.core.text import lookup, normalise_name, repeated, require
from simworld.graphs.generators import GRAPH_SPECS, GraphSpec, Groups, Rewiring
from simworld.plan.treatments import Committed, Message
from simworld.rules import BoundedConfidence, Deffuant, DeGroot, Fitted, FriedkinJohnsen
from simworld.rules.classical import Rule
from simworld.rules.conditional_logit import FitSpec
from simworld.survey.question import Text

MAX_ROUNDS = 10_000
PARAMETERS = "protocol_parameters"
# From `benchmarks/human_movement.py`. It is of a whole event, so it is applied once, however many rounds there are.
FITTED_PERSISTENCE = (0.36, 1.0)
ARMS = ("debate", "monologue", "silent")
_BUILT_IN: dict[str, dict[str, Any]] = {
    "debate": {},
    "monologue": {"hears": "self"},
    "placebo": {"hears": "small_talk"},
    "silent": {"hears": "nobody", "messages": (), "briefing": None, "rule": None},
    "flipped": {"flip": True},
}
RULES = (FriedkinJohnsen, DeGroot, BoundedConfidence, Deffuant, Fitted, FitSpec)

ContextText = Annotated[
    str, BeforeValidator(lambda value: ", ".join(map(str, value.values())) if isinstance(value, dict) else value)
]


_TOKENS: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=20, le=1_000_000)])


def _tokens(value: Any) -> Any:
    """A union of the two would report each mistake twice."""
    if normalise_name(value) == "full":
        return "full"
    try:
        return _TOKENS.validate_python(value)
    except ValueError:
        raise ValueError(f"{value!r} must be a whole number of tokens from 20 to 1,000,000, or `full`.") from None


_SHARES: TypeAdapter[tuple[float, ...]] = TypeAdapter(Annotated[OneOrMore[Share], Field(min_length=1)])


def _persistence(value: Any) -> Any:
    try:
        by_round = _SHARES.validate_python(value)
    except ValueError:
        raise ValueError(
            f"{value!r} must be a number from 0 to 1, or a list of those with one for each round."
        ) from None
    return by_round if len(by_round) > 1 else by_round[0]


Persistence = Annotated[
    float | tuple[float, ...],
    PlainValidator(_persistence, json_schema_input_type=Share | list[Share]),
    PlainSerializer(lambda value: value),
]


class MemorySettings(Spec):
    """How much of the talk a prompt holds.

    Args:
        tokens: The budget for talk, where a token is counted as four bytes. Briefings and messages come on top of it.
            With `full`, a prompt holds all that the persona has heard. The default is 600, or 2,400 for a mind with
            the conversation prompts.
        earlier: How many remarks from before the last two rounds are recalled, by their relevance to the question.
            The default is 3, or 24 with the conversation prompts.
        embedder: The sentence-transformers model that measures relevance. The default suits the study's language.
            With `words`, relevance is measured by shared words, and no model is needed.
        answers: How many of its latest answers to a protocol's questions a persona is reminded of.
    """

    tokens: Annotated[int | Literal["full"], PlainValidator(_tokens, json_schema_input_type=int | Literal["full"])] = (
        600
    )
    earlier: Annotated[int, Field(ge=0, le=100)] = 3
    embedder: str | None = None
    answers: Annotated[int, Field(ge=0, le=1000)] = 5


MemoryOrTokens = Annotated[
    MemorySettings, BeforeValidator(lambda v: v if isinstance(v, dict | MemorySettings) else {"tokens": v})
]


class DeliberationSettings(Spec):
    """What all arms have, unless they change it. `World.deliberate` describes the keys."""

    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 2
    graph: Annotated[SerializeAsAny[GraphSpec], one_of("kind of graph", *GRAPH_SPECS)] = Groups()
    rewire: Rewiring | None = None
    redraw: bool = False
    protocol: str = "neighbours"
    protocol_parameters: dict[str, Any] = {}
    order: Annotated[int, Field(ge=0)] = 0
    rule: Annotated[SerializeAsAny[Rule], one_of("rule", *RULES)] | None = None
    agenda: OneOrMore[str] = ()
    memory: MemoryOrTokens = MemorySettings()
    start: Annotated[Literal["predicted", "recorded", "prompted"], Keyword] = "predicted"
    persistence: Persistence | None = None
    decay: Share = 0.0
    briefing: Text | None = None
    messages: OneOrMore[Message] = ()
    committed: OneOrMore[Committed] = ()
    small_talk: OneOrMore[Text] = ()
    vote: bool = False


class Arm(DeliberationSettings):
    """One arm's settings in full: the shared ones with its own changes, and those that only an arm can have.

    Args:
        hears: Whom a persona hears: others, only itself (self), small talk in place of others, or nobody.
        flip: Whether everyone starts from the mirror image of their first answer.
        wording: Other texts for questions in this arm, by question id.
        context: Another setting for this arm's prompts, such as a place and date.
        mind: Changes to the mind's settings in this arm, such as {temperature: 1}.
        agent: In Python, another subclass of `PersonaAgent` for this arm.
        like: The built-in arm that this one is a change of. The default is debate.
    """

    hears: Annotated[Literal["others", "self", "small_talk", "nobody"], Keyword] = "others"
    persistence: Persistence = 1.0
    flip: bool = False
    wording: dict[str, Text] = {}
    context: ContextText | None = None
    mind: dict[str, Any] = {}
    agent: str | None = None

    @property
    def speaks(self) -> bool:
        """Whether its personas make speeches."""
        return self.hears != "nobody" and self.rule is None

    @property
    def reads(self) -> bool:
        """Whether its personas' prompts hold a text of the study's, beyond the question as it was first written."""
        return bool(self.all_messages or self.wording or self.start == "prompted")

    def persistence_in(self, round: int) -> float:
        """The correlation of this round's draws with the last one's."""
        if isinstance(self.persistence, tuple):
            return self.persistence[min(round, len(self.persistence)) - 1]
        return self.persistence

    @property
    def all_messages(self) -> tuple[Message, ...]:
        """The briefing, as a message to everyone in round 1, and then the other messages."""
        return (Message(text=self.briefing), *self.messages) if self.briefing else self.messages

    def controls(self, other: "Arm") -> bool:
        """Whether this arm is the other one with nothing taken away but hearing others."""
        free = {"hears", "graph", "rewire", "redraw", "protocol", "protocol_parameters", "order", "small_talk", "vote"}
        return self.hears != "others" and self.model_dump(exclude=free) == other.model_dump(exclude=free)


def named_arms(arms: Any) -> dict[str, dict[str, Any]]:
    """Arms may be written as a name, a list, or names with their changes."""
    listed = arms if isinstance(arms, list | tuple) else [arms]
    pairs = [pair for each in listed for pair in (each.items() if isinstance(each, dict) else [(each, None)])]
    if again := repeated(str(name) for name, _ in pairs):
        raise InputError(f"the arm {again[0]!r} is listed twice. Keep one.")
    named = {}
    for name, changes in pairs:
        if not isinstance(changes, dict | None):
            raise InputError(f"the arm {name!r} takes `key: value` settings, such as {{memory: 200}}.")
        built_in = lookup(name, _BUILT_IN)
        if not changes and not built_in:
            raise InputError(f"the arm {name!r} is not built in and changes nothing. {suggest(str(name), _BUILT_IN)}")
        named[built_in or str(name)] = {normalise_name(key): value for key, value in (changes or {}).items()}
    return named


class Deliberation(DeliberationSettings):
    """The shared settings, and each arm's changes to them."""

    arms: Annotated[dict[str, dict[str, Any]], BeforeValidator(named_arms), Field(min_length=1)] = named_arms(ARMS)

    @model_validator(mode="after")
    def _store_arms_as_json(self) -> Self:
        """Each arm's changes are checked, and kept as JSON values."""
        for name, arm in self.resolved.items():
            written, paths = arm.model_dump(mode="json"), partial_changes(self.arms[name], SHORTHAND)
            for key, value in self.arms[name].items():
                whole, parts = written.get(key, value), [path[1] for path in paths if path[:-1] == (key,)]
                if key == PARAMETERS:
                    parts = list(value or ())
                self.arms[name][key] = {part: whole[part] for part in parts} if parts and whole else whole
        return self

    @cached_property
    def resolved(self) -> dict[str, Arm]:
        """Each arm's settings in full, by its name."""
        shared = {name: getattr(self, name) for name in DeliberationSettings.model_fields}
        arms = {}
        for name, changes in self.arms.items():
            own = dict(changes)
            like = normalise_name(own.pop("like", name if name in _BUILT_IN else "debate"))
            if like not in _BUILT_IN:
                raise InputError(f"arm {name!r}: there is no built-in arm {like!r}. {suggest(like, _BUILT_IN)}")
            # An arm that sets part of a graph, rule, memory or rewiring keeps the rest of the shared one.
            kept = {key: shared[key].model_dump() for key in own if key in SHORTHAND and shared[key]}
            own = override(kept, partial_changes(own, SHORTHAND))
            if "protocol" in own:
                own.setdefault(PARAMETERS, {})
            elif isinstance(own.get(PARAMETERS), dict):
                own[PARAMETERS] = self.protocol_parameters | own[PARAMETERS]
            with located(f"arm {name!r}"):
                arms[name] = Arm.checked(**shared | _BUILT_IN[like] | own)
        return arms


def with_changes(settings: dict[str, Any], changes: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """A copy of a study's settings, changed by keys with dots for depth. `known` are the keys allowed at the top.

    A deliberation's own keys need no `deliberation.` in front, and `protocol.NAME` is a protocol's parameter.
    """
    paths = {}
    for key, value in changes.items():
        first, *rest = dotted(key)
        first = require(first, [*known, *Deliberation.model_fields], "setting")
        path = ("deliberation", first, *rest) if first in Deliberation.model_fields else (first, *rest)
        paths[_to_parameter(path)] = value
    # Another protocol takes none of the old one's parameters.
    holders = [path[:-1] for path in paths if path[0] == "deliberation" and normalise_name(path[-1]) == "protocol"]
    return override(settings, {(*each, PARAMETERS): {} for each in holders} | paths)


def _to_parameter(path: KeyPath) -> KeyPath:
    if len(path) > 1 and normalise_name(path[-2]) == "protocol" and path[-3:-2] != ("arms",):
        return (*path[:-2], PARAMETERS, path[-1])
    return path


def check_effective(deliberation: Deliberation | None, keys: Iterable[str]) -> None:
    """A change that every arm overrules would give the same run under another label."""
    if deliberation is None:
        return
    talking = {name: deliberation.arms[name] for name, arm in deliberation.resolved.items() if arm.hears == "others"}
    for key in keys:
        path = [part for part in map(normalise_name, _to_parameter(dotted(key))) if part != "deliberation"]
        if talking and path and path[0] != "mind" and all(_sets(changes, *path[:2]) for changes in talking.values()):
            arm = next(iter(talking))
            raise InputError(f"every arm that hears others sets {key} itself. Change arms.{arm}.{key} instead.")


def _sets(changes: Mapping[str, Any], key: str, part: str | None = None) -> bool:
    if key == PARAMETERS and "protocol" in changes:
        return True
    return key in changes and (part is None or not isinstance(changes[key], dict) or part in changes[key])
