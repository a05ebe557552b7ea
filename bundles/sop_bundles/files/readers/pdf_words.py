"""Makes a PDF's words whole: those that a line break split, and those whose joined letters are miscoded."""

import re
from collections import Counter
from collections.abc import Sequence

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.pdf_parts import Glyph

LINE_END = "\x02"
"""Stands after a hyphen at which a line wrapped, until `whole_words` has judged it."""

_BROKEN = re.compile(rf"(?<![\w@./-])([^\W\d_]+)[-\u2010](?:{LINE_END}|\n\n?|<br>)([^\W\d_]+)(?![\w@-])")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_COMPOUND = re.compile(
    r"(.|non|self|well|third|first|full|half|long|short|high|low|cross|one|two|life|time|risk|cost|year|same)"
    r"-(?!(ly|er|est|ing|ness|less)$).*|"
    r".*-(.|up|in|on|out|off|based|related|free|term|time|day|party|level|specific|only|facing|making|wide)"
)
_ENDING = re.compile(r"[a-z]?(ing|ion|ment|ness|ity|ance|ence|ate|ive|ble|ly|ed|er)s?")
_RARE = 300  # words to each hyphen that ends a line
# Where each ligature, written _, stands in English words.
_LIGATURES = {
    "ti": re.compile(r"_(on|v|ng|al|me|c|f[iy]|es|t|l|n[eu]|re|en[tc]|at|p|gat)"),
    "tt": re.compile(r"[aeiou]_(e[rnde]|ach|l|em|ri|or|es|om)"),
    "tti": re.compile(r"[aeiou]_ng"),
    "ft": re.compile(r"(^a|dra|shi)_(er|ed|s|ing|$)|o_(en|w)"),
    "tf": re.compile(r"_(or|ul|ol|i)"),
}


def plain_text(glyphs: Sequence[Glyph]) -> str:
    """In the order of drawing, with a space wherever a word begins."""
    return "".join(" " * (glyph.word_left == glyph.box.left) + glyph.text for glyph in glyphs)


def whole_words(text: str) -> str:
    """A hyphen that ends a line stays if it is the word's own. The document's other spellings tell."""
    words = Counter(_WORD.findall(_BROKEN.sub(" ", text).lower()))

    def is_split(head: str, tail: str) -> bool | None:
        if head + tail in words or f"{head}-{tail}" in words:
            return words[head + tail] > words[f"{head}-{tail}"]
        if _COMPOUND.fullmatch(f"{head}-{tail}") or (head in words and tail in words):
            return False
        return None

    pairs = [(head.lower(), tail.lower()) for head, tail in _BROKEN.findall(text)]
    # Most programs never split a word, and then all their hyphens are the words' own.
    splits = sum(head + tail in words for head, tail in pairs)
    keeps = sum(f"{head}-{tail}" in words for head, tail in pairs)
    hyphenates = splits > keeps or (splits == keeps and words.total() < _RARE * len(pairs))

    def mended(match: re.Match[str]) -> str:
        head, tail = match.groups()
        if tail in ("and", "or"):  # pre- and post-
            return f"{head}- {tail}"
        if not (tail.islower() or (head + tail).isupper()):
            return match[0]
        split = is_split(head.lower(), tail.lower())
        if split is None:
            split = tail.islower() and (hyphenates or _ENDING.fullmatch(tail) is not None)
        return head + tail if split else f"{head}-{tail}" if tail.islower() else match[0]

    return _BROKEN.sub(mended, text).replace(LINE_END, "")


def mend_ligatures(glyphs: Sequence[Glyph]) -> None:
    """macOS may store a ligature such as ti under any other sign, from which only its width tells it."""
    places: dict[tuple[str, str, float], list[int]] = {}
    for index, glyph in enumerate(glyphs):
        if glyph.text.isascii() and glyph.text not in "-.,/_@'()":
            key = glyph.font.name, glyph.text, round(glyph.box.width / glyph.size, 2)
            places.setdefault(key, []).append(index)
    found: list[tuple[list[int], str]] = []
    garbled = False
    usual_widths = {key[:2]: key[2] for key in sorted(places, key=lambda key: len(places[key]))}
    for (font, sign, width), indexes in places.items():
        if sign.islower() and abs(width - usual_widths[font, sign]) < 0.03:
            continue
        inner = [_around(glyphs, index) for index in indexes if _is_in_word(glyphs, index)]
        if len(inner) <= len(indexes) / 2:
            continue
        fits = {letters: [one for one in inner if usual.search(one)] for letters, usual in _LIGATURES.items()}
        best = max(fits, key=lambda letters: len(fits[letters]))
        if len(fits[best]) > 0.6 * len(inner):
            found.append((indexes, best))
            # Names such as newValue may fit too, but only a ligature stands in both -tion and other words.
            garbled |= len(set(fits[best])) >= 6 and {"_on" in one for one in fits[best]} == {True, False}
        elif sign.isdigit() and len({one for one in inner if one[-1] != "_"}) >= 6:
            raise DocumentError(
                f"has a font whose joined letters are stored wrongly, as in {inner[0].replace('_', sign)!r}. "
                "Give the file that it was made from."
            )
    for indexes, letters in found if garbled else ():
        for index in indexes:
            glyphs[index].text = letters


def _around(glyphs: Sequence[Glyph], index: int) -> str:
    """The letters on both sides of a sign, within its word."""
    before = plain_text(glyphs[max(index - 4, 0) : index]).rpartition(" ")[2]
    after = re.split("[^a-z]", plain_text(glyphs[index + 1 : index + 5]))[0]
    return f"{before.lower()}_{after}"


def _is_in_word(glyphs: Sequence[Glyph], index: int) -> bool:
    if not 0 < index < len(glyphs) - 1:
        return False
    before, glyph = glyphs[index - 1 : index + 1]
    if glyph.box in (before.box, glyphs[index + 1].box):  # a ligature that is rightly stored as its letters
        return False
    goes_on = glyphs[index + 1].word_left == glyph.word_left and glyphs[index + 1].text.islower()
    joined = before.word_left == glyph.word_left and before.text.isalpha()
    return joined and glyph.box.width > 0.45 * glyph.size and (goes_on or before.text.islower())
