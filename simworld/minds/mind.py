"""The mind that users build from real answers, a language model or both, and how it gets ready for a run."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack, cast
from urllib.parse import urlsplit

import numpy as np

from simworld.core.errors import InputError
from simworld.core.io import check_file, pack, replacing, unpack
from simworld.core.overrides import override, partial_changes
from simworld.minds.base import BaseMind, RunRequest
from simworld.minds.forecast.forecaster import RECOMMENDED, Forecaster, shipped_for
from simworld.minds.grounded import GroundedMind
from simworld.minds.llm.prompt_sets import prompt_set
from simworld.minds.llm.prompts import read_templates
from simworld.minds.preparation import prepared
from simworld.minds.regression.coverage import question_coverage
from simworld.minds.settings import MindOptions, MindSettings, merged
from simworld.minds.starts import Starts
from simworld.survey.binning import bins_like
from simworld.survey.harmonise import pool_surveys
from simworld.survey.question import Question
from simworld.survey.shares import Shares, joined
from simworld.survey.survey import Survey
from simworld.survey.toplines import of_shares, read_real, with_texts

FORMAT_VERSION = 2
_FOR_SERVERS = ("extra_body", "headers", "context_window")
_FOR_ONE_MODEL = ("revision", "dtype", "forecaster")

Fit = Survey | Shares | str | Path
Templates = str | Path | Mapping[str, str]


class MindChanges(MindOptions, total=False):
    """All of `Mind`'s arguments, as keywords."""

    fit: Fit | Sequence[Fit] | None
    model: Any
    templates: Templates | None
    forecaster: Forecaster | str | Path | None


class Mind(BaseMind):
    """How personas answer: from real answers, a language model, or both.

    With both, real answers set where a persona starts, and the model speaks and moves it. Nothing is fitted or loaded
    until a run needs it.

    Args:
        fit: The real answers to learn from: a survey, published shares or the file of either, or several, such as a
            past survey and a pilot.
        model: The language model, as hf:NAME, hf:FOLDER, openai:NAME, ollama:NAME, anthropic:NAME or a name with a
            prefix that another package adds. In Python it may also be a langchain-core chat model.
        templates: Prompt templates to use in place of the English ones of the same names: a YAML file, or in Python a
            dict.
        forecaster: For a local model, what `train_forecaster` made for it, or its folder. It forecasts new questions.
            The default for hf:HuggingFaceTB/SmolLM3-3B is the one that comes with simworld.
        base_url: The address of the model's server, such as http://127.0.0.1:8000/v1. It is stored with the run, so it
            may not hold a key or a password.
        revision: A local model's commit, by default the latest. For a chat model it is any label: change it to stop
            using cached replies.
        device: Where a local model runs, such as cpu or cuda. By default it is CUDA, else MPS, else the CPU.
        dtype: A local model's precision: float32, bfloat16, float16, int8 or mixed. On a GPU the default is its own.
            On an Intel or AMD CPU it is int8 for a model of two billion parameters or more. Otherwise it is bfloat16
            if the CPU has instructions for that, and float32 if not. With mixed, weights stay as they were saved and
            the sums are in float32. That loads at once, so it is the default for a few forecasts and nothing else.
        readout: How probabilities are read from the model. A local model takes `words` (the default) or `letters`. A
            chat model takes `logprobs` (the default, where it gives them) or `stated`. With `similarity`, either kind
            answers in free text, which is compared with each option. New questions are read by `forecast`, unless one
            of those is named: a chat model is asked for each group's shares, and a local one needs a forecaster.
        orders: The most option orders to average over, against position bias. By default a scale is asked forward and
            reversed, and other options in every rotation.
        reverse: Whether to start from the reversed option order. This matters only with fewer `orders`.
        persona_last: Whether the question comes before the persona in a prompt, so that it is read once for everyone.
            By default it does where a local model answers alone, with no talk, forms or recall.
        coherent: Whether a persona's answers hang together as a real person's do. Its probabilities stay the same, and
            only the draws are linked. It needs real answers to the questions. By default they are independent.
        new_questions: How to answer a single choice that nobody in the fit answered. `estimate` blends the model's
            forecast with what the fit's other questions show, and `model` puts each persona to the model alone. By
            default it is estimated if the mind has a model and a `fit`, a `forecaster` or `readout: forecast`.
        segments: The profile fields whose groups the model is asked about when a new question is estimated. By default
            a forecast covers up to eight, and a model in character only those that best predict the fit's answers.
        embedder: The sentence-transformers model for `similarity`, new questions, `views` and biographies. The default
            depends on the study's language.
        influence: How much of the model's shift in log odds a persona takes, from where real answers put it. By default
            it is calibrated: the model is measured on built-in arguments and scaled to move people as far as real
            ones move, and talk has a limit. A number is used as it is, with no limit: 1 takes the whole shift.
        temperature: The sampling temperature for speech and open answers. The default is 0.6.
        max_tokens: The most tokens in a reply. By default a speech or open answer has 60 from a local model (120 with
            the conversation prompts) and 300 from a chat model, and stated probabilities have 2,000. Unless this is
            set, a chat model that runs out is given more.
        concurrency: The most calls to a server at a time, by default 8. It halves when the server is busy, and grows
            back.
        timeout: The seconds to wait for each attempt at a call. The default is 120.
        retries: How many times a failed call is tried again. The default is 8.
        requests_per_minute: A limit under which calls are spaced evenly, over all of a process's runs.
        tokens_per_minute: A limit on tokens under which calls are spaced evenly, over all of a process's runs.
        budget: The most that one run may spend, in any of `calls`, `tokens` and `money`. By default there is no limit.
        prices: What a million tokens cost, as `input` and `output`, in any currency.
        cache: Whether to share replies with the database's other runs, as is the default.
        extra_body: Fields to add to every request to a server, such as {reasoning_effort: low}. They replace
            simworld's own of the same names, and null leaves one out.
        headers: HTTP headers to add to every request. Each value names an environment variable, as in "$MY_VALUE" or
            "Bearer $MY_KEY", so that only the name is stored.
        context_window: The tokens that a prompt and its reply may take together. Ollama is given this window, by
            default 8,192. On any server, a prompt that fills it makes a failed answer.
        today: The date that a local model is told, if its chat template gives one, such as 2024-11-05. The default is
            2025-07-01, so that a study gives the same answers on any day.
        method_version: The version of simworld's prompts and methods. A new run has the latest, which is 4, and a
            stored run keeps its own. Version 3 does not calibrate movement. Version 2 also has only the brief prompts,
            and a fit with no interactions, areas or waves. Version 1 has no forecasts either.
        prompts: The prompts of a deliberation. With `conversation`, personas answer each other by name. With `brief`,
            each states its side in one sentence, which is all that a tiny model can do. The default is `brief` for a
            model of under two billion parameters, for an adapter and for translated templates.
        views: With the conversation prompts, how many of its recorded answers to other questions a persona is told.
            Those nearest in meaning to the question are taken. The default is 5.
        biography_tokens: The most of a persona's biography that a prompt holds. A longer one is cut down to the
            passages nearest in meaning to the question. The default is 4,000 for a capable model on a server, 1,000
            for a local one and 300 for a tiny one.
        as_of: Where the fit has a question from several dates, the date to estimate for, such as 2016 or "May 2020".
            The last wave up to then sets the level. The default is the latest.
        calibration: Your own figures for how far real people move, and for how far this model's effects miss. A
            backtest on real experiments gives them.

    Attributes:
        fit: The fit's respondents, as one survey, or None.
        published: The fit's published shares, or None.
        toplines: Those shares, as one record for each asking of a question.

    Example:
        >>> mind = sw.Mind(model="openai:NAME", base_url="http://127.0.0.1:8000/v1", budget={"calls": 500})
        >>> cooler = mind.changed(temperature=0.2)
        >>> cooler.settings.temperature, cooler.settings.budget.calls
        (0.2, 500)
    """

    # The built-in templates of the stored run that this mind goes on with, by the name of their set.
    _pinned: Mapping[str, Mapping[str, str]] = {}

    def __init__(
        self,
        fit: Fit | Sequence[Fit] | None = None,
        model: Any = None,
        *,
        templates: Templates | None = None,
        forecaster: Forecaster | str | Path | None = None,
        **settings: Unpack[MindOptions],
    ) -> None:
        fit = [] if fit is None else fit
        fits: Sequence[Any] = fit if isinstance(fit, list | tuple) else [fit]
        # A run from a replication package has these in place of its fit.
        self._starts = next((each for each in fits if isinstance(each, Starts)), None)
        fits = [each for each in fits if not isinstance(each, Starts)]
        if not (fits or self._starts) and model is None:
            raise InputError("a mind needs `fit` (a survey of real answers), `model` (a language model), or both.")
        if not (model is None or isinstance(model, str) or _is_langchain(model)):
            raise InputError(f'`model` must be a name such as "hf:NAME" or a chat model, not a {type(model).__name__}.')
        if invalid := [each for each in fits if not isinstance(each, Fit)]:
            raise InputError(
                f"`fit` must be a survey, published shares or a file's path, not a {type(invalid[0]).__name__}."
            )
        self.settings = MindSettings.checked(model=model if isinstance(model, str) else None, **settings)
        if self.settings.budget.money is not None and not self.settings.prices:
            example = "{input: 0.4, output: 1.6}"
            raise InputError(f"a budget in `money` needs `prices` for a million tokens, as in {example}.")
        if self.settings.calibration and self.settings.method < 4:
            raise InputError("`calibration` needs `method_version: 4`.")
        self.model = self.settings.model or model
        unused = [name for name in _FOR_SERVERS if getattr(self.settings, name)]
        if unused and model is not None and (self.settings.is_local or not self.settings.model):
            fix = f"Leave it out for {model}" if self.settings.model else "Set it on the model object instead"
            raise InputError(f"`{unused[0]}` is for a model on a server, such as openai:NAME. {fix}.")
        self.templates = read_templates(templates)
        real = [read_real(each) for each in fits]
        surveys, shares = ([each for each in real if isinstance(each, kind)] for kind in (Survey, Shares))
        self.fit = pool_surveys(cast(list[Survey], surveys)) if surveys else None
        self.published = joined(cast(list[Shares], shares)) if shares else None
        if self.fit and self.published:
            self.published = with_texts(self.published, self.fit.questions)
        self.toplines = of_shares(self.published) if self.published else []
        self.forecaster = Forecaster.load(forecaster) if isinstance(forecaster, str | Path) else forecaster
        if self.forecaster and not self.settings.provider.trainable:
            raise InputError(f"a `forecaster` reads a local model. Set `model: {self.forecaster.card.model}`.")

    @property
    def forecasts(self) -> bool:
        """Whether new questions are to be estimated, where the model and the fit allow it."""
        settings = self.settings
        asked_for = self.fit or self.published or self.forecaster or settings.readout == "forecast"
        return settings.new_questions == "estimate" or (settings.new_questions is None and bool(asked_for))

    @property
    def is_calibrated(self) -> bool:
        """Whether real answers set where personas start, and a model moves them by the calibrated method."""
        is_grounded = bool(self.fit or self.published or self._starts or self.forecasts)
        return self.model is not None and is_grounded and self.settings.method >= 4

    def changed(self, **changes: Unpack[MindChanges]) -> "Mind":
        """Return a copy with some arguments replaced.

        Args:
            **changes: Any of `Mind`'s arguments. Templates, budgets, prices, `calibration`, `extra_body` and `headers`
                are added to this mind's. A new `model` drops the old one's `revision`, `dtype` and `forecaster`. A
                model with another prefix drops `extra_body`, `headers` and `context_window`, and a `base_url` in
                another domain drops `headers`.
        """
        settings: dict[str, Any] = self.settings.model_dump(exclude_unset=True) | {"model": self.model}
        settings["forecaster"] = self.forecaster
        if changes.get("model", self.model) != self.model:
            settings = {key: value for key, value in settings.items() if key not in _FOR_ONE_MODEL}
        if changes.get("base_url") not in (None, self.settings.base_url) and not self.settings.is_local:
            changes.setdefault("revision", changes["base_url"])  # another server may have another model by this name
        settings = _for_provider(settings, changes)
        given: Any = changes
        for name in ("extra_body", "headers"):
            if isinstance(given.get(name), Mapping):
                given[name] = merged(settings.get(name, {}), given[name])
        changes["templates"] = self.templates | read_templates(changes.get("templates"))
        settings["fit"] = [each for each in (self.fit, self.published, self._starts) if each]
        mind = Mind(**override(settings, partial_changes(changes, ("budget", "prices", "calibration"))))
        mind._pinned = {} if "method_version" in changes else self._pinned
        return mind

    def save(self, path: str | Path) -> Path:
        """Write the settings, the templates, the fit and any forecaster to one file, and return its path.

        A model object is not saved.

        Args:
            path: The file to write, such as "past.mind".
        """
        about = {"settings": self.settings.model_dump(mode="json", exclude_unset=True), "templates": self.templates}
        parts = {"fit": self.fit, "published": self.published, "forecaster": self.forecaster}
        arrays = {name: np.frombuffer(part.to_bytes(), np.uint8) for name, part in parts.items() if part}
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(pack("mind", FORMAT_VERSION, about, arrays))
        return Path(path)

    @classmethod
    def load(cls, path: str | Path, **changes: Unpack[MindChanges]) -> "Mind":
        """Read a saved mind.

        Args:
            path: A file that `save` wrote.
            **changes: Any of `Mind`'s arguments, in place of the saved ones.
        """
        check_file(Path(path), 2000)
        try:
            about, arrays = unpack("mind", FORMAT_VERSION, Path(path).read_bytes())
            kinds: dict[str, Any] = {"fit": Survey, "published": Shares, "forecaster": Forecaster}
            parts = {name: kinds[name].from_bytes(data.tobytes()) for name, data in arrays.items()}
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path}: this is not a saved mind, or it is damaged. Save it again.") from None
        forecaster = parts.pop("forecaster", None)
        saved = {"fit": list(parts.values()), "templates": about["templates"]}
        if "model" not in changes:
            saved["forecaster"] = forecaster
        return cls(**{**saved, **_for_provider(about["settings"], changes), **changes})

    def adapt(self, question: Question) -> Question:
        """Return the question as this mind will answer it. A numeric one's bins follow the fit's answers, if any.

        Args:
            question: The question as it was written.
        """
        unbinned = question.kind.is_number and not question.bins
        if self.fit and unbinned and (source := question_coverage(self.fit.people, question).source):
            return bins_like(question, self.fit.people.recorded[source.id], self.fit.people.weights)
        return super().adapt(question)

    def prepare(self, assignment: RunRequest) -> GroundedMind:
        """Decide what answers each question, fit and load only the parts that are needed, and return them as a mind.

        Args:
            assignment: All that the run will ask.

        Raises:
            InputError: If the run needs a language model or real answers that this mind lacks.
        """
        return prepared(self, assignment)

    def converses(self, language: str = "en") -> bool:
        """Return whether the mind has a model that gets the conversation prompts in a deliberation.

        Args:
            language: The study's language.
        """
        return self.model is not None and prompt_set(self.settings, self.templates, language) == "conversation"

    def chosen_forecaster(self) -> Forecaster | None:
        """Return the forecaster for new questions: the mind's own, or simworld's if this is its model, or None."""
        settings = self.settings
        if (
            not settings.provider.scores_words
            or settings.readout not in (None, "forecast")
            or settings.method_version == 1
        ):
            return None
        found = self.forecaster or shipped_for(str(settings.model))
        if settings.readout and not found:
            raise InputError(
                f"`readout: forecast` needs a chat model or a forecaster, and {settings.model} has none. Use "
                f"{RECOMMENDED}, or make one with `simworld train forecaster`."
            )
        return found


def _for_provider(settings: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that still hold after these changes. Headers may name a key, which must stay with its provider."""
    both = settings, {**settings, **changes}
    prefix, new_prefix = (str(each.get("model")).partition(":")[0].lower() for each in both)
    domain, new_domain = (_domain(each.get("base_url")) for each in both)
    dropped = _FOR_SERVERS if prefix != new_prefix else ("headers",) if new_domain not in (domain, "") else ()
    return {name: value for name, value in settings.items() if name not in dropped}


def _domain(base_url: str | None) -> str | None:
    """Such as "example.org". It is empty for a server on one's own network, and None for the provider's default."""
    if (address := MindSettings.checked(base_url=base_url).base_url) is None:
        return None
    found = re.search(r"[^.]+\.[a-z]+$", urlsplit(address).hostname or "")
    return found[0] if found else ""


def _is_langchain(model: object) -> bool:
    from langchain_core.runnables import Runnable  # a chat model, or one with settings bound to it

    return isinstance(model, Runnable)
