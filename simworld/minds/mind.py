"""The mind that users build from real answers, a language model or both, and how it gets ready for a run."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from simworld.core.embeddings import default_embedder, is_english
from simworld.core.errors import InputError, listing
from simworld.core.io import check_file, pack, replacing, unpack
from simworld.core.overrides import override, partial_changes
from simworld.core.text import lookup, require
from simworld.minds.backends.scheduler import CachingClient
from simworld.minds.base import BaseMind, MindMetadata, RunRequest
from simworld.minds.grounded import GroundedMind
from simworld.minds.llm.adapters import language_mind
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.prompts import Prompts, read_templates
from simworld.minds.llm.respondent import LanguageMind, Readout
from simworld.minds.regression.coverage import Coverage, aliases, question_coverage
from simworld.minds.regression.predictor import FittedMind, Parameters, learn
from simworld.minds.settings import MindSettings
from simworld.minds.unseen.estimator import LEAST_BLOCKS, LEAST_QUESTIONS, NewQuestionMind, known_questions
from simworld.survey.binning import bins_like
from simworld.survey.harmonise import pool_surveys
from simworld.survey.io.survey_file import read_survey
from simworld.survey.question import Question
from simworld.survey.survey import Fieldwork, Survey

MODEL_ALONE = "the model alone"
_ADD_MODEL = "Give the mind a `model`"
FORMAT_VERSION = 1
Fit = Survey | str | Path


def prepare(
    fit: Survey | None, model: Any, settings: MindSettings, templates: Mapping[str, str], assignment: RunRequest
) -> GroundedMind:
    card = ModelCard.of(model)
    # Only the user's own are stored, since a fork may go on with another model.
    own, account = settings.model_dump(exclude_unset=True), MindMetadata({"templates": templates})
    account.settings["settings"] = own
    if card:  # an adapter is prompted as it was trained, unless the study says otherwise
        settings, templates = MindSettings.checked(**card.settings | own), {**card.templates, **templates}
    questions = list(assignment.questions)
    standings = {each.id: question_coverage(fit.people, each) if fit else Coverage("new") for each in questions}
    new = [each for each in questions if standings[each.id].kind == "new"]
    can_estimate = fit is not None and settings.new_questions != "model" and new and known_questions(fit.people)
    estimated = (
        [each for each in new if each.kind.one_choice and not (card and card.lesson(each))] if can_estimate else []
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
    if given := [q.id for q in questions if set(aliases(assignment.people, q)) & set(assignment.people.profiles)]:
        account.notes.append(
            f"A profile field is made from the same column as {listing(given)}, so the personas already know that "
            "answer and its scores mean nothing."
        )
    if settings.coherent and new and not whole:
        account.notes.append(
            f"With no real answers to learn from, {listing(each.id for each in new)} are not coherent."
        )
    return GroundedMind(fitted, estimator, language, settings.influence, account)


def _described(fit: Survey | None, found: Coverage, estimated: bool, has_model: bool) -> dict[str, Any]:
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


def _refuse_without_model(fit: Survey, assignment: RunRequest, unanswered: list[Question]) -> None:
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
    if written := [question.id for question in unanswered if question.kind.is_text]:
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


def _fitted(fit: Survey, settings: MindSettings, assignment: RunRequest, account: MindMetadata) -> FittedMind:
    if saved := assignment.saved.get("parameters"):
        parameters = Parameters.from_bytes(saved)
    else:
        parameters = learn(fit.people, assignment.people, assignment.questions, settings.coherent, assignment.self_test)
    account.files |= {"fit": fit.to_bytes, "parameters": parameters.to_bytes}
    account.settings["fit"] = {"name": fit.name, "people": len(fit), "inputs": parameters.features.inputs}
    account.notes += parameters.features.unseen(assignment.people)
    for id, error in parameters.errors.items():
        account.questions[id] |= error
    return FittedMind(fit.people, assignment.people, parameters, assignment.questions, assignment.executor)


def _language(
    model: Any,
    settings: MindSettings,
    templates: Mapping[str, str],
    assignment: RunRequest,
    account: MindMetadata,
    card: ModelCard | None,
) -> LanguageMind:
    prompts = Prompts(templates, assignment.language, assignment.context)
    readout = _readout(settings)
    backend = assignment.executor.backend(model, settings)
    account.settings |= {"backend": backend.identity, "prompts": prompts.sources}
    if not is_english(assignment.language) and (english := sorted(prompts.sources.keys() - templates.keys())):
        account.notes.append(
            f"The language is {assignment.language}, but the templates {listing(english, 4)} are in English. "
            "Replace them with `templates:`."
        )
    client = CachingClient(backend, assignment.call_log, settings)
    embedder = settings.embedder or default_embedder(assignment.language)
    return language_mind(card, assignment.questions, client, prompts, readout, settings, embedder)


def _readout(settings: MindSettings) -> Readout | None:
    """None leaves it to the first call, which finds out whether the model's log-probs are of any use."""
    provider, readout = settings.provider, settings.readout
    if readout is None:
        default = cast(Readout, provider.readouts[0])
        return None if default == "logprobs" else default
    if readout in provider.readouts:
        return readout
    if provider.scores_words:
        raise InputError(f"`readout: {readout}` is for chat models. Leave it out for {settings.model}.")
    if readout == "logprobs":
        raise InputError(f"{settings.model} gives no log-probs. Use `readout: stated`, or leave it out.")
    raise InputError(f"`readout: {readout}` is for local models. Use logprobs, stated or similarity.")


class Mind(BaseMind):
    """`fit` is a survey or survey file, or several, such as a past survey and a pilot. `model` is a name such as
    "hf:NAME", or a langchain-core chat model.

    Other settings are those of `MindSettings`. Nothing is fitted or loaded until a run needs it.
    """

    def __init__(
        self,
        fit: Fit | Sequence[Fit] | None = None,
        model: Any = None,
        *,
        templates: str | Path | Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        fits = list(fit) if isinstance(fit, list | tuple) else [] if fit is None else [fit]
        if not fits and model is None:
            raise InputError("a mind needs `fit` (a survey of real answers), `model` (a language model), or both.")
        if not (model is None or isinstance(model, str) or _is_langchain(model)):
            raise InputError(f'`model` must be a name such as "hf:NAME" or a chat model, not a {type(model).__name__}.')
        if strays := [each for each in fits if not isinstance(each, Fit)]:
            raise InputError(f"`fit` must be a survey or a survey file's path, not a {type(strays[0]).__name__}.")
        self.settings = MindSettings.checked(model=model if isinstance(model, str) else None, **settings)
        if self.settings.budget.money is not None and not self.settings.prices:
            raise InputError(
                "a budget in `money` needs `prices` for a million tokens, as in {input: 0.4, output: 1.6}."
            )
        self.model = self.settings.model or model
        self.templates = read_templates(templates)
        surveys = [read_survey(each) if isinstance(each, str | Path) else each for each in fits]
        self.fit = pool_surveys(surveys) if surveys else None  # type: ignore[arg-type]

    def adapt(self, question: Question) -> Question:
        unbinned = question.kind.is_number and not question.bins
        if self.fit and unbinned and (source := question_coverage(self.fit.people, question).source):
            return bins_like(question, self.fit.people.recorded[source.id], self.fit.people.weights)
        return super().adapt(question)

    def prepare(self, assignment: RunRequest) -> GroundedMind:
        return prepare(self.fit, self.model, self.settings, self.templates, assignment)

    def changed(self, **changes: Any) -> "Mind":
        """A copy with some arguments replaced. Templates, budgets and prices are added to this one's."""
        settings: dict[str, Any] = self.settings.model_dump(exclude_unset=True) | {"model": self.model}
        if changes.get("model", self.model) != self.model:
            settings = {key: value for key, value in settings.items() if key not in ("revision", "dtype")}
        if changes.get("base_url") not in (None, self.settings.base_url) and not self.settings.is_local:
            changes.setdefault("revision", changes["base_url"])  # another server may have another model by this name
        changes["templates"] = self.templates | read_templates(changes.get("templates"))
        return Mind(**override({"fit": self.fit, **settings}, partial_changes(changes, ("budget", "prices"))))

    def save(self, path: str | Path) -> Path:
        """One file with the settings, the templates and the fit's respondents. A model object is not in it."""
        about = {"settings": self.settings.model_dump(mode="json", exclude_unset=True), "templates": self.templates}
        arrays = {"fit": np.frombuffer(self.fit.to_bytes(), np.uint8)} if self.fit else {}
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(pack("mind", FORMAT_VERSION, about, arrays))
        return Path(path)

    @classmethod
    def load(cls, path: str | Path, **changes: Any) -> "Mind":
        """A saved mind, with any of its arguments changed."""
        check_file(Path(path), 2000)
        try:
            about, arrays = unpack("mind", FORMAT_VERSION, Path(path).read_bytes())
            fit = Survey.from_bytes(arrays["fit"].tobytes()) if arrays else None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path}: this is not a saved mind, or it is damaged. Save it again.") from None
        return cls(**{"fit": fit, "templates": about["templates"], **about["settings"], **changes})


def _is_langchain(model: object) -> bool:
    from langchain_core.runnables import Runnable  # a chat model, or one with settings bound to it

    return isinstance(model, Runnable)
