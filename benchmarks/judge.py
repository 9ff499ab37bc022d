"""How often the default judge puts a reason of known side on that side, on the listening check's held-out topics."""

import numpy as np

import simworld as sw
from simworld.core.config import Document
from simworld.core.embeddings import JUDGE
from simworld.evaluate.consistency import judged_sides
from simworld.validation.listening import TOPICS, Topics

hits = {"with statements": [], "without statements": []}
for topic in Document(TOPICS).parse(Topics).topics:
    question = sw.Question(id="q", ordered=True, **topic.model_dump(exclude={"first", "last"}))
    known = [0] * len(topic.first) + [len(topic.options) - 1] * len(topic.last)
    judged = judged_sides(question, [*topic.first, *topic.last], JUDGE)
    hits["with statements" if topic.statements else "without statements"] += list(judged == known)
for name, found in hits.items():
    print(f"{JUDGE}, questions {name}: {np.mean(found):.0%} of {len(found)} reasons (chance is 50%)")
