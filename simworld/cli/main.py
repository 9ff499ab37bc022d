"""The `simworld` command. Nothing heavy is imported until a command runs, so that help is instant."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from simworld.core.errors import InputError, SimworldError
from simworld.core.printable import printable

_SCAFFOLD = ("init", "inspect", "schema")
_MANY: dict[str, Any] = {"action": "append", "default": []}
_PAIRS: dict[str, Any] = _MANY | {"metavar": "KEY=VALUE"}
_FIELDS: dict[str, Any] = _MANY | {"metavar": "FIELD"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 if done, 2 for bad input, and 1 if a run stopped or has no usable answer."""
    options = parser().parse_args(arguments)
    try:
        home = import_module(f"simworld.cli.{'scaffold' if options.command in _SCAFFOLD else 'commands'}")
        return int(getattr(home, options.command)(options) or 0)
    except (SimworldError, KeyboardInterrupt) as error:
        message = "Interrupted." if isinstance(error, KeyboardInterrupt) else f"error: {error}"
        print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:  # the output went to something like `head`
        sys.stdout = None
        return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it quotes what was typed, which may hold a password


def parser() -> argparse.ArgumentParser:
    """Each command is carried out by the function of its name, in `commands` or `scaffold`."""
    whole = _Parser(prog="simworld", description="Simulate people, and hold them to real ones.")
    commands = whole.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, about: str, run: bool = False, db: bool = True, json: bool = True) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=about, description=about)
        if run:
            command.add_argument("run_id", nargs="?", default="latest", help="a run's id or name (default: the latest)")
        if db:
            command.add_argument("--db", default="simworld.db", help="the run database (default: %(default)s)")
        if json:
            command.add_argument("--json", action="store_true", help="print JSON")
        return command

    demo = add("demo", "score a simulated survey against real people, then hold a deliberation")
    demo.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-360M-Instruct", help="default: %(default)s")
    demo.add_argument("--size", type=int, default=18, help="personas in the deliberation (default: %(default)s)")

    ask = add("ask", "forecast how people would answer one question; it needs no study file, survey or key")
    ask.add_argument("question")
    ask.add_argument("--options", required=True, help="such as Favor,Oppose; part them with ; if they hold commas")
    ask.add_argument("--model", help="such as openai:NAME (default: the laptop forecaster, a download of 6 GB)")
    ask.add_argument("--place", help="default: United States")
    ask.add_argument("--date", help="default: this month")

    messages = add(
        "messages", "test messages against a control: their effects, their ranking and the chance of each being best"
    )
    messages.add_argument("question", nargs="?", help="its text, or the id of a question in --fit")
    messages.add_argument("--message", **_MANY, metavar="NAME=TEXT", help="one named control is the control's text")
    messages.add_argument("--from", dest="file", help="a YAML file of texts by name, or a table with `name` and `text`")
    messages.add_argument("--real", metavar="FILE", help="the results of a real experiment, to correct the effects")
    messages.add_argument("--run", dest="run_id", help="a stored message test to show or correct, with no new call")
    vignettes = add("vignettes", "vary the attributes in a text, and give the marginal effect of each")
    vignettes.add_argument("question", help="its text, or the id of a question in --fit")
    vignettes.add_argument("--text", required=True, help='such as "She is {age} and comes from {country}."')
    vignettes.add_argument("--attribute", **_MANY, metavar="NAME=A,B", help="part levels with ; if they hold commas")
    vignettes.add_argument("--versions", type=int, metavar="N", help="the most versions to use (default: 64)")
    for command in (messages, vignettes):
        command.add_argument("--options", help="such as Oppose,Favor; part them with ; if they hold commas")
        command.add_argument("--goal", **_MANY, help="the answer that counts; give several for their joint share")
        command.add_argument("--model", help="such as openai:NAME (default: the recommended local one, of 6 GB)")
        command.add_argument("--share", action="store_true", help="measure the goal's share, even at an end of a scale")
        command.add_argument("--size", type=int, help="draw this many personas from the people")
        command.add_argument("--seed", type=int, default=0)
    for command in (ask, messages, vignettes):
        command.add_argument("--by", **_FIELDS, help="for US adults: party, age, sex or education")
        command.add_argument("--base-url", help="the address of your own server")
        command.add_argument(
            "--fit",
            action="append",
            metavar="FILE",
            help="a survey file, published shares or gss_spending, to learn from",
        )
        command.add_argument(
            "--people", metavar="FILE", help="a survey file, or a YAML file of margins (default: US adults)"
        )
        command.add_argument("--language", default="en", help="default: %(default)s")
        command.add_argument("--set", **_PAIRS, help="a mind's setting, such as extra_body.reasoning_effort=low")

    init = add("init", "write a starter study", db=False, json=False)
    init.add_argument("folder")
    init.add_argument("--from", dest="table", help="a table of respondents to draft a survey file and a study from")

    inspect = add("inspect", "show a table's columns, texts and counts", db=False)
    inspect.add_argument("file")
    inspect.add_argument("-o", "--output", help="write a draft survey file here")
    for command in (init, inspect):
        command.add_argument("--encoding", help="such as cp1250, if the file's text comes out wrong")
        command.add_argument("--id", metavar="COLUMN", help="the column of ids, or none")
        command.add_argument("--weight", metavar="COLUMN", help="the column of survey weights, or none")
        for name, about in (("profile", "what a persona knows of itself"), ("questions", "the questions to keep")):
            command.add_argument(f"--{name}", **_MANY, metavar="COLUMNS", help=f"{about}, such as age,Q2_*")
        command.add_argument("--missing", **_MANY, metavar="CODES", help="no answer anywhere: --missing=-9,99*")
        command.add_argument("--sheet", help="the Excel sheet to read")

    run = add("run", "run a study file")
    run.add_argument("study")
    sweep = add("sweep", "run a study once for each combination of some settings")
    sweep.add_argument("study")
    sweep.add_argument("--over", action="append", default=[], metavar="KEY=A,B", help="beside the study's own `sweep`")
    resume = add("resume", "finish a run, sweep or audit that was stopped or killed", run=True)
    for name, kind in (("calls", int), ("tokens", int), ("money", float)):
        resume.add_argument(f"--{name}", type=kind, metavar="N", help=f"a new budget in {name}, for the whole run")
    resume.add_argument("--base-url", help="the server's new address, if it has moved")
    resume.add_argument("--concurrency", type=int, metavar="N", help="a new number of calls at a time")
    resume.add_argument("--timeout", type=float, metavar="SECONDS", help="a new time limit for a call")
    resume.add_argument("--retry-failed", action="store_true", help="ask failed answers again, even if it is finished")
    resume.add_argument("--accept-failures", action="store_true", help="go on even if most answers or speeches fail")
    for command in (run, sweep):
        command.add_argument("--dry-run", action="store_true", help="only estimate the calls, tokens and money")
    for command in (run, sweep, resume):
        command.add_argument("--batch-size", type=int, help="personas asked at a time; the answers do not depend on it")

    fork = add("fork", "go on from one of a run's rounds with something changed", run=True)
    fork.add_argument("--round", type=int, required=True, help="the last round that is shared")
    rerun = add("rerun", "make a stored run again, from the database alone", run=True)
    for command in (fork, rerun):
        command.add_argument("--set", **_PAIRS, help="such as mind.influence=0.5")

    audit = add("audit", "rerun a study with one thing varied at a time, and see whether an effect holds")
    audit.add_argument("study", nargs="?", default="latest", help="a study file, or a run's id or name")
    audit.add_argument("--effect", default="peer_pull", help="default: %(default)s")
    audit.add_argument("--where", **_PAIRS, help="such as question=tax")
    audit.add_argument("--vary", action="append", metavar="WHAT", help='only this, such as seed or "persona format"')
    audit.add_argument("--model", action="append", default=[], help="another model to try")
    audit.add_argument("--wording", action="append", default=[], metavar="ID=TEXT", help="another text for a question")
    for command in (run, sweep, resume, audit):
        where = command.add_mutually_exclusive_group()
        where.add_argument("--workers", type=int, metavar="N", help="spread the work over N local Dask processes")
        where.add_argument("--scheduler", dest="workers", metavar="ADDRESS", help="or over a Dask cluster")

    panel = add("panel", "answer a question with k simulated voices that stand for everyone")
    panel.add_argument("question")
    panel.add_argument("-k", type=int, default=5, help="the number of voices (default: %(default)s)")
    source = panel.add_mutually_exclusive_group()
    source.add_argument("--study", help="a study file with the population and mind; its pool is prepared only once")
    source.add_argument("--pool", default="latest", help="a stored pool's id or name (default: the latest)")
    panel.add_argument("--size", type=int, help="the pool's size, with --study (default: the population's, or 60)")
    panel.add_argument("--where", action="append", default=[], metavar="FIELD=VALUE", help="narrow the pool; or auto")
    panel.add_argument("--base-url", help="the server's new address, if it has moved")
    panel.add_argument("--check", action="store_true", help="ask the whole pool, and check the real replies")
    panel.add_argument("--quote", action="store_true", help="only quote, and have no synthesis written")

    interview = add("interview", "question one persona of a stored run, as it stood in any arm and round")
    interview.add_argument("persona", help="its id or name, or the id of an earlier interview to go on with")
    interview.add_argument("questions", nargs="+", metavar="question", help="a question, and any follow-ups")
    interview.add_argument("--run", dest="run_id", default="latest", help="a run's id or name (default: the latest)")
    interview.add_argument("--arm", help="default: the first")
    interview.add_argument("--round", type=int, help="default: the arm's last")
    interview.add_argument("--replicate", type=int, default=0, help="default: %(default)s")

    add("runs", "list the stored runs")
    delete = add("delete", "delete one run for good", json=False)
    delete.add_argument("run_id", help="its id, or a name that only it has")
    show = add("show", "show the answers and scores of a run, sweep or audit", run=True)
    add("pretest", "show each item's base, don't-know rate, ceilings and order sensitivity", run=True)
    add("query", "run a read-only SQL query over the views").add_argument("sql", help="the query, or a .sql file")

    export = add("export", "write a run's answers, transcript or graph", run=True, json=False)
    export.add_argument("-o", "--output", required=True, help=".csv .tsv .xlsx .parquet .sav .dta, .jsonl or .graphml")
    layout = export.add_mutually_exclusive_group()
    layout.add_argument("--wide", action="store_true", help="a row per respondent (default for .sav, .dta)")
    layout.add_argument("--long", action="store_false", dest="wide", help="a row per answer (default for the rest)")
    export.set_defaults(wide=None)
    package = add("package", "write a replication package, which reruns with no key and no survey rows", run=True)
    package.add_argument("-o", "--output", help="a new folder (default: package- and the run's id)")
    report = add("report", "write the HTML report of a run, sweep or audit", run=True, json=False)
    report.add_argument("-o", "--output", required=True)
    for command in (show, report):
        command.add_argument("--by", **_FIELDS, help="break a run's answers down by this; cross fields as party,age")
    crosstab = add("crosstab", "make banner tables with bases, nets, means and intervals", run=True)
    crosstab.add_argument("--by", **_FIELDS, help="a banner, such as party, or age,gender for the two crossed")
    crosstab.add_argument("--question", action="append", default=[], metavar="ID", help="default: all of them")
    crosstab.add_argument("--net", **_PAIRS, help='such as "Support=Agree+Strongly agree" (default: two at each end)')
    crosstab.add_argument("-o", "--output", help="write them to this .xlsx, .csv or .parquet file")
    themes = add("themes", "code a run's open answers into themes, with their shares beside real ones", run=True)
    themes.add_argument("--by", **_FIELDS, help="give the shares in each group of this too")
    themes.add_argument("--themes", help="how many to find, or a YAML file of your own, each with its description")
    themes.add_argument("--real", metavar="SURVEY", help="a survey file with real answers (default: the run's own)")
    themes.add_argument("-o", "--output", help="write every answer with its theme to this .csv, .xlsx or .parquet file")
    compare = add("compare", "set runs side by side")
    compare.add_argument("runs", nargs="+", metavar="RUN", help="their ids or names")
    compare.add_argument("-o", "--output", help="also write an HTML report here")
    search = add("search", "find a run's remarks by their meaning")
    search.add_argument("text")
    search.add_argument("run_id", nargs="?", default="latest", help="a run's id or name (default: the latest)")
    search.add_argument("--most", type=int, default=10, metavar="N", help="default: %(default)s")
    search.add_argument("--where", **_PAIRS, help="such as arm=debate")
    add("schema", "print a file's JSON Schema", db=False, json=False).add_argument("kind", choices=("study", "survey"))

    test = add("backtest", "test the mind on real answers that it is not shown, beside the simple methods")
    test.add_argument(
        "survey", help="a survey file, a file of published shares, a table of experiments, or gss_spending"
    )
    test.add_argument(
        "--hold-out",
        choices=("people", "blocks", "wave", "pilot"),
        help="default: people, or blocks for published shares",
    )
    test.add_argument("--later", metavar="SURVEY", help="a later wave to predict")
    test.add_argument("--pilot", type=int, metavar="N", help="hold out all but a pilot of N (default: 100)")
    test.add_argument("--draws", type=int, default=3, help="pilots per block (default: %(default)s)")
    test.add_argument("--by", action="append", default=[], metavar="FIELD", help="group by this (default: every field)")
    test.add_argument("--profile-only", action="store_true", help="give personas none of their other answers")
    test.add_argument("--model", help="a language model, for held-out blocks or experiments")
    test.add_argument("--base-url", help="the address of your own server")
    test.add_argument("--readout", help="forecast (the default), logprobs, stated or similarity")
    for command in (ask, test):
        command.add_argument("--forecaster", metavar="FOLDER", help="what `simworld train forecaster` made")
    for command in (messages, test):
        command.add_argument(
            "--scale", type=float, help="the length of the scale that real effects are on (default: 100)"
        )
    test.add_argument("--set", **_PAIRS, help="a mind's setting, such as extra_body.reasoning_effort=low")
    test.add_argument("--seed", type=int, default=0)
    test.add_argument(
        "-o", "--output", help="write the table and plots to this HTML file; for experiments, each effect to a table"
    )

    character = add("character", "compare models on whether they stay in character")
    character.add_argument("models", nargs="+", metavar="MODEL", help="such as hf:NAME or openai:NAME, or a saved mind")
    character.add_argument("--items", help="your own: a YAML file, a folder of them, or a table")
    character.add_argument("--size", type=int, help="take only this many items")
    character.add_argument("--seed", type=int, default=0)
    character.add_argument("--base-url", help="the address of your own server")
    character.add_argument("-o", "--output", help="write every answer and verdict to this .csv, .xlsx or .parquet file")

    train = add("train", "train an adapter or a forecaster for a local model; run it again to resume")
    train.add_argument(
        "method", help="forecaster, or for an adapter salt, hard, shares, whole, mixture, adaorpo or orpo"
    )
    train.add_argument("--model", required=True, help="hf:NAME")
    train.add_argument(
        "--data",
        help="a survey file or gss_spending; published shares for shares or forecaster; items for adaorpo and orpo",
    )
    train.add_argument("--held-out", help="a file of other people or other published shares, or a share (default: 0.2)")
    train.add_argument("--set", **_PAIRS, help="such as steps=500 or by=party")
    train.add_argument("-o", "--output", required=True, help="the folder to write")
    for command in (character, train):
        command.add_argument("--judge", help="an entailment model, or a chat model such as openai:NAME")
        command.add_argument("--judge-url", help="the address of the judge's server")

    check = add("check", "try a model: what works, how its answers will be read, and how fast it is", db=False)
    check.add_argument("model", help="such as hf:NAME or openai:NAME, or a saved mind")
    check.add_argument("--base-url", help="the address of your own server")
    check.add_argument("--set", **_PAIRS, help="a mind's setting, such as extra_body.reasoning_effort=low")

    listen = add("listen", "check whether a language model is moved by what it hears", db=False)
    listen.add_argument("model", help="such as hf:NAME or openai:NAME")
    listen.add_argument("--base-url", help="the address of your own server")
    listen.add_argument("--templates", help="a file of prompt templates")
    listen.add_argument("--topics", help="a file of your own topics")
    return whole
