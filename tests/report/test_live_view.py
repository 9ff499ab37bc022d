"""The live view, served by Solara on loopback and stepped in a real browser."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from helpers import ROOT, write

import simworld as sw

playwright = pytest.importorskip("playwright.sync_api")

APP = f"""
import sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from helpers import SCALE, Follower, personas
import simworld as sw
import simworld.viz

class Rude(Follower):
    def text(self, batch):
        return [f"<b>I</b> say {{batch.options[stance]}}." for stance in batch.stances]

model = sw.World(personas(6), Rude(), graph=sw.graphs.groups(3)).start(SCALE, rounds=2)
page = simworld.viz.page(model)
"""


@pytest.fixture
def address():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # `solara run` would ask PyPI for its latest version, so its app is served directly.
    command = [sys.executable, "-m", "uvicorn", "solara.server.starlette:app", "--host", "127.0.0.1", f"--port={port}"]
    settings = {"SOLARA_APP": str(write("app.py", APP)), "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "False"}
    with subprocess.Popen(command, env=os.environ | settings | {"SOLARA_ASSETS_PROXY": "True"}) as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
        process.kill()


@pytest.mark.browser
def test_stepping_shows_the_graph_the_opinions_and_the_talk(address):
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(60_000)
        page.route("**/*", lambda route: route.continue_() if route.request.url.startswith(address) else route.abort())
        page.goto(address)
        page.get_by_text("Round 0 of run").wait_for()
        chart, step = page.locator("img.widget-image"), page.get_by_role("button", name="Step")
        before = chart.screenshot()
        step.click()
        page.get_by_text("Round 1 of run").wait_for()
        run = sw.load_run()
        for remark in run.utterances(round=1).itertuples():
            page.get_by_text(f"{remark.persona_name} (group {remark.group}): {remark.text}").wait_for()
        assert (len(run.utterances()), page.locator("b:text-is('I')").count()) == (6, 0)
        assert chart.screenshot() != before
        step.click()
        page.get_by_text("Round 2 of run").wait_for()
        playwright.expect(step).to_be_disabled()
        assert run.status == "finished"
        page.screenshot(path="live.png")
        page.get_by_role("button", name="Reset").click()
        page.get_by_text("Round 0 of run").wait_for()
        assert sw.load_run().id != run.id
