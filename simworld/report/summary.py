"""What a run did and what to beware of, in plain sentences."""

from collections.abc import Iterator
from typing import Any

from simworld.core.errors import listing
from simworld.store.reader import StoredRun

_SOURCES = {
    "fit": "fitted to real answers",
    "estimate": "estimated from other questions",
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


def counts(run: StoredRun) -> dict[str, int]:
    answers = run.query("SELECT status, count(*) AS n FROM v_answers WHERE run_id = :run_id GROUP BY 1")
    others = run.query(
        "SELECT (SELECT count(*) FROM v_utterances WHERE run_id = :run_id AND kind = 'speech') AS utterances, "
        "total(attempts) AS calls, total(tokens) AS tokens, total(attempts = 0) AS cached "
        "FROM v_calls WHERE run_id = :run_id"
    )
    found = dict.fromkeys(("ok", "failed", "skipped"), 0) | dict(answers.to_numpy()) | others.iloc[0].to_dict()
    return {"personas": len(run.people), "questions": len(run.questions)} | {k: int(n) for k, n in found.items()}


def spent(run: StoredRun) -> float:
    return float(run.query("SELECT total(money) FROM v_calls WHERE run_id = :run_id").iloc[0, 0])


def overview(run: StoredRun, n: dict[str, int]) -> str:
    asked = len(set(run.plan.only or ())) or n["personas"]
    text = f"{asked:,} personas gave {n['ok']:,} answers to {counted(n['questions'], 'question')}"
    text += f" and spoke {n['utterances']:,} times" * bool(n["utterances"])
    text += f"; {n['failed']:,} failed" + f" and {n['skipped']:,} were skipped" * bool(n["skipped"]) + "."
    if backend := run.mind.get("backend"):
        text += f" The model was {backend['model']}, in {counted(n['calls'], 'call')} and {n['tokens']:,} tokens"
        text += f", which cost {money:,.4g}" if (money := spent(run)) else ""
        text += f"; {n['cached']:,} more replies came from earlier runs." if n["cached"] else "."
    if fit := run.mind.get("fit"):
        used = f" and {counted(len(fit['inputs']), 'other recorded answer')}" * bool(fit["inputs"])
        text += f" The fit is to {fit['people']:,} people of {fit['name']}, and uses a persona's profile{used}."
    if dates := dict.fromkeys(about["date"] for about in run.mind["questions"].values() if about.get("date")):
        text += f" Estimates hold for {'; '.join(dates)}, and opinion may have moved since."
    return text


def sources(run: StoredRun) -> str:
    """How the answers' probabilities were had."""
    found = run.query("SELECT source, count(*) FROM v_answers WHERE run_id = :run_id AND status = 'ok' GROUP BY 1")
    parts = [
        f"{count:,} {', then moved by '.join(_SOURCES.get(each, each) for each in source.split('+'))}"
        for source, count in found.to_numpy()
    ]
    return f"Answers: {'; '.join(parts)}." if parts else "There is no usable answer."


def basis_lines(questions: dict[str, dict[str, Any]]) -> list[str]:
    """Each question as known, reworded, piloted or new, with those of one kind together."""
    kinds: dict[str, list[str]] = {}
    for id, about in questions.items():
        kinds.setdefault(
            about["kind"] if about["kind"] == "known" else f"{about['kind']} ({about['basis']})", []
        ).append(id)
    return [f"{kind[0].upper()}{kind[1:]}: {listing(ids, 60)}" for kind, ids in kinds.items()]


def _errors(questions: dict[str, dict[str, Any]]) -> Iterator[str]:
    """What the mind's tests of itself found, once for all the questions that it holds for."""
    found: dict[str, list[str]] = {}
    for id, about in questions.items():
        if "tv" in about:
            how = f"with pilots of this size on {about['tested_on']} known questions"
            if about["kind"] == "new":
                how = f"on {about['tested_on']} known questions, each with its block held out"
            text = f"estimated from {about['basis']}. Tested {how}, such estimates missed by {about['tv']:.2f} overall"
            text += f" and {about['group_tv']:.2f} in groups" if "group_tv" in about else ""
            text += " (TV: the share who would have to answer differently)"
            text += f"; a uniform guess missed by {about['uniform_tv']:.2f}." if "uniform_tv" in about else "."
            text += f" The model failed on {counted(about['failed'], 'question')}." if about.get("failed") else ""
            found.setdefault(text, []).append(id)
        elif about["kind"] == "piloted":
            text = (
                f"estimated from {about['basis']}, with too few known questions to test that on. Go by the intervals."
            )
            found.setdefault(text, []).append(id)
        elif about["kind"] == "reworded":
            found.setdefault("taken to be answered as in the fit's own wording.", []).append(id)
    yield from (f"{listing(ids)}: {text}" for text, ids in found.items())


def notes(run: StoredRun) -> list[str]:
    found = [*run.people.notes, *run.mind["notes"], *_errors(run.mind["questions"])]
    if past := run.plan.past:
        found.append(f"This is a fork of run {past[-1].run}, and shares its past up to round {past[-1].round}.")
    if run.status != "finished":
        found.insert(
            0, f"This run is not finished{f' ({run.cause})' if run.cause else ''}, so its results are partial."
        )
    failures = run.query("SELECT purpose, count(*), min(error) FROM v_failures WHERE run_id = :run_id GROUP BY 1")
    for purpose, count, error in failures.to_numpy():
        what = counted(count, "remark" if purpose == "speech" else purpose)
        found.append(f"{what} failed and are left out of every score (see v_failures). For example: {error}")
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
    return found


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
