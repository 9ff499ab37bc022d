"""The size of the report of a survey, and of a deliberation, with 100,000 personas."""

import tempfile
from pathlib import Path

import numpy as np

import simworld as sw


class Wordy(sw.BaseMind):
    """A stand-in that says something long and different every time, in letters that take the most room."""

    batch_size = 20_000

    def probabilities(self, batch):
        return np.random.default_rng(len(batch.contexts[0].heard)).dirichlet(np.ones(3), len(batch))

    def text(self, batch):
        return [f"{persona}: {'제 생각은 이렇습니다. ' * 10}" for persona in batch.personas]


gss = sw.datasets.gss_spending()
past, fresh = gss.split(0.5, seed=1)
people = fresh.people.sample(100_000)
with tempfile.TemporaryDirectory() as folder:
    db, page = Path(folder, "runs.db"), Path(folder, "report.html")
    survey = sw.World(people, sw.Mind(past), db=db).survey(gss.questions, compare_with=fresh)
    print(f"18 questions, against real answers: {survey.report(page).stat().st_size / 1e6:.1f} MB", flush=True)
    talk = sw.World(people, Wordy(), db=db).deliberate(
        gss.questions[0], arms=["debate", "monologue"], memory={"earlier": 0}
    )
    size = talk.report(page, scores=talk.evaluate(sw.Drift(speech=False))).stat().st_size
    print(f"Two rounds of talk in two arms: {size / 1e6:.1f} MB")
