"""What is read from the text of an SQL statement before SQLite gets it."""

import re

QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/"""
AS_NUMBER = " + 0x0"
_PARAMETER = re.compile(rf"{QUOTED}|:(\w+)", re.DOTALL)
_OPERATOR = r"\s*(?:[=<>!]{1,2}|\bis\b|(?:\bnot\s+)?\b(?:in\s*\([^()]*?|between\b(?:\s+\S+\s+and\b)?))\s*"
_TEXT_CALL = r"\b(?:strftime|substr|substring|lower|upper|trim|replace|printf)\s*\((?:[^()]|\([^()]*\))*\)"
_TEXT_OPERATOR = r"(?:\|\||\blike\b|\bglob\b|\b(?:lower|upper|trim|length|substr|instr)\s*\((?:[^(),]*,)?)"


def parameters(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _PARAMETER.findall(text))))


def for_checking(text: str) -> str:
    """With NULL for each parameter. A misspelt column is a string in double quotes, but not in backticks."""

    def checked(token: re.Match[str]) -> str:
        if token[0].startswith('"') and "`" not in token[0]:
            return f"`{token[0][1:-1]}`"
        return "NULL" if token[1] else token[0]

    return _PARAMETER.sub(checked, text)


def _name(column: str) -> str:
    return rf"(?<![\w:])(?:\w+\.)?[\"`\[]?{re.escape(column)}(?!\w)[\"`\]]?"


def names_of_table(table: str, text: str) -> list[str]:
    """Its own, and each word that follows that, as an alias does."""
    return [table, *re.findall(rf"{_name(table)}\s+(?:as\s+)?(\w+)", text, re.IGNORECASE)]


def with_number_for(column: str, text: str) -> str:
    """Yes is held as the text '1', so that it equals both 1 and 'Yes'. A function's result would not."""
    passed_on = rf"\b(?:max|min|coalesce|ifnull)\s*\(\s*{_name(column)}(?=\s*[,)])"
    return re.sub(passed_on, rf"\g<0>{AS_NUMBER}", text, flags=re.IGNORECASE)


def _either_side(operand: str, parameter: str, text: str) -> bool:
    pattern = rf"{operand}{_OPERATOR}:{parameter}\b|:{parameter}{_OPERATOR}{operand}"
    return bool(re.search(pattern, text, re.IGNORECASE))


def is_compared_with(column: str, parameter: str, text: str) -> bool:
    return _either_side(_name(column), parameter, text)


def is_used_as_text(parameter: str, text: str) -> bool:
    joined = re.search(rf"{_TEXT_OPERATOR}\s*:{parameter}\b|:{parameter}\s*\|\|", text, re.IGNORECASE)
    return bool(joined) or _either_side(f"(?:{_TEXT_CALL}|'[^']*')", parameter, text)


def is_compared(column: str, text: str) -> bool:
    """A guess at which columns deserve an index. It can cost only time."""
    before, after = r"(?:[=<>]|\busing\s*\([^)]*?)\s*", r"\s*(?:[=<>]|in\b|between\b)"
    return bool(re.search(f"{before}{_name(column)}|{_name(column)}{after}", text, re.IGNORECASE))


def is_worked_on(column: str, text: str) -> bool:
    """Whether the statement does more with a column than select it."""
    selected = rf"(?:\bselect|,)\s*{_name(column)}\s*(?=,|from\b|as\b)"
    return len(re.findall(_name(column), text, re.IGNORECASE)) > len(
        re.findall(selected, text, re.IGNORECASE)
    )


def is_ranked(column: str, text: str) -> bool:
    """Whether the statement asks if a column is larger or smaller, or takes its mean or its largest."""
    before, after = r"(?:(?<![<-])>=?|<=?|\b(?:avg|max)\s*\()\s*", r"\s*(?:<(?!>)|>|between\b)"
    return bool(re.search(f"{before}{_name(column)}|{_name(column)}{after}", text, re.IGNORECASE))
