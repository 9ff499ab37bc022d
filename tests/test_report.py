import os
import re
import shutil
import subprocess

import pytest
from helpers import SCALE, Fixed

import simworld as sw

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b>"


def in_browser(path):
    """The page as Chromium has it once its scripts have run, and what they wrote to the console."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --user-data-dir=profile --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    done = subprocess.run(
        ["chromium", *flags.split(), path.resolve().as_uri()], capture_output=True, text=True, timeout=120
    )
    page = re.sub(r"<script\b.*?</script>", "", done.stdout, flags=re.DOTALL)
    return page, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


def test_a_surveys_plots_are_drawn_offline(toy):
    run = sw.World(toy.people, sw.Mind(fit=toy)).survey(toy.questions, compare_with=toy)
    page, console = in_browser(run.report("report.html"))
    assert (console, page.count('class="figure js-plotly-plot"')) == ([], 1 + 3)
    assert "in-sample" in page


def test_markup_from_users_and_models_shows_as_text():
    class Says(Fixed):
        def text(self, batch):
            return [MARKUP] * len(batch)

    questions = [SCALE.changed(text=MARKUP, options=["<b>bold</b>", "y", MARKUP]), sw.Question(id="why", text="Why?")]
    run = sw.World([{"name": MARKUP}] * 2, Says()).deliberate(questions, rounds=1, name=MARKUP)
    page, console = in_browser(run.report("report.html", run.evaluate(sw.Drift(speech=False))))
    outside_attributes = re.sub(r'="[^"]*"', "", page)
    assert (console, "<img" in outside_attributes, "<b>" in outside_attributes) == ([], False, False)
    assert ">&lt;b&gt;bold&lt;/b&gt;</text>" in page
    assert page.count('class="figure js-plotly-plot"') == 2 + 1
