"""Sends pictures in a form that every provider takes."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from PIL import Image
from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, UserContent, UserPromptPart

from sop_bundles.files.pictures import MAX_BYTES

MOST_IN_MESSAGE = 20
"""Bedrock's limit."""
MOST_AT_FULL_SIZE, _SIDE_AMONG_MANY = 20, 2000
"""Anthropic's limits for a request."""


def map_pictures(
    history: Sequence[ModelMessage], change: Callable[[BinaryContent], UserContent]
) -> list[ModelMessage]:
    def changed(part: Any) -> Any:
        if not isinstance(part, UserPromptPart) or isinstance(part.content, str):
            return part
        content = [change(item) if isinstance(item, BinaryContent) else item for item in part.content]
        return replace(part, content=content)

    return [
        replace(each, parts=list(map(changed, each.parts))) if isinstance(each, ModelRequest) else each
        for each in history
    ]


def shrunk(item: BinaryContent) -> BinaryContent:
    """The picture as it can be sent among many."""
    with Image.open(io.BytesIO(item.data)) as original:
        if max(original.size) <= _SIDE_AMONG_MANY:
            return item
        image = original.convert("RGBA")
    image.thumbnail((_SIDE_AMONG_MANY, _SIDE_AMONG_MANY))
    if item.media_type != "image/jpeg" and len(data := _encoded(image, "PNG")) <= MAX_BYTES:
        return BinaryContent(data, media_type="image/png")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return BinaryContent(_encoded(flat, "JPEG"), media_type="image/jpeg")


def _encoded(image: Image.Image, kind: str) -> bytes:
    image.save(buffer := io.BytesIO(), kind, quality=90)
    return buffer.getvalue()
