"""Any two features work together, or are refused in plain words.

One run has several features, so that a few dozen runs hold every pair. A failure's id names the run's features.
"""

import random
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pytest
from helpers import SCALE, TOY_SURVEY, toy_frame, write

import simworld as sw
from simworld.core import embeddings

MORE_QUESTIONS = """\
  - {id: drinks, text: "What do you drink?", type: multi, options: [Tea, Milk, Water]}
  - {id: needs, text: "Rank these.", type: ranking, options: [Roads, Parks, Schools]}
  - {id: hours, text: "How many hours do you work?", type: numeric}
  - {id: bus, text: "Do you want more buses?", options: [No, Yes], ordered: true}
"""
FEATURES_IN_A_RUN = 7
NO_MODEL = "this test loads no model."


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Under six of its single choices are complete, so that no new question is estimated with an embedder."""
    folder, frame, rng = tmp_path_factory.mktemp("survey"), toy_frame(160), np.random.default_rng(0)
    frame["drinks"] = rng.choice(["Tea", "Tea; Milk", "Milk; Water"], len(frame))
    frame["needs"] = ["; ".join(rng.permutation(["Roads", "Parks", "Schools"])) for _ in frame.index]
    frame["hours"] = rng.choice([0, 20, 40], len(frame))
    frame["bus"] = np.where(frame.index < 50, rng.choice(["No", "Yes"], len(frame)), "")
    frame.to_csv(folder / "toy.csv", index=False)
    return sw.read_survey(write(folder / "toy.yaml", TOY_SURVEY + MORE_QUESTIONS))


@dataclass
class Study:
    """Its first question is SCALE, which is the one talked about, and skip logic applies to all that follow it."""

    survey: sw.Survey
    people: sw.Population
    mind: dict
    later: list  # the questions after the first
    changes: dict = field(default_factory=dict)  # to each of those
    settings: dict = field(default_factory=dict)
    talk: dict = field(default_factory=dict)
    piped: bool = False

    def ask(self, id):
        self.later.append(self.survey.questions[id])

    def run(self):
        questions = [SCALE]
        for question in self.later:
            if self.piped:
                same_as = question.id if question.id in self.survey.questions else None
                question = question.changed(text="You said {tax}. " + question.text, same_as=same_as)
            questions.append(question.changed(**self.changes))
        world = sw.World(self.people, sw.Mind(**self.mind), seed=1)
        if self.talk:
            return world.deliberate(questions, **{"arms": ["debate"], "agenda": "tax"} | self.talk, **self.settings)
        return world.survey(questions, **self.settings)


FORMS = {"control": {}, "other": {"text": {"tax": "Must taxes go up?"}, "reverse": ["pet"]}}
FEATURES = {
    "fit alone": lambda study: study.mind.update(model=None),
    "model alone": lambda study: study.mind.update(fit=None),
    "coherent": lambda study: study.mind.update(coherent=True),
    "stated": lambda study: study.mind.update(readout="stated"),
    "ask_if": lambda study: study.changes.update(ask_if={"tax": ["Agree", "Disagree"]}),
    "skip_if": lambda study: study.changes.update(skip_if={"party": "Right", "tax": "Agree"}),
    "piping": lambda study: setattr(study, "piped", True),
    "multi": lambda study: study.ask("drinks"),
    "ranking": lambda study: study.ask("needs"),
    "numeric": lambda study: study.later.append(study.survey.questions["hours"].changed(min=0, max=40)),
    "pilot": lambda study: study.ask("bus"),
    "open": lambda study: study.later.append(sw.Question(id="why", text="Why?")),
    "new": lambda study: study.later.append(sw.Question(id="tram", text="Build a tram?", options=["No", "Yes"])),
    "forms": lambda study: study.settings.update(forms=FORMS),
    "recall": lambda study: study.settings.update(recall=2),
    "probes": lambda study: study.settings.update(probes={"repeat": 1, "paraphrase": {"pet": "Your favourite pet?"}}),
    "replicates": lambda study: study.settings.update(replicates=2),
    "compare_with": lambda study: study.settings.update(compare_with=study.survey),
    "weights": lambda study: setattr(study, "people", study.survey.people.take(np.arange(6))),
    "segments": lambda study: setattr(study, "people", study.people.segments(["party", "age"])),
    "deliberation": lambda study: study.talk.update(rounds=1),
    "rule": lambda study: study.talk.update(rounds=1, rule="degroot"),
}
REFUSED = {
    ("fit alone", "model alone"): "a mind needs `fit`",
    ("fit alone", "open"): "the open question 'why' needs a language model",
    ("fit alone", "new"): "the fit has no real answers to 'tram'",
    ("fit alone", "forms"): "a wording or order experiment needs a language model",
    ("fit alone", "recall"): "`recall` shows earlier answers to a language model",
    ("fit alone", "probes"): "`probes` test a language model",
    ("fit alone", "deliberation"): "personas need a language model to speak",
    ("model alone", "coherent"): "`coherent` learns from real answers",
}


def runs():
    """A greedy covering array: each run adds the features that bring the most pairs not yet seen."""
    rng, unseen = random.Random(0), [pair for pair in combinations(FEATURES, 2) if pair not in REFUSED]
    while unseen:
        chosen = set(rng.choice(unseen))
        while len(chosen) < FEATURES_IN_A_RUN:
            grown = [chosen | {name} for name in rng.sample(list(FEATURES), len(FEATURES)) if name not in chosen]
            allowed = [each for each in grown if not any(each.issuperset(pair) for pair in REFUSED)]
            chosen = max(allowed, key=lambda each: sum(each.issuperset(pair) for pair in unseen))
        unseen = [pair for pair in unseen if not chosen.issuperset(pair)]
        yield [name for name in FEATURES if name in chosen]


@pytest.fixture
def study_with(survey, server, monkeypatch):
    def no_model(*_):
        raise sw.InputError(NO_MODEL)

    # Talk is then scored without its words, as it is where these models cannot be loaded.
    for name in ("embed", "entailment_log_odds", "agreement"):
        monkeypatch.setattr(embeddings, name, no_model)

    def make(features):
        study = Study(survey, survey.people.sample(6, seed=1), {"fit": survey, "orders": 1, **server.model}, [])
        study.ask("pet")
        study.ask("dogs")
        for name in features:
            FEATURES[name](study)
        return study

    return make


@pytest.mark.parametrize("features", list(runs()), ids=", ".join)
def test_features_work_together(study_with, features):
    study = study_with(features)
    run = study.run()
    answers = run.answers()
    given = answers[answers["status"] == "ok"]
    assert set(answers["status"]) <= ({"ok", "skipped"} if study.changes else {"ok"})
    assert set(given["question_id"]) == set(run.questions.ids)
    assert given["answer"].str.len().min() > 0
    shares = run.shares().query("question == 'pet'")
    assert shares["share"].between(0, 1).all()
    assert shares["share"].sum() == pytest.approx(len(shares) / 4)
    scores = run.evaluate()
    assert [note for note in scores.attrs["notes"] if "scores are missing" in note and NO_MODEL not in note] == []
    assert len(scores) or not study.talk
    assert not np.isinf(scores["value"].astype(float)).any()
    if "compare_with" in features:
        distances = scores.query("metric == 'tv' and question == 'pet'")["value"]
        assert len(distances)
        assert distances.between(0, 1).all()


@pytest.mark.parametrize("pair", REFUSED, ids=", ".join)
def test_features_that_cannot_go_together_are_refused(study_with, pair):
    with pytest.raises(sw.InputError, match=REFUSED[pair]):
        study_with(pair).run()
