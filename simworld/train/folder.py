"""An adapter's folder: what is kept while it trains, and what is left when it is done."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from simworld.core.errors import InputError
from simworld.core.io import replacing
from simworld.evaluate.base import score_frame
from simworld.minds.backends.hf.files import CARD, PROGRESS
from simworld.minds.backends.registry import split_model
from simworld.minds.llm.model_card import ModelCard
from simworld.train.verdict import verdict

CHECKPOINT = "checkpoint.safetensors"


class Adapter:
    """A trained adapter, as `train_adapter` gives it.

    Attributes:
        folder: The folder that holds it.
        card: What it was trained on, how it must be prompted and how it scored, as in the folder's card.json.
        model: Its name as the `model` of any mind or study.
    """

    def __init__(self, folder: Path, card: ModelCard) -> None:
        self.folder, self.card = folder, card
        self.model = f"{split_model(card.model)[0].prefix}:{folder.resolve()}"

    def __repr__(self) -> str:
        return f"Adapter({str(self.folder)!r}, {self.card.method})"

    @property
    def scores(self) -> pd.DataFrame:
        """The scores on held-out people at each check, in an evaluator's columns and one for the `step`."""
        frame = score_frame(self.card.scores, evaluator="held out")
        return frame.astype(dict.fromkeys(("value", "low", "high", "baseline"), float))

    @property
    def verdict(self) -> list[str]:
        """How it compares with simpler ways on what was held out, in sentences."""
        return verdict(_last_scores(self))


class TrainingFolder:
    """Where a training keeps its progress. It must be new, empty, or from the training that has this `digest`."""

    def __init__(self, path: Path, digest: str) -> None:
        self.path, self.finished = path, ModelCard.read(path)
        self.progress: dict[str, Any] = {"digest": digest, "scores": []}
        if self.finished:
            self.progress["digest"] = self.finished.digest
        elif (path / PROGRESS).is_file():
            self.progress = json.loads((path / PROGRESS).read_bytes())
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} is there already, and was left as it is. Name a new folder.")
        if self.progress["digest"] != digest:
            raise InputError(
                f"{path} holds a training with other data or settings, and was left as it is. Name another."
            )

    def keep(self, **more: Any) -> None:
        """Add to the progress that a later attempt will find."""
        self.progress |= more
        self._write(PROGRESS, json.dumps(self.progress).encode())

    def finish(self, model: Any, card: ModelCard) -> Adapter:
        """Save the adapter. The card is written last, since it marks the folder as finished."""
        staging = self.path / ".saving"
        model.save_pretrained(staging, safe_serialization=True, save_embedding_layers=False)
        shutil.copytree(staging, self.path, dirs_exist_ok=True)
        shutil.rmtree(staging)
        self._write("README.md", _readme(Adapter(self.path, card)).encode())
        self._write(CARD, card.to_bytes())
        return self.tidied(card)

    def tidied(self, card: ModelCard) -> Adapter:
        """The finished adapter, with what only a training under way needs removed."""
        for name in (CHECKPOINT, PROGRESS):
            (self.path / name).unlink(missing_ok=True)
        return Adapter(self.path, card)

    def _write(self, name: str, data: bytes) -> None:
        with replacing(self.path / name) as temporary:
            temporary.write_bytes(data)


def stored_digest(path: Path) -> str | None:
    """That of the training which a folder holds, finished or not."""
    if card := ModelCard.read(path):
        return card.digest
    return json.loads((path / PROGRESS).read_bytes())["digest"] if (path / PROGRESS).is_file() else None


def _last_scores(adapter: Adapter) -> pd.DataFrame:
    scores = adapter.scores
    return scores[scores["step"] == scores["step"].max()] if len(scores) else scores


def _readme(adapter: Adapter) -> str:
    card = adapter.card
    table = ["| Metric | Value | 95% interval | Baseline |", "| --- | --- | --- | --- |"]
    for row in _last_scores(adapter).itertuples():
        baseline = f"{row.baseline:.3f}, {row.baseline_name} " if row.baseline_name else ""
        table.append(f"| {row.metric} | {row.value:.3f} | {row.low:.3f} to {row.high:.3f} | {baseline}|")
    settings = {key: card.learnt.get(key, value) for key, value in card.training.items()}
    lines = [
        f"# A simworld adapter for {card.model}",
        f"Trained by `{card.method}` on {card.data}. Use it as `model: hf:FOLDER`.",
        *(f"- {each.question.id}, {each.learnt_from}: {each.question.text}" for each in card.lessons),
        "## Held-out scores",
        "\n".join(table),
        *adapter.verdict,
        f"## Settings\n\n```json\n{json.dumps(settings, indent=1)}\n```",
    ]
    return "\n\n".join(lines) + "\n"
