"""What a reader makes of a file, and the notes that it keeps on the way."""

import base64
import binascii
import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import describe

MAX_CHARACTERS = 8_000_000
_MOST_PICTURES = 500
_MOST_PIXELS = 60_000_000
_SMALLER_SIDE = 2000
_CONVERTED = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "JPEG2000")


@dataclass(frozen=True)
class Document:
    """A document as agents get it."""

    text: str
    """Markdown, in which a picture is `![description](name)`."""
    pictures: Mapping[str, bytes]
    """By name."""
    warnings: tuple[str, ...]
    """What was lost. Each goes after the file's name."""


class Reading:
    """Gathers a document's pictures and warnings. `linked` gives the bytes of a file that it links to."""

    def __init__(self, linked: Callable[[str], bytes]) -> None:
        self._linked = linked
        self.pictures: dict[str, bytes] = {}
        self.warnings: dict[str, None] = {}
        self._has_invisible = False

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def invisible(self, text: str) -> None:
        """Report the first text that seems not to show. It is kept, as only a rendering could prove that."""
        if not self._has_invisible and any(map(str.isalnum, text)):
            self._has_invisible = True
            self.warn(
                "has text that is covered, transparent or in its background's colour, such as "
                f"{' '.join(text.split())[:60]!r}. Agents do get it. Delete it, or make it visible."
            )

    def picture(self, data: bytes, description: str = "", crop: tuple[float, ...] = ()) -> str:
        """The picture's Markdown. `crop` is the share cut off the left, top, right and bottom."""
        try:
            data = _fit(data, crop)
            name = describe(data).name
        except Exception:  # noqa: BLE001 - given a damaged file, Pillow raises anything
            self.warn(
                "has a picture that is left out: it is damaged, huge, or a drawing (EMF, WMF, SVG). "
                "Put it in again as PNG or JPEG."
            )
            return missing("picture", description)
        self.pictures[name] = data
        if len(self.pictures) > _MOST_PICTURES:
            raise DocumentError(f"has more pictures than the limit of {_MOST_PICTURES}. Split it.")
        return f"![{_one_line(description)}]({name})"

    def linked_picture(self, address: str, description: str = "") -> str | None:
        """The Markdown of a picture given by a relative or `data:` address; None, with a warning, if lost."""
        try:
            if address.startswith("data:"):
                return self.picture(base64.b64decode(unquote(address.partition(",")[2])), description)
            if "://" in address or address.startswith("//"):
                raise DocumentError("is on another machine. Save it beside the document, and link to that.")
            return self.picture(self._linked(unquote(address.partition("?")[0])), description)
        except (DocumentError, binascii.Error, ValueError) as error:
            cause = error if isinstance(error, DocumentError) else "is damaged."
            self.warn(f"shows the picture {address[:80]!r}, which agents do not get: it {cause}")
            return None

    def style_sheet(self, address: str) -> str:
        """The text of a linked style sheet; none, with a warning, if it is not at hand."""
        try:
            return self._linked(unquote(address.partition("?")[0])).decode("utf-8", "replace")
        except DocumentError:
            self.warn(
                f"uses the style sheet {address[:80]!r}, which is not beside it. "
                "Text that it hides or strikes out is read as plain text."
            )
            return ""


def missing(what: str, description: str = "") -> str:
    """What stands in the text where something could not be read."""
    return f"[{what} not shown: {_one_line(description)}]" if description.strip() else f"[{what} not shown]"


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise DocumentError(f"has more text than the limit of {MAX_CHARACTERS:,} characters. Split it.")


def _one_line(text: str) -> str:
    return " ".join(text.replace("[", "(").replace("]", ")").split())


def _fit(data: bytes, crop: tuple[float, ...]) -> bytes:
    """The picture as it is shown, in a format and size that models take."""
    if not any(crop):
        try:
            describe(data)
        except ValueError:
            pass
        else:
            return data
    from PIL import Image, ImageOps  # kept out of a plain server's start

    with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_CONVERTED) as file:
        if file.width * file.height > _MOST_PIXELS:
            raise ValueError("too many pixels")
        image = ImageOps.exif_transpose(file).convert("RGBA")
    if any(crop):
        left, top, right, bottom = (max(share, 0) for share in crop)
        width, height = image.size
        image = image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
    image.thumbnail((_SMALLER_SIDE, _SMALLER_SIDE))
    flat, saved = Image.new("RGB", image.size, "white"), io.BytesIO()
    flat.paste(image, mask=image)
    flat.save(saved, "JPEG", quality=90)
    return saved.getvalue()
