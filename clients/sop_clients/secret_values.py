"""Tells which values of the environment are secrets. A variable's name is only a hint."""

import os
import re
from functools import lru_cache
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"((?<!mon|tur|hot)(?<!sort_)keys?|token|secrets?|(?<!by)(?<!com)pass(wd|word|phrase)?"
    r"|pw|credentials?|auth)(?![a-z])",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(
    r"(^|_)(name|env(ironment)?|mode|type|method|format|level|limit|profile|project|bucket|prefix"
    r"|repository|owner|actor|workflow|job|(token|auth)_(url|uri|endpoint))$",
    re.IGNORECASE,
)
"""The value describes something, as in AUTH_MODE. Only a password or a random word within it is a secret."""
_ORDINARY_NAME = re.compile(
    r"^(lc_\w+|lang(uage)?|(color)?term|tz|(log|user|host)name|user|ls_colors|pytest_current_test)$"
    r"|(^|_)(model|model_(id|name)|region|version|host|branch|ref|sha|commit)$",
    re.IGNORECASE,
)
_PATH = re.compile(r"(~|\.\.?|[A-Za-z]:)?[/\\]")
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d)[A-Za-z0-9+/]{32,}=*")
_ORDINARY = re.compile(
    r"[A-Za-z]?[a-z]{1,19}|[-+\d.,:/TZ]{1,32}"  # a word, a number or a time
    r"|[a-z]{2}_[A-Z]{2}\.[\w-]+|[A-Z][a-z]+/[A-Za-z_/]+"  # a locale or a time zone
    r"|[\w./@+-]+\.[a-z]{2,5}(:\d+)?|localhost:\d+"  # a file, a host or an email address
    r"|([\w-]+[:/.]){0,2}(gpt|claude|gemini|llama|qwen|mistral|deepseek|python)[\w.:-]*"
)
_CREDENTIAL = re.compile(
    r"://[^/:@\s]*:([^@\s]+)@|(?:key|token|secret|password|pwd|sig)[\"']?[=:] ?[\"']?([^\s&;,\"']+)"
    r"|\b(?:bearer|basic) (\S+)",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|[\da-f]{8}(-[\da-f]{4}){3}", re.IGNORECASE)


def environment_secrets() -> set[str]:
    """As the environment is now, since an agent's code may load keys at any time."""
    return {secret for name, value in os.environ.copy().items() for secret in _secrets(name, value.strip())}


@lru_cache(maxsize=4096)
def _secrets(name: str, value: str) -> list[str]:
    """The value, if it is one, and those within it, as in a URL or in JSON."""
    exists = os.path.exists  # it never raises
    if _PATH.match(value) and (exists(value) or not _BASE64.fullmatch(value)):
        return []
    named = _SECRET_NAME.search(name)
    found = ["".join(groups) for groups in _CREDENTIAL.findall(value)]
    found += map(unquote, list(found))
    if named or not (_ORDINARY_NAME.search(name) or exists(value)):
        words = re.findall(r"[\w+=-]+" if "://" in value else r"[\w+/=-]+", value)
        found += [word.strip("/") for word in words if _RANDOM.search(word)]
        one_word = not re.search(r"\s|://|^[\[{]", value) and not _ORDINARY.fullmatch(value)
        shaped = one_word and len(value) >= (8 if re.search(r"\d", value) else 16)
        if (named or shaped) and not _SETTING_NAME.search(name):
            found += [value, *(value.split(",") if " " not in value and value[:1] not in "[{" else ())]
    # Anything shorter would also match ordinary words and numbers.
    return [one for one in found if len(one) >= (8 if one.isalpha() or one.isdigit() else 6)]
