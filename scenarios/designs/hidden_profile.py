"""A hidden profile (Stasser and Titus, 1985): what all members know favours the worse candidate, and what each knows
alone favours the better. Does talk bring that out? Usage: python hidden_profile.py [MODEL]"""

import sys

import simworld as sw

SHARED = "Candidate A is a good speaker and has run a team. Candidate B is new to the town."
UNSHARED = [
    "Candidate B saved a failing school.",
    "Candidate B has never overspent a budget.",
    "Candidate B's staff all asked to stay.",
]
CHOICE = sw.Question(id="hire", text="Who should be the new head teacher?", options=["Candidate A", "Candidate B"])


class Committee(sw.Protocol):
    def __init__(self, hidden=True):
        self.hidden = hidden

    def round(self, floor):
        if floor.round == 1:
            seats = {member: seat for group in floor.groups for seat, member in enumerate(sorted(group))}
            facts = {
                member: UNSHARED[seat % 3] if self.hidden else " ".join(UNSHARED) for member, seat in seats.items()
            }
            floor.tell(floor.personas, facts, treatment=True)
        for seat in range(max(map(len, floor.groups))):
            floor.speak(group[seat] for group in floor.groups if seat < len(group))


PROTOCOLS, AGENT = [Committee()], None


def study(mind, size=12, rounds=2):
    world = sw.World(sw.datasets.us_adults().sample(size, seed=1), mind, graph=sw.graphs.groups(3), seed=1)
    arms = {"debate": {}, "monologue": {}, "all known": {"protocol_parameters": {"hidden": False}}}
    settings = {"briefing": SHARED, "memory": "full", "name": "hidden profile"}
    return world.deliberate(CHOICE, protocol=PROTOCOLS[0], rounds=rounds, arms=arms, **settings)


def result(run):
    """The share who end by choosing the better candidate, in each arm."""
    last = run.answers(round=run.reached["debate"], status="ok")
    return (last["answer"] == "Candidate B").groupby(last["arm"]).mean()


if __name__ == "__main__":
    print(result(study(sw.Mind(model=sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM3-3B"))))
