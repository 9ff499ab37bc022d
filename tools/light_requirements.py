"""Print what the tests require, less all that brings torch with it."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in (
    *project["dependencies"],
    *(each for extra in project["optional-dependencies"].values() for each in extra),
):
    if re.split(r"[^\w-]", requirement)[0] not in (
        "torch",
        "transformers",
        "sentence-transformers",
        "peft",
        "simworld",
    ):
        print(requirement)
