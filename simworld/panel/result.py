"""A stored panel, read back for people."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simworld.panel.mpjr import Verdict, Witness
from simworld.panel.seats import Seating, StoredSeat, conclusion, kinds, replies
from simworld.store.reader import StoredRun
from simworld.survey.population import Population, records

_MOST_TRAITS = 4


class Panel:
    def __init__(self, run: StoredRun) -> None:
        self.run, self._seating, self._end = run, Seating.of(run), conclusion(run)
        self.question: str = run.questions[0].text
        self.synthesis: str = self._end.get("synthesis", "")
        self.minorities = self._seating.minorities

    def __str__(self) -> str:
        voices = [
            f"[{row.seat}] {row.speaker}\n    {row.reply or '(No reply.)'}\n"
            f"    Stands for {row.share:.0%}{f': {row.stands_for}' * bool(row.stands_for)}"
            for row in self.voices.itertuples()
        ]
        return "\n\n".join([self.question, self.synthesis, *voices, "\n".join(self.notes)])

    def __repr__(self) -> str:
        return f"Panel({self.run.id!r}, {self.question!r}, {len(self._seating.seats)} voices)"

    @cached_property
    def voices(self) -> pd.DataFrame:
        """A row for each seat. Every seat stands for the same share of the weight: those whose votes bought it."""
        people, texts, seats = self.run.people, replies(self.run), self._seating.seats
        profiles = records(people.profiles.iloc[[seat.persona for seat in seats]])
        return pd.DataFrame(
            {
                "seat": number,
                "persona_id": seat.persona,
                "source_id": people.source_ids[seat.persona],
                "speaker": "; ".join(f"{name}: {value}" for name, value in profile.items()),
                "reply": texts[seat.persona] or "",
                "share": 1 / len(seats),
                "stands_for": self._described(seat),
            }
            for number, (seat, profile) in enumerate(zip(seats, profiles, strict=True), 1)
        )

    @property
    def make_up(self) -> pd.DataFrame:
        """For each seat, the share with each value of each profile field, beside that among all who were included."""
        return pd.concat(
            [self._make_up(seat).assign(seat=n) for n, seat in enumerate(self._seating.seats, 1)], ignore_index=True
        )

    @property
    def members(self) -> Population:
        """The speakers, such as for a deliberation."""
        return equal_members(self.run.people, [seat.persona for seat in self._seating.seats])

    @property
    def verdict(self) -> Verdict | None:
        """On the pool's real replies, if they were all asked for. The witness holds persona ids."""
        if "factor" not in self._end:
            return None
        return Verdict(Witness(*self._end["witness"]) if self._end["witness"] else None, self._end["factor"])

    @property
    def map(self) -> pd.DataFrame:
        """Viewpoints in two dimensions, the real ones if they were checked. `seat` is the one each paid most for."""
        rows, points = self._end.get("rows", self._seating.included), self._end.get("map", self._seating.map)
        table = pd.DataFrame(points, pd.Index(rows, name="persona_id"), ["x", "y"])
        held = pd.DataFrame({n: seat.members for n, seat in enumerate(self._seating.seats, 1)})
        speakers = pd.Series(range(1, len(held.columns) + 1), [seat.persona for seat in self._seating.seats])
        speaks = speakers.astype(str).groupby(level=0).agg(", ".join)
        return table.assign(seat=held.idxmax(axis=1), speaks=speaks).astype({"seat": "Int64"}).reset_index()

    @property
    def notes(self) -> list[str]:
        seating, end, k = self._seating, self._end, len(self._seating.seats)
        found = [f"These are simulated people. Included: {seating.who}. {' '.join(self.run.people.notes)}".strip()]
        if not end:
            found.append("This panel is not finished. Resume its run.")
        elif end["written"]:
            found.append("The synthesis was written by the model, and screened against the voices that it cites.")
        else:
            why = f", since the one that the model wrote was refused: {end['fault']}" if end.get("fault") else ""
            found.append(f"The synthesis only quotes{why}.")
        if failed := self.voices.query("reply == ''")["seat"].tolist() * bool(end):
            found.append(f"Seat {', '.join(map(str, failed))} gave no usable reply, so those people go unheard.")
        if self.minorities:
            listed = "; ".join(f"{label} ({share:.0%})" for label, share in self.minorities.items())
            found.append(f"Under the {1 / k:.0%} that earns a seat, and with no speaker: {listed}.")
        found.append(
            "Every like-minded group has its share of the seats (mPJR+), going by "
            f"predicted viewpoints. {seating.tested}"
        )
        return [*found, self._checked()]

    def as_json(self) -> dict[str, Any]:
        verdict = self.verdict
        about = {
            name: getattr(self, name) for name in ("question", "synthesis", "voices", "make_up", "minorities", "notes")
        }
        checked = None if verdict is None else {"satisfied": verdict.satisfied, "factor": verdict.factor}
        return {
            "run_id": self.run.id,
            "pool_id": self._seating.pool,
            "included": self._seating.who,
            **about,
            "checked": checked,
        }

    def _checked(self) -> str:
        verdict = self.verdict
        if verdict is None:
            return (
                "The real replies could not be checked."
                if self._seating.check
                else "To check the real replies, use `check`."
            )
        if verdict.witness is None:
            return f"On all {len(self._end['rows']):,} real replies, the guarantee holds too."
        _, voters, _, owed, seated = verdict.witness
        stretch = f" It would pass with radii {verdict.factor:.2f} times as long." * (verdict.factor < np.inf)
        return (
            f"On all {len(self._end['rows']):,} real replies it fails: a like-minded group of {len(voters):,} is owed "
            f"{owed} and has {seated} of the seats.{stretch}"
        )

    def _make_up(self, seat: StoredSeat) -> pd.DataFrame:
        people, rows = self.run.people, []
        included = np.array(self._seating.included)
        everyone = pd.Series(people.weights[included] / people.weights[included].sum(), included)
        for name, column in kinds(people).items():
            own, whole = (shares.groupby(column[shares.index]).sum() for shares in (pd.Series(seat.members), everyone))
            rows += [(name, value, share, whole[value]) for value, share in own.items()]
        return pd.DataFrame(rows, columns=["field", "value", "share", "overall"]).astype(
            {"share": float, "overall": float}
        )

    def _described(self, seat: StoredSeat) -> str:
        """What sets its people apart most."""
        table = self._make_up(seat).assign(lead=lambda each: each["share"] - each["overall"])
        top = (
            table[table["lead"] > 0.02]
            .sort_values("lead", ascending=False, kind="stable")
            .drop_duplicates("field")
            .head(_MOST_TRAITS)
        )
        return ", ".join(f"{row.share:.0%} {row.field} {row.value}" for row in top.itertuples())


def equal_members(people: Population, slate: list[int]) -> Population:
    """Each stands for the same share, whatever their own survey weight."""
    return replace(people.take(np.array(slate)), weights=np.ones(len(slate)), sampled=False)
