"""What the report's graph and transcript hold of a deliberation: some people, whole, in the first replicate."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from textwrap import shorten
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from scipy.sparse.csgraph import connected_components

from simworld.core.random import evenly
from simworld.graphs.network import Network
from simworld.report import plots
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.survey.population import records

# The most of each that a page holds.
_PEOPLE, _ARMS, _QUESTIONS, _ROUNDS, _TIES = 300, 8, 20, 101, 1200
_ANSWERS, _ALL_TIES = 1_000_000, 30_000  # the latter in one arm, whose graph may change in every round
_REMARKS, _REMARK_BYTES = 10_000, 3_000_000
_SAID = """
WITH chosen AS (SELECT value FROM json_each(:people)), hearers AS (
    SELECT utterance_id, group_concat(listener_id) AS heard FROM v_heard
    WHERE run_id = :run_id AND replicate = 0 AND listener_id IN chosen GROUP BY 1
)
SELECT utterance_id, arm, round, question_id AS question, turn, persona_id AS speaker, kind, stance, text, heard
FROM v_utterances LEFT JOIN hearers USING (utterance_id)
WHERE run_id = :run_id AND replicate = 0 AND (heard IS NOT NULL OR persona_id IN chosen)
UNION ALL
SELECT NULL, arm, round, topic, turn, persona_id, 'action', coalesce(answer, 'no usable answer'), text, NULL
FROM v_actions WHERE run_id = :run_id AND replicate = 0 AND persona_id IN chosen
ORDER BY round, arm, question, turn, speaker LIMIT :most
"""
_INTERVIEWS = """
SELECT interview_id AS interview, arm, replicate, round, persona_id AS speaker, question, reply AS text
FROM v_interviews WHERE run_id = :run_id ORDER BY interview_id, number
"""


class Explorer:
    """The data that `explorer.js` draws: the sampled `people`, and all that they `said`, did or heard."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._plan = run, run.plan
        first = run.network(Step(self._plan.arms[0]))
        self.people = neighbourhoods(first or Network(len(run.people), [], []))
        said = run.query(_SAID, people=str(self.people.tolist()), most=_REMARKS + 1).fillna({"stance": "", "heard": ""})
        # The questions are discussed in the run's order, and not the alphabet's.
        said = said.iloc[np.lexsort((pd.Index(run.questions.ids).get_indexer(said["question"]), said["round"]))]
        sizes = np.cumsum([len(htmlsafe_json_dumps(row)) + 80 for row in said.to_numpy().tolist()])
        self.said: pd.DataFrame = said[sizes <= _REMARK_BYTES].head(_REMARKS)
        self._cut = len(self.said) < len(said)
        agenda = self._plan.agenda(self._plan.arm(self._plan.arms[0]))
        self._choices = sorted((each for each in run.questions if each.kind.one_choice), key=lambda x: x not in agenda)
        per_round = len(self.people) * len(self._choices[:_QUESTIONS]) * len(self._plan.arms[:_ARMS])
        self._rounds = min(_ANSWERS // max(per_round, 1), _ROUNDS)

    @property
    def sampled(self) -> str:
        """What was left out, or nothing."""
        plan, size = self._plan, len(self._run.people)
        limits = {
            f"{len(self.people)} of the {size:,} personas, taken group by group from the first": size > _PEOPLE,
            f"the first of {plan.replicates} replicates": plan.replicates > 1,
            f"the first {len(self.said):,} remarks": self._cut,
            f"answers in the first {_ARMS} arms": len(plan.arms) > _ARMS,
            f"answers to {_QUESTIONS} of the {len(self._choices)} single choices": len(self._choices) > _QUESTIONS,
            "answers to single choices, and to no other kind of question": len(self._choices)
            < len(self._run.questions),
            f"answers in {self._rounds} evenly spaced rounds": max(self._run.reached.values(), default=0)
            >= self._rounds,
        }
        reached = "; ".join(text for text, is_reached in limits.items() if is_reached)
        return f"This holds only {reached}. The database has the rest." if reached else ""

    def data(self) -> dict[str, Any]:
        """The page's `talk` object."""
        interviews = self._run.query(_INTERVIEWS).assign(kind="interview")
        speakers = np.r_[self.said["speaker"], interviews["speaker"]].astype(int)
        named = np.union1d(self.people, speakers[speakers >= 0]).tolist()
        profiles = [
            ", ".join(shorten(value, 80, placeholder="…") for value in each.values())
            for each in records(self._run.people.profiles.iloc[named])
        ]
        frames = {arm: self._frames(arm) for arm in self._plan.arms[:_ARMS]}
        return {
            "people": self.people.tolist(),
            "names": {id: self._run.people.name(id) for id in named},
            "who": dict(zip(named, profiles, strict=True)),
            "questions": [
                {"id": each.id, "text": each.text, "options": each.options}
                | {"styles": plots.option_styles(each.items()[0])}
                for each in self._choices[:_QUESTIONS]
            ],
            "arms": [{"name": arm, "frames": each} for arm, each in frames.items() if each],
            "remarks": [*self._remarks(), *(each | {"heard": []} for each in interviews.to_dict("records"))],
        }

    def _remarks(self) -> Iterator[dict[str, Any]]:
        """Each with the `groups` in whose conversations it stands. A moderator's may be in several."""
        groups_in = cache(self._run.groups)
        for remark in self.said.drop(columns=["utterance_id", "turn"]).to_dict("records"):
            heard = [int(id) for id in remark["heard"].split(",") if id]
            groups = groups_in(Step(remark["arm"], 0, remark["round"]))
            whose = [remark["speaker"]] if remark["speaker"] >= 0 else heard
            yield remark | {"heard": heard, "groups": np.unique(groups[whose]).tolist() if len(groups) else [1]}

    def _frames(self, arm: str) -> list[dict[str, Any]]:
        """A frame for each round. It leaves out the ties and places where they are those of the one before."""
        steps = [step for step in self._run.steps if step[:2] == (arm, 0)]
        if len(steps) > self._rounds:
            steps = [steps[n] for n in evenly(len(steps), self._rounds)]
        frames: list[dict[str, Any]] = []
        last_network, last_graph = None, None
        for step in steps:
            frame: dict[str, Any] = {"round": step.round, "answers": []}
            for question in self._choices[:_QUESTIONS]:
                answers = self._run.columns(question.items()[0], step, self.people)
                choices = pd.Series(answers.choices, answers.personas).reindex(self.people, fill_value=-1)
                frame["answers"].append(choices.tolist())
            network = self._run.network(step) or last_network or Network(len(self._run.people), [], [])
            if network is not last_network:
                among = network.others[self.people][:, self.people]
                ties = np.unique(np.sort(np.column_stack(among.nonzero())), axis=0)
                settings = self._plan.arm(arm, step.round)
                most = min(_TIES, _ALL_TIES // len(steps)) if frames else _TIES
                frame |= {"ties": ties[evenly(len(ties), most)].tolist(), "all": len(ties)}
                if settings.redraw or settings.graph != last_graph:
                    frame["places"] = places(among).round(3).tolist()
                last_network, last_graph = network, settings.graph
            frames.append(frame)
        return frames


def neighbourhoods(network: Network) -> np.ndarray:
    """People are taken with their neighbours, so that what each one heard is there too."""
    chosen: dict[int, None] = {}
    for start in range(min(len(network), _PEOPLE)):
        waiting = deque([start])
        while waiting and len(chosen) < _PEOPLE:
            if (persona := waiting.popleft()) not in chosen:
                chosen[persona] = None
                waiting += list(network.audience(persona))[:_PEOPLE]
    return np.sort(list(chosen))


def places(ties: Any) -> np.ndarray:
    """Each connected group in a cell of its own, the largest first."""
    labels = connected_components(ties, directed=False)[1]
    groups = sorted((np.flatnonzero(labels == n) for n in range(labels.max() + 1)), key=len, reverse=True)
    widths = np.sqrt([len(each) for each in groups])
    across, found = max(np.sqrt(len(labels)) * 1.3, widths[0]), np.zeros((len(labels), 2))
    x = y = height = 0.0
    for members, width in zip(groups, widths, strict=True):
        if x + width > across + 1e-9:
            x, y, height = 0.0, y + height, 0.0
        graph = nx.from_scipy_sparse_array(ties[members][:, members])
        layout = nx.circular_layout(graph) if len(members) <= 12 else nx.spring_layout(graph, seed=0, weight=None)
        centre = x + width / 2, -y - width / 2
        found[members] = np.array([layout[n] for n in range(len(members))]) * 0.31 * width + centre
        x, height = x + width, max(height, width)
    return found
