"""Reading people's biographies or interviews, and matching them to their ids."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from simworld.core.errors import InputError, listing
from simworld.core.io import check_file, read_text
from simworld.core.text import as_text, normalise_name, repeated

MAX_MB = 2  # for one person. Two hours of talk take about a twentieth of that.
_ENDINGS = (".txt", ".md")

Biographies = str | PathLike[str] | Mapping[str, str | PathLike[str]]


def biographies_for(ids: Sequence[str], source: Biographies) -> np.ndarray:
    """A text for each of these ids, which is empty for those who have none."""
    given = source if isinstance(source, Mapping) else _files(source)
    if again := repeated(map(as_text, given)):
        raise InputError(f"there are two biographies for {listing(again)}. Keep one.")
    by_id = {normalise_name(as_text(id)): each for id, each in given.items()}
    wanted = [normalise_name(id) for id in ids]
    if not (found := by_id.keys() & set(wanted)):
        raise InputError(
            f"no biography is for any of these people, whose ids are {listing(ids, 3)}. Name each for its person's id."
        )
    if "0" in by_id.keys() - found and set(wanted) - found:
        raise InputError(f"biographies go by id, and not by row from 0. These people's ids are {listing(ids, 3)}.")
    texts = {id: _text(id, by_id[id]) for id in sorted(found)}
    return np.array([texts.get(id, "") for id in wanted], object)


def _files(source: str | PathLike[str]) -> dict[str, Path]:
    if not isinstance(source, str | PathLike) or not Path(source).is_dir():
        raise InputError(
            f"{str(source)[:80]}: biographies are a folder with a file for each person, or a dict of texts by id."
        )
    files = [each for each in sorted(Path(source).iterdir()) if each.suffix.lower() in _ENDINGS]
    if not files:
        raise InputError(f"{source}: there is no {' or '.join(_ENDINGS)} file here. Save each biography as plain text.")
    if again := repeated(each.stem for each in files):
        raise InputError(f"{source}: there are two files for {listing(again)}. Keep one.")
    return {each.stem: each for each in files}


def _text(id: str, given: object) -> str:
    if isinstance(given, PathLike):
        check_file(Path(given), MAX_MB)
        given = read_text(Path(given))
    if not isinstance(given, str) or len(given) > MAX_MB * 1e6:
        raise InputError(f"the biography of {id!r} must be a text of at most {MAX_MB} MB, or a pathlib.Path.")
    if given.lower().endswith(_ENDINGS) and len(given) < 200:
        raise InputError(f"the biography of {id!r} is the name of a file. Write pathlib.Path({given!r}) to read it.")
    return "\n".join(given.splitlines()).strip()
