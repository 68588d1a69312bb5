"""Nested tensors and numbers as bytes. Unpacking runs no code from them."""

import io
from collections import defaultdict, deque
from typing import Any

import torch


def pack(values: dict[str, Any]) -> bytes:
    if not values:
        return b""
    torch.save(values, file := io.BytesIO())
    return file.getvalue()


def unpack(packed: bytes) -> dict[str, Any]:
    if not packed:
        return {}
    with torch.serialization.safe_globals([deque, defaultdict, dict]):
        return torch.load(io.BytesIO(packed), weights_only=True)
