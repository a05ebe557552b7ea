"""Gemini takes no GIF, so every model is sent a PNG in its place."""

import io
from functools import lru_cache

from sop_bundles.files.pictures import MAX_BYTES


@lru_cache(maxsize=32)
def as_png(gif: bytes) -> bytes:
    """The first frame, which is all that other models look at."""
    from PIL import Image  # kept out of a plain server's start

    frame: Image.Image = Image.open(io.BytesIO(gif))
    while True:
        frame.save(saved := io.BytesIO(), "PNG")
        if saved.tell() <= MAX_BYTES:
            return saved.getvalue()
        frame = frame.resize((frame.width * 3 // 4, frame.height * 3 // 4))
