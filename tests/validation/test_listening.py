import re

import pandas as pd
from helpers import one
from server import always_a, options_in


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


def test_a_deaf_model_fails(server, cli):
    server.odds = always_a
    assert "does not listen" in cli("listen", "openai:test", "--base-url", f"{server.url}/v1").out
