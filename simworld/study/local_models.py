"""Settling, before a new run is stored, which local models it does without. A stored run keeps what it began with."""

import copy
from dataclasses import replace

from simworld.core import local_models
from simworld.core.display import announce
from simworld.core.embeddings import WORDS, default_embedder
from simworld.minds.llm.background import fits, shown_questions
from simworld.minds.mind import Mind
from simworld.minds.preparation import biography_room, views_shown
from simworld.study.design import Design
from simworld.survey.question import Questions


def with_local_models(design: Design) -> Design:
    """The design as this machine can run it. What memory needs is downloaded now, before any call is paid for."""
    if _does_without(design):
        return _without_models(design)
    if embedder := _missing_embedder(design):
        design.check()  # a mistake in the study should not wait for a download
        try:
            local_models.obtain("embedder", embedder)
        except local_models.ModelUnavailable as error:
            announce([f"{design.plan.name}: memory will go by shared words, since {error.cause}"], show=True)
            return _by_words(design)
    return design


def without_downloads(design: Design) -> Design:
    """The design for a dry run. Which earlier remarks are recalled hardly changes its counts."""
    if _does_without(design):
        return _without_models(design)
    return _by_words(design) if _missing_embedder(design) else design


def as_chosen(design: Design) -> Design:
    """The design of a fork or a rerun. A change to `memory` must not bring back a model that the run did without."""
    return _without_models(design) if design.plan.local_models is False else design


def _does_without(design: Design) -> bool:
    return not local_models.allowed() or design.plan.local_models is False


def _missing_embedder(design: Design) -> str | None:
    """The default embedder, if it is not on this machine and some prompt is to hold only what is most relevant."""
    arms, embedder = map(design.plan.arm, design.plan.arms), default_embedder(design.plan.language)
    limited = (arm for arm in arms if arm.memory.tokens != "full" and not arm.memory.embedder)
    needed = any(arm.speaks and arm.rounds > 1 and arm.memory.earlier for arm in limited) or _mind_selects(design)
    return embedder if needed and not local_models.is_on_disk(embedder) else None


def _mind_selects(design: Design) -> bool:
    """Whether the mind has more views or more of a biography than it may show, and no embedder is named for that."""
    mind, plan, people = design.mind, design.plan, design.people
    if not isinstance(mind, Mind) or mind.model is None or mind.settings.embedder:
        return False
    if people.biographies is not None and not fits(max(people.biographies, key=len), biography_room(mind.settings)):
        return True
    too_many = 0 < views_shown(mind.settings) < len(shown_questions(people, Questions(plan.questions)))
    return too_many and plan.needs_words and mind.converses(plan.language)


def _by_words(design: Design) -> Design:
    return _recalling_by_words(_without_embedder(design) if _mind_selects(design) else design)


def _without_models(design: Design) -> Design:
    plan = design.plan.model_copy(update={"local_models": False})
    return _recalling_by_words(replace(_without_embedder(design), plan=plan))


def _without_embedder(design: Design) -> Design:
    mind = design.mind
    if isinstance(mind, Mind) and not mind.settings.embedder:
        mind = copy.copy(mind)  # `changed` would lose a subclass
        mind.settings = mind.settings.model_copy(update={"embedder": local_models.NO_MODEL})
    return replace(design, mind=mind)


def _recalling_by_words(design: Design) -> Design:
    """An embedder that the user named for memory stays."""
    settings = design.plan.model_dump()
    if (shared := settings["deliberation"]) is None:
        return design
    for memory in (each.get("memory") or {} for each in (shared, *shared["arms"].values())):
        if "embedder" in memory:
            memory["embedder"] = memory["embedder"] or WORDS
    return design.planned(settings)
