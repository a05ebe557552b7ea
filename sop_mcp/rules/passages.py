"""The sentences of an SOP that rules should cover, and those of them that no row quotes."""

import re
from collections.abc import Iterable

from sop_mcp.prose import find_values, fold_prose
from sop_mcp.rules.quotes import Source

_DUTY = re.compile(
    r"\b(?:must|shall|should|may|never|always|only|cannot|do not|unless|otherwise|required?s?|needs? to"
    r"|ha(?:s|ve) to|(?:is|are) (?:not|to)|mandatory|forbidden|prohibited|(?:dis)?allowed|permitted|at least"
    r"|at most|responsible for|if|when(?:ever)?"
    r"|muss|müssen|darf|dürfen|doit|doivent|deben?|devem?|devono|moet(?:en)?)\b"
)
_ORDER = re.compile(
    r"(?:^|[,:;] )(?:then |first |and )?(?:add|apply|approve|ask|call|cancel|charge|check|close|confirm|deny"
    r"|enter|escalate|hold|issue|log|mark|notify|pay|record|refund|refuse|reject|report|round|send|set|submit"
    r"|tell|update|use|verify|write) "
    r"|^(?!(?:in|on|at|for|of|to|by|with|from|about|as|after|before|during|all|both|and|but) |\w+ing )"
    r"\w+ (?:the|an?|its?|their|them|each|every|all|any|no) "
)
"""A verb that opens a clause: a common one, or any word that is followed as such a verb is."""
_REFERENCE = re.compile(
    r"^\(?[0-9]+(?:(?:\.[0-9]+)+\.?|[.)])(?: |$)"
    r"|(?:\b(?:section|step|clause|rule|table|figure|appendix|page|version|revision)s?\.?|§) ?[0-9][0-9.]*"
)
"""A number that only says where something is."""


def duties(source: Source) -> list[str]:
    """The sentences that state a duty or a figure, each once. Duties are told by their wording."""
    return [passage for passage in dict.fromkeys(source.passages) if _states_one(passage)]


def _states_one(passage: str) -> bool:
    text = _REFERENCE.sub("", fold_prose(passage)).strip()
    is_sentence = len(text.split()) > 3 or text.endswith((".", "!"))
    if is_sentence and (_DUTY.search(text) or _ORDER.search(text)):
        return True
    figures = (one for one in find_values(text) if text[one.start : one.end] != "one")
    return bool(re.search(r"[^\W\d]", text)) and any(figures)


def unquoted(source: Source, quotes: Iterable[str]) -> list[str]:
    """Those of `duties` that no quote touches."""
    touched = {passage for quote in set(quotes) if quote for passage in source.touched(quote)}
    return [passage for passage in duties(source) if passage not in touched]
