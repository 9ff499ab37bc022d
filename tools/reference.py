"""A MkDocs hook that fills in the reference pages from the docstrings, the schemas and the command line's parser."""

import argparse
import inspect
import json
from pathlib import Path

import griffe

import simworld as sw
from simworld.cli.main import parser

SCHEMAS = Path(sw.__file__).with_name("schemas")
SECTIONS = {
    "Running a study": ("world", "study", "study_file", "experiments"),
    "People and questions": ("survey",),
    "Minds and models": ("minds",),
    "Protocols and agents": ("simulation",),
    "Evaluators and tables": ("evaluate", "report"),
    "Testing and training a mind": ("validation", "train"),
    "Errors": ("core",),
}
MODULES = ("datasets", "graphs", "rules", "panel")


class Examples(griffe.Extension):
    """The docstrings say "Example", and only a section of "Examples" is shown as code."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")


def on_page_markdown(markdown, page, **_):
    make = {f"reference/{each.__name__}.md": each for each in (python, files, commands)}.get(page.file.src_uri)
    return "\n\n".join([markdown, *make()]) if make else markdown


def python():
    exports = [getattr(sw, name) for name in sw.__all__ if name not in MODULES and not name.startswith("_")]
    by_package = {package: title for title, packages in SECTIONS.items() for package in packages}
    for title, packages in SECTIONS.items():
        yield f"## {title}"
        own = [each for each in exports if by_package[each.__module__.split(".")[1]] == title]
        yield from map(entry, sorted(own, key=lambda each: packages.index(each.__module__.split(".")[1])))
    for name in MODULES:
        module = getattr(sw, name)
        yield f"## simworld.{name}"
        names = getattr(module, "__all__", None) or [
            key for key, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__
        ]
        found = (getattr(module, key) for key in names if not key.startswith("_"))
        yield from (entry(each) for each in found if inspect.isclass(each) or inspect.isfunction(each))
    yield "## simworld.viz"
    yield "::: simworld.viz"  # read from its source, since importing it needs an extra


def entry(subject):
    return f"::: {subject.__module__}.{subject.__qualname__}"


def files():
    for kind in ("study", "survey"):
        schema = json.loads((SCHEMAS / f"{kind}.schema.json").read_text("utf-8"))
        yield f"## {schema['title']}"
        yield key_table(schema)
        parts = {}
        for name, part in schema["$defs"].items():
            users = {key for each in (schema, *schema["$defs"].values()) for key in keys_that_take(name, each)}
            own_kind = part["properties"].get("kind", {}).get("const")
            under = ", ".join(f"`{key}`" for key in sorted(users))
            parts[f"### Under {under}" + (f", of the kind `{own_kind}`" if own_kind else "")] = part
        for heading in sorted(parts):
            yield heading
            yield key_table(parts[heading])


def keys_that_take(name, schema):
    return [key for key, about in schema["properties"].items() if f'"#/$defs/{name}"' in json.dumps(about)]


def key_table(schema):
    rows = [
        (f"`{key}`", "required" if key in schema.get("required", ()) else default(about), about["description"])
        for key, about in schema["properties"].items()
    ]
    return table(("Key", "Default", "Meaning"), rows)


def default(about):
    return f"`{json.dumps(about['default'])}`" if "default" in about else ""


def commands():
    (subparsers,) = (each for each in parser()._actions if isinstance(each, argparse._SubParsersAction))
    for name, command in subparsers.choices.items():
        yield f"## {name}"
        yield f"{command.description[0].upper()}{command.description[1:]}."
        yield f"```text\n{command.format_usage().removeprefix('usage: ').strip()}\n```"
        rows = [
            (", ".join(f"`{flag}`" for flag in each.option_strings or [each.dest]), (each.help or "") % vars(each))
            for each in command._actions
            if each.dest != "help"
        ]
        yield table(("Argument", "Meaning"), rows)


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
