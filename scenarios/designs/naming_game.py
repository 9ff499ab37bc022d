"""A naming game (Centola and others, 2018): pairs score if they pick the same name. How large must a committed
minority be to overturn the name that everyone uses? Usage: python naming_game.py [MODEL]"""

import sys

import simworld as sw

OLD, NEW = "Dax", "Wug"
NAME = sw.Question(id="name", text="You score if you and your partner pick one name. Which?", options=[OLD, NEW])


class Player(sw.PersonaAgent):
    remembers = 5

    def __init__(self, model, persona_id):
        super().__init__(model, persona_id)
        self.state["partners"] = [OLD] * self.remembers

    def notes(self, question):
        return f"Your last partners picked: {', '.join(self.state['partners'][-self.remembers :])}."


class NamingGame(sw.Protocol):
    def round(self, floor):
        pairs = floor.pairs()
        picks = floor.ask([player for pair in pairs for player in pair], floor.question)
        for first, second in pairs:
            if picks[first] and picks[second]:
                floor.agents[first].state["partners"].append(picks[second])
                floor.agents[second].state["partners"].append(picks[first])


PROTOCOLS, AGENT = [NamingGame()], Player


def study(mind, size=20, rounds=40):
    people = [{"role": "a player in a word game"}] * size
    world = sw.World(people, mind, graph=sw.graphs.complete(), seed=1, agent=Player)
    arms = {f"{share:.0%} committed": {"committed": {"answer": NEW, "share": share}} for share in (0.1, 0.4)}
    return world.deliberate(NAME, protocol=PROTOCOLS[0], rounds=rounds, arms=arms, persistence=0, name="naming game")


def result(run):
    """The share of the uncommitted who pick the new name in the last round, in each arm."""
    picks = run.actions(round=max(run.reached.values()), status="ok").query("source != 'committed'")
    return (picks["answer"] == NEW).groupby(picks["arm"]).mean()


if __name__ == "__main__":
    print(result(study(sw.Mind(model=sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM3-3B"))))
