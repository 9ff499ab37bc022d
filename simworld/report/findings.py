"""What a run's scores show, in plain sentences that each say what they rest on."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from simworld.evaluate.base import ALL
from simworld.evaluate.benchmark import OWN_MIND
from simworld.report.summary import quoted
from simworld.report.tables import percent_interval, vote_table
from simworld.simulation.questionnaire import FORM
from simworld.store.reader import StoredRun
from simworld.store.records import PACKAGED
from simworld.survey.question import Question

_AGAINST_REAL = ("match", "persons", "coherence", "flattening", "subjectivity")
_MOST = 12  # sentences of one kind
_CLEAR = 0.8  # the chance from which a message counts as the best
_NOTHING = 0.0005  # an effect that would be printed as 0.0 points
_BASES = {
    "held-out people": "held-out people, whose answers the simulation was never shown",
    "in-sample": "in-sample, since it was fitted to these same people, which flatters it",
}


def findings(run: StoredRun, scores: pd.DataFrame, shares: pd.DataFrame | None = None) -> list[str]:
    """A run's main results. With `shares`, a survey that has nothing to be scored against opens with its own."""
    scored = [*effect_findings(scores), *_peers(scores), *_gaps(scores), *_first(_forms(run, scores), 5)]
    scored += [*_match(run, scores), *_first(_drift(run, scores)), *_first(_votes(run))]
    if shares is not None and not scored and not run.plan.panel:
        scored = _first(_commonest(run, shares), 3)
    return [*scored, *validation_caveats(run, scores), *_consistency(scores)]


def validation_caveats(run: StoredRun, scores: pd.DataFrame) -> Iterator[str]:
    """What has not been held to real people."""
    plan = run.plan
    if scores["evaluator"].isin(["messages", "vignettes"]).any():  # each of their effects says what it rests on
        return
    if plan.deliberation and not (scores["evaluator"] == "replay").any():
        arms = [name for name in plan.arms if plan.arm(name).hears != "nobody" or len(plan.arms) == 1]
        mover = " and ".join(dict.fromkeys(_mover(run, name) for name in arms)) or "the mind"
        yield f"Any change rests on {mover}, and has not been checked here against how real people change."
    elif not (run.comparison or plan.panel or run.file(PACKAGED) or scores["evaluator"].isin(_AGAINST_REAL).any()):
        yield "No real answers were given to compare with, so this run has not been scored against any."


def _first(sentences: Iterable[str], most: int = _MOST) -> list[str]:
    """The first few of one kind, and a word on the rest."""
    found = list(sentences)
    rest = f"There are {len(found) - most} more results of that kind, which the tables and charts have."
    return found if len(found) <= most + 1 else [*found[:most], rest]


def _question_name(question: Question) -> str:
    """The questions of a battery begin alike, so a long one keeps its end."""
    text = question.text
    return f"“{text}”" if len(text) <= 200 else f"{question.id}, “{text[:70]} … {text[-120:]}”"


def _mover(run: StoredRun, arm: str) -> str:
    """What changes opinions in an arm."""
    if rule := run.plan.arm(arm).rule:
        return f"the rule {rule.kind}"
    backend = run.mind.get("arms", {}).get(arm) or run.mind.get("backend")
    return f"the model {backend['model']}" if backend else OWN_MIND


def effect_findings(scores: pd.DataFrame) -> Iterator[str]:
    """What a message test or a vignette experiment shows among everyone."""
    overall = scores[scores["by"] == ""]
    messages = list(overall[overall["metric"] == "message_effect"].itertuples())
    if messages and all(abs(each.value) < _NOTHING for each in messages):
        yield f"No message has any effect on {messages[0].outcome}."
        return
    for best in messages[:1]:
        effect = f"{100 * best.value:+z.1f} points in 100{_doubt(best)}"
        first = "the largest effect" if best.value > 0 else "the least negative effect"
        lead = f"“{best.arm}” has " + (first if len(messages) > 1 else "an effect")
        yield f"{lead} on {best.outcome}: {effect}"
        if len(messages) > 1:
            chance = f"The chance that it really is the best of the {len(messages)} is {best.chance_best:.0%}"
            yield f"{chance}." if best.chance_best >= _CLEAR else f"{chance}, so this test does not settle that."
    if (levels := overall[overall["metric"] == "marginal_effect"]).empty:
        return
    # An attribute's first level has an effect of 0.
    spans = levels.groupby("attribute")["value"].agg(lambda own: max(own.max(), 0) - min(own.min(), 0))
    row = next(
        levels[levels["attribute"] == spans.idxmax()].sort_values("value", key=abs, ascending=False).itertuples()
    )
    if spans.max() < _NOTHING:
        yield f"No attribute has any effect on {row.outcome}."
    else:
        change = f"“{row.option}” in place of “{row.baseline_name}” changes {row.outcome} by {100 * row.value:+z.1f}"
        yield f"The attribute that matters most is {row.attribute}: {change} points in 100{_doubt(row)}"


def _gaps(scores: pd.DataFrame) -> Iterator[str]:
    gaps = scores[scores["metric"] == "polarisation_gap"]
    for row in gaps.drop_duplicates("arm").itertuples():
        yield f"In {row.arm}, groups polarised {_points(row.value)} than in {row.control}{_doubt(row)}"


def _peers(scores: pd.DataFrame) -> Iterator[str]:
    pulls = scores[scores["metric"] == "peer_pull"]
    if len(pulls):  # without any, there may be no column for the control
        pulls = pulls.drop_duplicates(["arm", "control"])
    for row in pulls.itertuples():
        text = f"In {row.arm}, people moved {_points(row.value)} towards their neighbours' views than in {row.control}"
        text += _doubt(row)
        if _spans_zero(row) and row.detectable > 0:
            text += f" That many could detect {100 * row.detectable:.1f} points."
        yield text
    yield from _first(
        f"On {row.question}, {row.value:z.0%} of the gap between opposite starts is left{_range(row)}."
        for row in scores[scores["metric"] == "start_kept"].itertuples()
    )


def _forms(run: StoredRun, scores: pd.DataFrame) -> Iterator[str]:
    effects = scores[(scores["metric"] == "form_effect") & (scores["value"].abs() > 1e-9)]
    if effects.empty:  # and there may be no column for the form
        return
    largest = effects.sort_values("value", key=abs, ascending=False).drop_duplicates(
        ["question", "form", "by", "group"]
    )
    for row in largest.itertuples():
        change = f"“{row.item or row.option}” is chosen {_points(row.value)} than on {next(iter(run.plan.forms))}"
        among = "" if row.by == FORM else f" for {row.by} “{row.group}”"
        yield f"On the form {row.form}, the largest change in {row.question}{among} is that {change}{_doubt(row)}"


def _match(run: StoredRun, scores: pd.DataFrame) -> Iterator[str]:
    means = scores[(scores["metric"] == "tv") & (scores["question"] == ALL)]
    for row in means[(means["group"] == ALL) & (means["by"] == "")].itertuples():
        lead = "Of"
        if row.arm != "main":
            lead = f"After {row.arm}, of" if row.round else "Before any talk, of"
        floor = "" if pd.isna(row.floor) else f", and the real sample's own error is {_floor(row)}"
        verdict = " That is no better than guessing." if row.value >= row.baseline else ""
        miss = f"about {100 * row.value:.0f} would have to answer differently to match the real ones"
        guess = f"a blind guess misses by {100 * row.baseline:.0f}{floor}"
        yield f"{lead} 100 simulated people, {miss}; {guess}.{verdict}{_averaged(scores)} {_basis(row)}"
    numbers = scores[(scores["metric"] == "ks") & (scores["by"] == "") & (scores["round"] == 0)]
    yield from _first(map(_number_match, numbers[numbers["question"] != ALL].itertuples()), 3)
    groups = means[(means["group"] != ALL) & (means["evaluator"] == "match") & (means["round"] == 0)]
    for row in groups.dropna(subset="value").sort_values("value").tail(1).itertuples():
        floor = "" if pd.isna(row.floor) else f", where the real sample's own error is {_floor(row)}"
        lead = "The group" if row.arm == "main" else "Before any talk, the group"
        yield f"{lead} that is furthest off is {row.by} “{row.group}”, at {100 * row.value:.0f} in 100{floor}."


def _number_match(row: Any) -> str:
    miss = f"the share of people below any given number is off by at most {100 * row.value:.0f} in 100"
    return f"On {row.question}, {miss}; a blind guess misses by {100 * row.baseline:.0f}. {_basis(row)}"


def _floor(row: Any) -> str:
    return "under 1" if row.floor < 0.005 else f"about {100 * row.floor:.0f}"


def _averaged(scores: pd.DataFrame) -> str:
    scored = scores[(scores["evaluator"] == "match") & (scores["metric"] == "tv") & (scores["question"] != ALL)]
    count = scored["question"].nunique()
    text = f" That is the mean over {count} questions." if count > 1 else ""
    if (scored["item"] != "").any():
        text += " A multi-select or ranking is scored option by option."
    return text


def _drift(run: StoredRun, scores: pd.DataFrame) -> Iterator[str]:
    changed = scores[(scores["metric"] == "changed") & scores["value"].notna()]
    changed = changed[changed["round"] == changed["arm"].map(run.reached)]  # failures may have cut an arm's short
    when = "the end" if run.status == "finished" else "the stop"
    for question, part in changed.groupby("question", sort=False):
        last = part.drop_duplicates("arm", keep="last")
        arms = ", ".join(f"{row.value:.0%} in {row.arm}{_range(row)}" for row in last.itertuples())
        text = _question_name(run.questions[question])
        bases = last.groupby("basis", sort=False)["arm"].agg(" and ".join)
        basis = "; ".join(f"{each} in {names}" for each, names in bases.items())
        yield f"On {text}, the share who changed their answer by {when} is {arms}. Basis: {basis}."


def _votes(run: StoredRun) -> Iterator[str]:
    if (table := vote_table(run)).empty:
        return
    for question, own in table.groupby("question", sort=False):
        parts = []
        for arm, part in own.groupby("arm", sort=False):
            cast = part[part["vote"].isin(run.questions[question].options)]
            top = cast[cast["votes"] == cast["votes"].max()]
            count = f"{'led' if len(top) == 1 else 'tied'} with {top['votes'].max():,} of {cast['votes'].sum():,}"
            result = f"{quoted(top['vote'])} {count}" if len(top) else "nobody voted"
            parts.append(f"in {arm}, {result}")
        added = f" The votes of {run.plan.replicates} replicates are added up." if run.plan.replicates > 1 else ""
        yield f"The closing vote on {_question_name(run.questions[question])}: {'; '.join(parts)}.{added}"


def _commonest(run: StoredRun, shares: pd.DataFrame) -> Iterator[str]:
    single = shares[(shares["item"] == "") & (shares["round"] == 0)]
    for id, part in single.groupby("question", sort=False):
        top = next(part.nlargest(1, "share").itertuples())
        tied = ", and as many give another answer" if (part["share"] > top.share - 1e-9).sum() > 1 else ""
        share = f"about {100 * top.share:.0f} of 100 simulated people{percent_interval(top)}"
        text = _question_name(run.questions[id])
        yield f"Asked {text}, {share} answer “{top.option}”{tied}. Basis: {run.basis.get(id, OWN_MIND)}."


def _consistency(scores: pd.DataFrame) -> Iterator[str]:
    def mean(part: pd.DataFrame, column: str) -> float:
        return float((part[column] * part["n"]).sum() / part["n"].sum())

    if len(part := scores[scores["metric"] == "order_sensitivity"]):
        changed = f"about {100 * mean(part, 'value'):.0f} in 100 of the model's answers"
        yield f"Listing the options in another order changes {changed}. The orders were averaged."
    if len(part := scores[scores["metric"] == "speech_agreement"]):
        agreed = f"{mean(part, 'value'):.0%} of the reasons given on the speaker's own side"
        yield f"A second model, as judge, puts {agreed}; shuffled speakers would get {mean(part, 'baseline'):.0%}."


def _basis(row: Any) -> str:
    return f"Basis: {_BASES.get(row.basis, row.basis)}."


def _points(value: float) -> str:
    return f"{100 * abs(value):.1f} points in 100 {'less' if value < 0 else 'more'}"


def _doubt(row: Any) -> str:
    """The end of a sentence about a difference."""
    if pd.isna(row.low):
        return ". There is no interval, so that may be chance."
    within = f"({100 * row.low:+z.1f} to {100 * row.high:+z.1f}). Basis: {row.basis}."
    return f", which cannot be told from no effect {within}" if _spans_zero(row) else f" {within}"


def _spans_zero(row: Any) -> bool:
    return row.low <= 1e-9 and row.high >= -1e-9


def _range(row: Any) -> str:
    return "" if pd.isna(row.low) or (row.arm, row.value) == ("silent", 0) else f" ({row.low:.0%} to {row.high:.0%})"
