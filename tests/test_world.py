"""Whatever a study file can say, a script can say too, and both give the same run."""

import logging
import typing

import pytest
from helpers import SCALE, personas, stored, write

import simworld as sw
from simworld.plan.arms import Deliberation
from simworld.study_file.spec import MindSpec, PopulationSpec, StudySpec

WORLD = {"seed": 3, "language": "en-GB", "context": {"place": "Leeds"}, "local_models": False}
RUN = {
    "name": "twin",
    "replicates": 2,
    "recall": 3,
    "forms": {"plain": None, "reversed": {"reverse": "tax"}},
    "probes": {"repeat": 1},
    "evaluate": [{"match": {"by": "party"}}],
}
TALK = {
    "rounds": 1,
    "arms": ["debate", "placebo", {"redrawn": {"rewire": None, "redraw": True}}],
    "graph": {"kind": "groups", "size": 2},
    "rewire": 0.5,
    "redraw": False,
    "protocol": "turns",
    "protocol_parameters": {},
    "order": 1,
    "rule": None,
    "agenda": "tax",
    "memory": 300,
    "start": "recorded",
    "persistence": 0.9,
    "decay": 0.5,
    "briefing": "Taxes pay for schools.",
    "messages": {"text": "The grant is gone.", "share": 0.5},
    "committed": {"answer": "Agree", "share": 0.25},
    "small_talk": "It may rain.",
    "vote": True,
}
POPULATION = {
    "survey": sw.read_survey,
    "dataset": sw.datasets.gss_spending,
    "half": sw.Survey.split,
    "where": sw.Population.where,
    "personas": sw.Population.of,
    "margins": sw.Population.from_margins,
    "cells": sw.read_cells,
    "count": sw.read_cells,
    "areas": sw.read_cells,
    "biographies": sw.Population.with_biographies,
    "size": sw.Population.sample,
    "rake": sw.Population.rake,
    "trim": sw.Population.rake,
    "segments": sw.Population.segments,
    "quota": sw.Population.quota,
}


def test_these_tests_use_every_key_of_a_study_file():
    others = {"population", "questions", "mind", "deliberation", "compare_with", "sweep"}
    assert set(StudySpec.model_fields) == {*WORLD, *RUN, *others}
    assert set(Deliberation.model_fields) == set(TALK)
    assert set(PopulationSpec.model_fields) == set(POPULATION)


def test_every_key_is_a_keyword_that_an_editor_knows():
    assert {*typing.get_type_hints(sw.DeliberationOptions), "rounds", "arms", "protocol"} == set(
        Deliberation.model_fields
    )
    # A plug-in is passed as an object, and `load` is `Mind.load`.
    keywords = {*typing.get_type_hints(sw.MindOptions), "fit", "model", "templates", "forecaster", "plugin", "load"}
    assert keywords == set(MindSpec.model_fields)


@pytest.mark.slow
@pytest.mark.parametrize("talk", [{}, TALK], ids=["survey", "deliberation"])
def test_a_script_gives_the_same_run_estimate_and_sweep_as_a_study_file(toy, server, talk):
    study = {"population": {"survey": "toy.yaml", "size": 4}, "questions": ["pet", "tax"], "compare_with": "toy.yaml"}
    study |= {"mind": {"fit": "toy.yaml", **server.model}, "deliberation": talk or None, **WORLD, **RUN}
    world = sw.World(toy.people.sample(4, seed=3), sw.Mind(toy, **server.model), **WORLD)
    questions, settings = [toy.questions["pet"], toy.questions["tax"]], {"compare_with": toy, **RUN, **talk}
    path, over = write("study.yaml", study), {"recall": [0, 1]}

    assert world.estimate(questions, **settings) == sw.estimate_study(path)
    assert world.estimate(questions, over=over, **settings) == sw.estimate_study(path, over=over)

    scripted = [(world.deliberate if talk else world.survey)(questions, **settings)]
    scripted += world.sweep(questions, over, **settings).runs
    for ours, theirs in zip(scripted, [sw.run_study(path), *sw.run_sweep(path, over=over).runs], strict=True):
        assert ours.study == theirs.study | {"source": None}
        assert stored(ours) == stored(theirs)
    assert set(scripted[0].evaluate()["evaluator"]) == {"match"}


def test_a_setting_that_a_survey_has_too_does_not_make_a_sweep_talk(server):
    world = sw.World(personas(2), sw.Mind(**server.model))
    runs = world.sweep(SCALE, {"forms.b.text.tax": ["More tax?", "Less?"]}, recall=3, forms={"a": {}, "b": {}}).runs
    assert [(run.plan.deliberation, run.plan.recall) for run in runs] == [(None, 3)] * 2
    assert [run.plan.forms["b"].text["tax"] for run in runs] == ["More tax?", "Less?"]


def test_a_fork_keeps_its_forms(server):
    run = sw.World(personas(2), sw.Mind(**server.model)).deliberate(SCALE, arms="debate", forms={"a": {}, "b": {}})
    with pytest.raises(sw.InputError, match="'forms' cannot change"):
        run.fork(1, {"forms.c": {}})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recal": 3}, "no setting 'recal'. Did you mean 'recall'"),
        ({"memroy": 3}, "Did you mean 'memory'"),
        ({"evaluate": "drfit"}, "Did you mean 'drift'"),
        ({"evaluate": "match"}, "needs real data"),
    ],
)
def test_a_wrong_keyword_is_refused_before_any_call(server, settings, message):
    world = sw.World(personas(2), sw.Mind(**server.model))
    for start in (world.deliberate, world.estimate):
        with pytest.raises(sw.InputError, match=message):
            start(SCALE, **settings)
    assert server.requests == []


def test_a_run_is_logged_and_prints_nothing(toy, caplog, capsys):
    with caplog.at_level(logging.DEBUG, "simworld"):
        run = sw.World(toy.people, sw.Mind(toy)).survey(SCALE)
    assert {f"run {run.id}: survey", f"run {run.id} is finished"} <= set(caplog.messages)
    assert capsys.readouterr() == ("", "")
