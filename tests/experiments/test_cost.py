"""Dry runs, budgets in tokens and money, and the cache."""

from pathlib import Path

import numpy as np
import pytest
from helpers import SCALE, SMALL_MODEL, personas, stored, write
from langchain_core.language_models import FakeListChatModel
from server import Server, digest, options_in

import simworld as sw

PRICES = {"input": 2, "output": 10}
TALK = {"rounds": 2, "memory": {"tokens": 2000, "earlier": 0}}


def speaking(server, words):
    def says(prompt):
        if not options_in(prompt):
            return (
                " ".join(np.random.default_rng(digest(prompt)).choice(["taxes", "pay", "for", "schools"], words)) + "."
            )

    server.says = says


def within_a_fifth(estimate, server):
    read, written = np.sum(server.usage, axis=0)
    real = len(server.usage), read + written, (2 * read + 10 * written) / 1e6
    return (estimate.calls, estimate.tokens, estimate.money) == pytest.approx(real, rel=0.2)


def test_a_dry_run_sends_and_stores_nothing_and_is_near_the_real_deliberation(server, toy):
    speaking(server, 28)
    world = sw.World(toy.people.sample(12), sw.Mind(toy, **server.model, prices=PRICES, budget={"calls": 10_000}))
    estimate = world.estimate(SCALE, **TALK)
    assert (server.requests, Path("simworld.db").exists()) == ([], False)
    world.deliberate(SCALE, **TALK)
    assert within_a_fifth(estimate, server)


def test_a_dry_run_learns_a_wordy_model_without_logprobs_from_a_small_run(server):
    speaking(server, 90)
    server.has_logprobs = False
    mind = sw.Mind(**server.model, prices=PRICES, cache=False)
    world = sw.World(personas(12), mind)
    blind = world.estimate(SCALE, **TALK)
    sw.World(personas(2), mind).deliberate(SCALE, rounds=1, arms=["debate"])
    informed = world.estimate(SCALE, **TALK)
    server.usage.clear()
    world.deliberate(SCALE, **TALK)
    assert (within_a_fifth(blind, server), within_a_fifth(informed, server)) == (False, True)


@pytest.mark.model
def test_a_dry_run_of_a_local_model_counts_with_its_tokenizer():
    world = sw.World(personas(2), sw.Mind(model=SMALL_MODEL))
    estimate = world.estimate(SCALE)
    calls, tokens = world.survey(SCALE).query("SELECT count(*), sum(tokens) FROM v_calls").iloc[0]
    assert (estimate.calls, estimate.tokens, estimate.money) == (calls, pytest.approx(tokens, rel=0.05), None)


def test_the_dry_run_flag_adds_up_a_sweep_with_no_key(cli, toy):
    study = {"population": {"survey": "toy.yaml", "size": 9}, "questions": "tax", "mind": {"model": "openai:any"}}
    single = cli("run", write("study.yaml", study), "--dry-run", "--json").json
    assert (
        cli("sweep", "study.yaml", "--over", "mind.temperature=0,1", "--dry-run", "--json").json["calls"]
        == 2 * single["calls"]
        > 0
    )
    assert "Give `prices`" in cli("run", "study.yaml", "--dry-run").out


@pytest.mark.parametrize(("name", "limit", "prices"), [("tokens", 1500, (1, 1)), ("money", 0.004, (2e-6, 1e-5))])
def test_a_budget_in_tokens_or_money_is_never_passed_and_can_be_raised(server, cli, name, limit, prices):
    with pytest.raises(sw.RunStopped, match=f"--{name}"):
        sw.World(personas(30), sw.Mind(**server.model, prices=PRICES, budget={name: limit})).survey(SCALE)
    assert limit / 2 < np.sum(server.usage, axis=0) @ prices <= limit
    assert sw.query(f"SELECT sum({name}) FROM v_calls").iloc[0, 0] == pytest.approx(
        np.sum(server.usage, axis=0) @ prices
    )
    result = cli("resume", f"--{name}", limit * 10)
    assert (result.status, len(server.requests)) == (0, 60)
    assert "which cost" in result.out


def test_a_budget_in_money_needs_prices():
    with pytest.raises(sw.InputError, match="needs `prices`"):
        sw.Mind(model="openai:any", budget={"money": 5})


def test_a_rerun_is_served_by_the_cache_even_with_no_budget(server):
    def talk(seed=0, **settings):
        server.requests.clear()
        return sw.World(personas(4), sw.Mind(**server.model | settings), seed=seed).deliberate(SCALE, rounds=1)

    first, paid = talk(), len(server.requests)
    assert stored(talk(budget={"calls": 0}, concurrency=2)) == stored(first)
    for settings in ({"cache": False}, {"model": "openai:other"}, {"revision": "June"}, {"temperature": 0.1}):
        talk(**settings)
        assert len(server.requests) == paid
    talk(seed=1)
    assert sum("seed" in body for body in server.requests) >= 4
    with Server() as other:
        talk(**other.model)
        assert len(other.requests) == paid


def test_repeat_probes_and_errors_are_never_cached(server):
    world = sw.World(personas(2), sw.Mind(**server.model, orders=1, readout="logprobs"))
    server.fault = lambda body: "age: 21" in str(body) and (400, "filtered", {})
    world.survey(SCALE, probes={"repeat": 1})
    server.requests.clear()
    world.survey(SCALE, probes={"repeat": 1})
    assert len(server.requests) == 1 + 2


def test_model_objects_never_share_replies():
    for letter, answer in (("A", "Disagree"), ("C", "Agree")):
        mind = sw.Mind(model=FakeListChatModel(responses=[letter]), orders=1)
        assert sw.World(personas(1), mind).survey(SCALE).answers()["answer"][0] == answer


def test_raising_one_budget_keeps_the_others(server):
    mind = sw.Mind(**server.model, prices=PRICES, budget={"calls": 3, "money": 0.004})
    with pytest.raises(sw.RunStopped, match="--calls"):
        sw.World(personas(30), mind).survey(SCALE)
    with pytest.raises(sw.RunStopped, match="--money"):
        sw.resume(calls=1000)
    with pytest.raises(sw.InputError, match="for the whole run"):
        sw.World(personas(2), mind).deliberate(SCALE, arms={"rich": {"mind": {"budget": {"money": 9}}}})


def test_an_arm_on_another_server_gets_that_servers_replies(server):
    with Server() as other:
        arms = {"debate": {}, "there": {"mind": {"base_url": other.model["base_url"]}}}
        sw.World(personas(2), sw.Mind(**server.model)).deliberate(SCALE, rounds=1, arms=arms)
        assert len(other.requests) == len(server.requests)
