"""Getting a mind ready for one run: what each question will rest on, and which parts that needs."""

from collections.abc import Mapping
from typing import Any

from simworld.core.encoders import default_embedder, is_english
from simworld.core.errors import InputError, listing
from simworld.core.text import lookup, require
from simworld.minds.base import Account, Assignment
from simworld.minds.fitted.knowledge import Standing, standing, twins
from simworld.minds.fitted.mind import FittedMind
from simworld.minds.fitted.parameters import Parameters, learn
from simworld.minds.grounded import GroundedMind
from simworld.minds.language.calls import Backend
from simworld.minds.language.dispatch import Dispatcher
from simworld.minds.language.mind import LanguageMind, Readout
from simworld.minds.language.prompts import Prompts
from simworld.minds.new.mind import LEAST_BLOCKS, LEAST_QUESTIONS, NewQuestionMind, known_questions
from simworld.minds.settings import MindSettings
from simworld.minds.trained.card import Card
from simworld.minds.trained.mind import language_mind
from simworld.survey.question import Question
from simworld.survey.survey import Fieldwork, Survey

MODEL_ALONE = "the model alone"
_ADD_MODEL = "Give the mind a `model`"


def prepare(
    fit: Survey | None, model: Any, settings: MindSettings, templates: Mapping[str, str], assignment: Assignment
) -> GroundedMind:
    card = Card.of(model)
    # Only the user's own are stored, since a fork may go on with another model.
    own, account = settings.model_dump(exclude_unset=True), Account({"templates": templates})
    account.settings["settings"] = own
    if card:  # an adapter is prompted as it was trained, unless the study says otherwise
        settings, templates = MindSettings.checked(**card.settings | own), {**card.templates, **templates}
    questions = list(assignment.questions)
    standings = {each.id: standing(fit.people, each) if fit else Standing("new") for each in questions}
    new = [each for each in questions if standings[each.id].kind == "new"]
    can_estimate = fit is not None and settings.new_questions != "model" and new and known_questions(fit.people)
    estimated = (
        [each for each in new if each.type == "single" and not (card and card.lesson(each))] if can_estimate else []
    )
    alone = [each for each in new if each not in estimated]
    if fit and model is None:
        _refuse_without_model(fit, assignment, alone if settings.new_questions == "estimate" else new)
    taught = {each.id: lesson for each in alone if card and (lesson := card.lesson(each))}
    whole = card is not None and card.method == "whole"
    if settings.coherent and not whole and len(new) == len(questions):
        raise InputError("`coherent` learns from real answers to the questions asked, and the mind has none.")
    for name in settings.segments or ():
        require(name, fit.people.profiles if fit else (), "profile field of the fit", "segments")

    for question in questions:
        account.questions[question.id] = _described(
            fit, standings[question.id], question in estimated, model is not None
        )
    if card:
        account.settings["adapter"] = {"method": card.method, "data": card.data, "items": card.learnt.get("items", [])}
        account.files["card"] = card.to_bytes
        if (card.training["language"], card.training["context"]) != (assignment.language, assignment.context):
            account.notes.append(
                "The adapter was trained with another `language` or `context`, so its card's scores may not hold."
            )
    for id, lesson in taught.items():
        account.questions[id] |= {"kind": "trained", "answers": len(lesson.people)}
        account.questions[id]["basis"] = f"a model trained on {len(lesson.people):,} real answers"
    fitted = _fitted(fit, settings, assignment, account) if fit and len(alone) < len(questions) else None
    if settings.persona_last is None:  # nothing is gained where the text before the question, or the question, varies
        faster = settings.is_local and alone and not (assignment.talks or assignment.recall or assignment.experiments)
        settings = settings.model_copy(update={"persona_last": bool(faster)})
    needed = new or assignment.talks or assignment.experiments or assignment.recall or assignment.probes
    language = (
        _language(model, settings, templates, assignment, account, card) if needed and model is not None else None
    )
    estimator = None
    if fit and estimated:
        embedder = settings.embedder or default_embedder(assignment.language)
        estimator = NewQuestionMind(fit.people, assignment.people, estimated, language, embedder, settings.segments)
    if alone := [each for each in alone if each.id not in taught]:
        account.notes.append(
            f"No real answers stand behind {listing(question.id for question in alone)}: those rest on the language "
            "model alone, and a small model is often further from real people than a uniform guess."
        )
    if given := [q.id for q in questions if set(twins(assignment.people, q)) & set(assignment.people.profiles)]:
        account.notes.append(
            f"A profile field is made from the same column as {listing(given)}, so the personas already know that "
            "answer and its scores mean nothing."
        )
    if settings.coherent and new and not whole:
        account.notes.append(
            f"With no real answers to learn from, {listing(each.id for each in new)} are not coherent."
        )
    return GroundedMind(fitted, estimator, language, settings.influence, account)


def _described(fit: Survey | None, found: Standing, estimated: bool, has_model: bool) -> dict[str, Any]:
    about: dict[str, Any] = {"kind": found.kind, "answers": found.answers, "basis": MODEL_ALONE}
    if fit and found.source:
        about |= fit.fieldwork.get(found.source.id, Fieldwork())._asdict()
        about["basis"] = (
            f"a pilot of {found.answers:,}" if found.kind == "piloted" else f"{found.answers:,} real answers"
        )
        about["basis"] += " to other wording" * (found.kind == "reworded")
    elif fit and estimated:
        about["basis"] = "other questions' answers" + " and the model" * has_model
        about["date"] = " and ".join(dict.fromkeys(work.date for work in fit.fieldwork.values() if work.date)) or None
    return about


def _refuse_without_model(fit: Survey, assignment: Assignment, unanswered: list[Question]) -> None:
    if assignment.talks:
        raise InputError(f"personas need a language model to speak. {_ADD_MODEL}.")
    if assignment.experiments:
        raise InputError(
            f"a wording or order experiment needs a language model, since a fit gives every form the same answers. "
            f"{_ADD_MODEL}."
        )
    if assignment.probes:
        raise InputError(f"`probes` test a language model. {_ADD_MODEL}, or remove them.")
    if assignment.recall:
        raise InputError(f"`recall` shows earlier answers to a language model. {_ADD_MODEL}, or remove `recall`.")
    if written := [question.id for question in unanswered if question.type == "open"]:
        raise InputError(f"the open question {listing(written)} needs a language model. {_ADD_MODEL}.")
    if unanswered:
        reused = [question.id for question in unanswered if lookup(question.id, fit.questions.ids)]
        hint = f" It has the id {listing(reused)}, with other text or options or no answers." if reused else ""
        raise InputError(
            f"the fit has no real answers to {listing(each.id for each in unanswered)}.{hint} {_ADD_MODEL}, add "
            "a pilot to `fit`, or name the fit's question with `same_as:`. For a rough guess at a single choice from "
            f"the fit's other questions ({LEAST_QUESTIONS} or more, in {LEAST_BLOCKS} blocks), "
            "set `new_questions: estimate`."
        )


def _fitted(fit: Survey, settings: MindSettings, assignment: Assignment, account: Account) -> FittedMind:
    if saved := assignment.saved.get("parameters"):
        parameters = Parameters.from_bytes(saved)
    else:
        parameters = learn(fit.people, assignment.people, assignment.questions, settings.coherent, assignment.self_test)
    account.files |= {"fit": fit.to_bytes, "parameters": parameters.to_bytes}
    account.settings["fit"] = {"name": fit.name, "people": len(fit), "inputs": parameters.features.inputs}
    account.notes += parameters.features.unseen(assignment.people)
    for id, error in parameters.errors.items():
        account.questions[id] |= error
    return FittedMind(fit.people, assignment.people, parameters, assignment.questions, assignment.venue)


def _language(
    model: Any,
    settings: MindSettings,
    templates: Mapping[str, str],
    assignment: Assignment,
    account: Account,
    card: Card | None,
) -> LanguageMind:
    prompts = Prompts(templates, assignment.language, assignment.context)
    if settings.is_local and settings.readout in ("logprobs", "stated"):
        raise InputError(f"`readout: {settings.readout}` is for chat models. Leave it out for {model}.")
    if not settings.is_local and settings.readout in ("words", "letters"):
        raise InputError(f"`readout: {settings.readout}` is for local models. Use logprobs, stated or similarity.")
    backend = assignment.venue.backend(model, settings)
    account.settings |= {"backend": backend.identity, "prompts": prompts.sources}
    if not is_english(assignment.language) and (english := sorted(prompts.sources.keys() - templates.keys())):
        account.notes.append(
            f"The language is {assignment.language}, but the templates {listing(english, 4)} are in English. "
            "Replace them with `templates:`."
        )
    dispatcher = Dispatcher(backend, assignment.ledger, settings)
    embedder = settings.embedder or default_embedder(assignment.language)
    return language_mind(
        card, assignment.questions, dispatcher, prompts, _readout(backend, settings), settings, embedder
    )


def _readout(backend: Backend, settings: MindSettings) -> Readout | None:
    """None leaves it to the first call."""
    if settings.is_local:
        return settings.readout or "words"
    if "logprobs" in backend.reply_limits:
        return settings.readout
    if settings.readout == "logprobs":
        raise InputError(f"{settings.model} gives no log-probs. Use `readout: stated`, or leave it out.")
    return settings.readout or "stated"
