"""Sends pictures in a form that every provider takes."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace

from PIL import Image, ImageOps
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    UserContent,
    UserPromptPart,
)

from sop_bundles.files.pictures import MAX_BYTES, MAX_SIDE

MOST_IN_MESSAGE = 20
"""Bedrock's limit."""
# Anthropic's limit on a picture's side, in a request that has many.
_MANY, _SIDE_AMONG_MANY = 20, 2000


def map_pictures(
    history: Sequence[ModelMessage], change: Callable[[BinaryContent], UserContent]
) -> list[ModelMessage]:
    def changed(part: ModelRequestPart) -> ModelRequestPart:
        if not isinstance(part, UserPromptPart) or isinstance(part.content, str):
            return part
        content = [change(item) if isinstance(item, BinaryContent) else item for item in part.content]
        return replace(part, content=content)

    return [
        replace(each, parts=list(map(changed, each.parts))) if isinstance(each, ModelRequest) else each
        for each in history
    ]


def fitted(item: BinaryContent, count: int) -> BinaryContent:
    """The picture as it can be sent in a request that has `count` of them."""
    side = _SIDE_AMONG_MANY if count > _MANY else MAX_SIDE
    with Image.open(io.BytesIO(item.data)) as original:
        if max(original.size) <= side:
            return item
        image = ImageOps.exif_transpose(original).convert("RGBA")
    image.thumbnail((side, side))
    if item.media_type != "image/jpeg" and len(data := _encoded(image, "PNG")) <= MAX_BYTES:
        return BinaryContent(data, media_type="image/png")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return BinaryContent(_encoded(flat, "JPEG"), media_type="image/jpeg")


def _encoded(image: Image.Image, kind: str) -> bytes:
    image.save(buffer := io.BytesIO(), kind, quality=90)
    return buffer.getvalue()
