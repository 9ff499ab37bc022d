"""Juries of six talk until they are unanimous, or hung after five rounds. Usage: python jury.py [MODEL]"""

import sys

import simworld as sw

CASE = (
    "A man is charged with taking a bicycle. A neighbour saw him ride off on it at dusk, from 40 metres away. "
    "He says that he was at his sister's, and she confirms it. The bicycle was never found."
)
VERDICT = sw.Question(id="verdict", text="Is the defendant guilty?", options=["Not guilty", "Guilty"])


class Jury(sw.Protocol):
    def __init__(self, needed=1.0):
        self.needed = needed  # the share of a jury that makes a verdict

    def round(self, floor):
        for seat in range(max(map(len, floor.groups))):
            floor.speak(jury[seat] for jury in floor.groups if seat < len(jury))
        votes = floor.ask(floor.personas, floor.question)
        for jury in floor.groups:
            cast = [votes[juror] for juror in jury]
            if max(map(cast.count, VERDICT.options)) >= self.needed * len(jury):
                floor.stop(jury)


PROTOCOLS, AGENT = [Jury()], None


def study(mind, size=12, rounds=5):
    people = sw.datasets.us_adults().sample(size, seed=1)
    world = sw.World(people, mind, graph=sw.graphs.groups(6), seed=1, context="a jury room")
    settings = {"briefing": CASE, "memory": "full", "name": "jury"}
    return world.deliberate(VERDICT, protocol=PROTOCOLS[0], rounds=rounds, arms=["debate", "monologue"], **settings)


def result(run):
    """Each jury's verdict, and the round of its last vote."""
    votes = run.actions()
    last = votes[votes["round"] == votes.groupby(["arm", "group"])["round"].transform("max")]
    verdict = ("answer", lambda cast: cast.iloc[0] if cast.nunique(dropna=False) == 1 else "Hung")
    return last.groupby(["arm", "group"], as_index=False).agg(verdict=verdict, round=("round", "max"))


if __name__ == "__main__":
    print(result(study(sw.Mind(model=sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM3-3B"))))
