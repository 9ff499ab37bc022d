"""A public-goods game in groups of four. Do contributions fall as players see what the others give? In monologue,
nobody is told. Usage: python public_goods.py [MODEL]"""

import sys

import simworld as sw

TRUST = sw.Question(id="trust", text="Can the other players be trusted to give their share?", options=["No", "Yes"])
GIVE = sw.Question(id="give", text="How many of your 10 tokens do you put in the pot?", type="numeric", min=0, max=10)


class Player(sw.PersonaAgent):
    def notes(self, question):
        return f"You have played {self.state.get('played', 0)} rounds."


class PublicGoods(sw.Protocol):
    def __init__(self, multiplier=1.6):
        self.multiplier = multiplier

    def round(self, floor):
        if floor.round == 1:
            rules = f"You get 10 tokens a round. Your group's pot is multiplied by {self.multiplier} and split evenly."
            floor.tell(floor.personas, rules, treatment=True)
        given = {player: amount or 0 for player, amount in floor.ask(floor.personas, GIVE).items()}
        news = {}
        for group in floor.groups:
            pot = sum(given[player] for player in group)
            for player in group:
                others = (pot - given[player]) / max(len(group) - 1, 1)
                payoff = 10 - given[player] + self.multiplier * pot / len(group)
                news[player] = f"In round {floor.round} the others gave {others:.1f} each, and you made {payoff:.1f}."
                floor.agents[player].state["played"] = floor.round
        floor.tell(floor.personas, news, treatment=False)


PROTOCOLS, AGENT = [PublicGoods()], Player


def study(mind, size=12, rounds=5):
    people = sw.datasets.us_adults().sample(size, seed=1)
    world = sw.World(people, mind, graph=sw.graphs.groups(4), seed=1, agent=Player)
    arms = ["debate", "monologue"]
    return world.deliberate(TRUST, protocol=PROTOCOLS[0], rounds=rounds, arms=arms, memory="full", name="public goods")


def result(run):
    """The mean contribution by round and arm. A failed answer gave nothing to the pot, and is left out here."""
    return run.actions(status="ok").pivot_table("value", "round", "arm")


if __name__ == "__main__":
    print(result(study(sw.Mind(model=sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM3-3B"))))
