"""Settings checked against pydantic models, from Python or from YAML files, with errors that name the place."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError, core_schema

from simworld.core.errors import InputError, located, suggest
from simworld.core.io import check_file, read_text
from simworld.core.printable import printable, without_secrets

MAX_MB = 5
MAX_DEPTH = 20
MAX_VALUES = 200_000  # counted with aliases expanded

# A line up to its value. Copied from a web page, it has no-break spaces, which YAML takes for letters.
_LINE_START = re.compile(r"^[ \xa0-]*(\w+\xa0*:\xa0*)?", re.MULTILINE)

Place = tuple[str | int, ...]
T = TypeVar("T")
S = TypeVar("S", bound="Spec")

Keyword = BeforeValidator(lambda value: _keyword(value) if isinstance(value, str) else value)
Share = Annotated[float, Field(ge=0, le=1)]
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | int | float | dict) else value)
]


class Spec(BaseModel):
    """Settings that a user typed. Keys match in any letter case, and an unknown key is an error.

    Build one by calling its class, which raises `InputError` for bad arguments.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False
    )

    def __init__(self, /, **settings: Any) -> None:
        try:
            return super().__init__(**settings)
        except ValidationError as error:
            short = SettingsError.of(error.title, error.errors())
        raise short  # out here it has no context, which Dask would pickle too and cannot always load

    # Without this mark, pydantic would build nested settings through `__init__` too, and validate them twice.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        settings = {}
        for key, value in data.items():
            name = str(key).strip().lower()
            if name not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(name, cls.model_fields)}")
            if name in settings:
                raise ValueError(f"the key {name!r} stands twice. Keep one.")
            settings[name] = value
        return {name: value for name, value in settings.items() if value is not None}

    @classmethod
    def checked(cls, /, **settings: Any) -> Self:
        """Call the class. This is the same as the constructor, except that a type checker accepts any value.

        Args:
            **settings: The constructor's arguments.
        """
        return cls(**settings)


class SettingsError(InputError, ValidationError):
    """Bad arguments to a `Spec`. It is also pydantic's error, with `errors()`, but its message is short.

    Raised within a validator, its faults join those of the outer model. Raise a plain `ValueError` to prevent that.
    """

    @classmethod
    def of(cls, title: str, errors: list[Any]) -> Self:
        """Build one from the `title` and `errors()` of pydantic's error."""
        for fault in errors:
            if fault["type"] not in get_args(core_schema.ErrorType):
                fault["type"] = PydanticCustomError(fault["type"], fault["msg"], fault.get("ctx"))
        return cls.from_exception_data(title, errors)

    def __str__(self) -> str:
        return printable("\n".join(f"{_key_path(place)}: {text}".lstrip(": ") for place, text in _faults(self)))

    def __repr__(self) -> str:
        """Pydantic's own would quote the input, which may hold a password."""
        return f"{type(self).__name__}({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.title, self.errors()), vars(self)


class Kind(Spec):
    """One of several kinds of a thing, each with settings of its own.

    Args:
        kind: The name of the kind.
    """

    kind: str


def one_of(what: str, *kinds: type[Kind]) -> BeforeValidator:
    """Pick the class by `kind`. A bare name stands for that kind with its defaults, and no name for the first."""
    by_name = {each.model_fields["kind"].default: each for each in kinds}

    def pick(value: Any) -> Any:
        if not isinstance(value, str | dict):
            return value
        typed = {"kind": value} if isinstance(value, str) else {str(k).strip().lower(): v for k, v in value.items()}
        name = _keyword(str(typed.get("kind") or next(iter(by_name))))
        if name not in by_name:
            raise ValueError(f"there is no {what} {name!r}. {suggest(name, by_name)}")
        return by_name[name].model_validate(typed | {"kind": name})

    return BeforeValidator(pick)


class Document:
    """A YAML file in which every scalar is text, so that `No` and `010` stay as typed. A `Spec` gives them types."""

    def __init__(self, path: Path) -> None:
        check_file(path, MAX_MB)
        self.path = path
        self._lines: dict[Place, int] = {}
        self._values = 0
        text = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), read_text(path))
        try:
            self._check_size(text)
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{path}, line {mark.line + 1}" if mark else path
            raise InputError(
                f"{place}: this is not valid YAML ({getattr(error, 'problem', error)}). Indent with spaces, and quote "
                "text that holds `: ` or `#`, or that holds `?` or `,` and stands inside { } or [ ]."
            ) from None
        self.data: dict[str, Any] = self._convert(root, ()) if isinstance(root, yaml.MappingNode) else {}
        if not self.data:
            raise InputError(f"{path}: expected lines of `key: value`, and found none.")

    def parse(self, spec: type[S], at: Place = ()) -> S:
        """The whole file, or the part at a place, as a spec."""
        data: Any = self.data
        for step in at:
            data = data[int(step)] if isinstance(data, list) else {key.lower(): v for key, v in data.items()}[step]
        try:
            return spec.model_validate(data)
        except ValidationError as error:
            faults = [f"{self.where(*at, *place)}: {text}" for place, text in _faults(error)]
            raise InputError("\n".join(faults[:10])) from None

    def where(self, *place: str | int) -> str:
        """The file, line and key path of a place, for a message."""
        known = _lowered(place)
        while known and known not in self._lines:
            known = known[:-1]
        line = f", line {self._lines[known]}" if known else ""
        return f"{self.path}{line}, {_key_path(place)}" if place else str(self.path)

    def at(self, *place: str | int) -> AbstractContextManager[None]:
        """Name this place in any input error raised inside."""
        return located(self.where(*place))

    def beside(self, name: str) -> Path:
        """A path written in this file, which is relative to the file."""
        return self.path.parent / Path(name.replace("\\", "/")).expanduser()

    def _check_size(self, text: str) -> None:
        """Refuse while reading, since building the whole of a huge file takes minutes."""
        values = 0
        opened: list[bool | None] = []  # None for a list, and for a mapping whether a key is next
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.NodeEvent):
                is_key = bool(opened and opened[-1])
                values += not is_key
                if opened and opened[-1] is not None:
                    opened[-1] = not is_key
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append(isinstance(event, yaml.MappingStartEvent) or None)
            elif isinstance(event, yaml.CollectionEndEvent):
                opened.pop()
            if len(opened) > MAX_DEPTH:
                raise InputError(f"{self.path}: nested more than {MAX_DEPTH} levels deep, which is the limit.")
            if values > MAX_VALUES:
                raise InputError(f"{self.path}: this is past the limit of {MAX_VALUES:,} values. Use a table for them.")

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise InputError(
                f"{self.path}: with its aliases expanded this is past the limit of {MAX_VALUES:,} values "
                f"or {MAX_DEPTH} levels."
            )
        self._lines.setdefault(_lowered(place), node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(child, (*place, index)) for index, child in enumerate(node.value)]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            line = f"{self.path}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{line}: a key must be plain text. Quote text that starts with a bracket.")
            if key.value in own:
                raise InputError(f"{line}: the key {key.value!r} stands twice. Keep one.")
            value = self._convert(child, (*place, key.value))
            if key.value == "<<" and isinstance(value, dict):
                merged |= value
            else:
                own[key.value] = value
        return merged | own


def _keyword(typed: str) -> str:
    return re.sub(r"[\s\-–]+", "_", typed.strip().lower())


def _lowered(place: Place) -> Place:
    return tuple(step.lower() if isinstance(step, str) else step for step in place)


def _key_path(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")


def _faults(error: ValidationError) -> list[tuple[Place, str]]:
    """The place of each of pydantic's errors, and its message in our words."""
    faults = []
    for fault in error.errors():
        text = fault["msg"].removeprefix("Value error, ")
        typed = str(without_secrets(fault["input"], ".".join(map(str, fault["loc"]))))[:60]
        if fault["type"] == "missing":
            text = "this key is required. Add it."
        elif fault["type"] in ("model_type", "dict_type"):
            text = f"expected `key: value` settings here, and found {typed!r}."
        elif fault["type"] != "value_error":
            text = f"{text.replace('tuple', 'list').lower()}, and is {typed!r}."
        faults.append((fault["loc"], text))
    return faults
