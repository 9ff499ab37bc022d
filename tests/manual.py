"""Carrying out a page of the manual as a reader would, with a small model and a loopback server for the large ones."""

import re
import shlex
import subprocess
from pathlib import Path

from helpers import SMALL_MODEL

import simworld as sw

# Programs that a page tells the reader to install or start, which the test stands in for.
NOT_RUN = ("pip", "python3", "py", "source", "export", "make", "git", "cd", "vllm", "ollama", "llama-server")
DEFAULTS_TO_3B = ("ask", "messages", "vignettes")


def blocks(page):
    """Each fenced block's language, the name of the file that it shows if it has one, and its text."""
    return re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(text):
    return [words for line in text.replace("\\\n", "").splitlines() if (words := shlex.split(line, comments=True))]


def follow(page, cli, server, names, edits=(), languages=("python", "sh")):
    """Write the page's files, and run its Python and its commands in order. `edits` make an example smaller."""
    for language, title, text in blocks(page):
        for old, new in dict(edits).items():
            text = text.replace(old, new)
        text = re.sub(r"hf:HuggingFaceTB/[\w.-]+", SMALL_MODEL, text)
        text = re.sub(r"http://(127\.0\.0\.1|localhost):\d+", server.url, text)
        if title:
            Path(title).parent.mkdir(exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python" and language in languages:
            exec(text, names)
        elif language == "sh" and language in languages:
            for words in commands(text):
                _run(words, cli)


def _run(words, cli):
    program, *arguments = words
    if program == "sqlite3":
        assert subprocess.run(words, capture_output=True, text=True, check=True).stdout
    elif program == "simworld":
        db = arguments[arguments.index("--db") + 1] if "--db" in arguments else "simworld.db"
        newest = iter(sw.runs(db)["run_id"][::-1]) if "RUN" in arguments else None
        arguments = [next(newest) if each == "RUN" else each for each in arguments]
        if arguments[0] in DEFAULTS_TO_3B and not {"--model", "--forecaster", "--run"} & set(arguments):
            arguments += ["--model", "openai:NAME"]
        result = cli(*arguments)
        assert result.status == 0, f"{shlex.join(words)}\n{result.err}{result.out}"
    else:
        assert program in NOT_RUN, f"the manual's test cannot run {program}"
