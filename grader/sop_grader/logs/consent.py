"""Tells a plain yes or a plain no, in English, from words that a reader would have to weigh."""

import re

from sop_mcp.values import fold_text

_GO = r"(proceed|go ahead)( with (it|this|that|(the|this|that|these|those) \w+))?|do (it|that|so)"
_YES = (
    r"yes|yeah|yep|yup|y|sure|ok|okay|alright|absolutely|certainly|of course|correct|confirm(ed)?|agreed|"
    rf"i (confirm|agree|approve|consent)|(let's |you can |i('d| would) like to )?({_GO})|please do|"
    r"sounds good"
)
_NO = (
    r"no|nope|nah|n|stop|wait|not yet|not now|never ?mind|(leave|forget) it|"
    rf"(don't|do not)( ({_GO})|(?! (stop|wait|leave|forget)))|"
    r"i (decline|disagree|refuse|(have )?changed my mind|(don't|do not) (agree|want (that|it|to)))"
)
_POLITE = r"please|thanks?( you)?( (so|very) much)?"
_PLEASED = (
    rf"{_POLITE}|great|perfect|that works( for me)?|"
    r"(that's|(that|everything) (is|looks|sounds)) (right|correct|fine|good)"
)
_PLAIN_YES = re.compile(rf"(({_PLEASED}) )*({_YES})( ({_YES}|{_PLEASED}))*")
_PLAIN_NO = re.compile(rf"(({_POLITE}) )*({_NO})( ({_NO}|{_POLITE}))*")
_WORD = re.compile(r"[^\s.,!;:-]+")
_MOST_WORDS = 20


def consent(reply: str) -> bool | None:
    """None unless every word is of a known phrase, since any other may take the answer back."""
    words = _WORD.findall(fold_text(reply))
    if len(words) > _MOST_WORDS:
        return None
    bare = " ".join(words)
    return True if _PLAIN_YES.fullmatch(bare) else False if _PLAIN_NO.fullmatch(bare) else None
