"""What can be wrong with a run's arms and evaluators, found before anything is paid for."""

import numpy as np

from simworld.core import plugins
from simworld.core.errors import InputError, listing, located
from simworld.core.text import require
from simworld.evaluate.benchmark import benchmark_for
from simworld.evaluate.distribution import DistributionMatch
from simworld.evaluate.group_dynamics import GroupChange
from simworld.evaluate.peers import PeerEffect
from simworld.graphs.generators import CustomGraph, GraphInputs
from simworld.plan.arms import FITTED_PERSISTENCE, Arm, Deliberation
from simworld.plan.plan import Plan, Plugin
from simworld.simulation.answers import recorded_choices
from simworld.simulation.memory import briefing_room, tokens
from simworld.simulation.own import UserObjects, find_protocol
from simworld.survey.population import Population
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_TRIED_UP_TO = 20_000  # a larger graph is too slow to draw twice


def check_arms(plan: Plan, people: Population, own: UserObjects) -> None:
    """Raise `InputError` for the first arm of a deliberation that could not be played."""
    for name in plan.arms:
        with located(f"arm {name!r}"):
            _check(plan, plan.arm(name), people, own)


def check_evaluator(
    plugin: Plugin, deliberation: Deliberation | None, comparison: Survey | Shares | None, people: Population
) -> None:
    """Raise `InputError` if an evaluator that is named in advance could not score the run."""
    ((name, settings),) = plugin.items()
    evaluator = plugins.build("evaluator", name, settings)
    if isinstance(evaluator, PeerEffect | GroupChange):
        for arm in filter(None, (getattr(evaluator, key, None) for key in ("arm", "control"))):
            require(arm, deliberation.arms if deliberation else (), "arm")
    if isinstance(evaluator, DistributionMatch):
        if comparison is None:
            raise InputError("`match` needs real data. Add `compare_with`.")
        benchmark_for(comparison, people, evaluator.by)


def _check(plan: Plan, arm: Arm, people: Population, own: UserObjects) -> None:
    agenda = plan.agenda(arm)
    if (arm.hears != "nobody" or arm.all_messages) and not agenda:
        raise InputError("a deliberation needs a single-choice or open question to talk about.")
    if unfit := [each.id for each in agenda if not each.kind.can_be_discussed]:
        raise InputError(f"{listing(unfit)} cannot be on the `agenda`, which takes single choices and open questions.")
    find_protocol(arm, own.protocols)
    if arm.agent and arm.agent not in own.agents:
        raise InputError("an arm's `agent` is a subclass of PersonaAgent, so it can only be set in Python.")
    if not isinstance(arm.graph, CustomGraph):
        arm.graph.check(people)
        if len(people) <= _TRIED_UP_TO:
            arm.graph.build(GraphInputs(people, np.zeros(len(people)), ()))
    elif arm.graph.name not in own.graphs:
        raise InputError("a graph of your own is `{kind: file, path: ...}`.")
    elif arm.redraw:
        raise InputError("a graph of your own cannot be redrawn. Use `rewire`.")
    if arm.redraw and arm.rewire:
        raise InputError("choose one of `redraw` and `rewire`.")
    if arm.start != "predicted" and not any((recorded_choices(people, each) >= 0).any() for each in plan.questions):
        raise InputError(
            f"`start: {arm.start}` needs the personas' own answers to a single choice that is asked, and they have "
            "none. Take the people from a survey with the same question."
        )
    if arm.flip and not any(each.kind.has_scale for each in agenda):
        raise InputError("a flipped start needs an ordered or two-option question on the agenda.")
    if arm.rule:
        arm.rule.check(people)
        if unfit := [each.id for each in agenda if not each.kind.has_scale]:
            raise InputError(f"a rule moves people along a scale, and {listing(unfit)} has none. Set `agenda`.")
        if not plan.needs_words and (arm.protocol != "neighbours" or arm.persistence not in (1, FITTED_PERSISTENCE)):
            raise InputError("`protocol` and `persistence` are for talk, and do nothing to a rule. Remove them.")
        if arm.all_messages:
            raise InputError("a rule reads no text, so it takes no `briefing` or `messages`.")
    plan.wording(arm)
    plan.committed_answers(arm, people, 0)
    for message in arm.all_messages:
        with located(f"the message {message.text[:30]!r}"):
            message.personas(people)
            if message.question and plan.question(message.question) not in agenda:
                raise InputError(f"{message.question!r} is not on the agenda.")
            if max(message.rounds) > arm.rounds:
                raise InputError(f"it is for round {max(message.rounds)}, and there are {arm.rounds}.")
            budget = arm.memory.tokens
            if plan.version == 1 and budget != "full" and (size := tokens(message.text)) > briefing_room(budget):
                raise InputError(f"it has about {size:,} tokens. Shorten it, or raise `memory` to {size * 2:,}.")
