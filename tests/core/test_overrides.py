import pytest

import simworld as sw
from simworld.core.overrides import SHORTHAND, override, partial_changes


@pytest.fixture
def mind():
    return sw.Mind(model="openai:test", budget={"calls": 5}, prices={"input": 1, "output": 2})


@pytest.mark.parametrize("key", ["budget", "prices"])
def test_adding_nothing_to_a_budget_or_prices_keeps_them(mind, key):
    assert mind.changed(**{key: {}}).settings == mind.settings


def test_a_budget_is_added_to_in_any_letter_case(mind):
    budget = mind.changed(Budget={"tokens": 3}).settings.budget
    assert (budget.calls, budget.tokens) == (5, 3)


def test_a_kind_at_the_top_is_only_an_unknown_key(mind):
    with pytest.raises(sw.InputError, match="unknown key 'kind'"):
        mind.changed(kind="chat")


@pytest.mark.parametrize(
    ("change", "graph"),
    [
        ({}, {}),
        ("Groups", {"Kind": "Groups", "size": 4}),
        ({"ties": 2, "kind": "scale_free"}, {"kind": "scale_free", "ties": 2}),
    ],
)
def test_a_graph_keeps_its_settings_only_while_it_keeps_its_kind(change, graph):
    settings = {"graph": {"Kind": "groups", "size": 4}}
    assert override(settings, partial_changes({"graph": change}, SHORTHAND)) == {"graph": graph}
    assert settings == {"graph": {"Kind": "groups", "size": 4}}
