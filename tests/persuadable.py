"""A scripted model that follows arguments far more than people do, and is pulled by any text at all."""

import math
import re

import yaml
from helpers import ROOT
from server import options_in

import simworld as sw

AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
TOLLS = sw.Question(
    id="tolls", text="Do you agree or disagree? Roads should have tolls.", options=AGREEMENT, ordered=True
)
START = dict(zip(AGREEMENT, [0.12, 0.24, 0.28, 0.24, 0.12], strict=True))
PARTIES = [{"party": "Left"}, {"party": "Right"}]
_TOPICS = yaml.safe_load((ROOT / "simworld/minds/arguments.yaml").read_text())["topics"]
_PLACES = dict(zip(AGREEMENT, [-0.5, -0.25, 0, 0.25, 0.5], strict=True)) | {"No": -0.5, "Yes": 0.5}


def persuadable(strength=0.8, pull=2.0, against=None):
    """Each built-in sentence, and each "pro" or "con", adds `strength`. The party `against` goes the other way."""

    def odds(prompt):
        lean = len(re.findall(r"\bpro\b", prompt)) - len(re.findall(r"\bcon\b", prompt))
        lean *= -1 if f"party: {against}" in prompt else 1
        for topic in _TOPICS:
            lean += sum(each in prompt for each in topic["favour"]) - sum(each in prompt for each in topic["against"])
        tilt = strength * lean + pull * ("just read" in prompt or "Said in your group" in prompt)
        return {letter: math.exp(tilt * _PLACES.get(label, 0)) for letter, label in options_in(prompt).items()}

    return odds


def started(server, question=TOLLS, shares=None, **settings):
    """A mind whose personas start from published shares."""
    line = {"question": question.id, "text": question.text, "shares": shares or START, "n": 1000}
    return sw.Mind(sw.read_shares({"shares": [line]}), **server.model, **settings)


def calibration_calls(server):
    return [prompt for prompt in server.prompts if any(topic["claim"] in prompt for topic in _TOPICS)]
