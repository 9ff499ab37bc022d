"""Reading users' files, writing files whole, and the versioned container of stored arrays."""

import codecs
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet
import numpy as np

from simworld.core.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp949")


def check_file(path: Path, most_mb: int) -> None:
    """Raise `InputError` unless this is a file of at most `most_mb` megabytes."""
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder, not a file' if path.is_dir() else 'there is no such file'}.")
    if (size := path.stat().st_size / 1e6) > most_mb:
        raise InputError(f"{path}: the file is {size:,.0f} MB and the limit is {most_mb:,} MB. Split or trim it.")


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text. Left to itself this reads UTF-8, UTF-16, Windows-1252, Windows-1251 and Korean."""
    data = path.read_bytes()
    limits: dict[str, Any] = {"include_encodings": _ENCODINGS, "no_match_encoding": None, "max_bytes": len(data) or 1}
    encoding = encoding or chardet.detect(data, **limits)["encoding"] or "utf-8"
    try:
        return codecs.decode(data, encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path}: cannot be read as {encoding!r} ({error}). Save it as UTF-8, or for a table name the encoding, "
            "such as cp1250 or shift_jis (`encoding:` in a survey file, `--encoding` for init and inspect)."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` on success, so that a failure leaves any earlier file as it was."""
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}). Name another file.") from None


def pack(kind: str, version: int, description: Any, arrays: dict[str, np.ndarray]) -> bytes:
    """A JSON description and some arrays as bytes, marked with what they are and their format's version."""
    header = json.dumps({"kind": kind, "version": version, "description": description}).encode()
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, header=np.frombuffer(header, np.uint8), **arrays)
    return buffer.getvalue()


def unpack(kind: str, version: int, data: bytes) -> tuple[Any, dict[str, np.ndarray]]:
    """The description and arrays that `pack` was given. Another kind, or a later version, is an error."""
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    if header["kind"] != kind:
        raise InputError(f"expected a stored {kind}, and found a {header['kind']}.")
    if header["version"] > version:
        raise InputError(f"this {kind} was stored by a newer simworld. Upgrade simworld to open it.")
    return header["description"], arrays
