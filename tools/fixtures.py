"""Write compatibility fixtures from invented data: python tools/fixtures.py NAME

Run it when a stored format gets a new version. The fixtures of earlier versions stay as they are, for good.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing, suppress
from pathlib import Path

import networkx as nx

import simworld as sw

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.insert(0, str(TESTS))
from helpers import SCALE, SMALL_MODEL, view_digests, write, write_toy_survey  # noqa: E402
from server import Server  # noqa: E402

folder = TESTS / "fixtures" / sys.argv[1]
folder.mkdir()
with tempfile.TemporaryDirectory() as scratch, chdir(scratch), Server() as server:
    toy = sw.read_survey(write_toy_survey(Path(), size=120))
    past, fresh = toy.split(0.5, seed=1)
    people, fitted = fresh.people.sample(6, seed=1), sw.Mind(past, coherent=True)
    fitted.save(folder / "fitted.mind")
    sw.World(people, fitted, seed=1).survey(toy.questions, name="survey", compare_with=fresh)
    shares = sw.read_shares(
        write("shares.yaml", {"shares": [{"question": "tax", "shares": {"Agree": 50, "Unsure": 20, "Disagree": 30}}]})
    )
    published = [{"question": SCALE.text, "date": "2020", "shares": {"Agree": 50, "Unsure": 20, "Disagree": 30}}]
    sw.Mind(sw.read_shares({"shares": published})).save(folder / "published.mind")
    ring = sw.World(people, fitted, graph=nx.cycle_graph(6))
    ring.deliberate(SCALE, rule="degroot", name="rule", compare_with=shares).fork(1, rounds=3, name="fork")
    sw.World(people, fitted).sweep(SCALE, {"seed": [1, 2]}, name="sweep")

    server.says = lambda prompt: "" if "You are Person 2" in prompt else None
    talk = {
        "rounds": 2,
        "arms": ["debate", "monologue"],
        "vote": True,
        "probes": {"repeat": 1},
        "memory": {"earlier": 0},
    }
    sw.World(people, sw.Mind(past, **server.model)).deliberate(SCALE, name="talk", **talk)
    with suppress(sw.RunStopped):
        sw.World(people, sw.Mind(past, **server.model, budget={"calls": 70}, cache=False)).deliberate(
            SCALE, name="stopped", **talk
        )

    measured = {"message_error": {"shared": 0.02, "own": 0.04, "influence": 1}}
    tested = sw.World(people, sw.Mind(past, **server.model, calibration=measured))
    tested.message_test(SCALE, {"schools": "Taxes pay for schools."}, goal="Agree", by="party")

    class Game(sw.Protocol):
        def round(self, floor):
            floor.tell([0], "A secret.")
            floor.announce(floor.compose("Open the session."))
            floor.ask(floor.personas, toy.questions["pet"])
            floor.stop([1])

    told = people.with_biographies({people.source_ids[0]: "I drive a bus."})
    model = sw.World(told, sw.Mind(past, **server.model)).start(SCALE, name="game", protocol=Game(), memory="full")
    model.personas[2].remove()
    model.step()
    model.run.interview(0, "Why?")
    sw.World(people, sw.Mind(**server.model)).pool(prompts=["Why?", "How?"]).ask("What now?", k=2, quote=True)

    with tempfile.TemporaryDirectory() as elsewhere:
        shutil.copy(sw.load_run("talk").package(f"{elsewhere}/package").folder / "run.db", folder / "packaged.db")

    with closing(sqlite3.connect("simworld.db")) as connection:
        connection.execute("VACUUM INTO ?", (str(folder / "runs.db"),))
    tiny = {"questions": "tax", "steps": 2, "batch": 2, "layers": 1, "rank": 1, "rate": 0.05, "check_size": 2}
    adapter = sw.train_adapter("hard", SMALL_MODEL, "adapter", toy, **tiny)
    shutil.copytree("adapter", folder / "adapter")
    adapted = sw.World([{"party": "Left"}], sw.Mind(model=adapter.model), db="other.db").survey(SCALE)
    expected = {"views": view_digests("simworld.db"), "adapter": adapted.probabilities()["probability"].tolist()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
