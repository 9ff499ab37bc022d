import subprocess
import sys

import pytest


@pytest.mark.slow
def test_names_can_be_imported_from_the_public_modules():
    script = """
from simworld.datasets import gss_spending
from simworld.graphs import groups
from simworld.panel import select
from simworld.rules import DeGroot
import simworld as sw
assert (gss_spending, groups) == (sw.datasets.gss_spending, sw.graphs.groups)
assert (select, DeGroot) == (sw.panel.select, sw.rules.DeGroot)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
