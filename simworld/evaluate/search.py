"""Finding what was said by its meaning."""

from typing import Any

import numpy as np
import pandas as pd

from simworld.core import encoders
from simworld.core.errors import InputError
from simworld.store.reader import StoredRun

_CHUNK = 5000


def search(run: StoredRun, text: str, most: int, embedder: str | None, **where: Any) -> pd.DataFrame:
    """Among the utterances, or the open answers of a run that has none."""
    if not text.strip() or most < 1:
        raise InputError("a search needs some text, and a number of results from 1 up.")
    if run.query("SELECT 1 FROM v_utterances WHERE run_id = :run_id LIMIT 1").size:
        said = run.utterances(**where)
    elif written := [each.id for each in run.questions if each.type == "open"]:
        said = run.answers(**{"status": "ok", "question": written} | where).rename(columns={"answer": "text"})
    else:
        raise InputError(f"run {run.id} has no speech and no open answer to search.")
    model, (codes, texts) = embedder or encoders.default_embedder(run.study["language"]), said["text"].factorize()
    wanted = encoders.embed([text], model)[0]
    parts = [
        encoders.embed(texts[start : start + _CHUNK].tolist(), model) @ wanted for start in range(0, len(texts), _CHUNK)
    ]
    found = said.assign(similarity=np.concatenate([np.zeros(0), *parts])[codes])
    return found.sort_values("similarity", ascending=False, kind="stable", ignore_index=True).head(most)
