"""A stored panel, read back for people."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simworld.panel.mpjr import Verdict, Witness
from simworld.panel.seats import Seating, StoredSeat, conclusion, grouping_fields, replies
from simworld.plan.plan import leaning_id
from simworld.store.reader import StoredRun
from simworld.survey.population import Population, records
from simworld.survey.question import Questions

_MOST_TRAITS = 4


class Panel:
    """A few simulated voices on one question, chosen so that every like-minded group has its share of them.

    Attributes:
        run: The stored run that holds the panel.
        question: The text that was asked.
        synthesis: One answer that cites every voice. It is empty until the run has finished.
        minorities: By label, the share of each of up to six groups that are too small for a seat and have no speaker.
    """

    def __init__(self, run: StoredRun) -> None:
        self.run, self._seating, self._end = run, Seating.of(run), conclusion(run)
        self.question: str = run.questions[0].text
        self.synthesis: str = self._end.get("synthesis", "")
        self.minorities = self._seating.minorities
        self._seats = dict(enumerate(self._seating.seats, 1))
        self._speakers = [seat.persona for seat in self._seating.seats]

    def __str__(self) -> str:
        voices = []
        for row in self.voices.itertuples():
            share = f"{row.share:.0%}: {row.stands_for}" if row.stands_for else f"{row.share:.0%}"
            voices.append(f"[{row.seat}] {row.speaker}\n    {row.reply or '(No reply.)'}\n    Stands for {share}")
        return "\n\n".join([self.question, self.synthesis, *voices, "\n".join(self.notes)])

    def __repr__(self) -> str:
        return f"Panel({self.run.id!r}, {self.question!r}, {len(self._seats)} voices)"

    @cached_property
    def voices(self) -> pd.DataFrame:
        """A row for each seat: its `speaker`, their `reply`, and what sets apart those whom it `stands_for`.

        Every seat stands for the same `share` of the weight, namely those whose votes bought it.
        """
        speakers = self.members
        profiles = records(speakers.profiles)
        columns = {
            "seat": list(self._seats),
            "persona_id": self._speakers,
            "source_id": speakers.source_ids,
            "speaker": ["; ".join(f"{name}: {value}" for name, value in each.items()) for each in profiles],
            "reply": [text or "" for text in replies(self.run)[self._speakers]],
            "share": 1 / len(self._seats),
            "stands_for": [self._traits(seat) for seat in self._seats.values()],
        }
        return pd.DataFrame(columns)

    @property
    def make_up(self) -> pd.DataFrame:
        """For each seat, the `share` of its people with each value of each profile field, beside the `overall` one."""
        return pd.concat([self._make_up(seat).assign(seat=n) for n, seat in self._seats.items()], ignore_index=True)

    @property
    def members(self) -> Population:
        """The speakers as a population with equal weights, such as for a deliberation."""
        return equal_members(without_leanings(self.run), self._speakers)

    @property
    def verdict(self) -> Verdict | None:
        """The check of the seats on everyone's real replies, or None if none was made. Its witness has persona ids."""
        if "factor" not in self._end:
            return None
        return Verdict(Witness(*self._end["witness"]) if self._end["witness"] else None, self._end["factor"])

    @property
    def map(self) -> pd.DataFrame:
        """Each persona's viewpoint as `x` and `y`: the real one if the panel was checked, and else the predicted one.

        `seat` is the seat that the persona paid most for, and `speaks` lists those that it holds.
        """
        rows, points = self._end.get("rows", self._seating.included), self._end.get("map", self._seating.map)
        table = pd.DataFrame(points, pd.Index(rows, name="persona_id"), ["x", "y"])
        held = pd.DataFrame({n: seat.members for n, seat in self._seats.items()})
        speaks = pd.Series(map(str, self._seats), self._speakers).groupby(level=0).agg(", ".join)
        return table.assign(seat=held.idxmax(axis=1), speaks=speaks).astype({"seat": "Int64"}).reset_index()

    @property
    def notes(self) -> list[str]:
        """What a reader should know: who was included, who went unheard, and how far to trust the seats."""
        seating, end, k = self._seating, self._end, len(self._seats)
        found = [f"These are simulated people. Included: {seating.who}. {' '.join(self.run.people.notes)}".strip()]
        if not end:
            found.append("This panel is not finished. Resume its run.")
        elif end["written"]:
            found.append("The synthesis was written by the model, and screened against the voices that it cites.")
        else:
            why = f", since the one that the model wrote was refused: {end['fault']}" if end.get("fault") else ""
            found.append(f"The synthesis only quotes{why}.")
        if end and (failed := self.voices.query("reply == ''")["seat"].tolist()):
            found.append(f"Seat {', '.join(map(str, failed))} gave no usable reply, so those people go unheard.")
        if self.minorities:
            listed = "; ".join(f"{label} ({share:.0%})" for label, share in self.minorities.items())
            found.append(f"Under the {1 / k:.0%} that earns a seat, and with no speaker: {listed}.")
        guarantee = "Every like-minded group has its share of the seats (mPJR+), going by predicted viewpoints."
        return [*found, f"{guarantee} {seating.tested}", self._check_note()]

    def as_json(self) -> dict[str, Any]:
        """Gather what `simworld panel --json` prints. `voices` and `make_up` are still frames."""
        about: dict[str, Any] = {"run_id": self.run.id, "pool_id": self._seating.pool, "included": self._seating.who}
        for name in ("question", "synthesis", "voices", "make_up", "minorities", "notes"):
            about[name] = getattr(self, name)
        verdict = self.verdict
        about["checked"] = None if verdict is None else {"satisfied": verdict.satisfied, "factor": verdict.factor}
        return about

    def _check_note(self) -> str:
        if (verdict := self.verdict) is None:
            if self._seating.check:
                return "The real replies could not be checked."
            return "To check the real replies, use `check`."
        checked = f"On all {len(self._end['rows']):,} real replies"
        if verdict.witness is None:
            return f"{checked}, the guarantee holds too."
        _, voters, _, owed, seated = verdict.witness
        note = f"{checked} it fails: a like-minded group of {len(voters):,} "
        note += f"is owed {owed} and has {seated} of the seats."
        if verdict.factor < np.inf:
            note += f" It would pass with radii {verdict.factor:.2f} times as long."
        return note

    def _make_up(self, seat: StoredSeat) -> pd.DataFrame:
        people, rows = self.run.people, []
        included = np.array(self._seating.included)
        everyone = pd.Series(people.weights[included] / people.weights[included].sum(), included)
        for name, column in grouping_fields(people).items():
            own, whole = (shares.groupby(column[shares.index]).sum() for shares in (pd.Series(seat.members), everyone))
            rows += [(name, value, share, whole[value]) for value, share in own.items()]
        table = pd.DataFrame(rows, columns=["field", "value", "share", "overall"])
        return table.astype({"share": float, "overall": float})

    def _traits(self, seat: StoredSeat) -> str:
        """What sets its people apart most."""
        table = self._make_up(seat).assign(lead=lambda each: each["share"] - each["overall"])
        leading = table[table["lead"] > 0.02].sort_values("lead", ascending=False, kind="stable")
        top = leading.drop_duplicates("field").head(_MOST_TRAITS)
        return ", ".join(f"{row.share:.0%} {row.field} {row.value}" for row in top.itertuples())


def without_leanings(run: StoredRun) -> Population:
    """A pool's or a panel's people with only the answers that are their own, since a leaning is a draw."""
    people = run.people
    drawn = {leaning_id(each) for each in run.questions if leaning_id(each) in run.plan.reminders.get(each.id, ())}
    own = Questions(each for each in people.questions if each.id not in drawn)
    return replace(
        people, questions=own, recorded={id: each for id, each in people.recorded.items() if id not in drawn}
    )


def equal_members(people: Population, slate: list[int]) -> Population:
    """The people on a slate. Each stands for the same share, whatever their own survey weight."""
    return replace(people.take(np.array(slate)), weights=np.ones(len(slate)), sampled=False)
