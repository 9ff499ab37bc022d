import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import SCALE, Fixed, one, stored, write

import simworld as sw

STUDY = """\
name: toy-poll
seed: 1
population: {survey: toy.yaml, half: second}
mind:
  fit: {survey: toy.yaml, half: first}
compare_with: {survey: toy.yaml, half: second}
"""
QUESTION = "questions:\n  - {id: q, text: Why, options: [a, b]}\n"
PEOPLE = "population: {personas: [{age: 3}]}\n"
MIND = "mind: {model: 'hf:never-loaded'}\n"


@pytest.mark.slow
def test_run_then_list_show_query_export_and_report(toy, cli):
    result = cli("run", write("study.yaml", STUDY), "--db", "my.db", "--json")
    run_id = result.json["run_id"]
    assert (result.status, result.json["counts"]["ok"]) == (0, 900)
    assert run_id in result.err
    match = one(pd.DataFrame(result.json["scores"]), metric="tv", question="all", by="party", group="all")
    assert match.value < match.baseline / 2
    assert match.basis == "held-out people"
    assert [(row["run_id"], row["status"]) for row in cli("runs", "--db", "my.db", "--json").json] == [
        (run_id, "finished")
    ]
    assert cli("show", run_id, "--db", "my.db", "--json").json == result.json
    assert "a blind guess misses by" in cli("show", "toy-poll", "--db", "my.db").out
    assert cli("query", "SELECT count(*) AS n FROM v_answers", "--db", "my.db", "--json").json == [{"n": 900}]
    assert cli("export", run_id, "-o", "out/answers.csv", "--db", "my.db").status == 0
    assert len(pd.read_csv("out/answers.csv")) == 900
    assert cli("report", run_id, "-o", "report.html", "--db", "my.db").status == 0
    assert "a blind guess misses by" in Path("report.html").read_text()


def test_a_study_file_says_the_same_as_a_script(toy, monkeypatch, tmp_path):
    study = write("study.yaml", STUDY).resolve()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    past, fresh = toy.split(0.5, seed=1)
    assert stored(sw.run_study(study)) == stored(
        sw.World(fresh.people, sw.Mind(fit=past), seed=1).survey(toy.questions)
    )


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (PEOPLE + QUESTION + MIND + "sede: 1", "unknown key 'sede'. Did you mean 'seed'?"),
        (PEOPLE + QUESTION + "mind: {modle: x}", "line 4, mind: unknown key 'modle'"),
        (
            PEOPLE + MIND + "questions:\n  - {id: q, text: Why, options: [a]}",
            "line 4, questions[0]: question 'q' needs at least two",
        ),
        (PEOPLE + MIND + QUESTION + "  - {id: Q, text: How}", "line 5, questions[1]: duplicate question id 'Q'"),
        (MIND + "population: {survey: toy.yaml}\nquestions: [tax, tax]", "duplicate question id 'tax'"),
        (MIND + "population: {survey: toy.yaml}\nquestions: [taxx]", "Did you mean 'tax'?"),
        (MIND + "population: {survey: broken.yaml}", "broken.yaml, line 3, weight: toy.csv: there is no column 'ww'"),
        (MIND + "population: {survey: absent.yaml}", "absent.yaml: there is no such file"),
        (MIND + "population: {survey: toy.csv}", "simworld inspect"),
        (MIND + "population: {survey: toy.yaml, size: 0}", "population.size"),
        (MIND + QUESTION + "population: {personas: [{id: a}, {id: a}]}", "duplicate persona id 'a'"),
        (MIND + QUESTION + "population: {personas: []}", "there are no personas"),
        (MIND + QUESTION + "population: {size: 3}", "exactly one of"),
        (PEOPLE + QUESTION, "mind: this key is required"),
        (PEOPLE + QUESTION + "mind: {model: gpt}", "after hf:, openai:"),
        (PEOPLE + QUESTION + MIND + "deliberation: {arms: [debat]}", "deliberation.arms: the arm 'debat'"),
        (PEOPLE + QUESTION + MIND + "compare_with: toy.yaml", "compare_with: toy.yaml has none of the questions"),
        (PEOPLE + QUESTION + MIND + "evaluate: [mach]", "Did you mean 'match'?"),
        (PEOPLE + QUESTION + MIND + "seed: 1\nseed: 2", "line 6: the key 'seed' stands twice"),
        (PEOPLE + QUESTION + MIND + "seed: [", "not valid YAML"),
        ("", "found none"),
        ("a: " + "[" * 5000, "levels deep"),
        ("a: &a [*a]", "aliases expanded"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "aliases expanded",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_study_exits_2_naming_the_place_before_any_model_loads(toy, cli, monkeypatch, study, message):
    monkeypatch.setitem(sys.modules, "simworld.minds.backends.hf.backend", None)
    write("broken.yaml", Path("toy.yaml").read_text().replace("weight: w", "weight: ww"))
    result = cli("run", write("study.yaml", study))
    assert result.status == 2
    assert result.err.startswith("error: study.yaml")
    assert message in result.err
    assert not Path("simworld.db").exists()


def test_a_run_with_no_usable_answer_exits_1(server, cli):
    server.odds = lambda prompt: {"Sorry": 1}
    result = cli("run", write("study.yaml", f"{PEOPLE}{QUESTION}mind: {server.model}"))
    assert result.status == 1
    assert "no usable answer" in result.out
    assert cli("report", "-o", "report.html").status == 0


def test_init_never_overwrites(cli):
    assert cli("init", "mine").status == 0
    write("mine/study.yaml", "my work")
    assert cli("init", "mine").status == 2
    assert Path("mine/study.yaml").read_text() == "my work"


def test_another_packages_evaluator_and_mind_are_named_in_a_study(cli, monkeypatch, tmp_path):
    (tmp_path / "extra-1.dist-info").mkdir()
    write("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    write(
        "extra-1.dist-info/entry_points.txt",
        "[simworld.evaluators]\nscaled = extra:scaled\n[simworld.minds]\nfixed = helpers:Fixed\n",
    )
    write(
        "extra.py",
        "import pandas\ndef scaled(by): return lambda run: pandas.DataFrame([{'value': by * len(run.people)}])",
    )
    monkeypatch.syspath_prepend(tmp_path)
    study = f"{PEOPLE}{QUESTION}mind: {{plugin: {{fixed: {{q: [0, 1]}}}}}}\nevaluate: [{{scaled: {{by: 2.5}}}}]"
    result = cli("run", write("study.yaml", study), "--json").json
    assert [row["value"] for row in result["scores"]] == [2.5]
    assert [row["share"] for row in result["shares"]] == [0, 1]


def test_stored_text_cannot_drive_the_terminal(cli):
    sw.World([{"age": 1}], Fixed()).survey(SCALE, name="[bold]\x1b[2Jx")
    assert "[bold] [2Jx" in cli("runs").out


def test_show_by_a_field_gives_each_groups_interval(toy, cli):
    run = sw.World(toy.people, sw.Mind(toy)).survey(toy.questions["tax"])
    first = run.shares("party").iloc[0]
    assert (
        f"{100 * first.share:.0f} ({100 * first.low:.0f} to {100 * first.high:.0f})" in cli("show", "--by", "party").out
    )


def test_a_name_that_is_both_a_block_and_another_surveys_question_is_refused(toy, cli):
    write("main.yaml", Path("toy.yaml").read_text().replace("id: pet,", "id: pet, block: Q5,"))
    write(
        "pilot.yaml",
        {"data": "toy.csv", "questions": [{"id": "Q5", "column": "dogs", "text": "New?", "options": ["Yes", "No"]}]},
    )
    study = {"population": {"survey": "main.yaml"}, "questions": ["Q5"], "mind": {"fit": ["main.yaml", "pilot.yaml"]}}
    result = cli("run", write("study.yaml", study))
    assert (result.status, "both a question and the block" in result.err) == (2, True)
