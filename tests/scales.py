"""People at known places on a scale."""

from dataclasses import replace

import numpy as np

import simworld as sw

TENTHS = sw.Question(id="x", text="Where are you?", options=[*map(str, range(11)), "Don't know"], ordered=True)


def survey(choices, question=TENTHS, **fields):
    people = sw.Population.of({name: values[n] for name, values in fields.items()} for n in range(len(choices)))
    recorded = {question.id: np.array(choices, np.int16)}
    return sw.Survey("s", replace(people, questions=sw.Questions([question]), recorded=recorded))
