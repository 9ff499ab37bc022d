"""Kill a deliberation at 50 random moments, resuming it each time, and compare it with an unbroken one."""

import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from loopback import requests, running

import simworld as sw

KILLS, CONCURRENCY = 50, 4


def views(db):
    """Every view's rows, less what tells one run from another and how often a call was attempted."""
    found = {}
    for name in sw.query("SELECT name FROM sqlite_master WHERE type = 'view'", db)["name"]:
        apart = ["run_id", "created_at", "attempts", "tokens"]
        rows = sw.query(f"SELECT * FROM {name}", db).drop(columns=apart, errors="ignore")
        found[name] = sorted(map(str, rows.to_numpy().tolist()))
    return found


with running(0.02) as url, tempfile.TemporaryDirectory() as folder:
    study, whole, broken = (Path(folder, name) for name in ("study.yaml", "whole.db", "broken.db"))
    settings = {
        "population": {"dataset": "gss_spending", "size": 120},
        "questions": ["natarms", "natfare"],
        "mind": {"model": "openai:test", "base_url": url, "concurrency": CONCURRENCY},
        "deliberation": {"rounds": 3, "vote": True, "rewire": 0.2, "memory": {"earlier": 0}},
        "evaluate": [{"drift": {"speech": False}}],
    }
    study.write_text(yaml.safe_dump(settings))
    sw.run_study(study, whole)
    needed, rng, command, slowest = requests(url), random.Random(0), ["run", str(study)], 0.0
    for kill in range(KILLS):
        arguments = [sys.executable, "-m", "simworld", *command, "--db", str(broken)]
        process = subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
        next(line for line in process.stderr if "preparing" in line)
        # Some kills come while the stored past is played again, and the rest some way into new calls.
        target = requests(url) + (rng.randrange(needed // 40) if kill % 5 else 0)
        while requests(url) < target and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.random() * 0.1)
        assert process.poll() is None, "the run ended before the last kill"
        how, start = signal.SIGINT if kill % 4 == 3 else signal.SIGKILL, time.perf_counter()
        process.send_signal(how)
        said = process.communicate()[1]
        if how == signal.SIGINT:
            assert "simworld resume" in said and "Traceback" not in said, said
            slowest = max(slowest, time.perf_counter() - start)
        command = ["resume"]
    sw.resume(db=broken)
    expected, found = views(whole), views(broken)
    print("Views that differ:", [name for name in expected if expected[name] != found[name]] or "none")
    twice = requests(url) - 2 * needed
    print(f"{needed:,} calls needed and {twice} paid twice, of {KILLS * CONCURRENCY} that could be in flight")
    print(f"The slowest Ctrl-C took {slowest:.1f} s")
