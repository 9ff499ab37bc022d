"""Scores and shares laid out as tables for people to read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from simworld.evaluate.base import ALL
from simworld.evaluate.toplines import count_votes
from simworld.store.reader import StoredRun
from simworld.survey.question import Item

_LABEL_COLUMNS = (
    "metric",
    "run",
    "question",
    "item",
    "attribute",
    "option",
    "by",
    "group",
    "arm",
    "control",
    "round",
    "outcome",
)
MEANINGS = {
    "tv": "total variation, the share who would have to answer differently",
    "group_tv": "the mean total variation within groups",
    "coverage": "share of the real shares that lie within the 95% intervals",
    "gap_sign": "share of the real gaps, by their size, that point the right way",
    "js": "Jensen-Shannon divergence, in bits",
    "wasserstein": "distance along the scale, as a share of it",
    "ks": "largest gap between the cumulative distributions",
    "score": "100 is a perfect match and 0 a uniform guess",
    "text_distance": "cosine distance between mean embeddings",
    "changed": "share whose answer differs from round 0",
    "stance_shift": "mean move of the drawn answer, towards the last option",
    "expected_shift": "the same for the probabilities",
    "speech_shift": "cosine distance from the speaker's first remark",
    "speech_similarity": "cosine similarity with the rest of the group",
    "order_sensitivity": "TV between option orders",
    "uninformative": "share of answers that follow position, not meaning",
    "speech_agreement": "share of reasons judged to be on the speaker's side",
    "accuracy": "share whose likeliest option is their real answer",
    "ordinal_alignment": "1 less the predicted median's distance from the real answer",
    "log_loss": "surprise at the real answer, in nats",
    "within_variance": "simulated over real variance within groups",
    "between_variance": "the same between groups",
    "gap_size": "how much of the real gaps between groups is there",
    "reversed_gaps": "share of clear real gaps that point the other way",
    "subjectivity": "0 if everyone agrees, 1 if every option is as common",
    "correlation_error": "mean absolute error of the correlations between items",
    "alpha_error": "error of a block's standardised Cronbach's alpha",
    "form_effect": "share on this form less share on the first",
    "message_effect": "the outcome after a message less that in the control",
    "marginal_effect": "the outcome with this level less that with the attribute's first",
    "person_tv": "total variation from each person's own distribution",
    "person_js": "Jensen-Shannon divergence from it",
    "paraphrase_gap": "TV between two wordings",
    "repeat_gap": "TV between two askings",
    "format_agreement": "share of open answers judged to be on the side of the likeliest option",
    "profile_kept": "probability that a persona gives its own profile value",
    "peer_pull": "the move towards one's neighbours' first answers, less that in the control",
    "peer_shift": "the move towards the last option, less that in the control",
    "peer_changed": "the share who changed, less that in the control",
    "start_kept": "how much of the gap between a group and its flipped self is left",
    "homogenisation": "the fall in a group's standard deviation",
    "polarisation": "a group's move towards the end that it first leaned to",
    "domination": "a group's move towards its advantaged members",
    "homogenisation_gap": "homogenisation less that in the control",
    "polarisation_gap": "polarisation less that in the control",
    "domination_gap": "domination less that in the control",
    "assortativity": "the correlation of opinions across ties",
    "start_error": "mean distance of the first answer from the real one",
    "person_rmse": "error of the expected last answer",
    "mean_error": "error of a question's mean",
    "group_mean_error": "error of each group's mean",
    "share_changed": "share whose last answer is not their first",
    "mean_move": "how far a question's mean moved",
    "room_pull": "slope of the last answer on the rest of the room's first, given one's own",
    "theme_share": "share of the open answers that have this theme",
    "theme_tv": "total variation between the simulated and the real themes",
    "argument_coverage": "share of real people's arguments that are made",
}


def score_table(scores: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """One evaluator's rows as text, and a caption that takes over any column that is the same throughout."""
    decimals = [1 if metric == "score" else 3 for metric in scores["metric"]]

    def numbers(column: str) -> list[str]:
        pairs = zip(scores[column], decimals, strict=True)
        return ["" if pd.isna(value) else f"{value:z.{places}f}" for value, places in pairs]

    table = scores.filter(_LABEL_COLUMNS).astype(object).fillna("").astype(str).reset_index(drop=True)
    if "form" in scores and (scores["form"] != scores["group"]).any():
        table["form"] = scores["form"].to_numpy()
    table["value"] = numbers("value")
    bounds = zip(numbers("low"), numbers("high"), strict=True)
    table["95% interval"] = [f"{low} to {high}" if low else "" for low, high in bounds]
    if "detectable" in scores:
        table["detectable"] = numbers("detectable")
    if "chance_best" in scores:
        table["chance best"] = numbers("chance_best")
    table["baseline"] = numbers("baseline")
    table["baseline is"] = scores["baseline_name"].to_numpy()
    if "fit" in scores:
        table["the fit"] = numbers("fit")
    if "untrained" in scores:
        table["untrained"] = numbers("untrained")
    table["if perfect"] = numbers("floor")
    table["basis"] = scores["basis"].to_numpy()
    caption = []
    kept = ("metric", "value", "baseline", "95% interval", "detectable", "if perfect", "the fit", "untrained")
    for name in list(table):
        if name not in kept and table[name].nunique() == 1:
            value = table.pop(name).iloc[0]
            if value not in ("", ALL, "main") and (name, value) != ("round", "0"):
                caption.append(f"{name.capitalize().removesuffix(' is')}: {value}.")
    caption += [f"{metric}: {MEANINGS[metric]}." for metric in scores["metric"].unique() if metric in MEANINGS]
    if (table["if perfect"] != "").any():
        caption.append("If perfect: what the real sample's own sampling error would leave.")
    if "detectable" in table and (table["detectable"] != "").any():
        caption.append("Detectable: the true effect that this many groups would find 80% of the time.")
    return table.loc[:, (table != "").any()], " ".join(caption)


def score_tables(scores: pd.DataFrame) -> dict[str, tuple[pd.DataFrame, str]]:
    """Each evaluator's `score_table`, by its name."""
    return {str(name): score_table(part) for name, part in scores.groupby("evaluator", sort=False)}


def effect_table(effects: pd.DataFrame) -> pd.DataFrame:
    """The effects of messages or of attributes in points, with a column for each group."""
    if effects.empty:
        return pd.DataFrame()
    keys = {"arm": "message"} if "rank" in effects else {"attribute": "attribute", "option": "level"}
    cells = [f"{100 * x.value:+z.1f} ({100 * x.low:+z.0f} to {100 * x.high:+z.0f})" for x in effects.itertuples()]
    who = (effects["by"] + ": " + effects["group"]).where(effects["by"] != "", "everyone")
    table = effects.assign(cell=cells, who=who).pivot_table("cell", list(keys), "who", "first", sort=False)
    table = table[who.unique()].fillna("").rename_axis(columns=None).reset_index().rename(columns=keys)
    overall = effects[effects["by"] == ""]
    if "rank" not in effects:
        table.insert(2, "against", table["attribute"].map(overall.groupby("attribute")["baseline_name"].first()))
    elif len(overall) > 1:
        table.insert(0, "rank", overall["rank"].astype(int).to_numpy())
        table.insert(3, "chance best", [f"{each:.0%}" for each in overall["chance_best"]])
    return table


def theme_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Themes' shares in percent, with a column for each group and another for its real answers, if there are any."""
    shares = scores[scores["metric"] == "theme_share"]
    who = (shares["by"] + ": " + shares["group"]).where(shares["by"] != "", "everyone")
    simulated = shares.assign(group=who, share=shares["value"])
    real = shares.assign(
        group=who + ", real", share=shares["baseline"], low=shares["real_low"], high=shares["real_high"]
    )
    both = pd.concat([simulated, real.dropna(subset="share")]).sort_index(kind="stable")
    return group_table(both).rename(columns={"option": "theme"})


def group_table(shares: pd.DataFrame) -> pd.DataFrame:
    """Shares in percent, with a column for each group."""
    cells = [f"{100 * row.share:.0f}{percent_interval(row)}" for row in shares.itertuples()]
    keys = [key for key in ("question", "item", "arm", "round") if shares[key].nunique() > 1] + ["option"]
    table = shares.assign(cell=cells).pivot_table("cell", keys, "group", "first", sort=False).fillna("")
    return table.rename_axis(columns=None).reset_index(allow_duplicates=True)


def share_table(run: StoredRun, shares: pd.DataFrame) -> pd.DataFrame:
    """A row for each question in each arm and round, with all of its shares in one cell."""
    rows = []
    for (id, arm, round), part in shares.groupby(["question", "arm", "round"], sort=False):
        item = run.questions[id].items()[0]
        if item.name:
            parts = [item.question.kind.mean_format.format(*pair) for pair in item_means(item, part).items()]
        else:
            parts = [f"{each.option} {each.share:.0%}" for each in part.itertuples()]
        row = {"question": id}
        if run.plan.deliberation:
            row["when"] = f"after {arm}" if round else "start"
        row["simulated shares"] = " | ".join(parts)
        row["95% within"] = margin(part)
        row["rests on"] = "" if round else run.basis.get(id, "")
        if row["rests on"] and row["95% within"] and run.people.sampled:  # a small draw is most of the margin
            row["rests on"] += f"; a draw of {len(run.people):,} personas"
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def headline(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows worth a first look: match as means over questions and groups, and drift in the last round."""
    evaluator, overall = scores["evaluator"], scores["question"] == ALL
    means = overall & (scores["group"] == ALL) & ((scores["by"] == "") | (scores["metric"] == "tv"))
    last_round = scores.groupby("arm")["round"].transform("max")
    early = evaluator.isin(["drift", "assortativity"]) & (scores["round"] < last_round).fillna(False)
    has_mean = evaluator.isin(["peers", "groups"]) & overall.groupby(evaluator).transform("any")
    return scores[((evaluator != "match") | means) & ~early & (~has_mean | overall)]


def headlines(scores: pd.DataFrame) -> pd.DataFrame:
    """The `headline` of each run, in scores that have a `run_id` column."""
    parts = [headline(part) for _, part in scores.groupby("run_id", sort=False)]
    return pd.concat(parts) if parts else scores


def labels(runs: Sequence[StoredRun], settings: Mapping[str, Mapping[str, Any]], named: bool) -> dict[str, str]:
    """By run id, what to call each. `named` is whether their names are the user's own, which a sweep's are not."""
    names = [run.name for run in runs]
    shown = ({key: value for key, value in settings[run.id].items() if not key.startswith("data.")} for run in runs)
    spelt = [", ".join(f"{key} {value}" for key, value in own.items()) for own in shown]
    longest, has_names = max(map(len, spelt)), len(set(names)) == len(runs)
    if len(set(spelt)) == len(runs) and all(spelt) and longest <= (40 if named and has_names else 150):
        found = [f"{name} ({own})" for name, own in zip(names, spelt, strict=True)] if named and has_names else spelt
    else:
        found = names if has_names else [f"{name} (run {number})" for number, name in enumerate(names, 1)]
    return {run.id: each for run, each in zip(runs, found, strict=True)}


def vote_table(run: StoredRun) -> pd.DataFrame:
    """Each option's votes in each arm, and the groups that it won. It is empty if there was no vote."""
    if run.query("SELECT 1 FROM v_votes WHERE run_id = :run_id LIMIT 1").empty:
        return pd.DataFrame()
    votes, keys = count_votes(run), ["question", "arm", "vote"]
    places = {"question": pd.Index(run.questions.ids), "arm": pd.Index(list(run.plan.arms))}
    votes = votes.sort_values(list(places), key=lambda column: pd.Series(places[column.name].get_indexer(column)))
    overall = votes[votes["group"] == ALL].groupby(keys, sort=False)["votes"].sum()
    won = votes[votes["group"] != ALL].groupby(keys)["wins"].sum()
    return overall.to_frame().assign(**{"groups won": won}).reset_index()


def margin(shares: pd.DataFrame) -> str:
    """The whole points within which every share's interval lies, as "±3", or nothing if none has one."""
    furthest = pd.concat([shares["high"] - shares["share"], shares["share"] - shares["low"]]).max()
    return "" if pd.isna(furthest) else f"±{math.ceil(100 * furthest - 1e-9)}"


def with_interval(value: float, low: float, high: float, form: str) -> str:
    """Such as "45.0% (40.1% to 50.2%)", for the format ".1%"."""
    if pd.isna(value):
        return ""
    return f"{value:{form}}" + ("" if pd.isna(low) else f" ({low:{form}} to {high:{form}})")


def item_means(item: Item, shares: pd.DataFrame) -> pd.Series:
    """For each option of a multi-select or ranking: the share who tick it, or its mean rank."""
    values = shares["option"].map(dict(zip(item.options, item.values, strict=True)))
    return (shares["share"] * values).groupby(shares["item"], sort=False).sum()


def percent_interval(row: Any) -> str:
    """A row's `low` and `high` as " (40 to 50)", or nothing if it has no interval."""
    return "" if pd.isna(row.low) else f" ({100 * row.low:.0f} to {100 * row.high:.0f})"
