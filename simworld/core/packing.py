"""A versioned container for arrays and their JSON description. It never pickles."""

import io
import json
from typing import Any

import numpy as np

from simworld.core.errors import InputError


def pack(kind: str, version: int, description: Any, arrays: dict[str, np.ndarray]) -> bytes:
    header = json.dumps({"kind": kind, "version": version, "description": description}).encode()
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, header=np.frombuffer(header, np.uint8), **arrays)
    return buffer.getvalue()


def unpack(kind: str, version: int, data: bytes) -> tuple[Any, dict[str, np.ndarray]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    if header["kind"] != kind:
        raise InputError(f"expected a stored {kind}, and found a {header['kind']}.")
    if header["version"] > version:
        raise InputError(f"this {kind} was stored by a newer simworld. Upgrade simworld to open it.")
    return header["description"], arrays
