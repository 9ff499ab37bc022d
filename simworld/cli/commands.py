"""What each command does. Each takes the parsed options, and may return an exit status."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

import simworld as sw
from simworld.cli.output import (
    describe,
    print_adapter,
    print_character,
    print_comparison,
    print_estimate,
    print_json,
    print_run,
    print_sweep,
    print_table,
    say,
)
from simworld.core.errors import InputError
from simworld.core.io import check_file, read_text
from simworld.core.overrides import dotted, override
from simworld.datasets import DATASETS
from simworld.report.summary import counts
from simworld.report.tables import MEANINGS
from simworld.store.database import Database
from simworld.store.reader import is_sweep


def pairs(typed: list[str], flag: str) -> dict[str, str]:
    if strays := [each for each in typed if "=" not in each]:
        raise InputError(f"{flag} takes KEY=VALUE, and got {strays[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in typed)}


def value_of(key: str, text: str) -> Any:
    """As it would be read in a study file."""
    try:
        return None if text in ("", "null") else yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(f"the value of {key} is not valid YAML. Put text that holds `: ` in quotes.") from None


def changes(typed: list[str], flag: str = "--set") -> dict[str, Any]:
    return {key: value_of(key, text) for key, text in pairs(typed, flag).items()}


def demo(options: Namespace) -> int:
    from simworld.cli.demo import run_demo

    return run_demo(Path(options.db), options.model, options.size, options.json)


def run(options: Namespace) -> int:
    if options.dry_run:
        print_estimate(sw.estimate_study(options.study, options.db), options.json)
        return 0
    settings = {"workers": options.workers, "batch_size": options.batch_size, "progress": True}
    return _finished(sw.run_study(options.study, options.db, **settings), options)


def sweep(options: Namespace) -> None:
    over = {key: value_of(key, f"[{text}]") for key, text in pairs(options.over, "--over").items()}
    if options.dry_run:
        return print_estimate(sw.estimate_study(options.study, options.db, over=over), options.json)
    settings = {"over": over, "workers": options.workers, "batch_size": options.batch_size, "progress": True}
    print_sweep(sw.run_sweep(options.study, options.db, **settings), options.json)


def delete(options: Namespace) -> None:
    sw.delete_run(options.run_id, options.db)
    say(f"Deleted {options.run_id}")


def resume(options: Namespace) -> int:
    names = ("calls", "tokens", "money", "base_url", "concurrency", "timeout", "retry_failed", "workers", "batch_size")
    settings = {name: getattr(options, name) for name in names}
    if _names_sweep(options):
        print_sweep(sw.load_sweep(options.run_id, options.db).resume(progress=True, **settings), options.json)
        return 0
    return _finished(sw.resume(options.run_id, options.db, progress=True, **settings), options)


def fork(options: Namespace) -> int:
    run = sw.load_run(options.run_id, options.db)
    return _finished(run.fork(options.round, changes(options.set), progress=True), options)


def rerun(options: Namespace) -> int:
    return _finished(sw.load_run(options.run_id, options.db).rerun(changes(options.set), progress=True), options)


def audit(options: Namespace) -> None:
    from simworld.experiments.audit import FACTORS, check_request

    where, wording = pairs(options.where, "--where"), pairs(options.wording, "--wording")
    effect, vary = check_request(options.effect, options.vary or FACTORS)
    if Path(options.study).suffix.lower() in (".yaml", ".yml"):
        run = sw.run_study(options.study, options.db, workers=options.workers, progress=True)
    else:
        run = sw.load_run(options.study, options.db)
    found = sw.audit(
        run, effect, where, vary=vary, models=options.model, wording=wording, workers=options.workers, progress=True
    )
    print_sweep(found, options.json)


def panel(options: Namespace) -> int:
    from simworld.experiments.pool import SIZE, open_question
    from simworld.panel.sear import checked_seats
    from simworld.study_file.api import study_pool

    where: Any = "auto" if [each.lower() for each in options.where] == ["auto"] else {}
    for each in options.where if where != "auto" else ():
        ((name, value),) = pairs([each], "--where").items()
        where.setdefault(name, []).append(value)
    if not options.study and (options.size or not Path(options.db).exists()):
        raise InputError("to prepare a pool, name a study file that has a population and a mind, with --study FILE.")

    def check(people: "sw.Population") -> None:
        open_question("panel", options.question)
        size = len(people) if people.sampled else min(len(people), SIZE)
        checked_seats(options.k, min(size, int(people.meets_all({} if where == "auto" else where).sum())))

    if options.study:
        pool = study_pool(options.study, options.db, size=options.size, progress=True, check=check)
    else:
        pool = sw.load_pool(options.pool, options.db, progress=True)
    pool = pool.changed(base_url=options.base_url) if options.base_url else pool
    asked = pool.ask(options.question, options.k, where=where, check=options.check, quote=options.quote)
    return _finished(sw.load_run(asked.run.id, options.db), options)


def runs(options: Namespace) -> None:
    _print(sw.runs(options.db), options)


def show(options: Namespace) -> None:
    if _names_sweep(options):
        print_sweep(sw.load_sweep(options.run_id, options.db), options.json)
    else:
        _show(sw.load_run(options.run_id, options.db), options)


def pretest(options: Namespace) -> None:
    table = sw.load_run(options.run_id, options.db).pretest()
    _print(table if options.json else table.replace("", None).dropna(axis=1, how="all"), options)


def query(options: Namespace) -> None:
    sql = options.sql
    if sql.lower().endswith(".sql"):
        check_file(Path(sql), 1)
        sql = read_text(Path(sql))
    frame = sw.query(sql, options.db)
    print_json(frame) if options.json else print_table(frame, digits=None)


def export(options: Namespace) -> None:
    say(f"Wrote {sw.load_run(options.run_id, options.db).export(options.output, options.wide)}")


def report(options: Namespace) -> None:
    if _names_sweep(options):
        say(f"Wrote {sw.load_sweep(options.run_id, options.db).report(options.output)}")
    else:
        say(f"Wrote {sw.load_run(options.run_id, options.db).report(options.output, by=options.by)}")


def compare(options: Namespace) -> None:
    comparison = sw.compare(*options.runs, db=options.db)
    print_comparison(comparison, options.json)
    if options.output:
        print(f"Wrote {comparison.report(options.output)}", file=sys.stderr)


def search(options: Namespace) -> None:
    where = changes(options.where, "--where")
    if strays := where.keys() & {"text", "most", "embedder"}:
        raise InputError(f"--where takes a column or a field, and {min(strays)!r} is neither.")
    found = sw.load_run(options.run_id, options.db).search(options.text, options.most, **where)
    _print(
        found if options.json else found[["similarity", "arm", "round", "persona_id", "question_id", "text"]], options
    )


def backtest(options: Namespace) -> None:
    survey = DATASETS[options.survey]() if options.survey in DATASETS else options.survey
    hold_out = options.hold_out or ("wave" if options.later else "people" if options.pilot is None else "pilot")
    names = ("later", "pilot", "draws", "by", "model", "base_url", "readout", "seed", "db")
    settings = {name: value for name in names if (value := getattr(options, name)) is not None}
    result = sw.backtest(survey, hold_out, use_answers=not options.profile_only, progress=True, **settings)
    if options.json:
        print_json({"title": result.title, "scores": result.scores, "details": result.details})
    else:
        say(result.title, "bold")
        print_table(result.table.reset_index(), " ".join(f"{metric}: {MEANINGS[metric]}." for metric in result.table))
    if options.output:
        print(f"Wrote {result.report(options.output)}", file=sys.stderr)


def character(options: Namespace) -> None:
    from simworld.report.export import write_table

    def mind(name: str) -> "sw.Mind":
        return sw.Mind.load(name) if Path(name).is_file() else sw.Mind(model=name, base_url=options.base_url)

    write = write_table(Path(options.output)) if options.output else None
    settings = {name: getattr(options, name) for name in ("items", "size", "seed", "db")}
    result = sw.check_character(
        {name: mind(name) for name in options.models}, judge=_judge(options), progress=True, **settings
    )
    if write:
        write(result.answers)
    print_character(result, options.json)


def train(options: Namespace) -> None:
    settings = override({}, {dotted(key.lower()): value for key, value in changes(options.set).items()})
    if strays := settings.keys() & {"method", "model", "folder", "data", "held_out", "judge", "db", "progress"}:
        raise InputError(f"{min(strays)} is not for --set. See `simworld train --help`.")
    data = DATASETS[options.data]() if options.data in DATASETS else options.data
    held_out = (
        sw.read_survey(options.held_out) if Path(options.held_out or "").suffix[1:].isalpha() else options.held_out
    )
    more = {"held_out": held_out, "judge": _judge(options), "db": options.db, "progress": True}
    adapter = sw.train_adapter(options.method, options.model, options.output, data, **more, **settings)
    print_adapter(adapter, options.json)


def _judge(options: Namespace) -> Any:
    return sw.Mind(model=options.judge, base_url=options.judge_url) if options.judge_url else options.judge


def listen(options: Namespace) -> None:
    from simworld.validation.listening import TOPICS, verdict

    mind = sw.Mind(model=options.model, base_url=options.base_url, templates=options.templates)
    results = sw.check_listening(mind, options.topics or TOPICS, progress=True)
    if options.json:
        print_json({"results": results, "verdict": verdict(results)})
    else:
        print_table(results)
        say(verdict(results))


def _names_sweep(options: Namespace) -> bool:
    if (found := is_sweep(Database(options.db), options.run_id)) and getattr(options, "by", None):
        raise InputError("--by is for one run, and this is a sweep or an audit.")
    return found


def _print(frame: pd.DataFrame, options: Namespace) -> None:
    print_json(frame) if options.json else print_table(frame)


def _show(run: "sw.Run", options: Namespace) -> None:
    if run.plan.panel:
        return print_json(run.panel().as_json()) if options.json else say(f"{run.panel()}\nStored as run {run.id}.")
    scores, by = run.evaluate(), getattr(options, "by", None)
    print_json(describe(run, scores, by)) if options.json else print_run(run, scores, by=by)


def _finished(run: "sw.Run", options: Namespace) -> int:
    _show(run, options)
    return 0 if counts(run)["ok"] else 1
