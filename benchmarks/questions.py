"""Whether the cost of a run grows in step with its questions, when a third of them are follow-ups that few answered.

    python benchmarks/questions.py [TABLE ...]

Each table goes from `simworld init` to a scored run, in fresh processes and with every question asked.
Invented ones of 100 and 1,000 questions come first, and then any that are named.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd


def invented(path, questions, size=500):
    rng = np.random.default_rng(0)
    columns = {"id": range(size), "gender": rng.choice(["Man", "Woman"], size), "age": rng.integers(18, 90, size)}
    outlook = rng.normal(size=(size, 3))
    for n in range(questions):
        answers = pd.Series(np.digitize(outlook @ rng.normal(0, 0.5, 3) + rng.normal(size=size), [-1, 0, 1]) + 1)
        columns[f"Q{n}"] = answers.where(columns[f"Q{n - 1}"] == 4).astype("Int64") if n % 3 == 2 else answers
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def seconds(table):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        simworld = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        simworld([sys.executable, "-m", "simworld", "init", "s", "--from", str(Path(table).resolve())])
        study = Path(folder, "s", "study.yaml")
        study.write_text(study.read_text().partition("\nquestions:")[0])  # it would ask only a few of very many
        simworld([sys.executable, "-m", "simworld", "run", str(study)])
        return time.perf_counter() - start


with tempfile.TemporaryDirectory() as scratch:
    few, many = (seconds(invented(Path(scratch, f"{count}.csv"), count)) for count in (100, 1000))
print(
    f"100 questions: {few:.1f} s. 1,000 questions: {many:.1f} s, which is {many / few:.1f} times as long.", flush=True
)
for table in sys.argv[1:]:
    print(f"{table}: {seconds(table):.1f} s", flush=True)
