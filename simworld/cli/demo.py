"""The demo: a held-out survey, a small pilot, and then a deliberation through a language model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import simworld as sw
from simworld.cli.output import describe, print_json, say
from simworld.report.findings import findings
from simworld.report.summary import counts

if TYPE_CHECKING:
    from simworld.validation.backtest import Backtest

_SEED = 1
_QUESTION = "natarms"
_PILOT = 100
_TRUST = (
    "How far to trust this: the survey and the pilot are scored on real answers. The deliberation starts from those, "
    "and its personas move about as far as real people do, but which way they move comes from the language model. "
    "Take it as a test of the machinery, and not as a finding about people."
)


def run_demo(db: Path, model: str, size: int, as_json: bool) -> int:
    """Run the studies, write their reports beside the database, and return the exit status."""
    gss = sw.datasets.gss_spending()
    past, fresh = gss.split(0.5, seed=_SEED)
    mind = sw.Mind(fit=past, model=model)
    members = fresh.people.sample(size, seed=_SEED)

    poll = sw.World(fresh.people, mind, seed=_SEED, db=db, progress=True).survey(
        gss.questions, name="demo-survey", compare_with=fresh
    )
    match = poll.evaluate(sw.DistributionMatch(by="party"))
    settings: dict[str, Any] = {"pilot": _PILOT, "draws": 1, "by": "party", "seed": _SEED, "progress": True}
    pilots = sw.backtest(gss, "pilot", **settings)
    world = sw.World(members, mind, graph=sw.graphs.groups(6), seed=_SEED, db=db, progress=True)
    forum = world.deliberate(gss.questions[_QUESTION], rounds=2, memory=240, name="demo-forum")
    drift = forum.evaluate()
    scored = [(poll, match), (forum, drift)]
    reports = [run.report(db.with_name(f"{run.name}.html"), scores=scores) for run, scores in scored]
    if as_json:
        about = {"survey": describe(poll, match), "pilots": pilots.scores, "deliberation": describe(forum, drift)}
        print_json(about | {"reports": reports})
    else:
        _print_survey(poll, match, pilots)
        _print_deliberation(forum, drift)
        say(f"\n{_TRUST}")
        say(f"\nOpen the reports for the rest: {' and '.join(map(str, reports))}", "bold")
        say(f"Every answer, remark and prompt is in {db}.")
    return 0 if counts(forum)["utterances"] else 1


def _print_survey(poll: "sw.Run", match: pd.DataFrame, pilots: "Backtest") -> None:
    row = match.query("metric == 'tv' and question == 'all' and by == 'party' and group == 'all'").iloc[0]
    say(f"\n1. A survey of {len(poll.people):,} held-out people, on {len(poll.questions)} questions", "bold")
    say(
        f"Within each party, {100 * row.value:.1f} in 100 simulated people would have to answer differently to match "
        f"the real ones. A blind guess misses by {100 * row.baseline:.0f}, and the real sample's own error is "
        f"{100 * row.floor:.1f}."
    )
    misses = 100 * pilots.table["group_tv"]
    own = misses["the fit's own crosstab"]
    say(f"\n2. A pilot, in which only {_PILOT} people answer each question", "bold")
    say(f"Their own crosstab by party misses by {own:.1f} in 100, and simworld by {misses['simworld']:.1f}.")


def _print_deliberation(forum: "sw.Run", scores: pd.DataFrame) -> None:
    say(f"\n3. A deliberation of {len(forum.people)} personas: {forum.questions[0].text}", "bold")
    for row in forum.utterances(arm="debate", round=2, kind="speech").head(2).itertuples():
        say(f"  {row.persona_name}: {row.text}")
    say(findings(forum, scores)[0])
