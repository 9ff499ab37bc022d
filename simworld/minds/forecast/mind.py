"""A mind for questions that no respondent in the fit answered: those with published shares, and new ones."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simworld.core.errors import listing
from simworld.core.metrics import softmax
from simworld.core.text import lookup
from simworld.minds.backends.base import MostlyFailed
from simworld.minds.base import BaseMind, Batch, MindMetadata, Probabilities, RunRequest
from simworld.minds.forecast.base import Advance, Case, Forecast, Source
from simworld.minds.forecast.blend import LEAST_BLOCKS, LEAST_QUESTIONS
from simworld.minds.forecast.estimate import Estimates, Estimator
from simworld.minds.forecast.forecaster import Forecaster
from simworld.minds.forecast.in_character import InCharacter
from simworld.minds.forecast.knowledge import Knowledge, published_for
from simworld.minds.forecast.laptop import LaptopSource
from simworld.minds.forecast.personas import GroupEffects
from simworld.minds.forecast.pollster import Pollster
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.settings import MindSettings
from simworld.survey.question import Item, Question
from simworld.survey.toplines import EVERYONE, Topline, group_key

_TRIALS = 3  # questions that may be tried, since the first may be refused for reasons of its own
_IN_CHARACTER = (
    "The model's forecasts could not be read ({cause}), so it was asked in character instead, as one member of each "
    "group."
)


def takes_forecasts(settings: MindSettings) -> bool:
    """Whether the model is a chat model that is to be asked as a pollster."""
    return settings.readout in (None, "forecast") and not settings.provider.scores_words


@dataclass
class ForecastMind(BaseMind):
    """Answers `questions` from their groups' shares. It can answer only after `learn`."""

    questions: list[Question]
    knowledge: Knowledge
    request: RunRequest
    language: LanguageMind | None
    forecaster: Forecaster | None
    settings: MindSettings
    embedder: str
    warnings: list[str] = field(default_factory=list)  # where the questions or people are new to the source

    def knows(self, item: Item) -> bool:
        return item.question in self.questions

    def probabilities(self, batch: Batch) -> Probabilities:
        effects, source, forecast = self._learnt[batch.question.id]
        if forecast and forecast.error:
            failure = {"error": forecast.error, "calls": list(forecast.calls)}
            blank = np.full((len(batch), len(batch.options)), np.nan)
            return Probabilities(blank, source, dict.fromkeys(range(len(batch)), failure))
        return Probabilities(softmax(self._members[:, batch.personas].T @ effects), source)

    def learn(self, advance: Advance) -> MindMetadata:
        """Get ready to answer, and return what each question's answers rest on, with their measured error."""
        knowledge, found = self.knowledge, MindMetadata()
        groups, self._members = knowledge.groups, knowledge.groups.members(self.request.people)
        fitter = GroupEffects(groups, knowledge.reference)
        self._learnt: dict[str, tuple[np.ndarray, str, Forecast | None]] = {}
        new = []
        for question in self.questions:
            if topline := published_for(question, knowledge.published):
                shares = topline.table(groups.labels)
                self._learnt[question.id] = fitter.of(shares, groups.fields, False), "published", None
                found.questions[question.id] = self._precision(topline) | self._reach(shares, found)
            else:
                new.append(knowledge.new(question, self.request.context))
        if not new:
            return found
        estimator = Estimator(knowledge.known(), groups, knowledge.overlap, self.embedder)
        source = self._source(estimator, new, found)
        estimates = estimator.estimate(new, source, advance)
        self._check_failures(estimates)
        about = self._error(estimates, source, found)
        additive = isinstance(source, LaptopSource) and knowledge.fit is None
        for number, (case, shares) in enumerate(zip(new, estimates.shares, strict=True)):
            forecast = estimates.forecasts[number] if source else None
            failed = bool(forecast and forecast.error)
            effects = shares if failed else fitter.of(shares, groups.fields, additive)
            self._learnt[case.question.id] = effects, "estimate" if estimates.tested else "forecast", forecast
            found.questions[case.question.id] = about | ({} if failed else self._reach(shares, found))
            self.warnings += [f"{case.question.id}: {each}" for each in (forecast.warnings if forecast else ())]
        if isinstance(source, LaptopSource):
            self.warnings += source.warnings(self.request.language, [each.place for each in knowledge.toplines])
        found.notes = list(dict.fromkeys(found.notes + self.warnings))
        return found

    def _source(self, estimator: Estimator, new: list[Case], found: MindMetadata) -> Source | None:
        language, knowledge = self.language, self.knowledge
        if language is None:
            return None
        groups, sizes = knowledge.groups, knowledge.overlap[0]
        if self.forecaster:
            return LaptopSource(self.forecaster, language.client, groups, self.request.context)
        if takes_forecasts(self.settings):
            # Published shares are of a population that the run's people need not be like.
            told = sizes * np.nan if knowledge.published and not knowledge.fit else sizes
            chosen = [note for note in knowledge.reference.notes if note.startswith("The people are only")]
            pollster = Pollster(language, groups, told, "" if np.isnan(told[0]) else " ".join(chosen))
            if self.settings.readout or not knowledge.toplines:
                return pollster
            cause = estimator.trial(new, pollster, _TRIALS)
            if not (cause and pollster.replied):
                return pollster
            found.notes.append(_IN_CHARACTER.format(cause=cause.rstrip(".")))
        return InCharacter(language, groups, sizes, knowledge.in_character())

    def _check_failures(self, estimates: Estimates) -> None:
        errors = [*estimates.errors, *(each.error for each in estimates.forecasts)]
        failed = [each for each in errors if each]
        if estimates.errors and len(failed) > len(errors) / 2 and not self.request.call_log.accepts_failures:
            what = f"the model gave no usable answer to {len(failed)} of {len(errors)} questions"
            raise MostlyFailed.of(what, failed[0])

    def _error(self, estimates: Estimates, source: Source | None, found: MindMetadata) -> dict[str, Any]:
        """What is known of the new questions' error: from the fit's questions, from a card, or nothing."""
        knowledge = self.knowledge
        asked = source.asked if isinstance(source, InCharacter) else knowledge.asked if source else ()
        about: dict[str, Any] = {"segments": list(dict.fromkeys(knowledge.groups.labels[n][0] for n in asked))}
        about["failed"] = sum(map(bool, estimates.errors))
        if estimates.tested or source is None:
            return about | estimates.tested
        about["basis"] = source.name
        if isinstance(source, LaptopSource):
            about |= source.tested()
        if knowledge.toplines or not isinstance(source, LaptopSource):
            has = f"has {len(knowledge.toplines)}" if knowledge.toplines else "is empty"
            result = (
                "The error is its card's" if "tv" in about else "It is taken as it is, and its shares have no intervals"
            )
            found.notes.append(
                f"There are too few known questions to tell how good {source.name} is here. That takes "
                f"{LEAST_QUESTIONS} single choices in {LEAST_BLOCKS} blocks, as a survey or as published shares, and "
                f"`fit` {has}. {result}."
            )
        return about

    def _precision(self, topline: Topline) -> dict[str, Any]:
        """How many people stand behind a published question's shares, overall and in each group."""
        sizes = {group_key(group): row.n for group, row in topline.rows.items() if row.n}
        groups, fields = self.knowledge.groups, {}
        for name in groups.fields:
            if own := [sizes[key] for n in groups.within(name) if (key := group_key(groups.labels[n])) in sizes]:
                fields[name] = {"worth": min(own)}
        return {"fields": fields} | ({"worth": sizes[EVERYONE]} if EVERYONE in sizes else {})

    def _reach(self, shares: np.ndarray, found: MindMetadata) -> dict[str, Any]:
        """The values of the people's fields that nothing speaks for. Those who have one answer like anyone else."""
        people, groups = self.request.people, self.knowledge.groups
        blind = {}
        for name in people.profiles:
            own = groups.within(lookup(name, groups.fields) or "?")
            covered = self._members[own[~np.isnan(shares[own, 0])]].any(axis=0)
            if len(values := people.column(name)[~covered].dropna().unique()):
                blind[name] = sorted(values) if covered.any() else []
        if blind:
            named = (f"{name} {listing(values, 3)}" if values else name for name, values in blind.items())
            found.notes.append(
                f"Nothing is known of how answers differ by {'; '.join(named)}. Those groups differ only as their "
                "other fields do, and their shares have no intervals."
            )
        return {"blind": {name: values[:200] for name, values in blind.items()}}
