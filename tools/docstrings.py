"""Reading what a docstring says of each parameter or key."""

import inspect
import re


def described(subject):
    """By name: the entries under `Args:` and `Attributes:` in a docstring, with those of a class's bases."""
    found = {}
    for each in reversed(subject.__mro__) if inspect.isclass(subject) else [subject]:
        for section in re.findall(r"^(?:Args|Attributes):\n((?: {4}.*\n?)+)", inspect.getdoc(each) or "", re.MULTILINE):
            entries = re.findall(r"^ {4}(\*{0,2}\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
            found |= {name: " ".join(text.split()) for name, text in entries}
    return found
