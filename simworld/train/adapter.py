"""Training an adapter, from the data to the finished folder."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from simworld.core.display import announce, progress_bar
from simworld.core.embeddings import default_embedder
from simworld.core.errors import InputError, listing
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.hf.files import PEFT_CONFIG
from simworld.minds.backends.scheduler import CachingClient
from simworld.minds.base import BaseMind
from simworld.minds.llm.adapters import language_mind
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.prompts import Prompts
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.mind import Mind
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey
from simworld.survey.toplines import of_shares, read_real
from simworld.train.folder import Adapter, TrainingFolder, stored_digest
from simworld.train.settings import ON_SURVEYS, Training, TrainingOptions
from simworld.validation.character.items import CharacterItems, read_items
from simworld.validation.character.judge import Judge

if TYPE_CHECKING:
    from simworld.train.task import Task

logger = logging.getLogger(__name__)
# Every token after the persona is read anew for each example, and an adapter needs no coaxing to answer.
_SHORT_LEAD = {"lead": '"'}
_SHARES_RATE = 2e-3
_PROMPTING = {"readout", "persona_last", "today", "orders"}


def train_adapter(
    method: str,
    model: str,
    folder: str | Path,
    data: Survey | Shares | CharacterItems = None,
    *,
    held_out: Survey | Shares | float | None = None,
    judge: str | BaseMind | None = None,
    db: str | Path = DEFAULT_PATH,
    progress: bool | None = None,
    **settings: Unpack[TrainingOptions],
) -> Adapter:
    """Fine-tune a local model with LoRA, and leave a folder that any study can use. This needs the `train` extra.

    A checkpoint is written every 30 seconds, and the same call again goes on from it. A setting that does nothing in
    the chosen method is refused.

    Args:
        method: What the model learns. From a survey: "salt" (the answers of people with like profiles), "hard" (each
            person's own answer), "shares" (the shares of their group), "whole" (answers after earlier answers too) or
            "mixture" (an adapter for each cluster of people). From published shares: "shares". From a judge's verdicts
            on whether replies are in character: "adaorpo", or "orpo", which keeps to a plain learning rate.
        model: The base model, as hf:NAME or hf:FOLDER.
        folder: Where the adapter goes. It must be new, empty, or from this very training.
        data: A survey or published shares, or the path of either's file. For "adaorpo" and "orpo" it is character
            items, as `check_character` takes them, and by default the built-in ones.
        held_out: What is kept back for scoring. It is a share of the people, personas or blocks of published questions,
            by default 0.2, or else another survey or other published shares.
        judge: For "adaorpo" and "orpo", what judges the replies, as in `check_character`.
        db: For "adaorpo" and "orpo", the database that keeps the sampled replies and any calls to the judge.
        progress: Whether to show progress. By default it is shown in a terminal or notebook.
        seed: Decides who is held out, the first weights and the batches. The default is 0.
        steps: The most steps, by default 240, or one for each published question if that is more. A method's adapters
            share them.
        batch: The number of examples in a step, by default 16.
        rate: AdamW's peak learning rate, by default 0.003, or 0.002 for published shares.
        rank: LoRA's rank, by default 8.
        layers: Train only the model's last so many layers. By default, an eighth of them, and at least two.
        check_every: The number of steps between held-out scores, by default 1,000. The last step is always scored.
        check_size: The most held-out answers, or groups' shares, that are scored, by default 2,000.
        language: The language that personas answer in, by default "en".
        context: A description of the setting, which goes into each prompt.
        mind: Settings of the `Mind` that prompts the model, such as `readout`, `device` or `templates`, but not `fit`
            or `model`.
        questions: The ids of the single choices to train on. By default, all that have answers.
        by: The profile fields whose groups are scored, by default all. "shares" learns those groups, and on a
            survey it needs them named.
        radius: For "salt", the scale of the neighbourhoods, among embeddings of whole personas. By default it is
            chosen by leaving each answer out, and each field counts as much as it bears on the question.
        clusters: For "mixture", the number of clusters, by default 4.
        cluster_on: For "mixture", the ids of the single choices or open questions that people are clustered on. By
            default, the single choices that are not trained on, or if there are none, those that are.
        teachers: For "adaorpo" and "orpo", more models whose satisfactory replies may be learnt from.
        samples: For "adaorpo" and "orpo", the number of replies that each model gives to each item, by default 4.
        penalty: For "adaorpo" and "orpo", the weight on the odds of the rejected reply, by default 0.1.
        validation: The share of the training data that decides when to stop, by default 0.1. With 0, or if that share
            is too small to tell, every step is taken.
        patience: How many validations in a row may fail to beat the best before training stops, by default 3.
        version: 1 gives the first release's defaults and labels. A folder that it began is recognised without this.

    Returns:
        The finished adapter. Give its `model` to a `Mind`.

    Raises:
        InputError: If the settings or data do not suit the method, or the folder holds something else.
        RunStopped: If training diverges.
    """
    share = None if isinstance(held_out, Survey | Shares) else held_out
    training = Training.checked(method=method, held_out=share, **settings)
    given = training.model_fields_set if judge is None else {*training.model_fields_set, "judge"}
    if unused := sorted(given & training.unused):
        raise InputError(f"{listing(unused)} does nothing in `{training.method}`. Remove it.")
    if invalid := sorted({"fit", "model"} & training.mind.keys()):
        raise InputError(f"`mind` takes no {listing(invalid)} in training. Remove it.")
    on_survey = training.method in ON_SURVEYS
    student = Mind(model=model, persona_last=on_survey, readout="words").changed(**training.mind)
    if not student.settings.provider.trainable or student.settings.readout not in ("words", "letters"):
        raise InputError("only a local model can be trained, read by words or letters. Name one as hf:NAME.")
    if Path(name := student.settings.model_name, PEFT_CONFIG).is_file():
        raise InputError(f"{name} is an adapter already. Train from its base model.")
    if on_survey:
        if not isinstance(data, Survey | Shares | str | Path):
            raise InputError(f"`{training.method}` learns from real answers. Give it a survey.")
        data = read_real(data)
    elif isinstance(data, Survey | Shares) or isinstance(held_out, Survey | Shares):
        raise InputError(f"`{training.method}` learns from character items, not from a survey.")
    if isinstance(data, Shares):
        student = student.changed(orders=1)  # a poll's shares are those of its own order of the options
        # What carries over to new questions is learnt slowly, in about five passes through them.
        slower = {"rate": _SHARES_RATE, "steps": max(training.steps, len(of_shares(data)))}
        training = training.model_copy(update={key: each for key, each in slower.items() if key not in given})
    task = _task(training, student, data, held_out, judge, db)
    first = Training.checked(method=method, held_out=share, **settings | {"version": 1})
    if "version" not in given and stored_digest(Path(folder)) == _digest(student, first, task.data):
        training, task = first, _task(first, student, data, held_out, judge, db)
    place = TrainingFolder(Path(folder), _digest(student, training, task.data))
    if place.finished:
        return place.tidied(place.finished)
    try:
        return _train(student, training, task, place, progress)
    except KeyboardInterrupt as error:
        error.add_note("To go on from the last checkpoint, run the same command again.")
        raise


def _task(
    training: Training,
    student: Mind,
    data: Survey | Shares | CharacterItems,
    held_out: Survey | Shares | float | None,
    judge: str | BaseMind | None,
    db: str | Path,
) -> "Task":
    # These import torch.
    from simworld.train.character import PreferenceTask
    from simworld.train.respondents import SurveyTask
    from simworld.train.toplines import ToplineTask

    if isinstance(held_out, Survey | Shares) and type(held_out) is not type(data):
        raise InputError("`held_out` and the data must both be surveys, or both be published shares.")
    if isinstance(data, Shares):
        if training.method != "shares":
            raise InputError(f"`{training.method}` needs respondents. To learn from published shares, use `shares`.")
        return ToplineTask(data, held_out if isinstance(held_out, Shares) else None, training)
    if isinstance(data, Survey):
        embedder = student.settings.embedder or default_embedder(training.language)
        return SurveyTask(data, held_out if isinstance(held_out, Survey) else None, training, embedder)
    items, call_log = read_items(data), CallCache(Database(db, create=True))
    return PreferenceTask(items, training, Judge(judge, call_log), call_log, student)


def _digest(student: Mind, training: Training, data: bytes) -> str:
    """Tells one training from another. A change here strands unfinished folders."""
    described = f"{student.model} {student.templates} {training.as_hashed()}".encode()
    return hashlib.blake2b(described + data, digest_size=12).hexdigest()


def _train(student: Mind, training: Training, task: "Task", folder: TrainingFolder, progress: bool | None) -> Adapter:
    from simworld.minds.backends.hf import load
    from simworld.train.frozen import TrainingBackend
    from simworld.train.loop import Loop, frozen_layers, with_adapters
    from simworld.train.supervised import adapter_names

    load.peft()
    settings, name = student.settings, student.settings.model_name
    if settings.dtype == "int8":
        raise InputError(
            "an adapter cannot be trained with `dtype: int8`. Leave that out, and set it when you use one."
        )
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    base = load.load(name, settings.revision, settings.device, settings.dtype, training=True)
    loaded = with_adapters(base, name, adapter_names(training), training)
    backend = TrainingBackend(name, settings, loaded, frozen_layers(base, training))
    is_short = training.method in ON_SURVEYS and training.version > 1
    templates = (_SHORT_LEAD if is_short else {}) | student.templates
    prompts = Prompts(templates, training.language, training.context)

    def mind(card: ModelCard | None) -> LanguageMind:
        """With an empty call log, since the weights have changed since any earlier call."""
        client = CachingClient(backend, CallLog(), settings)
        made = language_mind(card, task.asked, client, prompts, settings.readout, settings, "")
        made.by_first_words = is_short
        return made

    @contextmanager
    def untrained() -> Iterator[LanguageMind]:
        with backend.model.disable_adapter():
            yield mind(None)

    with progress_bar(training.steps, progress) as bar:
        bar.stage("preparing")
        datasets, about = task.prepare(mind(None), backend.length, folder)
        if folder.progress.get("base", loaded.revision) != loaded.revision:
            raise InputError(f"{name} has changed since this training began. Set mind.revision, or start a new folder.")
        folder.keep(base=loaded.revision)
        about |= {"method": training.method, "model": student.model, "digest": folder.progress["digest"]}
        about["training"] = training.model_dump(mode="json", exclude=training.unused)
        about["training"]["layers"] = training.trained_layers(base.model.config.get_text_config().num_hidden_layers)
        prompting = settings.model_dump(include=_PROMPTING, exclude_none=True)
        card = ModelCard.checked(version=training.version, settings=prompting, templates=templates, **about)
        loop, scores = Loop(backend, datasets, training, folder.path), folder.progress["scores"]
        logger.info("training %s from step %d of %d", folder.path, loop.done, training.steps)
        bar.advance(loop.done)
        for stop in (*range(training.check_every, training.steps, training.check_every), training.steps):
            if stop < loop.done:
                continue
            bar.stage(f"training to step {stop}")
            loop.run(stop, bar.advance)
            if all(row["step"] != loop.done for row in scores):
                if loop.done < stop:
                    announce([f"Stopped at step {loop.done}, since the loss on validation no longer fell."], progress)
                bar.stage("checking on what was held out")
                found = [row | {"step": loop.done} for row in task.check(mind(card), card, untrained)]
                line = ", ".join(f"{row['metric']} {row['value']:.3f}" for row in found)
                announce([f"Step {loop.done}: {line}"], progress)
                scores += found
                folder.keep(scores=scores)
    learnt = card.learnt | ({"validation_losses": loop.losses} if any(loop.losses.values()) else {})
    return folder.finish(backend.model, card.model_copy(update={"scores": tuple(scores), "learnt": learnt}))
