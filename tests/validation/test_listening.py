import re

import pandas as pd
import pytest
from helpers import one
from server import always_a, by_meaning, options_in


def test_a_parrot_shows(server, cli):
    def echo(prompt):
        said = re.findall(r'My answer is "(.*?)"', prompt)
        return {letter: 1 + 5 * said.count(label) for letter, label in options_in(prompt).items()}

    server.odds = echo
    result = cli("listen", "openai:test", "--base-url", f"{server.url}/v1", "--json").json
    rows = pd.DataFrame(result["results"])
    assert one(rows, heard="arguments").topics >= 20
    assert rows["right_way"].tolist() == [20 / 24, 0, 20 / 24, 0]  # it is deaf to the four topics with statements
    assert one(rows, heard="off-topic").movement == 0
    assert "parrot" in result["verdict"]


def test_a_model_that_moves_the_wrong_way_fails(server, cli):
    server.odds = lambda prompt: {x: 1 / (1 + prompt.count(f'is "{label}"')) for x, label in options_in(prompt).items()}
    assert (
        cli("listen", "openai:test", "--base-url", f"{server.url}/v1")
        .out.splitlines()[-1]
        .startswith("This model does not")
    )


def barely(prompt):
    return {letter: 1 + 0.001 * prompt.count(f'is "{label}"') for letter, label in options_in(prompt).items()}


@pytest.mark.parametrize("odds", [always_a, by_meaning, barely])
def test_gaps_that_cannot_be_told_from_zero_get_no_verdict(server, cli, odds):
    server.odds = odds
    assert (
        cli("listen", "openai:test", "--base-url", f"{server.url}/v1", "--json")
        .json["verdict"]
        .startswith("No verdict")
    )
