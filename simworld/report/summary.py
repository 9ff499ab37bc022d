"""A run in plain sentences, for the command line and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from simworld.core.errors import listing
from simworld.evaluate.base import ALL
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
    "text": "written by the model",
    "custom": "from the user's own mind",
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
    asked = len(set(run.study["only"] or ())) or n["personas"]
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


def standings(questions: dict[str, dict[str, Any]]) -> list[str]:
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
            text = (
                f"estimated from {about['basis']}. Tested {how}, such estimates missed by {about['tv']:.2f} TV overall"
            )
            text += f" and {about['group_tv']:.2f} in groups" if "group_tv" in about else ""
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
    if past := run.study["past"]:
        found.append(f"This is a fork of run {past[-1]['run']}, and shares its past up to round {past[-1]['round']}.")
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


def findings(run: StoredRun, scores: pd.DataFrame, shares: pd.DataFrame | None = None) -> list[str]:
    """With `shares`, a survey that has no real answers to be scored against opens with its own."""
    scored = [*_peers(scores), *_match(scores), *_drift(scores)]
    if shares is not None and not scored and not run.study["panel"]:
        scored = [*_commonest(run, shares)]
    return [*scored, *footing(run, scores), *_consistency(scores)]


def footing(run: StoredRun, scores: pd.DataFrame) -> Iterator[str]:
    """What has not been held to real people."""
    if run.study["deliberation"] and not (scores["evaluator"] == "replay").any():
        mover = f"the model {run.mind['backend']['model']}" if "backend" in run.mind else "a rule or a mind of your own"
        yield f"Any change rests on {mover}, and has not been checked here against how real people change."
    elif run.comparison is None and not run.study["panel"] and not (scores["evaluator"] == "match").any():
        yield "No real answers were given to compare with, so this run has not been scored against any."


def _commonest(run: StoredRun, shares: pd.DataFrame) -> Iterator[str]:
    single = shares[(shares["item"] == "") & (shares["round"] == 0)]
    for id, part in list(single.groupby("question", sort=False))[:3]:
        top = next(part.nlargest(1, "share").itertuples())
        within = "" if pd.isna(top.low) else f" ({100 * top.low:.0f} to {100 * top.high:.0f})"
        yield (
            f"Asked “{run.questions[id].text[:200]}”, about {100 * top.share:.0f} of 100 simulated people{within} "
            f"answer “{top.option}”. Basis: {run.basis.get(id, 'a mind of your own')}."
        )


def headline(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows worth a first look: match as means over questions and groups, and drift in the last round."""
    match = scores["evaluator"] == "match"
    means = (scores["question"] == ALL) & (scores["group"] == ALL) & ((scores["by"] == "") | (scores["metric"] == "tv"))
    by_round = scores["evaluator"].isin(["drift", "assortativity"])
    early = by_round & (scores["round"] < scores.groupby("arm")["round"].transform("max")).fillna(False)
    pooled = scores["evaluator"].isin(["peers", "groups"]) & scores["question"].eq(ALL).groupby(
        scores["evaluator"]
    ).transform("any")
    return scores[(~match | means) & ~early & (~pooled | (scores["question"] == ALL))]


def labels(runs: Sequence[StoredRun], settings: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """By run id: its settings if they are short and tell the runs apart, and otherwise its name."""
    for found in (
        [", ".join(f"{key} {value}" for key, value in settings[run.id].items()) for run in runs],
        [run.name for run in runs],
    ):
        if len(set(found)) == len(runs) and all(0 < len(each) <= 60 for each in found):
            return {run.id: each for run, each in zip(runs, found, strict=True)}
    return {run.id: f"{run.name[:40]} ({run.id})" for run in runs}


def headlines(scores: pd.DataFrame) -> pd.DataFrame:
    parts = [headline(part) for _, part in scores.groupby("run_id", sort=False)]
    return pd.concat(parts) if parts else scores


def _peers(scores: pd.DataFrame) -> Iterator[str]:
    pulls = scores[scores["metric"] == "peer_pull"]
    for row in pulls.drop_duplicates(["arm", "control"]).itertuples() if len(pulls) else ():
        text = (
            f"In {row.arm}, people moved {abs(row.value):.3f} of the scale {'less' if row.value < 0 else 'more'} "
            f"towards their neighbours than in {row.control}"
        )
        if pd.isna(row.low):
            yield f"{text}. One connected group gives no interval, so that may be chance."
        elif row.low <= 1e-9 and row.high >= -1e-9:
            power = f" {row.basis.capitalize()} could detect {row.detectable:.3f}." if row.detectable > 0 else ""
            yield f"{text}, which cannot be told from no effect ({row.low:+z.3f} to {row.high:+z.3f}).{power}"
        else:
            yield f"{text} ({row.low:+z.3f} to {row.high:+z.3f}, over {row.basis})."
    for row in scores[scores["metric"] == "start_kept"].head(5).itertuples():
        yield f"On {row.question}, {row.value:z.0%} of the gap between opposite starts is left{_range(row)}."


def _match(scores: pd.DataFrame) -> Iterator[str]:
    means = scores[(scores["metric"] == "tv") & (scores["question"] == ALL) & (scores["group"] == ALL)]
    for row in means[means["by"] == ""].itertuples():
        when = "" if row.arm == "main" else f"After {row.arm}, " if row.round else "Before any talk, "
        text = (
            f"{when}{'of' if when else 'Of'} 100 simulated people, about {100 * row.value:.0f} would have to answer "
            f"differently to match the real ones; a blind guess misses by {100 * row.baseline:.0f}"
        )
        text += "" if pd.isna(row.floor) else f", and the real sample's own error is about {100 * row.floor:.0f}"
        verdict = " That is no better than guessing." * bool(row.value >= row.baseline)
        yield f"{text}.{verdict} Basis: {row.basis}."


def _drift(scores: pd.DataFrame) -> Iterator[str]:
    changed = scores[(scores["metric"] == "changed") & scores["value"].notna()]
    for question, part in list(changed.groupby("question", sort=False))[:5]:
        last = part.drop_duplicates("arm", keep="last")
        arms = ", ".join(f"{row.value:.0%} in {row.arm}{_range(row)}" for row in last.itertuples())
        yield f"On {question}, the share who changed their answer by the end is {arms}. Basis: {last['basis'].iloc[0]}."


def _consistency(scores: pd.DataFrame) -> Iterator[str]:
    def mean(part: pd.DataFrame, column: str) -> float:
        return float((part[column] * part["n"]).sum() / part["n"].sum())

    if len(part := scores[scores["metric"] == "order_sensitivity"]):
        yield f"Another option order moves the model's answer by {mean(part, 'value'):.2f} TV before averaging."
    if len(part := scores[scores["metric"] == "speech_agreement"]):
        yield (
            f"An entailment model puts {mean(part, 'value'):.0%} of the reasons given on the speaker's own side; "
            f"shuffled speakers would get {mean(part, 'baseline'):.0%}."
        )


def _range(row: Any) -> str:
    return "" if pd.isna(row.low) or (row.arm, row.value) == ("silent", 0) else f" ({row.low:.0%} to {row.high:.0%})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
