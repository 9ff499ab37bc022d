"""The mind that users build: real answers, a language model, or both."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simworld.core.encoders import is_english
from simworld.core.errors import InputError, listing
from simworld.core.text import lookup
from simworld.minds.base import Account, Assignment, BaseMind
from simworld.minds.fitted.mind import FittedMind, Parameters, learn, respondents
from simworld.minds.grounded import GroundedMind
from simworld.minds.language.calls import Backend
from simworld.minds.language.chat import ChatBackend
from simworld.minds.language.dispatch import Dispatcher
from simworld.minds.language.mind import LanguageMind, Readout
from simworld.minds.language.prompts import Prompts, read_templates
from simworld.minds.settings import MindSettings
from simworld.survey.bins import bins_like
from simworld.survey.loading import read_survey
from simworld.survey.matching import counterpart
from simworld.survey.question import Question
from simworld.survey.survey import Survey

_ADD_MODEL = "Give the mind a `model`"


class Mind(BaseMind):
    """`fit` is a survey or a survey file. `model` is a name such as "hf:NAME", or a langchain-core chat model.

    Other settings are those of `MindSettings`. Nothing is fitted or loaded until a run needs it.
    """

    def __init__(
        self,
        fit: Survey | str | Path | None = None,
        model: Any = None,
        *,
        templates: str | Path | Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        if fit is None and model is None:
            raise InputError("a mind needs `fit` (a survey of real answers), `model` (a language model), or both.")
        if not (model is None or isinstance(model, str) or hasattr(model, "invoke")):
            raise InputError(f'`model` must be a name such as "hf:NAME" or a chat model, not a {type(model).__name__}.')
        if not isinstance(fit, Survey | str | Path | None):
            raise InputError(f"`fit` must be a survey or a survey file's path, not a {type(fit).__name__}.")
        self.settings = MindSettings.checked(model=model if isinstance(model, str) else None, **settings)
        self.model = self.settings.model or model
        self.templates = read_templates(templates)
        self.fit = read_survey(fit) if isinstance(fit, str | Path) else fit

    def adapt(self, question: Question) -> Question:
        if self.fit and question.type == "numeric" and not question.bins and respondents(self.fit.people, question):
            other = counterpart(question, self.fit.questions)
            assert other
            return bins_like(question, self.fit.people.recorded[other.id], self.fit.people.weights)
        return super().adapt(question)

    def prepare(self, assignment: Assignment) -> GroundedMind:
        known = {q.id: respondents(self.fit.people, q) if self.fit else 0 for q in assignment.questions}
        new = [question for question in assignment.questions if not known[question.id]]
        if self.model is None:
            self._refuse_without_model(assignment, new)
        account = Account({"settings": self.settings.model_dump(exclude_defaults=True), "templates": self.templates})
        for id, count in known.items():
            account.basis[id] = f"{count:,} real answers" if count else "the model alone"
        fitted = self._fitted(assignment, account) if any(known.values()) else None
        needed = bool(new) or assignment.talks or assignment.experiments or assignment.recall
        language = self._language(assignment, account) if needed else None
        if new:
            account.notes.append(
                f"No real answers stand behind {listing(question.id for question in new)}: those rest on the language "
                "model alone, and a small model is often further from real people than a uniform guess."
            )
        return GroundedMind(fitted, language, self.settings.influence, account)

    def _refuse_without_model(self, assignment: Assignment, new: list[Question]) -> None:
        assert self.fit
        if assignment.talks:
            raise InputError(f"personas need a language model to speak. {_ADD_MODEL}.")
        if assignment.experiments:
            raise InputError(
                f"a wording or order experiment needs a language model, since a fit gives every form the same "
                f"answers. {_ADD_MODEL}."
            )
        if assignment.recall:
            raise InputError(f"`recall` shows earlier answers to a language model. {_ADD_MODEL}, or remove `recall`.")
        if written := [question.id for question in new if question.type == "open"]:
            raise InputError(f"the open question {listing(written)} needs a language model. {_ADD_MODEL}.")
        if new:
            reused = [question.id for question in new if lookup(question.id, self.fit.questions.ids)]
            hint = f" It has the id {listing(reused)}, with other text or options or no answers." if reused else ""
            raise InputError(
                f"the fit has no real answers to {listing(question.id for question in new)}.{hint} "
                f"{_ADD_MODEL}, or name the fit's question with `same_as:`."
            )

    def _fitted(self, assignment: Assignment, account: Account) -> FittedMind:
        assert self.fit
        fit, people = self.fit.people, assignment.people
        saved = assignment.saved.get("parameters")
        parameters = Parameters.from_bytes(saved) if saved else learn(fit, people, assignment.questions)
        if not saved:
            account.files = {"fit": self.fit.to_bytes(), "parameters": parameters.to_bytes()}
        account.settings["fit"] = {"name": self.fit.name, "people": len(fit), "inputs": parameters.features.inputs}
        account.notes += parameters.features.unseen(people)
        return FittedMind(fit, people, parameters)

    def _language(self, assignment: Assignment, account: Account) -> LanguageMind:
        prompts = Prompts(self.templates, assignment.language, assignment.context)
        backend, readout = self._backend()
        account.settings |= {"backend": backend.identity, "prompts": prompts.sources}
        if not is_english(assignment.language) and (english := sorted(prompts.sources.keys() - self.templates.keys())):
            account.notes.append(
                f"The language is {assignment.language}, but the templates {listing(english, 4)} are in English. "
                "Replace them with `templates:`."
            )
        dispatcher = Dispatcher(backend, assignment.ledger, self.settings.retries, self.settings.budget.calls)
        return LanguageMind(dispatcher, prompts, readout, self.settings.orders)

    def _backend(self) -> tuple[Backend, Readout | None]:
        if isinstance(self.model, str) and self.model.startswith("hf:"):
            from simworld.minds.language.local import LocalBackend  # imports torch

            return LocalBackend(self.model.removeprefix("hf:"), self.settings), "words"
        backend = ChatBackend(self.model, self.settings)
        if self.settings.readout == "logprobs" and not backend.may_have_logprobs:
            raise InputError(f"{self.model} gives no log-probs. Use `readout: stated`, or leave it out.")
        return backend, self.settings.readout or (None if backend.may_have_logprobs else "stated")
