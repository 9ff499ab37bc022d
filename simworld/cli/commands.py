"""What each command does. Each takes the parsed options, and may return an exit status."""

import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

import simworld as sw
from simworld.cli.output import describe, print_estimate, print_json, print_run, print_sweep, print_table, say
from simworld.core.errors import InputError
from simworld.core.files import check_file, read_text
from simworld.core.writing import replacing
from simworld.report.summary import counts
from simworld.report.tables import MEANINGS, score_table
from simworld.store.database import Database
from simworld.store.sweeps import is_sweep
from simworld.survey.datasets import DATASETS
from simworld.survey.draft import draft_survey
from simworld.survey.tables.read import read_table
from simworld.survey.tables.table import Table

_TEMPLATES = Path(__file__).parent


def demo(options: Namespace) -> int:
    from simworld.cli.demo import run_demo

    return run_demo(Path(options.db), options.model, options.size, options.json)


def init(options: Namespace) -> None:
    folder = Path(options.folder)
    files = {"study.yaml": (_TEMPLATES / "starter.yaml").read_text(encoding="utf-8")}
    if options.table:
        table = read_table(options.table, encoding=options.encoding, sheet=options.sheet)
        files["study.yaml"] = (_TEMPLATES / "starter_from_table.yaml").read_text(encoding="utf-8")
        files["survey.yaml"] = _draft(table, options.table, folder, options)
    _write_new({folder / name: text for name, text in files.items()})
    say(f"Next: simworld run {shlex.quote(str(folder / 'study.yaml'))}")


def inspect(options: Namespace) -> None:
    table = read_table(options.file, encoding=options.encoding, sheet=options.sheet)
    columns = [{"name": c.name, "text": c.wording or c.name, "counts": c.tally()} for c in table.columns.values()]
    if options.json:
        print_json({"rows": len(table), "columns": columns})
    else:
        say(
            f"{table.source}: {len(table):,} rows, {len(columns):,} columns"
            + f", a {table.tool} export" * bool(table.tool),
            "bold",
        )
        shown = [
            (c.name[:70], c.wording[:140] * (c.wording != c.name), _tally(c.tally(), len(table)))
            for c in table.columns.values()
        ]
        frame = pd.DataFrame(shown, columns=["column", "text", "counts"])
        print_table(frame.loc[:, (frame != "").any()])
    if options.output:
        output = Path(options.output)
        _write_new({output: _draft(table, options.file, output.parent, options)})


def run(options: Namespace) -> int:
    if options.dry_run:
        print_estimate(sw.estimate_study(options.study, options.db), options.json)
        return 0
    settings = {"workers": options.workers, "batch_size": options.batch_size, "progress": True}
    return _finished(sw.run_study(options.study, options.db, **settings), options)


def sweep(options: Namespace) -> None:
    over = {key: _value(key, f"[{text}]") for key, text in _pairs(options.over, "--over").items()}
    if options.dry_run:
        return print_estimate(sw.estimate_study(options.study, options.db, over=over), options.json)
    settings = {"over": over, "workers": options.workers, "batch_size": options.batch_size, "progress": True}
    print_sweep(sw.run_sweep(options.study, options.db, **settings), options.json)


def delete(options: Namespace) -> None:
    sw.delete(options.run_id, options.db)
    say(f"Deleted {options.run_id}")


def resume(options: Namespace) -> int:
    names = ("calls", "tokens", "money", "base_url", "concurrency", "timeout", "retry_failed", "workers", "batch_size")
    settings = {name: getattr(options, name) for name in names}
    if is_sweep(Database(options.db), options.run_id):
        print_sweep(sw.load_sweep(options.run_id, options.db).resume(progress=True, **settings), options.json)
        return 0
    return _finished(sw.resume(options.run_id, options.db, progress=True, **settings), options)


def fork(options: Namespace) -> int:
    changes = {key: _value(key, text) for key, text in _pairs(options.set, "--set").items()}
    return _finished(sw.load_run(options.run_id, options.db).fork(options.round, changes, progress=True), options)


def audit(options: Namespace) -> None:
    from simworld.study.auditing import FACTORS, check_request

    where, wording = _pairs(options.where, "--where"), _pairs(options.wording, "--wording")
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
    from simworld.panel.electorate import checked_seats
    from simworld.study.loading import study_pool
    from simworld.study.pooling import SIZE, open_question

    where: Any = "auto" if [each.lower() for each in options.where] == ["auto"] else {}
    for each in options.where if where != "auto" else ():
        ((name, value),) = _pairs([each], "--where").items()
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
    if is_sweep(Database(options.db), options.run_id):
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
    say(f"Wrote {sw.load_run(options.run_id, options.db).report(options.output)}")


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
    if options.json:
        return print_json({"scores": result.scores, "notes": result.scores.attrs["notes"], "failures": result.failures})
    print_table(result.table(), "Rates of answers that are in character, with 95% intervals. Score is from 1 to 5.")
    if len(topics := result.table(by_topic=True)):
        say("\nBy topic", "bold")
        print_table(topics)
    say("\nOut of character", "bold")
    failures = result.failures.assign(
        reply=lambda each: each["reply"].where(each["open"] == 0, "(only the self-report)")
    )
    print_table(failures[["mind", "id", "faithful", "reply"]], most=20)
    for text in result.scores.attrs["notes"]:
        say(text)


def train(options: Namespace) -> None:
    settings: dict[str, Any] = {}
    for key, text in _pairs(options.set, "--set").items():
        first, _, rest = key.lower().partition(".")
        inner = settings[first] if isinstance(settings.get(first), dict) else {}
        settings[first] = inner | {rest: _value(key, text)} if rest else _value(key, text)
    if strays := settings.keys() & {"method", "model", "folder", "data", "held_out", "judge", "db", "progress"}:
        raise InputError(f"{min(strays)} is not for --set. See `simworld train --help`.")
    data = DATASETS[options.data]() if options.data in DATASETS else options.data
    held_out = (
        sw.read_survey(options.held_out) if Path(options.held_out or "").suffix[1:].isalpha() else options.held_out
    )
    more = {"held_out": held_out, "judge": _judge(options), "db": options.db, "progress": True}
    adapter = sw.train_adapter(options.method, options.model, options.output, data, **more, **settings)
    if options.json:
        return print_json({"model": adapter.model, "data": adapter.card.data, "scores": adapter.scores})
    say(f"Trained by {adapter.card.method} on {adapter.card.data}.", "bold")
    print_table(*score_table(adapter.scores[adapter.scores["step"] == adapter.scores["step"].max()]))
    say(f"Use it as: model: {adapter.model}")


def _judge(options: Namespace) -> Any:
    return sw.Mind(model=options.judge, base_url=options.judge_url) if options.judge_url else options.judge


def listen(options: Namespace) -> None:
    from simworld.study.listening import TOPICS, verdict

    mind = sw.Mind(model=options.model, base_url=options.base_url, templates=options.templates)
    results = sw.check_listening(mind, options.topics or TOPICS, progress=True)
    if options.json:
        print_json({"results": results, "verdict": verdict(results)})
    else:
        print_table(results)
        say(verdict(results))


def _pairs(typed: list[str], flag: str) -> dict[str, str]:
    if strays := [each for each in typed if "=" not in each]:
        raise InputError(f"{flag} takes KEY=VALUE, and got {strays[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in typed)}


def _value(key: str, text: str) -> Any:
    """As it would be read in a study file."""
    try:
        return None if text in ("", "null") else yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(f"the value of {key} is not valid YAML. Put text that holds `: ` in quotes.") from None


def _print(frame: pd.DataFrame, options: Namespace) -> None:
    print_json(frame) if options.json else print_table(frame)


def _show(run: "sw.Run", options: Namespace) -> None:
    if run.study["panel"]:
        return print_json(run.panel().as_json()) if options.json else say(f"{run.panel()}\nStored as run {run.id}.")
    scores = run.evaluate()
    print_json(describe(run, scores)) if options.json else print_run(run, scores)


def _finished(run: "sw.Run", options: Namespace) -> int:
    _show(run, options)
    return 0 if counts(run)["ok"] else 1


def _tally(found: dict[str, int], rows: int) -> str:
    parts = [f"{label[:40]} ({count:,})" for label, count in list(found.items())[:8]]
    if len(found) > 8:
        parts = [*parts[:3], f"{len(found) - 3:,} more values"]
    empty = rows - sum(found.values())
    return ", ".join([*parts, f"empty ({empty:,})"] if empty else parts)


def _draft(table: Table, source: str, folder: Path, options: Namespace) -> str:
    data = Path(os.path.relpath(Path(source).resolve(), folder.resolve())).as_posix()
    return draft_survey(table, {"data": data, "encoding": options.encoding, "sheet": options.sheet})


def _write_new(files: dict[Path, str]) -> None:
    for path in files:
        if path.exists():
            raise InputError(f"{path} is there already, and was left as it is. Remove it, or name another.")
    for path, text in files.items():
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
        print(f"Wrote {path}", file=sys.stderr)
