"""What a persona has in mind, within a token budget: briefings, recent talk and the most relevant earlier talk."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from simworld.core import embeddings
from simworld.minds.base import BRIEFING, Utterance
from simworld.plan.arms import MemorySettings

KEPT = 500  # remarks on each question, so that a round costs no more late in a long run
_RECENT_ROUNDS = 2
_RECENT_SHARE = 0.75
_LABEL = 4  # tokens for the speaker's name


def tokens(text: str) -> int:
    """An estimate that needs no tokenizer, so that every model is given the same remarks."""
    return len(text.encode()) // 4 + _LABEL


class Memory:
    """One serves all of a model's agents, so that each text is embedded once."""

    def __init__(self, settings: MemorySettings, language: str, version: int) -> None:
        """`version` is the plan's."""
        self.settings, self._shares_budget = settings, version == 1
        self.is_full = settings.tokens == "full"
        self._tokens = 0 if settings.tokens == "full" else settings.tokens
        self._embedder = settings.embedder or embeddings.default_embedder(language)
        self._vectors: dict[str, np.ndarray] = {}

    def take_in(
        self, persona: int, arriving: Sequence[Utterance], held: Sequence[Utterance], weights: Mapping[int, float]
    ) -> list[Utterance]:
        """What fits of remarks that arrive together: one's own, then those over heavier ties, then the last."""
        if self.is_full or arriving[0].speaker == BRIEFING or arriving[0].kind == "private":
            return list(arriving)
        ranked = sorted(arriving, key=lambda each: (each.speaker == persona, weights.get(each.speaker, 1.0)))[::-1]
        room = self._room_for_recent(held, arriving[0].round, self._room(held))
        kept = {each.id for each in _fitting(ranked, room) or ranked[:1]}
        return [each for each in arriving if each.id in kept]

    def recall(self, persona: int, held: Sequence[Utterance], round: int, topic: str) -> list[Utterance]:
        """The briefings, the recent talk and the most relevant earlier talk that fit, in the order heard."""
        briefings = self._briefings(held)
        if self.is_full:
            once = {each.id for each in briefings}
            return [each for each in held if each.speaker != BRIEFING or each.id in once]
        # What a persona was told in private in this round is for it to act on, so no talk may crowd that out.
        told = {each.id: each for each in held if each.kind == "private" and each.speaker != BRIEFING}
        told = {id: each for id, each in told.items() if each.round == round}
        room = self._room(held)
        talk = [each for each in reversed(held) if each.speaker != BRIEFING and each.id not in told]
        lately = [each for each in talk if each.round > round - _RECENT_ROUNDS]
        own = next((each for each in lately if each.speaker == persona), None)
        lately.sort(key=lambda each: each is not own)
        for_recent = self._room_for_recent(held, round, room)
        recent = _fitting(lately, for_recent) or [_clipped(each, for_recent) for each in lately[:1] if for_recent > 8]
        room -= _cost(recent)
        shown = told | {each.id: each for each in (*briefings, *recent)}
        rest = [each for each in talk if each.id not in shown and tokens(each.text) <= room]
        if self.settings.earlier and (len(rest) > self.settings.earlier or _cost(rest) > room):
            rest = self._most_relevant(rest, topic, recent)
        shown |= {each.id: each for each in _fitting(rest, room)[: self.settings.earlier]}
        return [shown[each.id] for each in held if each.id in shown]

    def _briefings(self, held: Sequence[Utterance]) -> list[Utterance]:
        """One that was given again, or on several questions, stands once."""
        briefings = [each for each in held if each.speaker == BRIEFING]
        if self._shares_budget and not self.is_full:
            return _fitting(reversed({each.text: each for each in briefings}.values()), briefing_room(self._tokens))
        return list({each.text: each for each in reversed(briefings)}.values())

    def _room(self, held: Sequence[Utterance]) -> int:
        """For talk. The treated keep as much of it as anyone, or a treatment's effect would include forgetting."""
        return self._tokens - _cost(self._briefings(held)) if self._shares_budget else self._tokens

    def _room_for_recent(self, held: Sequence[Utterance], round: int, room: int) -> int:
        has_past = any(each.round < round and each.speaker != BRIEFING for each in held)
        return int(room * _RECENT_SHARE) if has_past and self.settings.earlier else room

    def _most_relevant(self, remarks: list[Utterance], topic: str, recent: list[Utterance]) -> list[Utterance]:
        """Nearest to the question first, less half the likeness to a recent remark, since a repeat adds nothing."""
        now = {each.text for each in recent}
        remarks = list({each.text: each for each in reversed(remarks) if each.text not in now}.values())[::-1]
        if new := sorted({topic, *now, *(each.text for each in remarks)} - self._vectors.keys()):
            self._vectors |= zip(new, embeddings.embed(new, self._embedder).astype(np.float32), strict=True)
        vectors = np.array([self._vectors[each.text] for each in remarks]).reshape(-1, len(self._vectors[topic]))
        repeats = np.max([vectors @ self._vectors[text] for text in now], axis=0) if now else 0
        return [remarks[n] for n in np.argsort(-(vectors @ self._vectors[topic] - repeats / 2).round(4), kind="stable")]


def briefing_room(budget: int) -> int:
    """In a plan of version 1, the part of the budget that briefings may take. Older ones are dropped to fit it."""
    return budget * 2 // 3


def _cost(remarks: Iterable[Utterance]) -> int:
    return sum(tokens(each.text) for each in remarks)


def _fitting(remarks: Iterable[Utterance], room: int) -> list[Utterance]:
    kept = []
    for each in remarks:
        if tokens(each.text) <= room:
            kept.append(each)
            room -= tokens(each.text)
    return kept


def _clipped(remark: Utterance, room: int) -> Utterance:
    return remark._replace(text=remark.text.encode()[: 4 * (room - _LABEL)].decode(errors="ignore"))
