"""A replication package: a run that another lab can make again, without the survey's rows, a key or the model."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simworld.core.display import announce
from simworld.core.errors import InputError, RunStopped
from simworld.evaluate.defaults import standard_scores
from simworld.evaluate.toplines import toplines
from simworld.minds.grounded import GroundedMind
from simworld.minds.regression.predictor import FittedMind
from simworld.minds.starts import Starts
from simworld.report import methods
from simworld.report.writers import write_table
from simworld.store.calls import StoredCallLog
from simworld.store.database import Database
from simworld.store.extract import extract_run, file_names
from simworld.store.reader import StoredRun
from simworld.store.records import NOTES, PACKAGED
from simworld.study import redaction
from simworld.study.design import Design, check_not_by_hand
from simworld.study.replay import differences, executor_of, replay
from simworld.study.runner import MindsByArm
from simworld.survey.survey import Survey

DATABASE = "run.db"
_PUBLIC = ("published", "forecaster", "starts")  # files of a mind that hold no respondent
_TRIES = "The study is now rerun with more and more of the personas' real answers. A try that lacks some stops early."
_NOTE = (
    "This run is from a replication package, which lacks the survey's rows. Scores against real answers, and the "
    "intervals of shares, cannot be worked out again. The package has them in scores.csv and shares.csv."
)


@dataclass(frozen=True)
class Package:
    """A replication package, as `Run.package` gives it.

    Attributes:
        folder: The folder that holds it.
        personal_data: What it still tells of real people, in sentences. Read these before you share it.
        needs: Anything besides simworld that is needed to rerun it, in sentences.
    """

    folder: Path
    personal_data: list[str]
    needs: list[str]


def write_package(run: StoredRun, folder: Path, own: dict[str, Any], progress: bool | None) -> Package:
    """See `Run.package`. `own` has the user's mind, agent and protocols."""
    if run.status != "finished":
        raise InputError(f"run {run.id} is not finished. Go on with: simworld resume {run.id}")
    if run.plan.past:
        raise InputError(f"run {run.id} is a fork, which cannot be rerun by itself. Package {run.plan.past[0].run}.")
    if folder.exists():
        raise InputError(f"{folder} is there already, and was left as it is. Name a new folder.")
    check_not_by_hand(run)
    redaction.check_numbers(run)
    files = _files(run, Design.of(run, **own))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}", dir=folder.parent) as scratch:
            draft = Path(scratch, "package")
            packaged = _smallest_that_replays(run, files, own, draft, progress)
            package = Package(folder, list(redaction.personal_data(run, packaged.people)), list(_needs(run)))
            _write_results(run, packaged, package, draft)
            draft.rename(folder)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror or error}). Name another folder.") from None
    return package


def _files(run: StoredRun, design: Design) -> dict[str, bytes]:
    """Only those that are known to hold no respondent. A fit gives way to where it put each persona."""
    names = [name for name in file_names(run.database, run.id) if name.startswith("model ")]
    names += [*run.plan.graphs, "shares", *(() if run.fit else _PUBLIC)]
    files = {name: data for name in names if (data := run.file(name))}
    files |= {NOTES: json.dumps(sorted({*json.loads(run.file(NOTES) or "[]"), _NOTE})).encode(), PACKAGED: b"1"}
    if not run.fit:
        return files
    saved = {name: data for name in run.mind["files"] if (data := run.file(name))}
    log, executor = StoredCallLog(run.database, run.id), executor_of(run)
    minds = MindsByArm(design.mind, run.plan, run.people, design.own, log, executor, saved, design.pins, run.mind)
    minds.calibrate(lambda share: None)
    mind, starts = minds.main, Starts(about={key: run.mind.get(key) for key in ("fit", "questions", "settings")})
    starts.about["notes"] = redaction.public_notes(run, run.mind["notes"])
    assert isinstance(mind, GroundedMind), "only a `Mind` stores a fit"
    for question in run.questions:
        if part := mind.real_part(question.items()[0]):
            starts.add(question, part, run.people)
    if isinstance(mind.fitted, FittedMind):
        starts.linked, starts.copula = mind.fitted.parameters.linked, mind.fitted.parameters.copula
    return files | {"starts": starts.to_bytes()}


def _smallest_that_replays(
    run: StoredRun, files: dict[str, bytes], own: dict[str, Any], folder: Path, progress: bool | None
) -> StoredRun:
    """The personas keep their real answers and ids only if the run is found to need them."""
    announce([_TRIES], progress)
    mind = {**run.mind, "files": [name for name in _PUBLIC if name in files]}
    mind["notes"] = redaction.public_notes(run, run.mind["notes"])
    about = {"mind": mind, "study": redaction.public_plan(run)}
    for people in redaction.fewer_details_first(run):
        shutil.rmtree(folder, ignore_errors=True)
        population = {"population": Survey("population", people).to_bytes()}
        extract_run(run.database, run.id, folder / DATABASE, files | population, people.source_ids.tolist(), about)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            copy = StoredRun(Database(shutil.copy(folder / DATABASE, scratch)), run.id)
            try:
                count = differences(copy, StoredRun(copy.database, replay(copy, Design.of(copy, **own), progress)))
            except (InputError, RunStopped) as error:
                cause = str(error)
                continue
        if not count:
            return StoredRun(Database(folder / DATABASE), run.id)
        cause = f"{count:,} answers or remarks came out differently."
    raise InputError(f"run {run.id} cannot be made again from its replies, so no package was written: {cause}")


def _needs(run: StoredRun) -> Iterator[str]:
    plan, model = run.plan, run.mind.get("backend", {}).get("model", "")
    if plan.agent or plan.agents or plan.protocols or plan.mind or "settings" not in run.mind:
        yield "The run used classes of your own, which the package does not hold. Share their code too."
    elif model and "model" not in run.mind["settings"]:
        yield "The run used a model object. To rerun it, give `rerun` a mind with any chat model, which is not called."
    if model.lower().startswith("hf:") and Path(model[3:]).is_dir():
        yield f"The prompts depend on the files in the folder {model[3:]}, which the package does not hold."


def _write_results(run: StoredRun, packaged: StoredRun, package: Package, folder: Path) -> None:
    from simworld.report.html import write_report  # imports plotly

    shown = redaction.public_scores(run, standard_scores(run))
    write_table(folder / "scores.csv")(shown)
    write_table(folder / "shares.csv")(toplines(run))
    write_report(packaged, shown, folder / "report.html")
    calls = packaged.query("SELECT kind, prompt, reply FROM v_calls WHERE run_id = :run_id AND reply IS NOT NULL")
    lines = (f'{{"prompt": {each.prompt or "null"}, "reply": {each.reply}}}\n' for each in calls.itertuples())
    versions = {name: each for name, each in run.versions.items() if each and name not in ("python", "draws")}
    texts = {
        "calls.jsonl": "".join(lines),
        "settings.yaml": "".join(f"--- # {title}\n{text}" for title, text in methods.settings(packaged).items()),
        "requirements.txt": "".join(f"{name}=={each.partition('+')[0]}\n" for name, each in versions.items()),
        "README.md": _readme(packaged, package),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _readme(run: StoredRun, package: Package) -> str:
    parts = [
        f"# Replication package: {run.name}",
        methods.paragraph(run),
        "## To run it again",
        f"With Python {run.versions['python']} and the versions in requirements.txt, run this in a copy of the folder:",
        f"```sh\nsimworld rerun {run.id} --db {DATABASE}\n```",
        "It plays the study again from the stored replies, so it needs no key and no language model, and it says "
        "whether the answers are the same. With `--set` it changes the study, and asks the real model where it must.",
        *package.needs,
        "## Files",
        f"- {DATABASE} has the run, which `simworld show`, `query` and `export` read.\n"
        "- report.html, scores.csv and shares.csv have the results.\n"
        "- settings.yaml has the study, the mind and the prompt templates.\n"
        "- calls.jsonl has each prompt with the model's reply.",
        "## Personal data",
        "\n".join(f"- {each}" for each in package.personal_data),
    ]
    return "\n\n".join(parts) + "\n"
