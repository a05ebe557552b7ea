"""Strict JSON, and the content hashes that are built on it."""

import hashlib
import json
from typing import Any

_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_CANONICAL = json.JSONEncoder(allow_nan=False, separators=(",", ":"), sort_keys=True)


def dumps(value: Any) -> str:
    """Compact JSON. Raises ValueError on NaN and infinities, which JSON does not have."""
    return _COMPACT.encode(value)


def content_hash(value: Any) -> str:
    """128 bits of SHA-256 over canonical JSON. Stored plans depend on this never changing."""
    return hashlib.sha256(_CANONICAL.encode(value).encode("ascii")).hexdigest()[:32]
