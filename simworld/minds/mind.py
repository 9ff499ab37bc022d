"""The mind that users build: real answers, a language model, or both."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simworld.core.errors import InputError
from simworld.core.files import check_file
from simworld.core.packing import pack, unpack
from simworld.core.text import fold
from simworld.core.writing import replacing
from simworld.minds.base import Assignment, BaseMind
from simworld.minds.fitted.knowledge import standing
from simworld.minds.grounded import GroundedMind
from simworld.minds.language.prompts import read_templates
from simworld.minds.preparing import prepare
from simworld.minds.settings import MindSettings
from simworld.survey.bins import bins_like
from simworld.survey.loading import read_survey
from simworld.survey.question import Question
from simworld.survey.stacking import stack
from simworld.survey.survey import Survey

FORMAT_VERSION = 1
Fit = Survey | str | Path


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
        self.fit = stack(surveys) if surveys else None  # type: ignore[arg-type]

    def adapt(self, question: Question) -> Question:
        unbinned = question.type == "numeric" and not question.bins
        if self.fit and unbinned and (source := standing(self.fit.people, question).source):
            return bins_like(question, self.fit.people.recorded[source.id], self.fit.people.weights)
        return super().adapt(question)

    def prepare(self, assignment: Assignment) -> GroundedMind:
        return prepare(self.fit, self.model, self.settings, self.templates, assignment)

    def changed(self, **changes: Any) -> "Mind":
        """A copy with some arguments replaced. Templates, budgets and prices are added to this one's."""
        settings: dict[str, Any] = self.settings.model_dump(exclude_unset=True) | {"model": self.model}
        if changes.get("model", self.model) != self.model:
            settings = {key: value for key, value in settings.items() if key not in ("revision", "dtype")}
        for key in ("budget", "prices"):
            if isinstance(changes.get(key), Mapping) and settings.get(key):
                changes[key] = settings[key] | {fold(name): each for name, each in changes[key].items()}
        if changes.get("base_url") not in (None, self.settings.base_url) and not self.settings.is_local:
            changes.setdefault("revision", changes["base_url"])  # another server may have another model by this name
        templates = self.templates | read_templates(changes.pop("templates", None))
        return Mind(**{"fit": self.fit, **settings, **changes}, templates=templates)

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
