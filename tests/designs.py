"""The scenarios of published designs, each with a scripted mind in which a result is planted."""

import re
import runpy
from types import SimpleNamespace

import numpy as np
from helpers import ROOT

import simworld as sw


def scenario(name):
    return SimpleNamespace(**runpy.run_path(str(ROOT / "scenarios" / "designs" / f"{name}.py")))


class Scripted(sw.BaseMind):
    """Answers from nothing but each persona's context. `on_call` is called before each batch."""

    batch_size = 5

    def on_call(self):
        pass

    def probabilities(self, batch):
        self.on_call()
        chosen = [self.choose(batch, *each) for each in zip(batch.personas.tolist(), batch.contexts, strict=True)]
        return np.eye(len(batch.options))[chosen]

    def text(self, batch):
        self.on_call()
        rows = zip(batch.personas.tolist(), batch.contexts, batch.stances, strict=True)
        return [self.say(persona, context, batch.options[stance]) for persona, context, stance in rows]

    def say(self, persona, context, view):
        return f"I say {view}."


class Jurors(Scripted):
    """Doubters begin with Not guilty. All but the `holdout` then join a side that most of the others argue."""

    def __init__(self, doubters=(0, 1, 2), holdout=0):
        self.doubters, self.holdout = doubters, holdout

    def choose(self, batch, persona, context):
        others = [each.stance for each in context.heard if 0 <= each.speaker != persona]
        won_over = persona != self.holdout and 2 * others.count("Guilty") > len(others)
        return int(won_over or persona not in self.doubters)


class FactCounters(Scripted):
    """They say what they were told in private, and choose B on three facts in its favour."""

    def choose(self, batch, persona, context):
        facts = set(re.findall(r"Candidate B(?: saved| has never|'s staff)", " ".join(e.text for e in context.heard)))
        return int(len(facts) == 3)

    def say(self, persona, context, view):
        return " ".join(each.text for each in context.heard if each.kind == "private")


class Conformists(Scripted):
    """They pick the name that most of their last partners did."""

    def choose(self, batch, persona, context):
        return int(context.notes.count("Wug") > context.notes.count("Dax"))


class ConditionalCooperators(Scripted):
    """They give 8 at first, and then one less than they last heard that the others gave."""

    def choose(self, batch, persona, context):
        if batch.question.id != "give":
            return 1
        news = re.findall(r"the others gave (\d+)", " ".join(each.text for each in context.heard))
        return max(int(news[-1]) - 1, 0) if news else 8


class Compromisers(Scripted):
    """They rank first what everyone could accept. The mediator names its aim and counts the opinions."""

    def choose(self, batch, persona, context):
        if batch.question.id != "rank":
            return 2 if any("everyone" in each.text for each in context.heard) else 0
        return 0 if "everyone" in batch.item.name else 1 + ("minority" in batch.item.name)

    def compose(self, task, cases):
        self.on_call()
        aims = [each["prompt"].rpartition("sentences ")[2] for each in cases]
        return [f"From {each['prompt'].count('I say')} views, one {aim}" for each, aim in zip(cases, aims, strict=True)]


class Partisans(Scripted):
    """Odd personas are for the ban. They like just those of the new posts that say what they think."""

    def choose(self, batch, persona, context):
        if batch.question.id != "like":
            return persona % 2
        new = [each for each in context.heard if each.round == context.scene.round and each.name == batch.item.name]
        return int(any(each.text == f"I say {['No', 'Yes'][persona % 2]}." for each in new))


MINDS = {
    "jury": Jurors,
    "hidden_profile": FactCounters,
    "naming_game": Conformists,
    "public_goods": ConditionalCooperators,
    "mediator": Compromisers,
    "feed": Partisans,
}
