"""Lets a request through that holds half of a UTF-16 pair, as an emoji cut in two leaves.

JSON allows its escape and the SDK's parser does not, which would cost the agent its whole call.
"""

import re

_HINT = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(
    rb"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2})|.)"
)


def spell_out_surrogates(message: bytes) -> bytes:
    """JSON text in which each lone surrogate has become the six characters of its escape."""
    if not _HINT.search(message):
        return message
    return _ESCAPE.sub(lambda escape: b"\\" + escape[0] if escape[1] else escape[0], message)
