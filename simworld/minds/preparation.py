"""Getting a mind ready for a run: what answers each question, and which parts have to be fitted or loaded."""

import copy
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from threadpoolctl import threadpool_limits

from simworld.core.embeddings import WORDS, default_embedder, is_english
from simworld.core.errors import InputError, listing
from simworld.core.local_models import NO_MODEL, allowed
from simworld.core.text import lookup, normalise_name, require
from simworld.minds.backends.scheduler import CachingClient
from simworld.minds.base import MindMetadata, RunRequest
from simworld.minds.calibration import Calibration, known_errors
from simworld.minds.contrasts import Channel
from simworld.minds.forecast import laptop
from simworld.minds.forecast.blend import LEAST_BLOCKS, LEAST_QUESTIONS, are_enough
from simworld.minds.forecast.forecaster import Forecaster, briefly_loaded, check_same_weights
from simworld.minds.forecast.knowledge import MOST_FROM_RESPONDENTS, Knowledge, published_for
from simworld.minds.forecast.mind import ForecastMind, takes_forecasts
from simworld.minds.forecast.pollster import Pollster
from simworld.minds.grounded import GroundedMind
from simworld.minds.influence import Influence
from simworld.minds.llm.adapters import language_mind
from simworld.minds.llm.background import Backgrounds, fits
from simworld.minds.llm.model_card import ModelCard, TrainedQuestion
from simworld.minds.llm.prompt_sets import is_capable, prompt_set
from simworld.minds.llm.prompts import Prompts
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.regression.coverage import Coverage, aliases, complete_choices, question_coverage
from simworld.minds.regression.design import Term
from simworld.minds.regression.fitting import learn
from simworld.minds.regression.notes import mismatches, unused_shares
from simworld.minds.regression.parameters import Parameters
from simworld.minds.regression.precision import Precision
from simworld.minds.regression.predictor import FittedMind
from simworld.minds.settings import MindSettings, Readout
from simworld.minds.starts import Starts, StartsMind
from simworld.minds.unseen.estimator import NewQuestionMind, known_questions
from simworld.survey.dates import is_later
from simworld.survey.harmonise import option_positions
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.rankings import partly_ranked, with_whole_rankings
from simworld.survey.survey import Fieldwork, Survey
from simworld.survey.toplines import Topline, blocks_of, latest_of

if TYPE_CHECKING:
    from simworld.minds.mind import Mind

MODEL_ALONE = "the model alone"
_ADD_MODEL = "Give the mind a `model`"
_ROUNDED = (
    "The model ran in int8, which moves its probabilities a little. `dtype: float32` does not, but is slower and takes "
    "three times the memory."
)
_UNSCORED = "so its card's scores may not hold."
_FEW_FORECASTS = 12  # up to here, making a model's weights int8 takes longer than it saves
_REAL_BASES = {
    "known": "{:,} real answers",
    "reworded": "{:,} real answers to other wording",
    "piloted": "a pilot of {:,}",
}
_SHAPE_A_FIT, _SHAPE_A_FORECAST = ("as_of", "coherent"), ("model", "readout", "segments", "new_questions")
_VIEWS = 5
_CONVERSATION_TOKENS = 120  # in a speech by a local model
# These show nothing of their own accord, or only where a study uses what they are for.
_OCCASIONAL = {"private", "biography", "notes", "action", "instruct", "interview", "compose"}
_OCCASIONAL |= {"read", "neutral_text", "neutral_talk"}
# With any of these set, a mind is not the one whose errors simworld has measured.
_AS_MEASURED = {"readout", "orders", "reverse", "persona_last", "prompts"}


def prepared(mind: "Mind", request: RunRequest) -> GroundedMind:
    """The mind's parts that this run needs, made ready."""
    fit, settings, templates = mind.fit, mind.settings, mind.templates
    # Only the user's own are stored, since a fork may go on with another model.
    own = settings.model_dump(exclude_unset=True)
    metadata = MindMetadata({"templates": templates, "settings": own})
    metadata.settings["method_version"] = settings.method
    if card := ModelCard.of(mind.model):  # an adapter is prompted as it was trained, unless the study says not
        settings, templates = MindSettings.checked(**card.settings | own), card.templates | templates

    questions = list(request.questions)
    if fit and metadata.settings["method_version"] >= 3:
        sources = (question_coverage(fit.people, each).source for each in questions if each.kind.joint_items)
        if partial := [each.id for each in sources if each and partly_ranked(fit.people, each).any()]:
            metadata.notes.append(
                f"Some people ranked only their first few options in {listing(partial)}. The rest are taken to "
                "follow in any order, so the later places say little."
            )
        fit = with_whole_rankings(fit)
    coverage = {each.id: question_coverage(fit.people, each) if fit else Coverage("new") for each in questions}
    starts = mind._starts
    new = [each for each in questions if coverage[each.id].kind == "new" and not (starts and starts.has(each))]
    trained = {each.id: record for each in new if card and (record := card.trained_question(each))}
    first_method = settings.method_version == 1
    if first_method and (mind.published or mind.forecaster or settings.readout == "forecast"):
        raise InputError("forecasts and published shares in `fit` need `method_version: 2`.")
    published = _latest_shares(new, mind.toplines, settings.as_of)
    new = [each for each in new if each.id not in published]
    estimated = [each for each in new if each.kind.one_choice and each.id not in trained and mind.forecasts]
    forecaster = mind.chosen_forecaster() if estimated else None
    if first_method:
        estimated = estimated if fit and known_questions(fit.people) else []
    elif not (forecaster or (mind.model is not None and takes_forecasts(settings)) or _knows_enough(mind)):
        estimated = []
    by_model = _without(new, estimated)
    # An adapter for whole respondents links the answers to new questions by itself.
    needs_answers = settings.coherent and not (card and card.method == "whole")

    if mind.model is None:
        _refuse_without_model(
            fit.questions.ids if fit else [], request, by_model if settings.new_questions == "estimate" else new
        )
    if needs_answers and new == questions:
        raise InputError("`coherent` learns from real answers to the questions asked, and the mind has none.")
    for name in () if starts else settings.segments or ():
        fields = fit.people.profiles if fit else request.people.profiles if mind.forecasts else ()
        require(name, fields, "profile field of the fit" if fit else "profile field", "segments")

    for each in questions:
        metadata.questions[each.id] = _basis(fit, coverage[each.id])
    for each in estimated:
        metadata.questions[each.id] |= _estimates_basis(mind, forecaster)
    for id, topline in published.items():
        metadata.questions[id] |= {"kind": "published", "basis": f"published shares ({topline.source})"}
        metadata.questions[id]["date"] = topline.date or None
    if mind.published:
        metadata.files["published"] = mind.published.to_bytes
        metadata.settings["published"] = {"name": mind.published.name, "questions": len(mind.toplines)}
    if card:
        _describe_adapter(card, trained, request, metadata)
    language = None
    fitted: FittedMind | StartsMind | None = _from_starts(starts, mind, request, metadata) if starts else None
    estimator: ForecastMind | NewQuestionMind | None = None
    if fit and by_model != questions:
        fitted = _fitted_mind(fit, mind.toplines, settings, request, metadata)
    prompts_vary = request.talks or request.recall or request.experiments or request.notes
    if settings.persona_last is None:  # nothing is gained where the question, or the text before it, varies
        faster = settings.is_local and bool(by_model) and not prompts_vary
        settings = settings.model_copy(update={"persona_last": faster})
    if forecaster and not (by_model or prompts_vary or request.probes or _knows_enough(mind)):
        settings = briefly_loaded(settings) if len(estimated) <= _FEW_FORECASTS else settings
    embedder = settings.embedder or default_embedder(request.language)
    if mind.model is not None and (new or prompts_vary or request.probes):
        language = _language_mind(mind, card, settings, templates, request, metadata)
        if forecaster:
            check_same_weights(forecaster.card, language.client.backend.identity)
        if kept := forecaster or mind.forecaster:  # a pool needs its own only later, for the leanings
            metadata.files["forecaster"] = kept.to_bytes
        unused = set() if estimated and takes_forecasts(settings) and not first_method else {"pollster", "forecast"}
        used = {name for name, text in language.prompts.sources.items() if text} - _OCCASIONAL - unused
        if settings.method >= 4 and by_model != questions:
            used |= {"neutral_talk"} if request.speeches else set()
            used |= {"neutral_text"} if request.readings else set()
        english = sorted(used - templates.keys())
        if english and not is_english(request.language):
            metadata.notes.append(
                f"The language is {request.language}, but the templates {listing(english, 4)} are in English. "
                "Replace them with `templates:`."
            )
    if fit and estimated and first_method:
        estimator = NewQuestionMind(fit.people, request.people, estimated, language, embedder, settings.segments)
    elif asked := [each for each in questions if each in estimated or each.id in published]:
        knowledge = Knowledge(fit, mind.toplines, request.people, settings.segments)
        estimator = ForecastMind(asked, knowledge, request, language, forecaster, settings, embedder)
    model_alone = [each for each in by_model if each.id not in trained]
    if fitted and mind.fit:  # as it was given, so that a rerun starts from the same
        metadata.files["fit"] = mind.fit.to_bytes
    metadata.notes += _caveats(request, model_alone, new if needs_answers else [])
    from_real = _without(questions, by_model)
    metadata.notes += _biography_notes(request, settings, language, from_real)
    if not language:
        return GroundedMind(fitted, estimator, None, None, metadata)
    channels = _channels(request) if from_real else []
    influence = _influence(mind, card, language, request, metadata, bool(from_real))
    if settings.method >= 4 and (request.speeches or request.readings) and (moved := _with_options(by_model)):
        metadata.notes.append(
            f"The model answers {listing(moved)} by itself, so how far those answers move is not calibrated, and may "
            "be several times what real people do. With a start from a `fit` or a forecast, it would be."
        )
    return GroundedMind(fitted, estimator, language, influence, metadata, channels)


def _with_options(questions: list[Question]) -> list[str]:
    return [each.id for each in questions if not each.kind.is_text]


def _channels(request: RunRequest) -> list[Channel]:
    """Those that the run is known to use, and that have to be measured."""
    used: dict[Channel, bool] = {"reading": request.readings, "talk": request.speeches}
    return [channel for channel, is_used in used.items() if is_used]


def _influence(
    mind: "Mind",
    card: ModelCard | None,
    language: LanguageMind,
    request: RunRequest,
    metadata: MindMetadata,
    grounded: bool,
) -> Influence:
    settings, kind = language.settings, language.prompts.kind
    own, given = settings.calibration or Calibration(), settings.influence
    if settings.method < 4:
        return Influence(language, own, 1.0 if given is None else given)
    plain = copy.copy(language)
    # An adapter answers only after the lead that it was trained with.
    lead = {"lead": card.templates["lead"]} if card and card.version > 1 and "lead" in card.templates else {}
    plain.prompts = Prompts({**mind._pinned.get(kind, {}), **lead}, "en", "", kind)
    plain.backgrounds = Backgrounds(request.questions, 0, 0, WORDS).of
    if grounded:
        changed = mind.templates or _AS_MEASURED & mind.settings.model_fields_set
        as_measured = not changed and is_english(request.language)
        metadata.settings["calibration"] = known_errors(own, language.client.backend.identity["model"], as_measured)
    return Influence(plain, own, given, request.calibration)


def _without(questions: list[Question], others: list[Question]) -> list[Question]:
    ids = {each.id for each in others}
    return [each for each in questions if each.id not in ids]


def biography_room(settings: MindSettings) -> int:
    """In tokens. Ollama's window holds the largest default, with the talk beside it."""
    return settings.biography_tokens or (300 if not is_capable(settings) else 1000 if settings.is_local else 4000)


def views_shown(settings: MindSettings) -> int:
    """How many of its recorded answers a persona is told, if its prompts have a place for them."""
    return _VIEWS if settings.views is None else settings.views


def _language_mind(
    mind: "Mind",
    card: ModelCard | None,
    settings: MindSettings,
    templates: dict[str, str],
    request: RunRequest,
    metadata: MindMetadata,
) -> LanguageMind:
    kind = prompt_set(settings, templates, request.language) if request.talks else "brief"
    if kind == "conversation" and settings.provider.one_sentence and not settings.max_tokens:
        settings = settings.model_copy(update={"max_tokens": _CONVERSATION_TOKENS})
    own, renumbered = {**mind._pinned.get(kind, {}), **templates}, settings.method < 3
    # A study that has its own way of showing what was heard, as in another language, keeps it for reading too.
    reads = settings.method >= 4 and ("read" in templates or "heard" not in templates)
    prompts, readout = Prompts(own, request.language, request.context, kind, renumbered, reads), _readout(settings)
    client = CachingClient(request.executor.backend(mind.model, settings), request.call_log, settings)
    embedder = settings.embedder or default_embedder(request.language)
    language = language_mind(card, request.questions, client, prompts, readout, settings, embedder)
    language.backgrounds = Backgrounds(
        request.questions,
        views_shown(settings) if prompts.sources["views"] else 0,
        biography_room(settings) if request.people.biographies is not None else 0,
        embedder if embedder != NO_MODEL and allowed() else WORDS,
    ).of
    metadata.settings |= {
        "backend": client.backend.identity,
        "prompts": own if kind in mind._pinned else prompts.sources,
    }
    if kind != "brief":
        metadata.settings["prompt_set"] = kind
    if client.backend.identity.get("dtype") == "int8":
        metadata.notes.append(_ROUNDED)
    return language


def _biography_notes(
    request: RunRequest, settings: MindSettings, language: LanguageMind | None, from_real: list[Question]
) -> Iterator[str]:
    if (biographies := request.people.biographies) is None:
        return
    if from_real:
        ids = listing(each.id for each in from_real)
        yield f"Only a language model reads biographies, so they play no part in the first answers to {ids}."
    room = biography_room(settings) if language else 0
    if room and (long := sum(not fits(each, room) for each in biographies)):
        yield (
            f"{long:,} of the biographies are longer than {room:,} tokens, so a prompt holds only the passages that "
            "are nearest to its question. Raise `biography_tokens` to show more."
        )


def _knows_enough(mind: "Mind") -> bool:
    """Whether the fit has enough questions to test a model on, or to estimate from without one."""
    answered = complete_choices(mind.fit.people, MOST_FROM_RESPONDENTS) if mind.fit else []
    return are_enough(blocks_of([*answered, *(each.question for each in mind.toplines)]))


def _estimates_basis(mind: "Mind", forecaster: Forecaster | None) -> dict[str, Any]:
    """What a new question's answers are to rest on. Learning corrects this, if it turns out otherwise."""
    if not _knows_enough(mind):
        return {"basis": laptop.basis(forecaster) if forecaster else Pollster.name}
    dates = [work.date for work in mind.fit.fieldwork.values()] if mind.fit else [latest_of(mind.toplines).date]
    basis = "other questions' answers" if mind.model is None else "other questions' answers and the model"
    return {"basis": basis, "date": " and ".join(filter(None, dict.fromkeys(dates))) or None}


def _refuse_without_model(ids: list[str], request: RunRequest, unanswered: list[Question]) -> None:
    if request.talks:
        raise InputError(f"personas need a language model to speak. {_ADD_MODEL}.")
    if request.experiments:
        reason = "a fit gives every form the same answers"
        raise InputError(f"a wording or order experiment needs a language model, since {reason}. {_ADD_MODEL}.")
    if request.probes:
        raise InputError(f"`probes` test a language model. {_ADD_MODEL}, or remove them.")
    if request.recall:
        raise InputError(f"`recall` shows earlier answers to a language model. {_ADD_MODEL}, or remove `recall`.")
    if request.notes:
        raise InputError(f"an agent's `notes` go into a language model's prompt. {_ADD_MODEL}.")
    if written := [question.id for question in unanswered if question.kind.is_text]:
        raise InputError(f"the open question {listing(written)} needs a language model. {_ADD_MODEL}.")
    if unanswered:
        reused = [question.id for question in unanswered if lookup(question.id, ids)]
        hint = f" It has the id {listing(reused)}, with other text or options or no answers." if reused else ""
        raise InputError(
            f"the fit has no real answers to {listing(each.id for each in unanswered)}.{hint} {_ADD_MODEL}, add "
            "a pilot to `fit`, or name the fit's question with `same_as:`. For a rough guess at a single choice from "
            f"the fit's other questions ({LEAST_QUESTIONS} or more, in {LEAST_BLOCKS} blocks), "
            "set `new_questions: estimate`."
        )


def _basis(fit: Survey | None, coverage: Coverage) -> dict[str, Any]:
    """What a question's answers rest on, as it is stored."""
    about: dict[str, Any] = {"kind": coverage.kind, "answers": coverage.answers, "basis": MODEL_ALONE}
    if fit and coverage.source:
        about |= fit.fieldwork.get(coverage.source.id, Fieldwork())._asdict()
        about["basis"] = _REAL_BASES[coverage.kind].format(coverage.answers)
    return about


def _describe_adapter(
    card: ModelCard, trained: dict[str, TrainedQuestion], request: RunRequest, metadata: MindMetadata
) -> None:
    metadata.settings["adapter"] = {"method": card.method, "data": card.data, "items": card.learnt.get("items", [])}
    metadata.files["card"] = card.to_bytes
    if (card.training["language"], card.training["context"]) != (request.language, request.context):
        metadata.notes.append(f"The adapter was trained with another `language` or `context`, {_UNSCORED}")
    if card.lessons and (trained_with := _other_profiles(card, request.people)):
        metadata.notes.append(f"The adapter was trained on personas with {trained_with}, {_UNSCORED}")
    own = {id: record.question for id, record in trained.items() if not record.people}
    if moved := [
        id for id in own if option_positions(request.questions[id], own[id]) != [*range(len(own[id].options))]
    ]:
        metadata.notes.append(f"The adapter learnt {listing(moved)} with the options in another order, {_UNSCORED}")
    for id, record in trained.items():
        basis = f"a model trained on {record.learnt_from}"
        metadata.questions[id] |= {"kind": "trained", "answers": len(record.people), "basis": basis}


def _other_profiles(card: ModelCard, people: Population) -> str:
    """What the personas in training knew of themselves, if these people's profiles are unlike theirs."""
    ours, theirs = (set(map(normalise_name, each)) for each in (people.profiles, card.fields))
    if card.people:
        return "" if ours == theirs else f"the fields {listing(card.fields)}"
    ours.discard("place")
    if len(ours) <= 1 and ours <= theirs:
        return ""
    return f"at most one of the fields {listing(card.fields)}" if theirs else "no profile"


def _fitted_mind(
    fit: Survey, toplines: list[Topline], settings: MindSettings, request: RunRequest, metadata: MindMetadata
) -> FittedMind:
    people, multilevel = request.people, settings.method >= 3
    if settings.as_of and not multilevel:
        raise InputError("`as_of` needs `method_version: 3`.")
    dates = dict.fromkeys(work.date for work in fit.fieldwork.values() if work.date)
    if settings.as_of and not fit.people.wave and not any(is_later(each, settings.as_of) is False for each in dates):
        dated = f"is of {listing(dates)}" if dates else "has no `date`"
        raise InputError(f"`as_of` is {settings.as_of!r}, and the fit {dated}. Add a wave, or leave `as_of` out.")
    # Shares from several places are knowledge of other populations, and update nobody.
    known = [each for each in request.questions if metadata.questions[each.id]["answers"] and multilevel]
    published = _latest_shares(known, toplines, settings.as_of) if len({x.place for x in toplines} - {""}) < 2 else {}
    if not settings.as_of:
        metadata.notes += unused_shares([each for each in known if each.id not in published], toplines)
    if saved := request.saved.get("parameters"):
        parameters = Parameters.from_bytes(saved)
    else:
        parameters = learn(fit, people, request.questions, settings.coherent, multilevel, settings.as_of, published)
    features = parameters.features[0]
    metadata.files["parameters"] = parameters.to_bytes
    metadata.settings["fit"] = {"name": fit.name, "people": len(fit), "inputs": features.inputs}
    metadata.notes += [*features.unseen(people), *mismatches(fit.people, people), *parameters.notes]
    for id, about in parameters.about.items():
        metadata.questions[id] |= about
    if crosses := {
        " by ".join(t.factors) for key in parameters.derivations for t in parameters.terms(key) if _is_cross(t)
    }:
        metadata.settings["fit"]["interactions"] = sorted(crosses)
    pilots = [each for each in request.questions if metadata.questions[each.id]["kind"] == "piloted"]
    if pilots and request.self_test and parameters.derivations:
        precision = Precision(fit.people, people, parameters)
        with threadpool_limits(1, "blas"):
            for question in pilots:
                metadata.questions[question.id]["tv"] = max(map(precision.expected_error, question.items()))
    return FittedMind(fit.people, people, parameters, request.questions, request.executor)


def _from_starts(starts: Starts, mind: "Mind", request: RunRequest, metadata: MindMetadata) -> StartsMind:
    """What was said of the fit still holds, as long as nothing that shaped it is changed."""
    then = MindSettings.checked(**starts.about["settings"])
    forecasts = any(about["kind"] == "new" for id, about in starts.about["questions"].items() if id in starts.questions)
    fixed = (*_SHAPE_A_FIT, *(_SHAPE_A_FORECAST if forecasts else ()))
    if changed := [name for name in fixed if getattr(then, name) != getattr(mind.settings, name)]:
        raise InputError(f"another {listing(changed)} needs the survey, which a replication package does not hold.")
    metadata.questions |= {
        each.id: starts.about["questions"][each.id] for each in request.questions if starts.has(each)
    }
    metadata.settings |= {"fit": starts.about["fit"]} if starts.about["fit"] else {}
    metadata.notes += starts.about["notes"]
    metadata.files["starts"] = starts.to_bytes
    return StartsMind(starts, request.people)


def _is_cross(term: Term) -> bool:
    """Whether it is an interaction of profile fields. The names of other factors have a line break."""
    return len(term.factors) > 1 and not any("\n" in name for name in term.factors)


def _latest_shares(questions: Iterable[Question], toplines: list[Topline], as_of: str | None) -> dict[str, Topline]:
    toplines = [each for each in toplines if not (as_of and is_later(each.date, as_of))]
    return {each.id: found for each in questions if toplines and (found := published_for(each, toplines))}


def _readout(settings: MindSettings) -> Readout | None:
    """None leaves it to the first call, which finds out whether the model's log-probs are of any use."""
    provider, readout = settings.provider, settings.readout
    if readout in (None, "forecast"):  # a forecast is for new questions, and personas are read as usual
        default = cast(Readout, provider.readouts[0])
        return None if default == "logprobs" else default
    if readout in provider.readouts:
        return readout
    if provider.scores_words:
        raise InputError(f"`readout: {readout}` is for chat models. Leave it out for {settings.model}.")
    if readout == "logprobs":
        raise InputError(f"{settings.model} gives no log-probs. Use `readout: stated`, or leave it out.")
    raise InputError(f"`readout: {readout}` is for local models. Use logprobs, stated, similarity or forecast.")


def _caveats(request: RunRequest, model_alone: list[Question], unlinked: list[Question]) -> Iterator[str]:
    if model_alone:
        yield (
            f"No real answers stand behind {listing(each.id for each in model_alone)}: those rest on the language "
            "model alone, and a small model is often further from real people than a uniform guess. "
            "For single choices, `readout: forecast` is usually closer."
        )
    fields = set(request.people.profiles)
    if given := [each.id for each in request.questions if fields & set(aliases(request.people, each))]:
        yield (
            f"A profile field is made from the same column as {listing(given)}, so the personas already know that "
            "answer and its scores mean nothing."
        )
    if unlinked:
        yield f"With no real answers to learn from, {listing(each.id for each in unlinked)} are not coherent."
