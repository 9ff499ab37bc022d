"""Reading users' files, writing files whole, and the versioned container of stored arrays."""

import codecs
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from simworld.core.errors import InputError


def check_file(path: Path, most_mb: int) -> None:
    """Raise `InputError` unless this is a file of at most `most_mb` megabytes."""
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder, not a file' if path.is_dir() else 'there is no such file'}.")
    if (size := path.stat().st_size / 1e6) > most_mb:
        raise InputError(f"{path}: the file is {size:,.0f} MB and the limit is {most_mb:,} MB. Split or trim it.")


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text. Left to itself this reads UTF-8, UTF-16 and Windows-1252."""
    if encoding:
        try:
            return codecs.decode(path.read_bytes(), encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as {encoding!r} ({error}). Correct `encoding:`.") from None
    match = charset_normalizer.from_bytes(
        path.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,  # a survey file's `encoding:` line is about its table, not itself
        steps=1,
        chunk_size=100_000,  # by a few short samples, UTF-8 can look like Windows-1252
    ).best()
    if match is None:
        raise InputError(
            f"{path}: this is not UTF-8, and its encoding is unclear. Save it as UTF-8, or for a table name the "
            "encoding, such as cp1252, cp1251 or cp949 (`encoding:` in a survey file, `--encoding` for inspect)."
        )
    return str(match).removeprefix("\ufeff")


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
