"""Symbol fonts draw other signs in the place of letters: in Symbol, `£` is ≤ and `m` is μ."""

UNKNOWN = "\uf8fe"
"""A private code, like all that stand for a sign which cannot be told."""
_PRIVATE = 0xF000  # Word and PDF files may add this to the code

# ruff: noqa: RUF001
_SYMBOL = {
    0x20: " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑",
}
_WINGDINGS = {
    0x20: " ",
    0x28: "☎✆✉✉",
    0x43: "👍👎☜☞",
    0x4A: "☺😐☹",
    0x4E: "☠",
    0x6C: "●❍■□☐❑❒⬧⧫◆❖⬥☒",
    0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
    0x9E: "·•▪○",
    0xA7: "▪☐",
    0xAB: "★",
    0xD8: "➢",
    0xDF: "←→↑↓",
    0xE7: "←→↑↓",
    0xEF: "⇦⇨⇧⇩⬄",
    0xFB: "✗✓☒☑",
}
_WINGDINGS_2 = {0x20: " ", 0x4F: "✗✓☒☑☒☒", 0xA3: "☐"}
_WINGDINGS_3 = {0x20: " ←→↑↓", 0x70: "▲▼△▽◀▶◁▷", 0x7C: "◂▸", 0x81: "▲▼◀▶"}
_OPEN_SYMBOL = {0x6F: "□☐❑❒", 0x76: "❖", 0xA7: "▪☐", 0xD8: "➢", 0xE0: "→", 0xE8: "→", 0xFB: "✗✓☒☑"}
"""LibreOffice draws Wingdings and Symbol in this, under their own codes. These are the ones of Wingdings."""
_WEBDINGS = {0x20: " ", 0x61: "✓", 0x63: "☐", 0x72: "✗"}
_FONTS = {
    font: {first + n: sign for first, signs in runs.items() for n, sign in enumerate(signs)}
    for font, runs in {
        "symbol": _SYMBOL,
        "symbolmt": _SYMBOL,
        "wingdings": _WINGDINGS,
        "wingdings-regular": _WINGDINGS,
        "wingdings2": _WINGDINGS_2,
        "wingdings3": _WINGDINGS_3,
        "opensymbol": _OPEN_SYMBOL,
        "webdings": _WEBDINGS,
    }.items()
}


def as_shown(text: str, font: str, *, private_only: bool = False) -> str:
    """What the text looks like in this font. A PDF has mapped all but its private codes itself."""
    signs = _FONTS.get(font.lower().replace(" ", ""))
    if signs is None:
        return text

    def shown(character: str) -> str:
        code = ord(character)
        if _PRIVATE <= code <= _PRIVATE + 0xFF or not (private_only or code > 0xFF or character.isspace()):
            return signs.get(code & 0xFF, chr(_PRIVATE + (code & 0xFF)))
        return character

    return "".join(map(shown, text))
