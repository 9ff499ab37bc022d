"""A dry run: the whole study played through with a stand-in for the model, to count what it would take."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError
from simworld.minds.backends.base import Call
from simworld.minds.backends.registry import provider_of
from simworld.minds.dry_run import DryRunExecutor, UsageProfile
from simworld.minds.llm.parse import LETTERS, after_thinking, tokens_listed
from simworld.minds.mind import Mind
from simworld.report.summary import basis_lines
from simworld.store.calls import earlier_calls
from simworld.store.database import Database
from simworld.study.design import Design
from simworld.study.local_models import without_downloads

_UNLIMITED = {"requests_per_minute": None, "tokens_per_minute": None}
_EARLIER_CALLS = 5000
_COUNTS = """SELECT kind, count(*) AS calls, total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens,
total(money) AS money FROM v_calls GROUP BY 1"""


@dataclass(frozen=True)
class CostEstimate(NotebookDisplay):
    """What a study would take, as counted by a dry run. Estimates can be added together.

    Attributes:
        calls: The number of calls to a language model.
        input_tokens: The tokens in their prompts.
        output_tokens: The tokens in their replies.
        money: Their cost at the mind's `prices`, or None if it has none.
        notes: What the answers would rest on, and what was assumed of the model.
    """

    calls: int
    input_tokens: int
    output_tokens: int
    money: float | None
    notes: tuple[str, ...]

    @property
    def tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "CostEstimate") -> "CostEstimate":
        return CostEstimate(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.money is None or other.money is None else self.money + other.money,
            tuple(dict.fromkeys(self.notes + other.notes)),
        )

    def __str__(self) -> str:
        if not self.calls:
            return "\n".join(["This calls no language model, so it costs nothing.", *self.notes])
        cost = "Give `prices` to see the cost." if self.money is None else f"At your prices that is {self.money:,.4g}."
        counts = f"{self.calls:,} calls, {self.input_tokens:,} tokens in and {self.output_tokens:,} out"
        return "\n".join([f"An estimate, with nothing sent: {counts}. {cost}", *self.notes])

    def _summary(self) -> Summary:
        return Summary("Dry run", str(self).splitlines())


def estimate(design: Design, db: str | Path, progress: bool | None = None) -> CostEstimate:
    """Count what a design would take, with nothing sent. `db` is only read, for how the model has replied before."""
    design = without_downloads(design)
    mind, plan = design.mind, design.plan
    if not isinstance(mind, Mind):
        raise InputError(f"{type(mind).__name__} is a mind of your own, whose calls a dry run cannot stand in for.")
    limited = [arm for arm in plan.arms if _UNLIMITED.keys() & plan.arm(arm).mind.keys()]
    design = design.changed({f"arms.{arm}.mind.{key}": None for arm in limited for key in _UNLIMITED})
    executor = DryRunExecutor(partial(_usage_profile, Database.if_there(db)))
    with tempfile.TemporaryDirectory() as folder:
        runner = replace(design, mind=mind.changed(budget=None, **_UNLIMITED)).begin(Path(folder, "dry.db"), executor)
        try:
            runner.run(progress=progress)
        except BaseException as error:
            error.__notes__ = []  # there is nothing to resume
            raise
        found = runner.writer.database.query(_COUNTS)
    kinds = set(found["kind"])
    total = found.drop(columns="kind").sum()
    notes = basis_lines(runner.minds.account().questions)
    notes += [_assumptions(name, profile, kinds) for name, profile in executor.assumed.items()]
    if kinds:
        notes.append("Retries would add to this, and replies in the cache would save some.")
    calls, read, written = (int(total[name]) for name in ("calls", "input_tokens", "output_tokens"))
    money = float(total["money"]) if mind.settings.prices or total["money"] or not kinds else None
    return CostEstimate(calls, read, written, money, tuple(notes))


def _assumptions(name: str, profile: UsageProfile, kinds: set[str]) -> str:
    if profile.seen:
        return f"{name} is taken to reply as it did in {profile.seen:,} earlier calls in the database."
    guesses = []
    provider = provider_of(name)
    if provider is None or provider.tokenizer is None:
        guesses.append("count tokens as is usual for English")
    if "logprobs" in kinds:
        guesses.append("give log-probs")
    if "text" in kinds:
        guesses.append(f"say about {profile.speech_bytes:.0f} characters at a time")
    guesses.append("spend nothing on thinking")
    return f"{name} is taken to {', '.join(guesses)}. After a small run in the same database, this is measured."


def _usage_profile(database: Database | None, model: str) -> UsageProfile:
    """How the model has replied in this database, or else how models usually do."""
    usual = UsageProfile()
    if database is None:
        return usual
    rows, listed, seeded = [], [], []
    for prompt, reply in earlier_calls(database, model, _EARLIER_CALLS):
        call = Call.from_json(prompt)
        if call.kind == "logprobs" and (count := tokens_listed(reply, LETTERS[:20])) is not None:
            listed.append(count)
        if call.kind == "stated":
            seeded.append(call.seed is not None)
        if "error" not in reply:
            size = len(after_thinking(reply.get("text", "")).encode())
            kind = "forecast" if call.schema else call.kind
            rows.append((kind, call.likely_tokens, reply["input_tokens"], reply.get("output_tokens", 0), size))
    if not rows:
        return usual
    calls = pd.DataFrame(rows, columns=["kind", "guess", "read", "written", "bytes"])
    means = calls.groupby("kind").mean()
    return UsageProfile(
        seen=len(calls),
        tokens_per_guess=calls["read"].sum() / calls["guess"].sum(),
        speech_bytes=means["bytes"].get("text", usual.speech_bytes),
        speech_tokens=means["written"].get("text"),
        letter_tokens=means["written"].get("logprobs", usual.letter_tokens),
        stated_tokens=means["written"].get("stated"),
        logprobs=any(listed) or not listed,
        picks=2 * sum(seeded) >= max(len(seeded), 1),
    )
