"""Backtests on the real effects of messages and of wordings."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import write
from persuadable import PARTIES, TOLLS, persuadable, started
from scipy import special

import simworld as sw
from simworld.validation.effect_scores import model_error


def experiments(times=0.5, count=6, each=5, noise=1.0, seed=0):
    """Real effects are `times` those of the calibrated scripted model, which are 1.43 points for each "pro"."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        for pros in rng.permutation(9)[:each]:
            text = f"{'pro ' * pros}{'la ' * rng.integers(1, 200)}"
            rows.append(
                (f"issue {number}", f"Plan {number} is good", text, 1.43 * pros * times + rng.normal(0, noise), 1)
            )
    return pd.DataFrame(rows, columns=["issue", "stance", "text", "effect", "se"])


def test_predicted_effects_are_scored_beside_the_simple_predictions(server):
    server.odds = persuadable()
    result = sw.backtest_experiments(experiments(), **server.model)
    own, rescaled = result.table.iloc[0], result.table.iloc[1]
    assert own["correlation"] > 0.8 and own["within_correlation"] > 0.8
    assert own["slope"] == pytest.approx(0.5, abs=0.1) and own["size"] == pytest.approx(2, abs=0.3)
    assert rescaled["size"] == pytest.approx(1, abs=0.1) and rescaled["coverage"] > 0.88
    errors = result.table["error"]
    assert rescaled["error"] < 0.005 < errors["the average effect"] < errors["no effect"]
    assert abs(result.table.loc["message length", "within_correlation"]) < 0.5
    assert result.scores.query("metric == 'slope'")["low"].notna().all()

    assert result.calibration.effect == pytest.approx(0.071 / 2, abs=0.004)
    test = sw.World(PARTIES, started(server, calibration=result.calibration)).message_test(TOLLS, ["pro " * 5])
    assert test.effects["value"].item() == pytest.approx(result.calibration.effect, abs=0.001)
    assert "on 30 real effects of messages, in 6 experiments" in test.notes[0]
    for change in ({"mind.influence": 1}, {"mind.calibration.effect": 0.2}):
        assert "has not been measured" in sw.TextExperiment(test.run.rerun(change)).notes[0]


def test_messages_for_both_sides_and_a_model_that_has_them_backwards(server):
    server.odds = persuadable()
    table = experiments(times=1, noise=0)
    table = pd.concat([table, table.assign(text=table["text"].str.replace("pro", "con"), effect=-table["effect"])])
    assert sw.backtest_experiments(table, **server.model).table["size"].iloc[0] == pytest.approx(1, abs=0.05)
    backwards = sw.backtest_experiments(table.assign(effect=-table["effect"]), **server.model)
    assert backwards.calibration.effect is None and any("cannot rescale it" in each for each in backwards.notes)
    assert sw.backtest_experiments(table.head(3), **server.model, method_version=3).calibration.effect is None


@pytest.mark.parametrize(("count", "each"), [(3, 3), (8, 1), (8, 10)])
def test_an_error_from_few_noisy_experiments_still_covers_new_ones(count, each):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        misses = np.repeat(rng.normal(0, 0.03, count), each) + rng.normal(0, np.hypot(0.045, 0.05), count * each)
        rows = {"experiment": np.repeat(range(count), each), "real": misses, "predicted": 0, "se": 0.05, "stretch": 1}
        error = model_error(pd.DataFrame(rows))
        covered.append(special.erf(1.96 * np.hypot(error.shared, error.own) / np.hypot(0.03, 0.045) / 2**0.5))
    assert 0.92 < np.mean(covered) < 0.995


def test_a_model_that_knows_nothing_does_not_beat_the_average(server):
    server.odds = persuadable()
    table = experiments().assign(effect=np.random.default_rng(1).normal(7, 3, 30))
    result = sw.backtest_experiments(table, **server.model)
    assert result.table["error"].idxmin() == "the average effect"
    error = result.calibration.message_error
    assert 0.03 < np.hypot(error.shared, error.own) < 0.06


def test_people_start_where_the_real_control_group_stood(server):
    server.odds = persuadable()
    result = sw.backtest_experiments(experiments(count=1).assign(control_mean=85), **server.model)
    start = sw.load_run().shares().query("round == 0")["share"]
    assert start @ np.linspace(0, 1, 5) == pytest.approx(0.85, abs=0.005)
    assert result.calibration.message_error is None and "It takes 3 experiments" in result.notes[-1]


def test_wordings_are_pooled_over_years(server):
    server.odds = persuadable()
    rows = []
    for word, effect in (("pro pro pro", 0.1), ("con", -0.04), ("plain", 0.0)):
        for first, sizes in ((0.3, (900, 100)), (0.6, (100, 900))):
            shares = [f"{each:.2f};{1 - each:.2f}" for each in (first, first + effect)]
            rows.append((f"Is {len(word)} good?", f"Is it {word} good?", "Yes;No", *shares, *sizes))
    table = pd.DataFrame(rows, columns=["text_a", "text_b", "options", "shares_a", "shares_b", "n_a", "n_b"])
    result = sw.backtest_experiments(table, **server.model)
    assert result.details["real"].tolist() == pytest.approx([0.1, -0.04, 0])
    assert np.sign(result.details["predicted"].round(6)).tolist() == [1, -1, 0]
    assert result.table.loc["simworld", "correlation"] > 0.95 and result.calibration.wording_error
    assert result.calibration.wording_influence == pytest.approx(0.25, abs=0.05) and result.calibration.effect is None


def test_headers_in_words_and_counts_with_a_thousands_mark(server, tmp_path):
    text = 'Text A,Text B,Options,Shares A,Shares B,N A,N B\nMore?,Less?,Yes|No,50|50,60|40,"2,500",2.400\n'
    row = sw.backtest_experiments(write(tmp_path / "pairs.csv", text), **server.model).details.iloc[0]
    assert [row["real"], row["se"]] == pytest.approx([0.1, (0.25 / 2500 + 0.24 / 2400) ** 0.5])


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda table: table.drop(columns="se"), "column 'se'"),
        (lambda table: table.drop(columns="stance"), "needs the column `question`"),
        (lambda table: table.assign(effect=table["effect"] / 100, se=0.01), "Give `scale`"),
        (lambda table: table.assign(control_mean=130), "row 1: `control_mean` must lie between"),
        (lambda table: table.assign(control_mean=3, lowest=4), "must lie between"),
        (lambda table: table.assign(issue="one"), "has another question here"),
        (lambda table: table.assign(text=["", *table["text"][1:]]), "a value is missing"),
    ],
)
def test_a_wrong_table_is_refused_before_any_call(server, change, problem):
    with pytest.raises(sw.InputError, match=problem):
        sw.backtest_experiments(change(experiments()), **server.model)
    assert not server.requests


def test_the_command_gives_a_calibration_that_a_study_can_use(server, cli, tmp_path):
    server.odds = persuadable()
    table = experiments(count=3, each=3).rename(columns=str.upper)
    path = write(tmp_path / "real.csv", "Our experiments\n\n" + table.to_csv(index=False, sep=";", decimal=","))
    shown = cli("backtest", path, "--model", "openai:test", "--base-url", server.model["base_url"], "-o", "all.csv").out
    assert "no effect" in shown and "the average effect" in shown and len(pd.read_csv("all.csv")) == 9
    assert 0.025 < sw.Mind(**server.model, **yaml.safe_load(shown.splitlines()[-1])).settings.calibration.effect < 0.045
    assert "give a `model`" in cli("backtest", path).err
    with pytest.raises(sw.InputError, match="backtest_experiments"):
        sw.backtest(path)


def test_the_real_tables_are_read_as_they_are(server, data):
    pairs = sw.backtest_experiments(data / "gss_wording/effects.csv", **server.model).details
    assert pairs["real"].max() == pytest.approx(0.43, abs=0.04)
