"""Which run or sweep an id or a name stands for."""

from pathlib import Path

import pytest
from helpers import SCALE

import simworld as sw


@pytest.fixture
def world(toy):
    return sw.World(toy.people.sample(4), sw.Mind(toy))


def meant(cli, name):
    """The id of what `show` takes this for. `resume` and `report` have to agree."""
    shown, resumed = (cli(command, name, "--json").json for command in ("show", "resume"))
    id = shown.get("sweep_id") or shown["run_id"]
    assert id == (resumed.get("sweep_id") or resumed["run_id"])
    assert cli("report", name, "-o", "report.html").status == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert {run for run in sw.runs()["run_id"] if run in page} == set(shown.get("runs", [id]))
    return id


@pytest.mark.slow
def test_a_name_means_the_newest_run_or_sweep_that_has_it(world, cli):
    world.survey(SCALE, name="tax")
    sweep = world.sweep(SCALE, {"seed": [1, 2]}, name="tax")
    assert meant(cli, "tax") == sweep.id
    run = world.survey(SCALE, name="tax")
    assert meant(cli, "tax") == run.id
    assert cli("show", "tax", "--by", "party").status == 0
    sw.delete_run(run.id)
    assert meant(cli, "tax") == sweep.id


@pytest.mark.slow
def test_an_id_means_its_own_whatever_is_named_like_it(world, cli):
    run, sweep = world.survey(SCALE), world.sweep(SCALE, {"seed": [1]})
    for id in (run.id, sweep.id):
        world.survey(SCALE, name=id)
        world.sweep(SCALE, {"seed": [1]}, name=id)
        assert meant(cli, id) == id
    assert cli("delete", run.id).status == 0
    assert run.id not in set(sw.runs()["run_id"])


def test_latest_is_a_run_even_if_a_sweep_has_that_name(world, cli):
    assert world.sweep(SCALE, {"seed": [1, 2]}, name="latest").runs[-1].id == meant(cli, "latest")
