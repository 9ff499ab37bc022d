"""Training an adapter, from the data to the finished folder."""

import hashlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simworld.core.display import announce, progress_bar
from simworld.core.embeddings import default_embedder
from simworld.core.errors import InputError, listing
from simworld.minds.backends.call_log import MemoryCallLog
from simworld.minds.backends.scheduler import CachingClient
from simworld.minds.base import BaseMind
from simworld.minds.llm.adapters import language_mind
from simworld.minds.llm.model_card import PEFT_CONFIG, ModelCard
from simworld.minds.llm.prompts import Prompts
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.mind import Mind
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.survey.io.survey_file import read_survey
from simworld.survey.survey import Survey
from simworld.train.folder import Adapter, TrainingFolder
from simworld.train.settings import ON_SURVEYS, Training
from simworld.validation.character.items import CharacterItems, read_items
from simworld.validation.character.judge import Judge

if TYPE_CHECKING:
    from simworld.train.tasks import Task

_log = logging.getLogger(__name__)
_PROMPTING = {"readout", "persona_last"}


def train_adapter(
    method: str,
    model: str,
    folder: str | Path,
    data: Survey | CharacterItems = None,
    *,
    held_out: Survey | float | None = None,
    judge: str | BaseMind | None = None,
    db: str | Path = DEFAULT_PATH,
    progress: bool | None = None,
    **settings: Any,
) -> Adapter:
    """`data` is a survey, or for adaorpo and orpo the character items, whose sampled replies are kept in `db`.

    The settings are those of `Training`. The same call again goes on from where it stopped.
    """
    share = None if isinstance(held_out, Survey) else held_out
    training = Training.checked(method=method, held_out=share, **settings)
    given = training.model_fields_set if judge is None else {*training.model_fields_set, "judge"}
    if unused := sorted(given & training.unused):
        raise InputError(f"{listing(unused)} does nothing in `{training.method}`. Remove it.")
    if invalid := sorted({"fit", "model"} & training.mind.keys()):
        raise InputError(f"`mind` takes no {listing(invalid)} in training. Remove it.")
    on_survey = training.method in ON_SURVEYS
    student = Mind(model=model, persona_last=on_survey, readout="words").changed(**training.mind)
    if not str(student.model).startswith("hf:") or student.settings.readout not in ("words", "letters"):
        raise InputError("only a local model can be trained, read by words or letters. Name one as hf:NAME.")
    name = student.model.removeprefix("hf:")
    if Path(name, PEFT_CONFIG).is_file():
        raise InputError(f"{name} is an adapter already. Train from its base model.")
    if on_survey and not isinstance(data, Survey | str | Path):
        raise InputError(f"`{training.method}` learns from real answers. Give it a survey.")
    if not on_survey and (isinstance(data, Survey) or isinstance(held_out, Survey)):
        raise InputError(f"`{training.method}` learns from character items, not from a survey.")

    from simworld.train.tasks import PreferenceTask, SurveyTask  # imports torch

    task: Task
    if isinstance(data, Survey) or on_survey:
        survey = data if isinstance(data, Survey) else read_survey(str(data))
        embedder = student.settings.embedder or default_embedder(training.language)
        task = SurveyTask(survey, held_out if isinstance(held_out, Survey) else None, training, embedder)
    else:
        items, call_log = read_items(data), CallCache(Database(db, create=True))
        task = PreferenceTask(items, training, Judge(judge, call_log), call_log, student)
    place = TrainingFolder(Path(folder), _digest(student, training, task.data))
    if place.finished:
        return place.tidied(place.finished)
    try:
        return _train(student, training, task, place, progress)
    except KeyboardInterrupt as error:
        error.add_note("To go on from the last checkpoint, run the same command again.")
        raise


def _digest(student: Mind, training: Training, data: bytes) -> str:
    """Tells one training from another, whatever its device and checks. A change here strands unfinished folders."""
    mind = {key: value for key, value in training.mind.items() if key != "device"}
    settings = training.model_copy(update={"check_every": 1, "mind": mind}).model_dump_json()
    return hashlib.blake2b(
        f"{student.model} {student.templates} {settings}".encode() + data, digest_size=12
    ).hexdigest()


def _train(student: Mind, training: Training, task: "Task", folder: TrainingFolder, progress: bool | None) -> Adapter:
    from simworld.minds.backends.hf import load
    from simworld.minds.backends.hf.backend import LocalBackend
    from simworld.train.loop import Loop, with_adapters
    from simworld.train.supervised import adapter_names

    load.peft()
    settings, name = student.settings, student.model.removeprefix("hf:")
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    base = load.load(name, settings.revision, settings.device, settings.dtype, training=True)
    loaded = with_adapters(base, name, adapter_names(training), training)
    backend = LocalBackend(name, settings, loaded)
    prompts = Prompts(student.templates, training.language, training.context)

    def mind(card: ModelCard | None) -> LanguageMind:
        """With an empty call log, since the weights have changed since any earlier call."""
        client = CachingClient(backend, MemoryCallLog(), settings)
        return language_mind(card, task.asked, client, prompts, settings.readout, settings, "")

    with progress_bar(training.steps, progress) as bar:
        bar.stage("preparing")
        datasets, about = task.prepare(mind(None), backend.length, folder)
        if folder.progress.get("base", loaded.revision) != loaded.revision:
            raise InputError(f"{name} has changed since this training began. Set mind.revision, or start a new folder.")
        folder.keep(base=loaded.revision)
        about |= {"method": training.method, "model": student.model, "digest": folder.progress["digest"]}
        about["training"] = training.model_dump(mode="json", exclude=training.unused)
        card = ModelCard.checked(settings=settings.model_dump(include=_PROMPTING), templates=student.templates, **about)
        loop, scores = Loop(backend, datasets, training, folder.path), folder.progress["scores"]
        _log.info("training %s from step %d of %d", folder.path, loop.done, training.steps)
        bar.advance(loop.done)
        for stop in (*range(training.check_every, training.steps, training.check_every), training.steps):
            if stop >= loop.done and all(row["step"] != stop for row in scores):
                bar.stage(f"training to step {stop}")
                loop.run(stop, bar.advance)
                bar.stage("checking on held-out people")
                found = [row | {"step": stop} for row in task.check(mind(card), card)]
                line = ", ".join(f"{row['metric']} {row['value']:.3f}" for row in found)
                announce([f"Step {stop}: {line}"], progress)
                scores += found
                folder.keep(scores=scores)
    return folder.finish(backend.model, card.model_copy(update={"scores": tuple(scores)}))
