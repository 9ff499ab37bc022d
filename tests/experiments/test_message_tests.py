"""Message tests, vignettes, wording effects and their intervals."""

import numpy as np
import pandas as pd
import pytest
from helpers import PETS, SCALE, one, write
from persuadable import AGREEMENT, PARTIES, START, TOLLS, persuadable, started

import simworld as sw

MESSAGES = {"weak": "pro", "strong": "pro " * 8, "middling": "pro " * 4, "backfires": "con con"}
MEASURED = {"message_error": {"shared": 0.02, "own": 0.01}, "wording_error": {"shared": 0, "own": 0.05}}
VOTE = sw.Question(id="vote", text="Do you back the plan?", options=["Yes", "No"])


@pytest.fixture
def world(server):
    server.odds = persuadable()
    return sw.World(PARTIES, started(server, calibration=MEASURED))


def by_arm(test, column="value", group="all"):
    return test.effects[test.effects["group"] == group].set_index("arm")[column]


def test_messages_are_ranked_with_the_chance_that_each_is_best(world):
    test = world.message_test(TOLLS, MESSAGES)
    assert test.table()["message"].tolist() == ["strong", "middling", "weak", "backfires"]
    assert by_arm(test).to_numpy() == pytest.approx([0.112, 0.057, 0.014, -0.029], abs=0.002)
    assert by_arm(test, "level")["strong"] == pytest.approx(0.612, abs=0.002)
    assert by_arm(test, "chance_best")["strong"] > 0.99
    assert "“strong” has the largest effect on the move towards “Strongly agree”: +11." in test.findings[0]
    assert sw.TextExperiment(sw.load_run()).table().equals(test.table())
    assert "“strong” has the largest effect" in test.run.report("test.html").read_text()
    alike = world.message_test(TOLLS, ["pro one", "pro two"])
    assert by_arm(alike, "chance_best").tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    assert by_arm(alike, "rank").tolist() == [1, 1] and "does not settle" in alike.findings[1]


def test_the_best_message_does_not_depend_on_the_order_of_the_options(server):
    server.odds = persuadable()
    world = sw.World(PARTIES, started(server, VOTE, {"Yes": 0.5, "No": 0.5}))
    test = world.message_test(VOTE, MESSAGES)
    assert by_arm(test).idxmax() == "strong" and set(test.effects["outcome"]) == {"the move towards “Yes”"}
    assert by_arm(world.message_test(VOTE, MESSAGES, goal="no")).idxmax() == "backfires"


def test_a_list_of_goals_is_their_share(world):
    test = world.message_test(TOLLS, MESSAGES, goal=AGREEMENT[3:])
    last = test.run.shares().query("round == 1 and option in @AGREEMENT[3:]").groupby("arm")["share"].sum()
    assert by_arm(test)["strong"] == pytest.approx(last["strong"] - last["control"])


def test_opposite_effects_in_two_groups_are_shown(server):
    server.odds = persuadable(against="Right")
    test = sw.World(PARTIES, started(server)).message_test(TOLLS, {"m": "pro " * 5}, goal=AGREEMENT[-1], by="PARTY")
    assert test.effects.set_index("group")["value"].to_dict() == pytest.approx(
        {"all": 0, "Left": 0.071, "Right": -0.071}, abs=0.001
    )
    assert list(test.table()) == ["message", "everyone", "party: Left", "party: Right"]


def test_intervals_do_not_shrink_to_nothing_and_say_what_they_hold(server):
    server.odds = persuadable()
    people = sw.Population.of(PARTIES).sample(2000)
    measured = sw.World(people, started(server, calibration=MEASURED)).message_test(TOLLS, {"m": "pro " * 5})
    row = measured.effects.iloc[0]
    assert row["high"] - row["value"] == pytest.approx(1.96 * np.hypot(0.02, 0.01), abs=0.001)
    assert "with its measured error" in row["basis"]
    for settings in ({}, {"calibration": MEASURED | {"model": "openai:another"}}):
        unknown = sw.World(PARTIES, started(server, **settings)).message_test(TOLLS, {"m": "pro " * 5})
        row = unknown.effects.iloc[0]
        assert row["high"] - row["value"] > 0.1 and "has not been measured" in row["basis"]
        assert "has not been measured against real experiments" in unknown.notes[0]
    huge = sw.World(PARTIES, started(server, influence=1)).message_test(TOLLS, {"m": "pro " * 5}).effects.iloc[0]
    assert huge["value"] > 0.25 and huge["low"] < 0.071


def test_a_control_with_a_text_cancels_the_error_that_texts_share(world):
    row = world.message_test(TOLLS, {"m": "pro " * 5, "Control": "pro " * 4}).effects.iloc[0]
    assert row["value"] == pytest.approx(0.071 - 0.057, abs=0.001)
    assert row["high"] - row["value"] == pytest.approx(1.96 * 0.01 * 2**0.5, abs=0.001)


def respondents(means, size, seed=0):
    rng = np.random.default_rng(seed)
    rows = [(name, AGREEMENT[each]) for name, mean in means.items() for each in rng.binomial(4, mean, size)]
    return pd.DataFrame(rows, columns=["message", "answer"])


def test_a_real_experiment_corrects_the_effects_by_as_much_as_its_size_earns(server):
    server.odds = persuadable()
    test = sw.World(PARTIES, started(server)).message_test(TOLLS, MESSAGES, by="party")
    calls, truth = len(server.requests), {"control": 0.5, "strong": 0.5, "weak": 0.58}
    small, large = (test.corrected(respondents(truth, size)) for size in (10, 20_000))
    assert by_arm(large)[["strong", "weak"]].tolist() == pytest.approx([0, 0.08], abs=0.01)
    assert by_arm(large, group="Left")["weak"] == pytest.approx(0.08, abs=0.01)
    assert abs(by_arm(small)["strong"] - by_arm(test)["strong"]) < abs(by_arm(large)["strong"] - by_arm(test)["strong"])
    widths = [(by_arm(each, "high") - by_arm(each, "low"))["strong"] for each in (test, small, large)]
    assert widths == sorted(widths, reverse=True) and widths[-1] < 0.015
    assert by_arm(large, "simulated")["strong"] == by_arm(test)["strong"]
    assert "corrected by a real experiment on 60,000 people" in large.effects["basis"].iloc[0]
    assert len(server.requests) == calls


def test_what_the_model_misses_in_one_message_corrects_the_untested_ones(world):
    test = world.message_test(TOLLS, MESSAGES, goal=AGREEMENT[-1])
    moved = by_arm(test.corrected(pd.DataFrame({"message": ["strong"], "effect": [8.2], "se": [0.1]}))) - by_arm(test)
    assert moved[["strong", "middling", "backfires"]].tolist() == pytest.approx([-0.03, -0.024, 0.024], abs=0.002)


def test_real_results_win_over_a_model_that_they_refute(world):
    test = world.message_test(TOLLS, MESSAGES, goal=AGREEMENT[-1])
    corrected = test.corrected(pd.DataFrame({"message": ["strong"], "effect": [-10], "se": [3]}))
    assert by_arm(corrected, "low")["strong"] < -0.1 < by_arm(corrected, "high")["strong"]
    assert any("further off than the model's error allows" in note for note in corrected.notes)


def test_corrected_intervals_hold_the_truth_as_often_as_they_say(world):
    test, rng, held = world.message_test(TOLLS, {"a": "pro " * 5, "b": "pro pro"}), np.random.default_rng(1), []
    for seed in range(40):
        truth = by_arm(test) + rng.normal(0, 0.02) + rng.normal(0, 0.01, 2)
        found = test.corrected(respondents({"control": 0.5, "a": 0.5 + truth["a"]}, 300, seed))
        held += (
            (by_arm(found, "low") < truth[by_arm(found).index]) & (truth[by_arm(found).index] < by_arm(found, "high"))
        ).tolist()
    assert 0.87 < np.mean(held) <= 1


def test_real_results_as_people_save_them(world, tmp_path):
    test = world.message_test(TOLLS, MESSAGES, goal=AGREEMENT[-1])
    clean = by_arm(test.corrected(write(tmp_path / "a.csv", "message,effect,se\nstrong,4.5,1.5\nweak,-2.5,2\n")))
    messy = write(tmp_path / "b.csv", "Our pilot\n\nCondition;Effect;SE\nControl;;\nSTRONG ;4,5;1,5\n\nWeak;−2,5;2\n")
    assert by_arm(test.corrected(messy)).equals(clean)
    shares = write(tmp_path / "c.csv", "message,effect,se\nstrong,0.045,0.015\nweak,-0.025,0.02\n")
    assert by_arm(test.corrected(shares, scale=1)).to_numpy() == pytest.approx(clean.to_numpy())
    for text, problem in [
        (shares.read_text(), "Give `scale`"),
        ("message,effect,se\nstrung,4,2\n", "row 2.*'strung'"),
        ("message,effect,se\nstrong,4,0\n", "must be above 0"),
        ("message,effect,se\nstrong,4,2\nStrong,5,2\n", "two rows"),
        ("message,effect,se\ncontrol,50,2\nweak,55,2\n", "the control has an `effect`"),
        ("message,effect,se\ncontrol,,\n", "no message but the control"),
        ("message,answer\ncontrol,Agree\nstrong,7\n", "not an option: '7'"),
        ("message,answer\nweak,Agree\nstrong,Agree\n", "needs answers from the group 'control'"),
        ("message,mean\nweak,3\n", "needs the column `answer`"),
    ]:
        with pytest.raises(sw.InputError, match=problem):
            test.corrected(write(tmp_path / "bad.csv", text))
    with pytest.raises(sw.InputError, match="give `goal`"):
        world.message_test(TOLLS, MESSAGES).corrected(messy)


@pytest.mark.parametrize(
    ("question", "messages", "more", "problem"),
    [
        (TOLLS, {"control": "x"}, {}, "at least one message"),
        (TOLLS, {"a": "x", "A ": "y"}, {}, "two messages are named"),
        (TOLLS, {"a": " "}, {}, "has no text"),
        (TOLLS, "Tolls pay for roads. They are fair.", {}, "takes texts by name"),
        (TOLLS, {"a": "x"}, {"by": "prty"}, "party"),
        (TOLLS, {"a": "x"}, {"goal": "Yes"}, "Yes"),
        (PETS, {"a": "x"}, {}, "name the one that counts"),
        ([TOLLS], {"a": "x"}, {}, "takes one Question"),
    ],
)
def test_a_wrong_test_is_refused_before_any_call(world, server, question, messages, more, problem):
    with pytest.raises(sw.InputError, match=problem):
        world.message_test(question, messages, **more)
    assert not server.requests


def test_a_message_whose_answers_failed_has_no_effect_and_no_rank(world, server):
    server.says = lambda prompt: "I would rather not." if "awful" in prompt else None
    server.has_logprobs = False
    test = world.message_test(TOLLS, {"good": "pro pro", "bad": "awful"})
    assert test.table()["message"].tolist() == ["good"]
    assert any("have no usable answer in 'bad'" in note for note in test.notes)


def test_a_message_that_one_party_did_not_answer_is_not_ranked_on_the_other(server):
    server.odds = persuadable(against="Right")
    server.fault = lambda body: "Right" in str(body) and "awful" in str(body) and (400, "filtered", {})
    world = sw.World(PARTIES, started(server))
    test = world.message_test(TOLLS, {"a": "pro pro", "b": "pro pro awful"}, goal=AGREEMENT[-1])
    assert by_arm(test).to_dict() == pytest.approx({"a": 0}, abs=1e-6)
    study = world.vignettes(TOLLS, "{tone} {kind}", {"tone": ["flat", "pro pro"], "kind": ["good", "fine", "awful"]})
    assert study.effects.set_index("option")["value"].to_dict() == pytest.approx({"pro pro": 0, "fine": 0}, abs=1e-6)
    assert study.findings[0].startswith("No attribute has any effect")


def test_those_who_do_not_know_do_not_count_towards_the_mean(server):
    server.odds = persuadable(against="Right")
    question = VOTE.changed(options=["Yes", "No", "Don't know"])
    lines = [
        {
            "question": "vote",
            "text": VOTE.text,
            "group": group,
            "shares": dict(zip(question.options, shares, strict=True)),
        }
        for group, shares in (({}, [27, 27, 46]), (PARTIES[0], [5, 5, 90]), (PARTIES[1], [49, 49, 2]))
    ]
    world = sw.World(PARTIES, sw.Mind(sw.read_shares({"shares": lines}), **server.model))
    test = world.message_test(question, {"m": "pro " * 5}, goal="Yes")
    yes, no, _ = test.run.shares().query("arm == 'm' and round == 1")["share"]
    assert by_arm(test)["m"] == pytest.approx(yes / (yes + no) - 0.5, abs=0.001) and by_arm(test)["m"] < -0.1
    assert "leaving out “Don't know”" in test.findings[0]


def test_a_real_effect_is_not_cut_to_fit_a_wrong_start(server):
    server.odds = persuadable()
    test = sw.World(PARTIES, started(server, VOTE, {"Yes": 95, "No": 5})).message_test(VOTE, {"m": "pro"}, goal="Yes")
    counts = {("control", "Yes"): 3000, ("control", "No"): 2000, ("m", "Yes"): 4000, ("m", "No"): 1000}
    corrected = test.corrected(
        pd.DataFrame([x for x, n in counts.items() for _ in range(n)], columns=["message", "answer"])
    )
    assert by_arm(corrected)["m"] == pytest.approx(0.2, abs=0.01)
    assert any("stands at 60 in 100, and the simulated one at 95" in note for note in corrected.notes)
    with pytest.raises(sw.InputError, match="corrected already"):
        corrected.corrected(pd.DataFrame({"message": ["m"], "effect": [5], "se": [3]}))


def test_messages_may_be_a_frame_or_a_series(world):
    frame = pd.DataFrame({"Name": list(MESSAGES), "Text": list(MESSAGES.values())})
    for messages in (frame, pd.Series(MESSAGES)):
        assert world.message_test(TOLLS, messages).table().equals(world.message_test(TOLLS, MESSAGES).table())


def test_with_no_real_answers_the_start_is_forecast_and_the_movement_calibrated(server):
    server.odds = persuadable()
    server.forecast = lambda prompt, group: dict(zip("ABCDE", START.values(), strict=True))
    test = sw.World(PARTIES, sw.Mind(**server.model)).message_test(TOLLS, {"m": "pro " * 5})
    assert 0.06 < by_arm(test)["m"] < 0.09


ATTRIBUTES = {"tone": ["flat", "pro pro", "con"], "Age": [25, 60]}


def test_each_attribute_of_a_vignette_has_its_marginal_effect(world, server):
    study = world.vignettes(TOLLS, "She is {age} and sounds { tone }.", ATTRIBUTES, by="party")
    assert len(study.run.plan.arms) == 6 and any("She is 60 and sounds pro pro." in each for each in server.prompts)
    effects = study.effects.query("group == 'all'").set_index("option")
    assert effects["value"].to_dict() == pytest.approx({"pro pro": 0.029, "con": -0.014, "60": 0}, abs=0.001)
    assert effects["baseline_name"].tolist() == ["flat", "flat", "25"]
    assert study.findings[0].startswith("The attribute that matters most is tone: “pro pro” in place of “flat”")
    assert study.table()["against"].tolist() == ["flat", "flat", "25"]


def test_a_large_factorial_is_sampled(world):
    attributes = {f"a{n}": ["x", "y", "z"] for n in range(20)} | {"tone": ["flat", "pro pro"]}
    study = world.vignettes(TOLLS, " ".join(f"{{{name}}}" for name in attributes), attributes, versions=45)
    values = study.effects.set_index(["attribute", "option"])["value"]
    assert len(study.run.plan.arms) == 45 and values.pop(("tone", "pro pro")) == pytest.approx(0.029, abs=0.001)
    assert values.abs().max() < 1e-6


@pytest.mark.parametrize(
    ("text", "attributes", "more", "problem"),
    [
        ("{tone} {agee}", ATTRIBUTES, {}, "agee"),
        ("{tone}", ATTRIBUTES, {}, "no place for the attribute 'Age'"),
        ("{tone}", {"tone": "flat"}, {}, "at least two different levels"),
        ("{tone} {age}", ATTRIBUTES, {"versions": 3}, "need from 5"),
    ],
)
def test_a_wrong_vignette_is_refused(world, text, attributes, more, problem):
    with pytest.raises(sw.InputError, match=problem):
        world.vignettes(TOLLS, text, attributes, **more)


def test_a_wording_effect_is_given_by_group_with_the_models_error(server):
    server.odds = persuadable(1.5, against="Right")
    mind = started(server, VOTE, {"Yes": 0.5, "No": 0.5}, influence=1, calibration=MEASURED)
    world = sw.World(sw.Population.of(PARTIES).sample(2000), mind)
    run = world.survey(VOTE, forms={"a": {}, "b": {"text": {"vote": "Are you pro the plan?"}}})
    scores = run.evaluate(sw.FormEffect(by="party")).query("option == 'Yes'").set_index("group")
    assert scores["value"].to_dict() == pytest.approx({"b": 0, "Left": 0.318, "Right": -0.318}, abs=0.03)
    assert (scores["high"] - scores["value"]).tolist() == pytest.approx([0.098] * 3, abs=0.005)
    by_party = world.survey(VOTE, forms=run.plan.model_dump()["forms"], evaluate=[{"forms": {"by": "party"}}])
    audit = sw.audit(by_party, "form_effect", {"option": "Yes", "group": "Right"}, vary=["seed"])
    assert audit.table["value"].tolist() == pytest.approx([-0.318] * 3, abs=0.001)
    alone = one(run.evaluate(sw.FormEffect(model_error=False)), option="Yes")
    assert alone["high"] - alone["value"] < 0.03
    reversed_ = world.survey(VOTE, forms={"a": {}, "b": {"reverse": "vote"}}).evaluate(sw.FormEffect())
    assert "has not been measured" in reversed_["basis"].iloc[0]


def test_a_topline_that_a_model_moved_is_not_called_real_answers(server, toy):
    world = sw.World(toy.people.sample(20), sw.Mind(toy, **server.model), local_models=False)
    run = world.survey([SCALE, PETS], forms={"a": {}, "b": {"text": {"tax": "Should we pay more?"}}})
    stored = run.query("SELECT DISTINCT question_id, basis FROM v_questions WHERE run_id = :run_id").to_numpy()
    for bases in (run.basis, run.shares().set_index("question")["basis"].to_dict(), dict(stored)):
        assert "real answers" not in bases["tax"] and "600 real answers" in bases["pet"]
    talked = world.deliberate(SCALE, rounds=1, arms=["debate"]).shares().set_index("round")["basis"].to_dict()
    assert talked == {0: "600 real answers", 1: "what the model made of the start"}


def test_the_commands(server, cli, tmp_path):
    server.odds = persuadable()
    shares = write(tmp_path / "poll.yaml", {"shares": [{"question": "q", "text": TOLLS.text, "shares": START}]})
    asked = [TOLLS.text, "--options", ",".join(AGREEMENT), "--fit", shares, "--model", "openai:test"]
    asked += ["--base-url", server.model["base_url"], "--by", "party"]
    texts = write(tmp_path / "texts.csv", 'Name;Text\nweak;pro\nstrong;"pro pro; pro pro pro"\n')
    found = cli("messages", *asked, "--from", texts, "--json").json
    assert [row["arm"] for row in found["effects"][:2]] == ["strong", "weak"]
    assert found["effects"][0]["value"] == pytest.approx(0.071, abs=0.001)
    shown = cli("messages", *asked, "--message", "weak=pro", "--message", "strong=pro pro pro pro pro").out
    assert "+7.1 (" in shown and "party: Democrat" in shown and "chance best" in shown
    real = write(tmp_path / "real.csv", "message,effect,se\nweak,15,0.5\n")
    corrected = cli("messages", "--run", found["run_id"], "--real", real, "--goal", "strongly agree", "--json").json
    assert corrected["effects"][0]["arm"] == "weak"
    assert "twice" in cli("messages", *asked, "--message", "a=x", "--message", "a=y").err
    shown = cli("vignettes", *asked, "--text", "It is {tone}.", "--attribute", "tone=flat,pro pro").out
    assert "+2.9 (" in shown
