"""Prompt templates. Text from users and models is only ever a value in them, never part of a template."""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from simworld.core.config import Document
from simworld.core.embeddings import is_english
from simworld.core.errors import InputError, suggest
from simworld.core.text import require
from simworld.minds.backends.base import Messages
from simworld.minds.base import BRIEFING, MODERATOR, Context
from simworld.minds.llm.background import Background
from simworld.minds.settings import PromptSet
from simworld.survey.question import Item

ENGLISH = Path(__file__).with_name("english.yaml")
CONVERSATION = Path(__file__).with_name("conversation.yaml")

_EVERYWHERE = {"profile", "language", "english", "context"}
_SPEECH = {"question", "answer", "statement", "round", "first_answer", "firmness", "instruction"}
_SPEECH |= {"others", "said"}
_VARIABLES = {
    "heard": {"heard", "speaker", "name"},
    "read": {"texts"},
    "biography": {"biography"},
    "views": {"views"},
    "notes": {"notes"},
    "action": {"round", "topic"},
    "interview": {"question", "exchanges"},
    "compose": {"prompt"},
    "earlier": {"earlier"},
    "tick": {"question", "choices", "item"},
    "rank": {"question", "choices", "item"},
    "words": {"question", "options", "lettered"},
    "letters": {"question", "options", "lettered"},
    "stated": {"question", "options", "lettered"},
    "forecast": {"question", "lettered", "groups", "examples", "population", "place", "date"},
    "synthesise": {"question", "voices"},
    "concerned": {"question", "fields"},
    "judge": {"item", "reply"},
    "write": {"question"},
    "speak": _SPEECH,
    "instruct": _SPEECH,
    "opening": _SPEECH,
}
_CACHE_SIZE = 20_000
_NO_BACKGROUND = Background()
_ROLES = {MODERATOR: "Moderator", BRIEFING: "Briefing"}
_JINJA = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined)


def read_templates(source: str | Path | Mapping[str, str] | None) -> dict[str, str]:
    """A user's templates, from a YAML file or a dict, checked before any model loads."""
    document = Document(Path(source)) if isinstance(source, str | Path) else None
    typed: Mapping[str, Any] = source if isinstance(source, Mapping) else {}
    if document:
        typed = document.data
    templates = {}
    for key, text in typed.items():
        place = document.where(key) if document else f"templates.{key}"
        name = require(key, built_in("brief"), "template", place)
        if not isinstance(text, str | None):
            raise InputError(f"{place}: a template is text. Quote it, or write it under `|-`.")
        templates[name] = text or ""
        allowed = _EVERYWHERE | _VARIABLES.get(name, set())
        try:
            unknown = meta.find_undeclared_variables(_JINJA.parse(templates[name])) - allowed
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{place}: {error.message}") from None
        if unknown:
            first = min(unknown)
            raise InputError(f"{place}: there is no variable {first!r}. {suggest(first, sorted(allowed))}")
    return templates


class Prompts:
    """One run's templates: a built-in set, with the run's own in place of any of them.

    With `renumbered`, people are numbered afresh in each prompt, as runs before method version 3 have it. Without
    `reads`, a text to read is shown like talk, as runs before version 4 have it.
    """

    def __init__(
        self,
        own: Mapping[str, str],
        language: str,
        context: str,
        kind: PromptSet = "brief",
        renumbered: bool = False,
        reads: bool = True,
    ) -> None:
        self.kind, self._renumbered, self._reads = kind, renumbered, reads
        self.sources = built_in(kind) | dict(own)
        self._templates = {name: _compiled(text) for name, text in self.sources.items()}
        self._shared = {"language": language, "english": is_english(language), "context": context}
        self._personal = {name for name, text in self.sources.items() if "profile" in text}
        self.speak_takes_instruction = "instruction" in meta.find_undeclared_variables(
            _JINJA.parse(self.sources["speak"])
        )
        self._cached = lru_cache(_CACHE_SIZE)(self._filled)

    def render(self, name: str, profile: Mapping[str, str], /, **values: Any) -> str:
        """Most texts come up again and again, so those whose values can be hashed are kept."""
        own = tuple(profile.items()) if name in self._personal else ()
        fill = self._cached if all(isinstance(each, str | tuple) for each in values.values()) else self._filled
        return fill(name, own, tuple(values.items()))

    def _filled(self, name: str, fields: tuple[tuple[str, str], ...], values: tuple[tuple[str, Any], ...]) -> str:
        profile = dict(fields)
        try:
            return self._templates[name].render(self._shared, profile=profile, **dict(values)).strip()
        except jinja2.TemplateError as error:
            raise InputError(
                f"the {name!r} template failed for a persona with the fields {list(profile)}: {error}. "
                'For a field that some lack, write profile.get("name", "").'
            ) from None

    def messages(
        self,
        task: str,
        persona: int,
        profile: Mapping[str, str],
        context: Context,
        persona_last: bool = False,
        background: Background = _NO_BACKGROUND,
    ) -> Messages:
        """The whole prompt for a task: what the persona heard, who it is, what it said earlier, and the task."""
        about = background._asdict() | {"earlier": context.earlier, "notes": context.notes}
        parts = [self.render(name, profile, **{name: value}) for name, value in about.items() if value]
        parts = [self.render("persona", profile), *parts, task]
        if persona_last:  # so that a local model reads the question once for everyone
            parts = ["", *reversed(parts)]
        if context.heard and self._reads and not context.scene and all(x.speaker == BRIEFING for x in context.heard):
            parts.insert(0, self.render("read", profile, texts=tuple(each.text for each in context.heard)))
        elif context.heard:
            parts[0] = f"{self._heard(persona, profile, context)} {parts[0]}".strip()
        system = self.render("system", profile)
        user = ("user", "\n\n".join(filter(None, parts)))
        return (("system", system), user) if system else (user,)

    def speakers(self, persona: int, context: Context) -> dict[int, tuple[int, str]]:
        """The number and name by which this prompt calls the persona, and each of those whom it has heard."""
        names = {each.speaker: each.name for each in context.heard if each.speaker >= 0} | {persona: context.name}
        if self._renumbered:
            return {id: (number, f"Person {number}") for number, id in enumerate(sorted(names), 1)}
        return {id: (id, name or f"Person {id}") for id, name in names.items()}

    def before_question(self, profile: Mapping[str, str], context: Context) -> str:
        """What a persona is told of the occasion on which it is asked, with a line break after it if there is any."""
        scene = context.scene
        if scene:
            text = self.render("action", profile, round=scene.round, topic=scene.topic)
        else:
            text = self.render("ballot", profile)
        return text and f"{text}\n"

    def _heard(self, persona: int, profile: Mapping[str, str], context: Context) -> str:
        speakers, heard = self.speakers(persona, context), []
        for each in context.heard:
            number, name = speakers.get(each.speaker, (None, None))
            role = self.render("private", profile) if each.kind == "private" else _ROLES.get(each.speaker)
            who = {"speaker": number, "name": name, "role": role, "own": each.speaker == persona}
            heard.append(who | {"text": each.text, "round": each.round})
        number, name = speakers[persona]
        return self.render("heard", profile, heard=heard, speaker=number, name=name)

    def question(self, item: Item, profile: Mapping[str, str], context: Context) -> str:
        """The item's text as this persona sees it."""
        text = item.question.worded(context.wording, dict(context.piped))
        if not item.name:
            return text
        choices = item.question.options[:: -1 if context.reverse else 1]
        return self.render(item.question.kind.item_template, profile, question=text, choices=choices, item=item.name)

    def options(self, item: Item, profile: Mapping[str, str]) -> tuple[str, ...]:
        """The item's options as this persona sees them."""
        return tuple(self.render(name, profile) for name in item.question.kind.option_templates) or item.options


@lru_cache(maxsize=256)
def _compiled(source: str) -> jinja2.Template:
    return _JINJA.from_string(source)


@cache
def built_in(kind: PromptSet) -> dict[str, str]:
    """Every template of a set, by name."""
    return Document(ENGLISH).data | (Document(CONVERSATION).data if kind == "conversation" else {})
