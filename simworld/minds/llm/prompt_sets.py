"""Which set of prompts a model gets in a deliberation. A tiny one cannot follow those that ask it to converse."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from simworld.core.embeddings import is_english
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.settings import MindSettings, PromptSet

CAPABLE_FROM = 2e9  # parameters
_SIZE = re.compile(r"(?<![a-z\d.])(?:\d+x)?(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)


def prompt_set(settings: MindSettings, templates: Mapping[str, str], language: str) -> PromptSet:
    """The set that is named, or else the one that suits the model."""
    if settings.prompts:
        return settings.prompts
    translated = "speak" in templates and not is_english(language)
    trained = ModelCard.of(settings.model) is not None  # an adapter is prompted as it was trained
    if translated or trained or settings.method < 3:
        return "brief"
    return "conversation" if is_capable(settings) else "brief"


def is_capable(settings: MindSettings) -> bool:
    """By the size in its name, or a local model's configuration. One on a server that names no size is capable."""
    name = settings.model_name
    is_folder = settings.provider.folders and Path(name).is_dir()
    sizes = [float(number) * (1e9 if unit in "bB" else 1e6) for number, unit in _SIZE.findall(name.split("/")[-1])]
    if sizes and not is_folder:
        return max(sizes) >= CAPABLE_FROM
    return not settings.provider.trainable or _parameters(name, settings.revision) >= CAPABLE_FROM


def _parameters(name: str, revision: str | None) -> float:
    """Roughly. It is 0 if the configuration cannot be had, which loading the model then reports."""
    from huggingface_hub import hf_hub_download

    try:
        path = Path(name, "config.json")
        config = json.loads(
            Path(path if Path(name).is_dir() else hf_hub_download(name, path.name, revision=revision)).read_bytes()
        )
    except Exception:  # the hub passes on the errors of its HTTP client, which share no base with its own
        return 0
    config = config.get("text_config", config)
    width, layers = config.get("hidden_size", 0), config.get("num_hidden_layers", 0)
    feed_forward = 3 * (config.get("intermediate_size") or 0) or 8 * width
    return float(width * (layers * (3 * width + feed_forward) + config.get("vocab_size", 0)))
