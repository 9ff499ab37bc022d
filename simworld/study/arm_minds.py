"""A mind for each arm of a run."""

from collections.abc import Callable
from dataclasses import replace

from simworld.core.encoders import is_english
from simworld.core.errors import InputError, listing
from simworld.minds.base import Account, Assignment, BaseMind
from simworld.minds.ledger import Ledger
from simworld.minds.mind import Mind
from simworld.minds.venue import Venue
from simworld.minds.workers import Workers
from simworld.survey.population import Population
from simworld.survey.question import Questions
from simworld.world.plan import Plan


class Minds:
    """The run's mind made ready, and another for each arm that changes its settings or its context."""

    def __init__(
        self, mind: BaseMind, plan: Plan, people: Population, ledger: Ledger, venue: Venue, saved: dict[str, bytes]
    ) -> None:
        if isinstance(venue, Workers) and not isinstance(mind, Mind):
            raise InputError(f"{type(mind).__name__} is a mind of your own, which cannot be sent to workers.")
        asked = Assignment(
            people,
            Questions(plan.questions),
            ledger,
            talks=plan.needs_words,
            experiments=bool(plan.forms),
            probes=bool(plan.probes),
            recall=bool(plan.recall),
            language=plan.language,
            context=plan.context,
            venue=venue,
        )
        self._plan, self._main = plan, mind.prepare(replace(asked, saved=saved))
        self._others: dict[str, BaseMind] = {}
        for name in plan.arms:
            arm = plan.arm(name)
            if arm.mind or arm.context is not None:
                own = mind.changed(**arm.mind) if isinstance(mind, Mind) else mind
                self._others[name] = own.prepare(replace(asked, context=arm.context or plan.context))

    def __getitem__(self, arm: str) -> BaseMind:
        return self._others.get(arm, self._main)

    def calibrate(self, advance: Callable[[float], None]) -> None:
        for mind in (self._main, *self._others.values()):
            mind.calibrate(lambda share: advance(share / (1 + len(self._others))))

    def account(self) -> Account:
        main, plan = self._main.account(), self._plan
        backends = {arm: mind.account().settings.get("backend") for arm, mind in self._others.items()}
        notes = list(main.notes)
        if adapted := [
            arm
            for arm, mind in self._others.items()
            if mind.account().settings.get("adapter") != main.settings.get("adapter")
        ]:
            notes.append(
                f"{listing(adapted)} differs in its adapter, and scores are marked in-sample by the run's own mind."
            )
        english = [arm for arm in map(plan.arm, plan.arms) if arm.hears == "small_talk" and not arm.small_talk]
        if english and not is_english(plan.language):
            notes.append(f"The language is {plan.language}, but the placebo's talk is in English. Set `small_talk`.")
        return replace(main, settings=main.settings | ({"arms": backends} if backends else {}), notes=notes)
