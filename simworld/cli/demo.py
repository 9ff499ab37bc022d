"""The demo: a held-out survey, then a deliberation through a language model."""

from pathlib import Path

import simworld as sw
from simworld.cli.output import describe, print_json, print_run, print_table, say
from simworld.report.summary import counts
from simworld.report.tables import score_table

_SEED = 1
_QUESTION = "natarms"
_TRUST = """\
How far to trust this. The survey rests on real answers, and was scored on people whom the fit never saw. The
deliberation starts from those answers. How far its personas move, and how much they waver, is set by real people, but
which way they move comes from the language model. A model may echo what it hears more than it weighs reasons, or argue
against its own side. Take it as a test of the machinery, not as a finding about people. To measure a model:"""


def run_demo(db: Path, model: str, size: int, as_json: bool) -> int:
    """Run both studies, write their reports beside the database, and return the exit status."""
    gss = sw.datasets.gss_spending()
    past, fresh = gss.split(0.5, seed=_SEED)
    mind = sw.Mind(fit=past, model=model)
    members = fresh.people.sample(size, seed=_SEED)

    poll = sw.World(fresh.people, mind, seed=_SEED, db=db, progress=True).survey(
        gss.questions, name="demo-survey", compare_with=fresh
    )
    match = poll.evaluate(sw.DistributionMatch(by="party"))
    if not as_json:
        say(f"1. Fit on half of {gss.name}, and put its {len(gss.questions)} questions to the other half.\n", "bold")
        print_run(poll, match, answers=False)
        say("\nBy party", "bold")
        print_table(*score_table(match.query("metric == 'tv' and question == 'all' and by == 'party'")))
        say(f"\n2. {size} of them talk it over in small groups: {gss.questions[_QUESTION].text}\n", "bold")

    world = sw.World(members, mind, graph=sw.graphs.groups(6), seed=_SEED, db=db, progress=True)
    forum = world.deliberate(gss.questions[_QUESTION], rounds=2, memory=240, name="demo-forum")
    drift = forum.evaluate()
    scored = [(poll, match), (forum, drift)]
    reports = [run.report(db.with_name(f"{run.name}.html"), scores=scores) for run, scores in scored]
    if as_json:
        print_json({"survey": describe(poll, match), "deliberation": describe(forum, drift), "reports": reports})
    else:
        print_run(forum, drift)
        say("\nFrom the debate's last round", "bold")
        for row in forum.utterances(arm="debate", round=2).head(4).itertuples():
            say(f"  {row.persona_name}: {row.text or '(passes)'}")
        say(f"\n{' '.join(_TRUST.split())} simworld listen {model}")
        say(f"\nDatabase: {db}\nReports: {', '.join(map(str, reports))}", "bold")
    return 0 if counts(forum)["utterances"] else 1
