import numpy as np
import pandas as pd
import pytest
from helpers import write

import simworld as sw
from simworld.survey.weights import ipf

TARGETS = {"party": {"Left": 30, "Right": 70}, "age": {"<35": 0.5, "35-54": 0.3, "55+": 0.2}}


def shares(people, field):
    return (pd.Series(people.weights).groupby(people.column(field)).sum() / people.weights.sum()).to_dict()


def test_a_sample_is_a_seeded_weighted_draw():
    people = sw.Population.of([{"id": "a", "weight": 1}, {"id": "b", "weight": 3}])
    drawn = people.sample(4000, seed=1)
    assert (drawn.source_ids == "b").mean() == pytest.approx(0.75, abs=0.02)
    assert set(drawn.weights) == {1}
    assert drawn.source_ids.tolist() == people.sample(4000, seed=1).source_ids.tolist()
    assert drawn.source_ids.tolist() != people.sample(4000, seed=2).source_ids.tolist()


def test_a_split_shares_nobody(toy):
    first, second = (set(half.people.source_ids) for half in toy.split(0.25))
    assert (len(first), len(second), first & second) == (150, 450, set())


def test_filters_on_fields_answers_and_ranges(toy):
    frame = pd.read_csv("toy.csv")
    kept = toy.people.where(party="left", pet=["Cat", "Bird"], town="Ash")
    assert (
        kept.source_ids.tolist()
        == frame.query("party == 1 and pet in ('Cat', 'Bird') and town == 'Ash'")["id"].tolist()
    )
    assert len(sw.Population.of({"age": age} for age in (17, 18, 90)).where(age={"min": 18})) == 2
    with pytest.raises(sw.InputError, match="Did you mean 'Left'"):
        toy.people.where(party="Lefty")


def test_raked_weights_agree_with_weightipy(toy):
    from weightipy.internal.rim import Rake

    frame = toy.people.profiles.astype(str)
    percentages = [{name: {k: 100 * v / sum(each.values()) for k, v in each.items()}} for name, each in TARGETS.items()]
    reference = Rake(frame, percentages, "weight", convcrit=1e-12)
    frame["weight"] = toy.people.weights / toy.people.weights.mean()  # Rake sets them to 1 when it is made
    reference.start()
    raked = toy.people.rake(TARGETS)
    assert raked.weights == pytest.approx(reference.dataframe["weight"].to_numpy(), abs=1e-6)
    assert shares(raked, "party") == pytest.approx({"Left": 0.3, "Right": 0.7})
    assert raked.effective_size < toy.people.effective_size
    assert f"effective size of {raked.effective_size:.0f}" in raked.notes[0]


def test_trimming_caps_the_weights_and_still_meets_the_targets(toy):
    assert toy.people.rake(TARGETS).weights.max() > 3
    trimmed = toy.people.rake(TARGETS, trim=2.5)
    assert trimmed.weights.max() <= 2.5 + 1e-9
    assert shares(trimmed, "age") == pytest.approx(TARGETS["age"])


@pytest.mark.parametrize(
    ("targets", "trim", "message"),
    [
        ({"party": {"Left": 0.5, "Right": 0.3, "Green": 0.2}}, None, "cannot be met.*'Green'"),
        ({"party": {"Left": 1}}, None, r"no target for 'Right' \(\d+ people\)"),
        ({"party": {"Left": 0.5, "Right": 0.3}}, None, "add up to 0.8"),
        ({"party": {"Left": 0.95, "Right": 0.05}}, 1.2, "cannot be met: party .* Raise trim"),
    ],
)
def test_targets_that_cannot_be_met(toy, targets, trim, message):
    with pytest.raises(sw.InputError, match=message):
        toy.people.rake(targets, trim)


def test_targets_that_contradict_each_other():
    people = sw.Population.of([{"a": "x", "b": "x"}, {"a": "y", "b": "y"}])
    with pytest.raises(sw.InputError, match="overlap too much"):
        people.rake({"a": {"x": 0.2, "y": 0.8}, "b": {"x": 0.8, "y": 0.2}})


def test_people_from_margins_meet_them_and_are_independent():
    people = sw.Population.from_margins(TARGETS, 2000, seed=1)
    assert shares(people, "party") == {"Left": 0.3, "Right": 0.7}
    assert shares(people.where(party="Left"), "age") == pytest.approx(TARGETS["age"], abs=0.05)


@pytest.mark.parametrize("size", [10, 50, 1000])
def test_a_quota_sample_fills_every_quota_exactly(toy, size):
    people = toy.people.quota(TARGETS, size, seed=size)
    assert shares(people, "party") == pytest.approx({"Left": 0.3, "Right": 0.7})
    assert shares(people, "age") == pytest.approx(TARGETS["age"])
    assert np.isin(people.source_ids, toy.people.source_ids).all()


@pytest.mark.parametrize(
    "population",
    [
        {"margins": TARGETS, "size": 10},
        {"survey": "toy.yaml", "quota": TARGETS, "size": 10},
        {"survey": "toy.yaml", "where": {"town": "Ash"}, "rake": TARGETS, "trim": 5},
        {"personas": "people.csv"},
    ],
)
def test_each_kind_of_population_in_a_study(toy, population):
    write("people.csv", "party;weight\nLeft;3\nRight;7\n")
    run = sw.run_study(
        write("study.yaml", {"population": population, "mind": {"fit": "toy.yaml"}, "questions": ["tax"]})
    )
    assert shares(run.people, "party") == pytest.approx({"Left": 0.3, "Right": 0.7})


def test_people_with_no_value_keep_their_share_of_the_weight():
    people = sw.Population.of([{"party": "Left"}, {"party": "Right"}, {"age": 30}])
    assert people.rake({"party": {"Left": 0.25, "Right": 0.75}}).weights == pytest.approx([0.5, 1.5, 1])


def test_the_last_column_is_met_however_long_the_others_cannot_be():
    rows = np.array([[0, 0], [0, 1]])
    weights = ipf(rows, np.ones(2), [np.array([0.01, 0.99]), np.array([0.3, 0.7])], sweeps=500)
    assert weights == pytest.approx([0.3, 0.7])
