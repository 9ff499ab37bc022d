import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import PETS, ROOT, SCALE, Fixed, one, personas, write
from persuadable import calibration_calls
from server import options_in

import simworld as sw

WHY = sw.Question(
    id="why", text="Why {pet}, and not {others}?", options=["Loyal", "Quiet"], ask_if={"pet": ["Dog", "Cat"]}
)


def test_skip_logic_follows_each_personas_own_answers():
    chained = sw.Question(
        id="more", text="More?", options=["Yes", "No"], ask_if={"why": "Loyal"}, skip_if={"party": "Left"}
    )
    either = chained.changed(id="either", ask_if=[{"pet": "Fish"}, {"age": {"max": 29}}], skip_if=[])
    run = sw.World(personas(200), Fixed()).survey([PETS, WHY, chained, either])
    answers = run.answers().pivot(index="persona_id", columns="question_id", values="answer")
    assert answers["why"].notna().equals(answers["pet"].isin(["Dog", "Cat"]))
    assert answers["more"].notna().equals((answers["why"] == "Loyal") & (answers.index % 2 == 1))
    assert answers["either"].notna().equals((answers["pet"] == "Fish") | (answers.index < 10))
    assert set(run.answers(question_id="why")["status"]) == {"ok", "skipped"}


def test_a_gate_that_is_not_asked_goes_by_the_recorded_answer(toy):
    asked = sw.World(toy.people, Fixed()).survey(WHY).answers()["status"] == "ok"
    assert asked.tolist() == toy.people.meets("pet", ["Dog", "Cat"]).tolist()


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([WHY, PETS], "depends on 'pet', which is not asked before it"),
        ([WHY], "no question or field 'pet'"),
        ([PETS, WHY.changed(ask_if={"pet": "Dgo"})], "no value 'Dgo'"),
    ],
)
def test_broken_skip_logic_is_refused(questions, message):
    with pytest.raises(sw.InputError, match=message):
        sw.World(personas(2), Fixed()).survey(questions)


def test_earlier_answers_are_piped_and_recalled(server):
    run = sw.World(personas(8), sw.Mind(**server.model)).survey([SCALE, PETS, WHY], recall=1)
    prompts = run.query("SELECT * FROM v_prompts WHERE question_id = 'why'")
    assert len(prompts)
    for row in prompts.itertuples():
        pet = one(run.answers(), persona_id=row.persona_id, question_id="pet").answer
        assert f"Why {pet}, and not {{others}}?" in row.prompt
        assert f"{PETS.text} {pet}" in row.prompt
        assert SCALE.text not in row.prompt


FORMS = {"plain": None, "loaded": {"text": {"tax": "Should the rich pay their share?"}}}


def test_a_wording_experiment_moves_a_grounded_mind_from_its_real_start(server, toy):
    server.odds = lambda prompt: {
        k: 4 if v == "Agree" and "rich" in prompt else 1 for k, v in options_in(prompt).items()
    }
    people = sw.Population.of([{"party": "Left"}] * 40)
    run = sw.World(people, sw.Mind(fit=toy, **server.model)).survey(SCALE, forms=FORMS)
    assert run.personas()["form"].value_counts().tolist() == [20, 20]
    start = one(sw.World(people, sw.Mind(fit=toy)).survey(SCALE).shares(), option="Agree").share
    assert one(run.shares(by="form"), group="plain", option="Agree").share == pytest.approx(start)
    effect = one(run.evaluate(), metric="form_effect", option="Agree").value
    assert start + effect == pytest.approx(4 * start / (3 * start + 1))


def test_an_order_experiment_changes_what_is_recalled_and_shown(server):
    forms = {"a": {}, "b": {"order": ["pet", "tax"], "reverse": "tax"}}
    run = sw.World(personas(4), sw.Mind(**server.model)).survey([SCALE, PETS], forms=forms, recall=5)
    prompts = run.query("SELECT * FROM v_prompts WHERE question_id = 'tax'").merge(run.personas())
    assert len(prompts) == 4
    for row in prompts.itertuples():
        assert (PETS.text in row.prompt) == ("A. Agree" in row.prompt) == (row.form == "b")


def test_an_experiment_with_no_language_model_is_refused(toy):
    with pytest.raises(sw.InputError, match="experiment needs a language model"):
        sw.World(toy.people, sw.Mind(fit=toy)).survey(SCALE, forms=FORMS)


def test_the_pretest_table(cli):
    skewed = SCALE.changed(id="skewed", options=["Low", "Middle", "High", "Don't know"])
    never = SCALE.changed(id="never", ask_if={"pet": "Fish", "why": "Loyal"})
    sw.World(personas(400), Fixed(skewed=[0, 0.1, 0.7, 0.2])).survey([PETS, WHY, skewed, never])
    table = pd.DataFrame(cli("pretest", "--json").json).set_index("question")
    assert table["base"]["why"] == pytest.approx(0.5, abs=0.08)
    assert table.loc["skewed", ["dont_know", "last_end"]].tolist() == pytest.approx([0.2, 0.875])
    assert table["flags"].tolist() == ["", "", "many don't know; ceiling at the last option", "nobody reaches it"]


SHARES = {
    "shares.yaml": "n: 400\nshares:\n- {question: tax, shares: {Agree: 50%, disagree: 30%, Unsure: 20%}}\n"
    "- {question: tax, group: {party: left}, shares: {Agree: 0.8, Disagree: 0.1, Unsure: 0.1}}",
    "shares.csv": "Question;Party;Option;Share;N\n"
    "tax;All;Agree;50;400\ntax;All;Disagree;30;400\ntax;All;Unsure;20;400\n"
    "tax;Left;Agree;0,8;\ntax;Left;Disagree;0,1;\ntax;Left;Unsure;0,1;\n",
}


def study_against(name):
    mind = {"fit": "toy.yaml"}
    return write(
        "study.yaml", {"population": {"survey": "toy.yaml"}, "mind": mind, "questions": ["tax"], "compare_with": name}
    )


@pytest.mark.parametrize("name", SHARES)
def test_published_shares_as_the_real_data(toy, name):
    real = sw.read_shares(write(name, SHARES[name]))
    scores = sw.World(personas(4), Fixed(tax=[0.3, 0.2, 0.5])).survey(SCALE, compare_with=real).evaluate()
    topline, left = (
        one(scores, metric="tv", question="tax", by=""),
        one(scores, metric="tv", question="tax", group="Left"),
    )
    assert (topline.value, left.value) == pytest.approx((0, 0.3))
    assert 0.02 < topline.floor < 0.04
    assert pd.isna(left.low)
    assert len(sw.run_study(study_against(name)).evaluate().query("group == 'Left'"))


@pytest.mark.parametrize(
    ("old", "new", "message"), [("50%", "5%", "add up to 55"), ("Unsure: 20", "Maybe: 20", "no option 'Maybe'")]
)
def test_bad_published_shares(toy, old, new, message):
    write("shares.yaml", SHARES["shares.yaml"].replace(old, new))
    with pytest.raises(sw.InputError, match=message):
        sw.run_study(study_against("shares.yaml"))


KOREAN = ROOT / "agents" / "templates" / "korean.yaml"


@pytest.mark.model
@pytest.mark.parametrize("has_logprobs", [True, False])
def test_a_korean_study_goes_from_export_to_report_with_no_english_in_its_prompts(server, cli, tmp_path, has_logprobs):
    rows = [f"{['남성', '여성'][n % 2]},{20 + n},{['찬성', '반대', '모름'][n % 3]}" for n in range(30)]
    (tmp_path / "조사.csv").write_bytes("\n".join(["성별,나이,기본소득에 찬성하십니까?", *rows]).encode("cp949"))
    assert cli("inspect", "조사.csv", "--encoding", "cp949", "--json").json["columns"][0]["counts"] == {
        "남성": 15,
        "여성": 15,
    }
    known = {"id": "기본소득", "column": "기본소득에 찬성하십니까?", "text": "기본소득에 찬성하십니까?"}
    known |= {"options": ["반대", "찬성", "모름"], "ordered": True, "off_scale": "모름"}
    profile = {"성별": "성별", "나이": {"bands": [30, 40]}}
    write("survey.yaml", {"data": "조사.csv", "encoding": "cp949", "profile": profile, "questions": [known]})
    new = [
        {"id": "매체", "text": "무엇을 보십니까?", "type": "multi", "options": ["신문", "방송"]},
        {"id": "순위", "text": "순위를 매기십시오.", "type": "ranking", "options": ["복지", "국방"]},
        {"id": "시간", "text": "몇 시간입니까?", "type": "numeric", "min": 0, "max": 24},
        {"id": "이유", "text": "왜 {기본소득}입니까?"},
    ]
    study = {
        "language": "ko",
        "context": {"place": "서울", "date": "2026년"},
        "recall": 2,
        "compare_with": "survey.yaml",
    }
    study |= {
        "population": {"survey": "survey.yaml", "size": 6},
        "questions": ["기본소득", *new],
        "deliberation": {"rounds": 1},
    }
    server.has_logprobs = has_logprobs
    server.reply = lambda body, reply=server.reply: (
        reply(body) if options_in(body["messages"][-1]["content"]) else ("필요합니다.", None)
    )
    mind = {"fit": "survey.yaml", "templates": str(KOREAN), **server.model}
    result = cli("run", write("study.yaml", study | {"mind": mind}), "--json")
    assert (result.status, result.json["counts"]["failed"]) == (0, 0)
    prompts = set(server.prompts) - set(calibration_calls(server))  # a model is measured apart from any study
    assert all("서울, 2026년" in prompt for prompt in prompts)
    assert [word for prompt in prompts for word in re.findall("[A-Za-z]{2,}", prompt)] == []
    assert any("judge knows only English" in note for note in result.json["notes"])
    assert cli("report", "-o", "보고서.html").status == 0
    assert "기본소득에 찬성하십니까?" in Path("보고서.html").read_text(encoding="utf-8")


def test_english_templates_warn_in_another_language(server):
    run = sw.World(personas(1), sw.Mind(**server.model), language="fr").survey(SCALE)
    assert "are in English" in run.notes[0]
    assert "language: fr" in server.prompts[0]
