"""What each command does. Each takes the parsed options, and may return an exit status."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import simworld as sw
from simworld.cli import flags, output
from simworld.cli.output import print_json, print_table, say
from simworld.core.config import Document
from simworld.core.errors import InputError
from simworld.core.io import check_file, read_text
from simworld.core.overrides import dotted, override
from simworld.core.text import lookup
from simworld.datasets import DATASETS
from simworld.report.summary import counts
from simworld.report.tables import MEANINGS
from simworld.store.database import Database
from simworld.store.reader import is_sweep
from simworld.store.records import PACKAGED
from simworld.study.replay import differences
from simworld.survey.effects import holds_experiments
from simworld.survey.toplines import read_real

_PERSONAS = 24  # in a message test on people who have no field to be grouped by


def demo(options: Namespace) -> int:
    from simworld.cli.demo import run_demo

    return run_demo(Path(options.db), options.model, options.size, options.json)


def ask(options: Namespace) -> int:
    settings = flags.mind_settings(options)
    settings |= {"people": flags.people(options), "by": flags.fields(options)}
    names = ("forecaster", "place", "date", "language", "db")
    settings |= {name: value for name in names if (value := getattr(options, name)) is not None}
    settings["progress"] = True
    asked = sw.ask(options.question, flags.labels(options.options), **settings)
    output.print_asked(asked, options.json)
    return 0 if counts(asked.run)["ok"] else 1


def messages(options: Namespace) -> int:
    if options.run_id:
        if options.question or options.message or options.file:
            raise InputError("--run shows a stored test, so it takes no question and no messages.")
        stored = _load_run(options)
        evaluator = sw.MessageEffect(**stored.plan.evaluator_settings("messages") or {})
        evaluator.by, evaluator.goal = flags.fields(options) or evaluator.by, flags.goal(options) or evaluator.goal
        result = sw.TextExperiment(stored, evaluator)
    else:
        if not options.question or bool(options.message) == bool(options.file):
            raise InputError("give a question, and its messages with either --message NAME=TEXT or --from FILE.")
        texts = Path(options.file) if options.file else flags.distinct_pairs(options.message, "--message")
        if options.real:
            check_file(Path(options.real), 100)
        world, question = _world(options)
        result = world.message_test(question, texts, goal=flags.goal(options), by=flags.fields(options))
    if options.real:
        try:
            result = result.corrected(options.real, scale=options.scale)
        except InputError as error:
            error.add_note(f"The test is stored. To try again: simworld messages --run {result.run.id} --real FILE")
            raise
    return output.print_experiment(result, options.json)


def vignettes(options: Namespace) -> int:
    attributes = {
        name: flags.labels(text) for name, text in flags.distinct_pairs(options.attribute, "--attribute").items()
    }
    world, question = _world(options)
    settings: dict[str, Any] = {"versions": options.versions, "goal": flags.goal(options), "by": flags.fields(options)}
    return output.print_experiment(world.vignettes(question, options.text, attributes, **settings), options.json)


def run(options: Namespace) -> int:
    if options.dry_run:
        output.print_estimate(sw.estimate_study(options.study, options.db), options.json)
        return 0
    settings = {"workers": options.workers, "batch_size": options.batch_size, "progress": True}
    return _finished(sw.run_study(options.study, options.db, **settings), options)


def sweep(options: Namespace) -> None:
    over = {key: flags.value_of(key, f"[{text}]") for key, text in flags.pairs(options.over, "--over").items()}
    if options.dry_run:
        return output.print_estimate(sw.estimate_study(options.study, options.db, over=over), options.json)
    settings = {"over": over, "workers": options.workers, "batch_size": options.batch_size, "progress": True}
    output.print_sweep(sw.run_sweep(options.study, options.db, **settings), options.json)


def delete(options: Namespace) -> None:
    sw.delete_run(options.run_id, options.db)
    say(f"Deleted {options.run_id}")


def resume(options: Namespace) -> int:
    names = ("calls", "tokens", "money", "base_url", "concurrency", "timeout", "workers", "batch_size")
    settings = {name: getattr(options, name) for name in (*names, "retry_failed", "accept_failures")}
    if sweep := _named_sweep(options):
        output.print_sweep(sweep.resume(progress=True, **settings), options.json)
        return 0
    return _finished(sw.resume(options.run_id, options.db, progress=True, **settings), options)


def fork(options: Namespace) -> int:
    return _finished(_load_run(options).fork(options.round, flags.changes(options.set), progress=True), options)


def rerun(options: Namespace) -> int:
    first = _load_run(options)
    again = first.rerun(flags.changes(options.set), progress=True)
    status = _finished(again, options)
    if options.set or not first.file(PACKAGED):
        return status
    count = differences(first, again)
    verdict = f"{count:,} answers or remarks differ from" if count else "Every answer and remark is the same as in"
    print(f"{verdict} the package's run {first.id}.", file=sys.stderr if options.json else sys.stdout)
    return 1 if count else status


def package(options: Namespace) -> None:
    run = _load_run(options)
    made = run.package(options.output or f"package-{run.id}", progress=True)
    if options.json:
        return print_json(vars(made))
    say(f"Wrote {made.folder}. It was rerun from its own replies, and gave the same answers.")
    say("\nBefore you share it, see what personal data remains:", "bold")
    for text in (*made.personal_data, *made.needs):
        say(f"- {text}")


def audit(options: Namespace) -> None:
    from simworld.experiments.audit import FACTORS, check_request

    where, wording = flags.pairs(options.where, "--where"), flags.pairs(options.wording, "--wording")
    effect, vary = check_request(options.effect, options.vary or FACTORS)
    if Path(options.study).suffix.lower() in (".yaml", ".yml"):
        run = sw.run_study(options.study, options.db, workers=options.workers, progress=True)
    else:
        run = sw.load_run(options.study, options.db)
    settings = {"vary": vary, "models": options.model, "wording": wording, "workers": options.workers}
    output.print_sweep(sw.audit(run, effect, where, progress=True, **settings), options.json)


def panel(options: Namespace) -> int:
    from simworld.experiments.pool import SIZE, open_question
    from simworld.panel.sear import checked_seats
    from simworld.study_file.api import study_pool

    auto = [each.lower() for each in options.where] == ["auto"]
    condition: dict[str, list[str]] = {}
    if not auto:
        for each in options.where:
            ((name, value),) = flags.pairs([each], "--where").items()
            condition.setdefault(name, []).append(value)
    if not options.study and (options.size or not Path(options.db).exists()):
        raise InputError("to prepare a pool, name a study file that has a population and a mind, with --study FILE.")

    def check(people: "sw.Population") -> None:
        """Refuse a bad question or k before the pool is paid for."""
        open_question("panel", options.question)
        size = len(people) if people.sampled else min(len(people), SIZE)
        checked_seats(options.k, min(size, int(people.meets_all(condition).sum())))

    if options.study:
        pool = study_pool(options.study, options.db, size=options.size, progress=True, check=check)
    else:
        pool = sw.load_pool(options.pool, options.db, progress=True)
    if options.base_url:
        pool = pool.changed(base_url=options.base_url)
    where = "auto" if auto else condition
    asked = pool.ask(options.question, options.k, where=where, check=options.check, quote=options.quote)
    return _finished(asked.run, options)


def interview(options: Namespace) -> None:
    stored = sw.query("SELECT run_id FROM v_interviews WHERE interview_id = :id", options.db, id=options.persona)
    first, *more = options.questions
    if len(stored):
        if options.arm or options.round is not None or options.replicate:
            raise InputError("an interview goes on where it began, so it takes no --arm, --round or --replicate.")
        talk = sw.load_run(stored["run_id"][0], options.db).load_interview(options.persona)
        talk.ask(first)
    else:
        where = {"arm": options.arm, "round": options.round, "replicate": options.replicate}
        talk = _load_run(options).interview(options.persona, first, **where)
    for text in (None, *more):
        if text is not None:
            talk.ask(text)
        if not options.json:
            say(talk.exchanges[-1][0], "bold")
            say(f"{talk.name}: {talk.reply}")
    if options.json:
        print_json({name: value for name, value in vars(talk).items() if not name.startswith("_")})
    else:
        say(f"That is {talk.name} after round {talk.round} of {talk.arm}. To go on, give {talk.id} as the persona.")


def runs(options: Namespace) -> None:
    _print(sw.runs(options.db), options)


def show(options: Namespace) -> None:
    if sweep := _named_sweep(options):
        output.print_sweep(sweep, options.json)
    else:
        _show(_load_run(options), options)


def crosstab(options: Namespace) -> None:
    run = _load_run(options)
    nets = {name: re.split(r"\s*[+|]\s*", labels) for name, labels in flags.pairs(options.net, "--net").items()}
    tables = run.crosstab(_banners(run, options.by), questions=options.question, nets=nets or None)
    if options.output:
        print(f"Wrote {tables.export(options.output)}", file=sys.stderr)
    if options.json:
        print_json({"cells": tables.frame, "notes": tables.notes})
    elif not options.output:
        output.print_crosstab(tables)


def themes(options: Namespace) -> None:
    from simworld.report.writers import write_table

    run, given = _load_run(options), options.themes
    own = given and (int(given) if given.isdecimal() else Document(Path(given)).data)
    evaluator = sw.Themes(own, flags.fields(options), sw.read_survey(options.real) if options.real else None)
    write = write_table(Path(options.output)) if options.output else None
    output.print_themes(run.evaluate(evaluator), options.json)
    if write:
        write(evaluator.coded(run))
        print(f"Wrote {options.output}", file=sys.stderr)


def pretest(options: Namespace) -> None:
    table = _load_run(options).pretest()
    _print(table if options.json else table.replace("", None).dropna(axis=1, how="all"), options)


def query(options: Namespace) -> None:
    sql = options.sql
    if sql.lower().endswith(".sql"):
        check_file(Path(sql), 1)
        sql = read_text(Path(sql))
    _print(sw.query(sql, options.db), options, digits=None)


def export(options: Namespace) -> None:
    say(f"Wrote {_load_run(options).export(options.output, options.wide)}")


def report(options: Namespace) -> None:
    sweep = _named_sweep(options)
    path = sweep.report(options.output) if sweep else _report(_load_run(options), options)
    say(f"Wrote {path}")


def compare(options: Namespace) -> None:
    comparison = sw.compare(*options.runs, db=options.db)
    output.print_comparison(comparison, options.json)
    if options.output:
        print(f"Wrote {comparison.report(options.output)}", file=sys.stderr)


def search(options: Namespace) -> None:
    where = flags.changes(options.where, "--where")
    if reserved := where.keys() & {"text", "most", "embedder"}:
        raise InputError(f"--where takes a column or a field, and {min(reserved)!r} is neither.")
    found = _load_run(options).search(options.text, options.most, **where)
    shown = ["similarity", "arm", "round", "persona_id", "question_id", "text"]
    _print(found if options.json else found[shown], options)


def backtest(options: Namespace) -> None:
    if options.survey not in DATASETS and holds_experiments(Path(options.survey)):
        return _backtest_experiments(options)
    survey = DATASETS[options.survey]() if options.survey in DATASETS else options.survey
    implied = None if options.pilot is None else "pilot"
    hold_out = options.hold_out or ("wave" if options.later else implied)
    names = ("later", "pilot", "draws", "by", "model", "base_url", "readout", "forecaster", "seed", "db")
    settings = {name: value for name in names if (value := getattr(options, name)) is not None}
    settings |= flags.settings(options)
    result = sw.backtest(survey, hold_out, use_answers=not options.profile_only, progress=True, **settings)
    if options.json:
        print_json({name: getattr(result, name) for name in ("title", "findings", "scores", "details")})
    else:
        say(result.title, "bold")
        print_table(result.table.reset_index(), " ".join(f"{metric}: {MEANINGS[metric]}." for metric in result.table))
        say("\n".join(result.findings))
    if options.output:
        print(f"Wrote {result.report(options.output)}", file=sys.stderr)


def character(options: Namespace) -> None:
    from simworld.report.writers import write_table

    def mind(name: str) -> "sw.Mind":
        return sw.Mind.load(name) if Path(name).is_file() else sw.Mind(model=name, base_url=options.base_url)

    write = write_table(Path(options.output)) if options.output else None
    settings = {name: getattr(options, name) for name in ("items", "size", "seed", "db")}
    minds = {name: mind(name) for name in options.models}
    result = sw.check_character(minds, judge=_judge(options), progress=True, **settings)
    if write:
        write(result.answers)
    output.print_character(result, options.json)


def train(options: Namespace) -> None:
    settings = override({}, {dotted(key.lower()): value for key, value in flags.changes(options.set).items()})
    if reserved := settings.keys() & {"method", "model", "folder", "data", "held_out", "judge", "db", "progress"}:
        raise InputError(f"{min(reserved)} is not for --set. See `simworld train --help`.")
    data = DATASETS[options.data]() if options.data in DATASETS else options.data
    if options.method.lower() == "forecaster":
        if data is None or options.held_out or options.judge:
            raise InputError("a forecaster needs --data, and takes no --held-out or --judge: it holds out its own.")
        made = sw.train_forecaster(options.model, options.output, data, db=options.db, progress=True, **settings)
        return output.print_forecaster(made, options.output, options.json)
    held_out = options.held_out
    if Path(held_out or "").suffix[1:].isalpha():  # a file, and not a share such as 0.2
        held_out = read_real(held_out)
    more = {"held_out": held_out, "judge": _judge(options), "db": options.db, "progress": True}
    adapter = sw.train_adapter(options.method, options.model, options.output, data, **more, **settings)
    output.print_adapter(adapter, options.json)


def check(options: Namespace) -> int:
    settings = flags.settings(options)
    mind = sw.Mind.load(options.model) if Path(options.model).is_file() else sw.Mind(model=options.model)
    found = sw.check_model(mind.changed(**settings | ({"base_url": options.base_url} if options.base_url else {})))
    if options.json:
        print_json(found.as_json())
    else:
        say(str(found))
    return 0 if found.works else 1


def listen(options: Namespace) -> None:
    from simworld.validation.listening import TOPICS, verdict

    mind = sw.Mind(model=options.model, base_url=options.base_url, templates=options.templates)
    results = sw.check_listening(mind, options.topics or TOPICS, progress=True)
    if options.json:
        print_json({"results": results, "verdict": verdict(results)})
    else:
        print_table(results)
        say(verdict(results))


def _backtest_experiments(options: Namespace) -> None:
    from simworld.report.writers import write_table

    if options.hold_out or options.later or options.pilot or options.by or options.forecaster or options.profile_only:
        raise InputError("experiments are held out in turn, so a table of them takes none of a survey's flags.")
    write = write_table(Path(options.output)) if options.output else None
    names = ("model", "base_url", "readout", "scale", "seed", "db")
    settings = {name: value for name in names if (value := getattr(options, name)) is not None}
    result = sw.backtest_experiments(options.survey, progress=True, **settings | flags.settings(options))
    if write:
        write(result.details)
    output.print_experiment_backtest(result, options.json)


def _world(options: Namespace) -> tuple["sw.World", "sw.Question"]:
    """The world and the question of a message test or a vignette experiment."""
    from simworld.experiments.ask import default_people, single_choice
    from simworld.minds.forecast.card import UNITED_STATES
    from simworld.minds.forecast.forecaster import RECOMMENDED

    settings = flags.mind_settings(options)
    mind, given = sw.Mind(model=settings.pop("model", RECOMMENDED), **settings), flags.people(options)
    known = lookup(options.question, mind.fit.questions.ids) if mind.fit and not options.options else None
    question = mind.fit.questions[known] if mind.fit and known else options.question
    question = single_choice(question, flags.labels(options.options or ""))
    people = default_people(given, mind, UNITED_STATES)
    if given is None and not options.size:  # each different profile is a call for each text
        fields = [*flags.fields(options), *filter(None, [lookup("party", people.profiles)])]
        people = (
            people.segments(dict.fromkeys(map(str.lower, fields))) if fields else people.sample(_PERSONAS, options.seed)
        )
    people = people if options.size is None else people.sample(options.size, options.seed)
    return sw.World(people, mind, seed=options.seed, db=options.db, language=options.language, progress=True), question


def _load_run(options: Namespace) -> "sw.Run":
    return sw.load_run(options.run_id, options.db)


def _named_sweep(options: Namespace) -> "sw.Sweep | None":
    """The sweep or audit that the command is about, or None if it is about a run."""
    if not is_sweep(Database(options.db), options.run_id):
        return None
    if getattr(options, "by", None):
        raise InputError("--by is for one run, and this is a sweep or an audit.")
    return sw.load_sweep(options.run_id, options.db)


def _judge(options: Namespace) -> Any:
    return sw.Mind(model=options.judge, base_url=options.judge_url) if options.judge_url else options.judge


def _print(frame: pd.DataFrame, options: Namespace, digits: int | None = 3) -> None:
    if options.json:
        print_json(frame)
    else:
        print_table(frame, digits=digits)


def _report(run: "sw.Run", options: Namespace) -> Path:
    return run.report(options.output, by=_banners(run, options.by) or None)


def _banners(run: "sw.Run", typed: list[str]) -> list[list[str]]:
    """Each --by as its fields. A comma or a star crosses them, unless a field has that very name."""
    return [[each] if lookup(each, run.people.fields) else re.split(r"\s*[,*]\s*", each.strip()) for each in typed]


def _show(run: "sw.Run", options: Namespace) -> None:
    fields = [name for banner in _banners(run, getattr(options, "by", [])) for name in banner]
    by = fields if len(fields) > 1 else next(iter(fields), None)
    if run.plan.panel and options.json:
        print_json(run.panel().as_json())
    elif run.plan.panel:
        say(f"{run.panel()}\nStored as run {run.id}.")
    elif options.json:
        print_json(output.describe(run, run.evaluate(), by))
    else:
        output.print_run(run, run.evaluate(), by=by)


def _finished(run: "sw.Run", options: Namespace) -> int:
    """Show a run that has just ended, and give the exit status."""
    _show(run, options)
    return 0 if counts(run)["ok"] else 1
