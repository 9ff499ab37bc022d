"""What a run did and what to beware of, in plain sentences."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from simworld.core.errors import listing
from simworld.core.text import counted
from simworld.evaluate import failed_talk
from simworld.plan.arms import FITTED_PERSISTENCE, Arm
from simworld.simulation.memory import briefing_room, tokens
from simworld.store.reader import StoredRun
from simworld.store.records import NOTES
from simworld.survey.survey import Survey

_SOURCES = {
    "fit": "fitted to real answers",
    "estimate": "estimated from other questions",
    "forecast": "from a forecast of each group's shares",
    "published": "from published shares",
    "similarity": "the similarity of the model's own words to each option",
    "words": "the model's probabilities for each option's words",
    "letters": "the model's probabilities for each option's letter",
    "logprobs": "the model's log-probs for each option's letter",
    "stated": "probabilities that the model stated",
    "picked": "single options that the model picked when asked for probabilities",
    "text": "written as text",
    "custom": "from a mind of your own",
    "rule": "moved by a rule",
    "fitted rule": "moved by a rule fitted to real change",
    "committed": "given by committed agents",
}
_MOSTLY_FAILED = """SELECT arm, question_id FROM v_answers
WHERE run_id = :run_id AND status != 'skipped' AND source IS NOT 'committed'
GROUP BY arm, replicate, round, question_id HAVING avg(status = 'failed') > 0.5"""
_REMOVED = "SELECT arm, count(DISTINCT persona_id) FROM v_events WHERE run_id = :run_id AND kind = 'removed' GROUP BY 1"
_ANY_PICKED = "SELECT 1 FROM v_answers WHERE run_id = :run_id AND source LIKE '%picked' LIMIT 1"
_ANY_EDITED = "SELECT 1 FROM v_events WHERE run_id = :run_id AND kind = 'profile' LIMIT 1"
_ANY_ESTIMATED = """SELECT 1 FROM v_calls
WHERE run_id = :run_id AND attempts > 0 AND json_extract(reply, '$.estimated') LIMIT 1"""


def counts(run: StoredRun) -> dict[str, int]:
    """The numbers of personas, questions, answers by status, speeches, failed speeches, calls, tokens, cache hits."""
    answers = run.query("SELECT status, count(*) AS n FROM v_answers WHERE run_id = :run_id GROUP BY 1")
    others = run.query(
        "SELECT (SELECT count(*) FROM v_utterances WHERE run_id = :run_id AND kind = 'speech') AS utterances, "
        "(SELECT count(*) FROM v_failures WHERE run_id = :run_id AND purpose = 'speech') AS failed_speeches, "
        "total(attempts) AS calls, total(tokens) AS tokens, total(attempts = 0) AS cached "
        "FROM v_calls WHERE run_id = :run_id"
    )
    found = dict.fromkeys(("ok", "failed", "skipped"), 0) | dict(answers.to_numpy()) | others.iloc[0].to_dict()
    return {"personas": len(run.people), "questions": len(run.questions)} | {k: int(n) for k, n in found.items()}


def spent(run: StoredRun) -> float:
    """The money that a run's model calls cost."""
    return float(run.query("SELECT total(money) FROM v_calls WHERE run_id = :run_id").iloc[0, 0])


def overview(run: StoredRun, n: dict[str, int]) -> str:
    """What was asked, answered and paid for, and what the mind was. `n` is the run's `counts`."""
    asked = len(set(run.plan.only or ())) or n["personas"]
    spoke = f" and spoke {n['utterances']:,} times" if n["utterances"] else ""
    skipped = f" and {n['skipped']:,} were skipped" if n["skipped"] else ""
    text = f"{asked:,} personas gave {n['ok']:,} answers to {counted(n['questions'], 'question')}{spoke}"
    failed = f"{n['failed']:,}"
    if lost := n["failed_speeches"]:
        failed = f"{counted(n['failed'], 'answer')} and {lost:,} {'speech' if lost == 1 else 'speeches'}"
    text += f"; {failed} failed{skipped}."
    if backend := run.mind.get("backend"):
        text += f" The model was {backend['model']}, in {counted(n['calls'], 'call')} and {n['tokens']:,} tokens"
        if len(run.query(_ANY_ESTIMATED)):
            text += " (estimated where it gave no count, so without any hidden thinking)"
        if money := spent(run):
            text += f", which cost {money:,.4g}"
        text += f"; {n['cached']:,} more replies came from earlier runs." if n["cached"] else "."
    if fit := run.mind.get("fit"):
        used = f" and {counted(len(fit['inputs']), 'other recorded answer')}" if fit["inputs"] else ""
        text += f" The fit is to {fit['people']:,} people of {fit['name']}, and uses a persona's profile{used}."
    if published := run.mind.get("published"):
        text += (
            f" It knows the published shares of {counted(published['questions'], 'question')} in {published['name']}."
        )
    if dates := dict.fromkeys(about["date"] for about in run.mind["questions"].values() if about.get("date")):
        text += f" Estimates hold for {'; '.join(dates)}, and opinion may have moved since."
    return text


def sources(run: StoredRun) -> str:
    """How the answers' probabilities were had."""
    found = run.query("SELECT source, count(*) FROM v_answers WHERE run_id = :run_id AND status = 'ok' GROUP BY 1")
    parts = []
    for source, count in found.to_numpy():
        parts.append(f"{count:,} " + ", then moved by ".join(_SOURCES.get(each, each) for each in source.split("+")))
    return f"Answers: {'; '.join(parts)}." if parts else "There is no usable answer."


def basis_lines(questions: dict[str, dict[str, Any]]) -> list[str]:
    """Each question as known, reworded, piloted or new, with those of one kind together."""
    kinds: dict[str, list[str]] = {}
    for id, about in questions.items():
        kind = "known" if about["kind"] == "known" else f"{about['kind']} ({about['basis']})"
        kinds.setdefault(kind, []).append(id)
    return [f"{capitalised(kind)}: {listing(ids, 60)}" for kind, ids in kinds.items()]


def notes(run: StoredRun) -> list[str]:
    """What to beware of in a run's results."""
    found = [*_survey_warnings(run), *run.people.notes, *run.mind["notes"], *_accuracy_notes(run.mind["questions"])]
    if "backend" in run.mind and run.mind.get("method_version", 1) < 3 and len(run.query(_ANY_PICKED)):
        found.append(
            "The model picked single options, and in this run's method personas with the same prompt share one pick. "
            "They agree more than they should. A new run asks each for its own."
        )
    if run.people.biographies is not None and (lacking := run.people.source_ids[run.people.biographies == ""]).size:
        ids = listing(dict.fromkeys(lacking), 4)
        found.append(f"{lacking.size:,} of {len(run.people):,} people have no biography: {ids}.")
    if past := run.plan.past:
        found.append(f"This is a fork of run {past[-1].run}, and shares its past up to round {past[-1].round}.")
        if any(each.restored for each in past):
            found.append("It goes on with other classes, so only the agents' memories and `state` were carried over.")
    if run.status != "finished":
        cause = f" ({run.cause})" if run.cause else ""
        found.insert(0, f"This run is not finished{cause}, so its results are partial.")
    found += [*json.loads(run.file(NOTES) or "[]"), *_talk_notes(run), *failed_talk.notes(run)]
    failures = run.query("SELECT purpose, count(*), min(error) FROM v_failures WHERE run_id = :run_id GROUP BY 1")
    for purpose, count, error in failures.to_numpy():
        what = counted(count, "remark" if purpose == "speech" else purpose)
        found.append(f"{what} failed and are left out of every score (see v_failures). For example: {error}")
    if run.plan.deliberation and "answer" in set(failures["purpose"]) and len(lost := run.query(_MOSTLY_FAILED)):
        found.append(
            f"In some rounds of {listing(lost['arm'].unique())}, most answers to "
            f"{listing(lost['question_id'].unique())} failed. No change or effect is reported from those rounds."
        )
    flagged = run.query(
        "SELECT question_id FROM v_answers WHERE run_id = :run_id AND order_gap IS NOT NULL "
        "GROUP BY 1 HAVING avg(uninformative) >= 0.25"
    )
    if len(flagged):
        found.append(
            f"Uninformative: on {listing(flagged['question_id'])} a quarter or more of the model's answers follow an "
            "option's position and not its meaning. Averaging the orders turns that into even shares, or a false "
            "split between a scale's ends."
        )
    return list(dict.fromkeys(found))


def _survey_warnings(run: StoredRun) -> list[str]:
    """What looks wrong in the surveys that the run read, as far as it bears on the questions asked."""
    found: dict[str, dict[str, None]] = {}
    for people in (run.people, *(each.people for each in (run.fit, run.comparison) if isinstance(each, Survey))):
        for text in people.warnings.get("", ()):
            found[f"In the survey, {text}"] = {}
        for question in run.questions if people.warnings else ():
            for id in {each.id for each in people.questions.worded_like(question)} | {question.same_as or None}:
                for text in people.warnings.get(id, ()) if id else ():
                    found.setdefault(text, {})[question.id] = None
    return [f"{listing(ids)}: {text}" if ids else text for text, ids in found.items()]


def _talk_notes(run: StoredRun) -> Iterator[str]:
    plan = run.plan
    if not plan.deliberation:
        return
    if any(plan.arm(name).persistence == FITTED_PERSISTENCE for name in plan.arms):
        yield (
            "Real people waver when they are asked again, so `persistence` is "
            f"{FITTED_PERSISTENCE[0]} in round 1 and 1 afterwards. Source: America in One Room (2019)."
        )
    for arm, count in run.query(_REMOVED).to_numpy():
        yield (
            f"In {arm}, {counted(count, 'persona')} left during the run. Changes and effects are of those who stayed, "
            "who may not be like them."
        )
    if len(run.query(_ANY_EDITED)):
        yield "Some profiles were changed during the run (see v_events). Tables and exports go by the first ones."
    if "backend" in run.mind and run.mind.get("method_version", 1) < 3 and any(plan.arm(a).speaks for a in plan.arms):
        yield "This run's prompts numbered people afresh each time, so a “Person 2” in a remark may be someone else."
    if plan.version == 1 and (crowded := [name for name in plan.arms if _overflows(plan.arm(name))]):
        yield (
            f"In {listing(crowded)}, the briefing and messages together do not fit in memory. Someone who was given "
            "several lost the older ones from their prompts, though v_heard lists them. A new run keeps them all."
        )


def _overflows(arm: Arm) -> bool:
    size = sum(map(tokens, {each.text for each in arm.all_messages}))
    return arm.memory.tokens != "full" and size > briefing_room(arm.memory.tokens)


def _accuracy_notes(questions: dict[str, dict[str, Any]]) -> list[str]:
    """What the mind's tests of itself found, once for all the questions that it holds for."""
    found: dict[str, list[str]] = {}
    for id, about in questions.items():
        found.setdefault(_accuracy(about), []).append(id)
    return [f"{listing(ids)}: {text}" for text, ids in found.items() if text]


def _accuracy(about: dict[str, Any]) -> str:
    if "tv" in about and about["kind"] == "piloted" and "tested_on" not in about:
        missed = f"about {about['tv']:.2f} overall (TV: the share who would have to answer differently)"
        return f"estimated from {about['basis']}, and expected to miss by {missed}."
    if "tv" in about:
        how = f"with pilots of this size on {about['tested_on']} known questions"
        if about["kind"] == "new":
            how = f"on {about['tested_on']} known questions, each with its block held out"
        how = about.get("forecaster", how)
        in_groups = f" and {about['group_tv']:.2f} in groups" if "group_tv" in about else ""
        uniform = f"; a uniform guess missed by {about['uniform_tv']:.2f}" if "uniform_tv" in about else ""
        failed = f" The model failed on {counted(about['failed'], 'question')}." if about.get("failed") else ""
        missed = f"{about['tv']:.2f} overall{in_groups} (TV: the share who would have to answer differently)"
        tested = f"Tested {how}, such estimates missed by {missed}{uniform}.{_trust(about)}{failed}"
        return f"estimated from {about['basis']}. {tested}"
    if about["kind"] == "piloted":
        return f"estimated from {about['basis']}, with too few known questions to test that on. Go by the intervals."
    return "taken to be answered as in the fit's own wording." if about["kind"] == "reworded" else ""


def _trust(about: dict[str, Any]) -> str:
    if "trust" not in about:
        return ""
    return (
        f" Overall, the model alone missed by {about['model_tv']:.2f} and the known questions alone by "
        f"{about['no_model_tv']:.2f}, so the model's weight is {about['trust']['everyone']:.2f}, where 1 is in full."
    )


def quoted(labels: Iterable[object]) -> str:
    """Labels in full, as in “a”, “b” and “c”."""
    *first, last = (f"“{each}”" for each in labels)
    return f"{', '.join(first)} and {last}" if first else last


def capitalised(text: str) -> str:
    """The text with a capital first letter. Unlike `str.capitalize`, this leaves the rest as it is."""
    return text[0].upper() + text[1:]
