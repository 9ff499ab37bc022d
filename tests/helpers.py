import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

import simworld as sw

ROOT = Path(__file__).parent.parent
SMALL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SCALE = sw.Question(id="tax", text="Should taxes rise?", options=["Disagree", "Unsure", "Agree"], ordered=True)
PETS = sw.Question(id="pet", text="Which pet is best?", options=["Cat", "Dog", "Fish", "Bird"])
# The true chances of each answer to SCALE in the toy survey.
TRUTH = {"Left": [0.1, 0.2, 0.7], "Right": [0.6, 0.3, 0.1]}

TOY_SURVEY = """\
data: toy.csv
id: id
weight: w
missing: [-1]
profile:
  age: {column: age, bands: [35, 55]}
  party: {column: party, labels: {1: Left, 2: Right}}
extra: {town: town}
questions:
  - {id: tax, text: "Should taxes rise?", options: {1: Disagree, 2: Unsure, 3: Agree}, ordered: true}
  - {id: pet, text: "Which pet is best?", options: [Cat, Dog, Fish, Bird]}
  - {id: dogs, text: "Do you walk a dog?", options: [Yes, No]}
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str
    json: Any


def toy_frame(size=600, seed=0):
    rng = np.random.default_rng(seed)
    party = rng.integers(1, 3, size)
    chances = np.array(list(TRUTH.values()))[party - 1]
    pet = rng.choice(PETS.options, size, p=[0.4, 0.4, 0.15, 0.05])
    columns = {
        "id": [f"p{n:04}" for n in range(size)],
        "w": rng.uniform(0.5, 2, size).round(4),
        "age": rng.integers(18, 80, size),
        "party": party,
        "town": rng.choice(["Ash", "Elm"], size),
        "tax": 1 + (chances.cumsum(axis=1) < rng.random(size)[:, None]).sum(axis=1),
        "pet": pet,
        "dogs": np.where((pet == "Dog") ^ (rng.random(size) < 0.05), "Yes", "No"),
    }
    return pd.DataFrame(columns)


def write_toy_survey(folder, size=600, seed=0):
    toy_frame(size, seed).to_csv(folder / "toy.csv", index=False)
    return write(folder / "toy.yaml", TOY_SURVEY)


def write(path, content):
    path = Path(path)
    text = content if isinstance(content, str) else yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
    path.write_text(text, encoding="utf-8")
    return path


def fixture_sets(holding):
    """The folders of tests/fixtures that hold a file of this name."""
    return sorted(path.parent for path in (ROOT / "tests" / "fixtures").glob(f"*/{holding}"))


def personas(count):
    return sw.Population.of({"age": 20 + n, "party": ["Left", "Right"][n % 2]} for n in range(count))


def stored(run):
    """Everything that two equal runs have in common."""
    frames = run.answers(), run.probabilities(), run.utterances(), run.heard()
    return [frame.drop(columns="run_id").round(9).astype(object).fillna("").to_numpy().tolist() for frame in frames]


def one(frame, **where):
    for name, value in where.items():
        frame = frame[frame[name] == value]
    assert len(frame) == 1, frame
    return frame.iloc[0]


class Fixed(sw.BaseMind):
    """Gives everyone the probabilities listed under an item's key, and otherwise even ones."""

    def __init__(self, **chances):
        self.chances = chances

    def probabilities(self, batch):
        own = self.chances.get(batch.item.key, [1.0] * len(batch.options))
        return np.tile(own, (len(batch), 1))

    def text(self, batch):
        return [f"I am persona {persona}." for persona in batch.personas]


class Follower(Fixed):
    """Starts anywhere, by persona, and gives `pull` of its probability to what it last heard others argue."""

    def __init__(self, pull=0.5):
        self.pull = pull

    def probabilities(self, batch):
        rows = []
        for persona, context in zip(batch.personas, batch.contexts, strict=True):
            own = np.random.default_rng(persona).dirichlet(np.ones(len(batch.options)))
            texts = [remark.text for remark in context.heard if remark.speaker != persona]
            heard = np.array([sum(f"say {option}." in text for text in texts) for option in batch.options])
            rows.append((1 - self.pull) * own + self.pull * heard / heard.sum() if heard.any() else own)
        return np.array(rows)

    def text(self, batch):
        return [f"I say {batch.options[stance]}." for stance in batch.stances]


def view_digests(db, columns=None):
    """By view: its columns, and a digest of its rows. Given the columns of an earlier version, it reads only those."""
    views = columns or dict.fromkeys(sw.query("SELECT name FROM sqlite_master WHERE type = 'view'", db)["name"])
    found = {}
    with closing(sqlite3.connect(db)) as connection:
        for name, wanted in views.items():
            chosen = ", ".join(f"[{column}]" for column in wanted) if wanted else "*"
            cursor = connection.execute(f"SELECT {chosen} FROM {name}")
            # Versions of SQLite differ in the last digit of a number that they read from JSON.
            rows = sorted(repr([round(cell, 9) if isinstance(cell, float) else cell for cell in row]) for row in cursor)
            digest = hashlib.sha256("".join(rows).encode()).hexdigest()[:16]
            found[name] = {"columns": [each[0] for each in cursor.description], "rows": len(rows), "digest": digest}
    return found


def views(run):
    """A run's rows in every view of what happened in it, in any order."""
    found = {}
    for name in "answers probabilities utterances heard recalled actions events states votes edges failures".split():  # noqa: SIM905
        rows = run.query(f"SELECT * FROM v_{name} WHERE run_id = :run_id").drop(columns="run_id").round(9)
        found[name] = sorted(map(repr, rows.astype(object).fillna("").to_numpy().tolist()))
    return found


def prompts_of(run, purpose, **where):
    """The user's message of each prompt, by persona and round."""
    rows = run.query("SELECT * FROM v_prompts WHERE run_id = :run_id AND purpose = :purpose", purpose=purpose)
    for name, value in where.items():
        rows = rows[rows[name] == value]
    return [
        json.loads(prompt)["messages"][-1]["content"] for prompt in rows.sort_values(["persona_id", "round"])["prompt"]
    ]


def protocol(round):
    """A protocol object from a function of the floor."""
    return type("Own", (sw.Protocol,), {"round": lambda self, floor: round(floor)})()
