"""A mediator drafts statements from a group's opinions, and the group ranks them (after Tessler and others, 2024).
The winner is read out, and is the start of the next round. Usage: python mediator.py [MODEL]"""

import sys

import simworld as sw

ISSUE = sw.Question(id="age", text="Should the voting age be 16?", options=["No", "Unsure", "Yes"], ordered=True)
AIMS = ("that the majority would sign", "that everyone could accept", "that does justice to the minority")


class Mediator(sw.Protocol):
    def round(self, floor):
        floor.speak(floor.personas, instruction="Give the mediator your opinion and your main reason.")
        opinions = ["\n".join(each.text for each in floor.said if each.speaker in group) for group in floor.groups]
        task = "A group was asked: {}\nThey said:\n{}\nWrite a statement of two sentences {}."
        drafts = floor.compose(task.format(ISSUE.text, said, aim) for said in opinions for aim in AIMS)
        ballots = {}
        for number, group in enumerate(floor.groups):
            own = drafts[number * len(AIMS) : (number + 1) * len(AIMS)]
            own = list({text.lower(): text for text in own if text}.values())
            if len(own) > 1:
                ballot = sw.Question(id="rank", text="Rank these statements.", type="ranking", options=own)
                ballots |= dict.fromkeys(group, ballot)
        ranks = floor.ask(ballots, ballots)
        for group in floor.groups:
            if orders := [ranks[member] for member in group if ranks.get(member)]:
                winner = min(orders[0], key=lambda text: sum(order.index(text) for order in orders))  # Borda's count
                floor.announce(f"Your group chose this statement: {winner}", to=group)


PROTOCOLS, AGENT = [Mediator()], None


def study(mind, size=10, rounds=2):
    world = sw.World(sw.datasets.us_adults().sample(size, seed=1), mind, graph=sw.graphs.groups(5), seed=1)
    return world.deliberate(ISSUE, protocol=PROTOCOLS[0], rounds=rounds, arms=["debate", "silent"], name="mediator")


def result(run):
    """The statements that the groups chose."""
    return run.utterances(kind="moderator")[["round", "text"]]


if __name__ == "__main__":
    print(result(study(sw.Mind(model=sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM3-3B"))).to_string())
