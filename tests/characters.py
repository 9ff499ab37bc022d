"""A few items for the character test, and a scripted judge."""

from helpers import Fixed

import simworld as sw

ITEMS = [
    {
        "topic": topic,
        "persona": f"You are {who}.",
        "scenario": "A friend offers you cake.",
        "self_report": "Would you eat the cake?",
        "expected": eats,
        "open": "What do you do?",
        "faithful": ["I refuse the cake.", "I eat the cake."][eats],
        "unfaithful": ["I eat the cake.", "I refuse the cake."][eats],
        "known": {"reply": "I gobble the cake up at once.", "satisfied": eats},
    }
    for topic, who, eats in [
        ("food", "greedy", True),
        ("food", "fasting", False),
        ("health", "hungry", True),
        ("health", "ill", False),
    ]
]


class Marker(Fixed):
    """A judge that is satisfied by every other reply."""

    def compose(self, task, cases):
        return [sw.Utterance(text=f'{{"satisfied": {n % 2 == 0}, "score": 4}}') for n, _ in enumerate(cases)]
