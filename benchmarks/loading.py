"""Time and memory to load 100,000 respondents by 200 columns, as a ratio to 10,000 and to pandas alone."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

# Each load has its own process. The peak from imports is left out, since it would flatter the ratio.
MEASURE = """
import sys, time, pandas, pyarrow.compute
from simworld import read_survey
def kb(name): return int(next(line for line in open("/proc/self/status") if line.startswith(name)).split()[1])
before, start = kb("VmRSS"), time.perf_counter()
read_survey(sys.argv[1] + ".yaml") if sys.argv[2] == "simworld" else pandas.read_csv(sys.argv[1] + ".csv", dtype=str)
print(time.perf_counter() - start, (kb("VmHWM") - before) / 1000)
"""


def write_survey(stem, size):
    rng = np.random.default_rng(0)
    labels = np.array(["Strongly agree", "Agree", "Neutral", "Disagree", "Strongly disagree"])
    columns = {"id": np.arange(size), "weight": rng.uniform(0.2, 3, size).round(4), "age": rng.integers(18, 90, size)}
    questions = []
    for n in range(197):
        codes = rng.integers(0, 5, size)
        columns[f"q{n}"] = labels[codes] if n % 4 == 0 else codes
        questions.append({"id": f"q{n}", "text": f"Question {n}", "options": dict(enumerate(labels.tolist()))})
    pd.DataFrame(columns).to_csv(f"{stem}.csv", index=False)
    survey = {"data": f"{stem}.csv", "id": "id", "weight": "weight", "profile": {"age": {"bands": [35, 50, 65]}}}
    Path(f"{stem}.yaml").write_text(yaml.safe_dump(survey | {"questions": questions}))


def measure(stem, reader):
    runs = [subprocess.check_output([sys.executable, "-c", MEASURE, stem, reader], text=True) for _ in range(2)]
    return np.min([[float(number) for number in each.split()] for each in runs], axis=0)


with tempfile.TemporaryDirectory() as folder:
    for size in (10_000, 100_000):
        write_survey(f"{folder}/{size}", size)
    small, large = (measure(f"{folder}/{size}", "simworld") for size in (10_000, 100_000))
    bare = measure(f"{folder}/100000", "pandas")
print("10,000 rows: {:.1f} s, {:.0f} MB. 100,000 rows: {:.1f} s, {:.0f} MB.".format(*small, *large))
print("Ten times the rows: {:.1f} times the time, {:.1f} times the memory.".format(*large / small))
print("Against pandas.read_csv alone: {:.1f} times the time, {:.1f} times the memory.".format(*large / bare))
