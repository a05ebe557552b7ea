"""Writes one of Word's equations on a line."""

from sop_bundles.files.readers.word_package import Element, value

_FORMS = {
    "m_f": "({num})/({den})",
    "m_sSup": "{e}^({sup})",
    "m_sSub": "{e}_({sub})",
    "m_sSubSup": "{e}_({sub})^({sup})",
    "m_sPre": "_({sub})^({sup}){e}",
    "m_bar": "bar({e})",
    "m_func": "{fName}({e})",
    "m_limLow": "{e}_({lim})",
    "m_limUpp": "{e}^({lim})",
}
_SLOTS = ("num", "den", "e", "sup", "sub", "fName", "lim", "deg")


def equation(element: Element) -> str:
    tag = element.tag
    if tag in ("m_t", "t"):
        return element.text or ""
    if tag in ("del", "moveFrom") or tag.endswith("Pr"):
        return ""
    pieces = [(child.tag, equation(child)) for child in element if not child.tag.endswith("Pr")]
    slots = dict.fromkeys(_SLOTS, "") | {name.removeprefix("m_"): text for name, text in pieces}

    def sign(name: str, default: str) -> str:
        found = value(element, f"{tag}Pr/m_{name}", "m_val")
        return default if found is None else found

    if tag in _FORMS:
        return _FORMS[tag].format_map(slots)
    if tag == "m_acc":
        return slots["e"] + sign("chr", "\u0302")
    if tag == "m_rad":
        return f"({slots['e']})^(1/{slots['deg']})" if slots["deg"] else f"√({slots['e']})"
    if tag == "m_nary":
        limits = "".join(
            f"{mark}({slots[name]})" for mark, name in (("_", "sub"), ("^", "sup")) if slots[name]
        )
        return f"{sign('chr', '∫')}{limits}({slots['e']})"
    texts = [text for _, text in pieces]
    if tag == "m_d":
        return sign("begChr", "(") + sign("sepChr", "|").join(texts) + sign("endChr", ")")
    return {"m_eqArr": "; ", "m_m": "; ", "m_mr": ", "}.get(tag, "").join(texts)
