"""How often shuffled scales come back in order, on the question bank's ordered scales that have no digits.

    python benchmarks/scales.py [--show]

The scales are dealt into two halves by a hash. The rules were written with only the first in view, and `--show` lists
the misses of that half alone. A label that is put off the scale must stand at an end of the bank's list.
"""

import hashlib
import json
import os
import random
import re
import sys
from collections import Counter
from pathlib import Path

from simworld.survey.scales import scale_of

scales = {}
with Path(os.environ["SIMWORLD_DATA"], "question_bank", "bank.jsonl").open(encoding="utf-8") as lines:
    for question in map(json.loads, lines):
        if question.get("ordered") and not re.search(r"\d", " ".join(question["options"])):
            scales.setdefault(
                "|".join(sorted(each.lower().strip() for each in question["options"])), question["options"]
            )

for half, name in enumerate(("development", "held out")[: 1 if "--show" in sys.argv else 2]):
    tally = Counter()
    for key, options in scales.items():
        if hashlib.sha256(key.encode()).digest()[0] % 2 == half:
            found, verdict = scale_of(random.Random(key).sample(options, len(options))), "unordered"
            if found:
                inside = [n for n, each in enumerate(options) if each in found.steps]
                theirs = options[inside[0] : inside[-1] + 1]
                verdict = "in order" if found.steps in (theirs, theirs[::-1]) else "wrong"
                middle = found.steps[len(found.steps) // 2]
                ends = [each for each in found.steps if each != middle]
                if verdict == "wrong" and theirs in ([*ends, middle], [*ends[::-1], middle]):
                    verdict = "wrong only in that the bank lists the middle last"
            tally[verdict] += 1
            if "--show" in sys.argv and verdict != "in order":
                print(verdict, found or options)
    print(
        f"{name}, {tally.total()} scales:",
        ", ".join(f"{n / tally.total():.1%} {each}" for each, n in tally.most_common()),
    )
