"""Frames, search, the ready SQL, reruns and notebooks."""

import sqlite3
from contextlib import closing
from functools import partial

import nbformat
import pytest
from helpers import PETS, ROOT, SCALE, Fixed, Follower, personas, stored
from nbclient import NotebookClient
from server import Server

import simworld as sw

STORAGE = ROOT / "storage"


@pytest.fixture
def run():
    return sw.World(personas(12), Follower(0.9), seed=1).deliberate([SCALE, PETS], rounds=2)


def test_frames_narrow_by_arm_round_question_and_profile(run):
    found = run.answers(arm="Debate", round=range(1, 3), question="tax", party="left", age={"min": 24}, profiles=True)
    assert found[["round", "persona_id"]].to_numpy().tolist() == [[n, id] for n in (1, 2) for id in (4, 6, 8, 10)]
    assert set(found["party"]) == {"Left"}
    assert set(run.heard(party="Right")["listener_id"]) == {1, 3, 5, 7, 9, 11}
    assert len(run.answers(answer="agree")) == len(run.answers(answer="Agree")) > 0
    for wrong, hint in (
        ({"status": "fail"}, "'failed'"),
        ({"prty": "Left"}, "'party'"),
        ({"arm": "debat"}, "'debate'"),
        ({"party": "Lef"}, "'Left'"),
    ):
        with pytest.raises(sw.InputError, match=hint):
            run.answers(**wrong)


@pytest.mark.model
def test_search_goes_by_meaning(cli):
    class Says(Fixed):
        def text(self, batch):
            said = ["My rent doubled last year.", "Hospitals need more nurses.", "The buses are always late."]
            return [said[persona] for persona in batch.personas]

    world = sw.World(personas(3), Says())
    assert world.survey(sw.Question(id="why", text="Why?")).search("housing costs", 1)["persona_id"].tolist() == [0]
    world.deliberate(SCALE, rounds=1)
    rows = cli("search", "health care", "--most", 2, "--where", "arm=debate", "--where", "round=1", "--json").json
    assert [row["persona_id"] for row in rows][:1] == [1]
    assert rows[0]["similarity"] > rows[1]["similarity"]


def test_the_ready_queries_agree_with_the_frames(run):
    def ready(name):
        return sw.query((STORAGE / f"{name}.sql").read_text())

    wide = run.answers().pivot(index=["arm", "persona_id", "question_id"], columns="round", values="answer")
    changed = ready("changed_minds")
    assert len(changed) == (wide[0] != wide[1]).sum() + (wide[1] != wide[2]).sum() > 0
    assert (changed["heard"].str.count(r"\|") == 4).all()
    means = ready("opinion_by_round").query("question_id == 'tax' and arm == 'debate'")["mean"]
    assert means.tolist() == pytest.approx(
        run.answers(arm="debate", question="tax").groupby("round")["value"].mean(), abs=1e-3
    )
    assert len(ready("one_persona")) == len(run.answers(persona=0)) + len(run.heard(listener=0))
    assert ready("followed_remarks").eval("0 <= came_over <= disagreed <= 5").all()


def test_a_rerun_needs_only_the_database(toy, cli):
    first = sw.World(toy.people.sample(30), sw.Mind(toy), seed=4).deliberate(SCALE, rounds=2, rule="degroot")
    assert cli("rerun").status == 0
    assert (sw.load_run().id != first.id, stored(sw.load_run())) == (True, stored(first))
    assert stored(first.rerun(seed=5)) != stored(first)


@pytest.mark.slow
def test_a_notebook_runs_a_model_and_shows_tables_and_charts(server, toy):
    cells = [
        "import simworld as sw\ntoy = sw.read_survey('toy.yaml')\n"
        f"world = sw.World([{{'name': '<b>x</b>'}}] * 2, sw.Mind(**{server.model}))\n"
        "world.survey(toy.questions['tax'], name='<i>poll')",
        "world.sweep(toy.questions['tax'], {'seed': [1, 2]})",
        "sw.backtest(toy)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in cells])
    NotebookClient(notebook, timeout=200).execute()
    shown = [[each["data"] for each in cell.outputs if "data" in each] for cell in notebook.cells]
    for outputs in shown:
        assert any("<table" in each.get("text/html", "") for each in outputs)
        assert any("application/vnd.plotly.v1+json" in each for each in outputs)
    assert any("&lt;i&gt;poll" in each.get("text/html", "") for each in shown[0])


@pytest.mark.parametrize("path", sorted(STORAGE.glob("*.sql")), ids=lambda path: path.name)
def test_a_ready_query_takes_steps_in_proportion_to_the_run(path, sized):
    steps = []
    for db in sized:
        with closing(sqlite3.connect(db)) as connection:
            ticks = []
            connection.set_progress_handler(partial(ticks.append, 1), 100)
            connection.execute(path.read_text()).fetchall()
            steps.append(len(ticks) + 5)
    assert steps[1] < 8 * steps[0]


@pytest.fixture(scope="module")
def sized(tmp_path_factory):
    """The same deliberation with 18 personas and with 90."""
    paths = [tmp_path_factory.mktemp("sized") / "run.db" for _ in range(2)]
    with Server() as server:
        for size, db in zip((18, 90), paths, strict=True):
            sw.World(personas(size), sw.Mind(**server.model), db=db).deliberate(SCALE, rounds=1, arms=["debate"])
    return paths
