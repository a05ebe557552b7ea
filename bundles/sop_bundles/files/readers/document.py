"""What a reader makes of a file, and the notes that it keeps on the way."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import describe, upright
from sop_bundles.files.problems import BundleWarning

MAX_CHARACTERS = 8_000_000
_MOST_PICTURES = 500
_MOST_PIXELS = 60_000_000
_SMALLER_SIDE = 2000
ICON = 36
"""The largest side of an icon, in points."""
_ORNAMENT = re.compile(
    r"(?<![a-z])(logo|letterhead|spacer|pixel\.(gif|png))(?![a-z])|shields\.io|/badge\.svg", re.IGNORECASE
)
_CONVERTED = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "JPEG2000")


@dataclass(frozen=True)
class Document:
    """A document as agents get it."""

    text: str
    """Markdown, in which a picture is `![description](name)`."""
    pictures: Mapping[str, bytes]
    """By name."""
    warnings: tuple[BundleWarning, ...]
    """What is no part of the text, though its author may think so."""


class View(NamedTuple):
    """How a document shows a picture: cropped, then flipped, then turned."""

    crop: tuple[float, ...] = (0, 0, 0, 0)
    """The share cut off the left, top, right and bottom."""
    mirrored: bool = False
    upside_down: bool = False
    degrees: float = 0
    """Clockwise."""


AS_STORED = View()


class Reading:
    """Gathers a document's pictures and warnings. `linked` gives the bytes of a file that it links to."""

    def __init__(self, name: str, linked: Callable[[str], bytes]) -> None:
        self._name, self._linked = name, linked
        self.pictures: dict[str, bytes] = {}
        self.warnings: dict[str, BundleWarning] = {}
        """The first of each code."""

    def warn(self, code: str, message: str, remedy: str) -> None:
        self.warnings.setdefault(code, BundleWarning(code, self._name, message, remedy))

    def comments(self) -> None:
        self.warn("comments", "has comments, which agents do not get.", "Put any rule of theirs in the text.")

    def hidden(self, text: str) -> None:
        """Tell the author of the first words that were left out because no reader sees them."""
        if any(map(str.isalnum, text)):
            words = " ".join(text.split())[:60]
            message = f"has hidden text, which agents do not get, such as {words!r}."
            self.warn("hidden_text", message, "Show any that is a rule.")

    def picture(
        self,
        source: bytes | str,
        description: str = "",
        view: View = AS_STORED,
        name: str = "",
        *,
        aside: bool = False,
    ) -> str:
        """The Markdown of a picture, given as its bytes or its address; or DocumentError.

        One that cannot be read is only noted if it is a logo or a badge, or its place sets it `aside`.
        """
        name, description = source if isinstance(source, str) else name, _one_line(description)
        try:
            data = self.linked(source, "shows the picture") if isinstance(source, str) else source
            stored = describe(data := _fit(data, view)).name
        except Exception as error:  # given a damaged file, Pillow raises anything
            if aside or _ORNAMENT.search(f"{description} {name[:300]}"):
                return f"[picture not shown: {description}]" if description else "[picture not shown]"
            if isinstance(error, DocumentError):
                raise
            raise DocumentError(
                f"shows the picture {(name or description)[:80]!r}, which is damaged, huge, or a drawing "
                "(EMF, WMF, SVG). Put it in again as PNG or JPEG, or save the document as PDF."
            ) from error
        self.pictures[stored] = data
        if len(self.pictures) > _MOST_PICTURES:
            raise DocumentError(f"has more pictures than the limit of {_MOST_PICTURES}. Split it.")
        return f"![{description}]({stored})"

    def linked(self, address: str, use: str) -> bytes:
        """The bytes at a relative or `data:` address, or DocumentError, which begins with `use`."""
        try:
            if address.startswith("data:"):
                return base64.b64decode(unquote(address.partition(",")[2]))
            if "://" in address or address.startswith("//"):
                raise DocumentError("is on another machine. Save it beside the document, and link to that.")
            return self._linked(unquote(address.partition("?")[0]))
        except (DocumentError, ValueError) as error:
            cause = error if isinstance(error, DocumentError) else "is damaged. Put it in again."
            raise DocumentError(f"{use} {address[:80]!r}, which {cause}") from error


def unreadable(what: str) -> DocumentError:
    """The refusal of something that only the document's own program can draw."""
    return DocumentError(f"has {what}, which cannot be read from this file. Save it as PDF, and give that.")


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise DocumentError(f"has more text than the limit of {MAX_CHARACTERS:,} characters. Split it.")


def _one_line(text: str) -> str:
    return " ".join(text.replace("[", "(").replace("]", ")").split())


def _fit(data: bytes, view: View) -> bytes:
    """The picture as it is shown, in a format and size that models take."""
    if view == AS_STORED:
        with suppress(ValueError):  # models do not take it as it is
            describe(data)
            return upright(data)
    from PIL import Image, ImageOps  # kept out of a plain server's start

    with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_CONVERTED) as file:
        if file.width * file.height > _MOST_PIXELS:
            raise ValueError("too many pixels")
        image = ImageOps.exif_transpose(file).convert("RGBA")
    if any(view.crop):
        left, top, right, bottom = (max(share, 0) for share in view.crop)
        width, height = image.size
        image = image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
    image = ImageOps.mirror(image) if view.mirrored else image
    image = ImageOps.flip(image) if view.upside_down else image
    image = image.rotate(-view.degrees, Image.Resampling.BICUBIC, expand=True)
    image.thumbnail((_SMALLER_SIDE, _SMALLER_SIDE))
    flat, saved = Image.new("RGB", image.size, "white"), io.BytesIO()
    flat.paste(image, mask=image)
    flat.save(saved, "JPEG", quality=90)
    return saved.getvalue()
