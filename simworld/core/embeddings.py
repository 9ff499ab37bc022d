"""Sentence embeddings and entailment (NLI). Models load on first use, so importing simworld loads no torch."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from simworld.core.errors import InputError
from simworld.core.metrics import softmax

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
JUDGE = "cross-encoder/nli-deberta-v3-base"
_DIRECTIONS = {"entailment": 1.0, "contradiction": -1.0}
_IN_USE = threading.Lock()  # a sweep's runs may share an embedder, and its tokenizer takes one thread at a time


def is_english(language: str) -> bool:
    return language.lower().replace("_", "-").split("-")[0] in ("en", "eng", "english")


def default_embedder(language: str) -> str:
    return EMBEDDER if is_english(language) else MULTILINGUAL_EMBEDDER


def embed(texts: Sequence[str], model: str) -> np.ndarray:
    """One unit vector per text."""
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    with _IN_USE:
        vectors = _load("SentenceTransformer", model).encode(list(distinct), normalize_embeddings=True)
    return np.asarray(vectors, float)[[distinct[text] for text in texts]]


def entailment_log_odds(pairs: Sequence[tuple[str, str]], model: str) -> np.ndarray:
    """For each (text, claim), the log odds that the text entails the claim rather than contradicts it."""
    logits, direction = _nli_logits(pairs, model)
    return logits @ direction


def agreement(pairs: Sequence[tuple[str, str]], model: str) -> np.ndarray:
    """The chance of entailment less that of contradiction. Unlike the log odds, it is near 0 for an unrelated text."""
    logits, direction = _nli_logits(pairs, model)
    return softmax(logits) @ direction


def _nli_logits(pairs: Sequence[tuple[str, str]], model: str) -> tuple[np.ndarray, np.ndarray]:
    """Pairs by labels, and a vector that is 1 at entailment and -1 at contradiction."""
    nli = _load("CrossEncoder", model)
    labels = [label.lower() for _, label in sorted(nli.model.config.id2label.items())]
    if not _DIRECTIONS.keys() <= set(labels):
        raise InputError(f"the judge {model!r} must be an entailment (NLI) model, and its labels are {labels}.")
    direction = np.array([_DIRECTIONS.get(label, 0.0) for label in labels])
    return np.asarray(nli.predict(list(pairs)), float), direction


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load a Hugging Face model with no progress bar of its own, and a plain error if it cannot be had."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"cannot load the model {name!r}. Check its name or folder, and the network. ({cause})"
        ) from None


@cache
def _load(kind: str, name: str) -> Any:
    import sentence_transformers

    with loading(name):
        return getattr(sentence_transformers, kind)(name)
