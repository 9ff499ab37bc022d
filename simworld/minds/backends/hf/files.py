"""The files of a model's folder that can be read without its weights."""

import json
from pathlib import Path
from typing import Any

from simworld.core.embeddings import loading
from simworld.minds.settings import MindSettings

CARD = "card.json"
PROGRESS = "progress.json"  # there only while an adapter trains
PEFT_CONFIG = "adapter_config.json"


def tokenizer_of(name: str, revision: str | None) -> Any:
    """An adapter's tokenizer is that of its base model."""
    from transformers import AutoTokenizer

    if (adapter := Path(name, PEFT_CONFIG)).is_file():
        config = json.loads(adapter.read_bytes())
        name, revision = config["base_model_name_or_path"], config.get("revision")
    return AutoTokenizer.from_pretrained(name, revision=None if Path(name).is_dir() else revision)


def tokenizer_alone(name: str, settings: MindSettings) -> Any:
    """For a dry run, which counts tokens and loads no model."""
    with loading(str(settings.model)):
        return tokenizer_of(name, settings.revision)
