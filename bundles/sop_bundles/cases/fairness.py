"""Which cells of an own case a made case may change. Where that is not sure, the cell is left alone."""

import datetime
import itertools
import re
from collections.abc import Iterator, Mapping
from functools import cache

from sop_bundles.bundle import Attempt
from sop_bundles.cases.facts import Facts
from sop_bundles.cases.trials import Cell, Role, Source
from sop_bundles.cases.values import measure
from sop_bundles.declarations.person import DOES_NOT_KNOW
from sop_bundles.files.pictures import NAME as PICTURE
from sop_mcp.mentions import Text
from sop_mcp.rule_values import Value, to_json, to_text
from sop_mcp.rules.comparing import as_value, truth
from sop_mcp.rules.names import name_form
from sop_mcp.values import exact

_MOST_WORDS = 4
"""Of a text that is a choice."""
_MOST_LISTED = 50
"""Rows of a table that a document may repeat."""
_STEM = 5
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese, in which a word may end at any character."""
_LETTER = rf"[^\W{_UNSPACED}]"
_WHEN = re.compile(r"\b(ago|yesterday|tomorrow|(last|next) (week|month|year)|(days?|weeks?) (late|early))\b")
"""Such words speak of some date, and nothing tells which."""
_MOST_TEXT = 100_000
"""Characters of one case that are searched for its values."""


class Fairness:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._served, self._metadata = facts, facts.served, facts.metadata
        described = [tool.description for tool in facts.readings.key.plain.procedure.tools]
        texts = [*facts.readings.rules.texts.values(), *described, self._served.code]
        self._documents = [text.casefold() for text in texts]
        named = itertools.chain(*facts.uses.values.values())
        self._constants = {to_text(one).casefold() for _, one in named}
        self.hidden = sorted({column for table, column in facts.read if not table} - self._served.columns)
        """Facts that agents get in some other form."""
        self.bound: Mapping[Role, Role] = {}
        self.objects = self._metadata.conversation and self._metadata.conversation.objects
        self.why_left, self._texts = cache(self._why), cache(self._read_texts)
        self._is_documented = cache(self._in_documents)
        self._why_column = cache(self._why_whole_column)

    def _why(self, source: Source, cell: Cell) -> str | None:
        """Words that follow the column's name; None if the cell may change."""
        value, cells = source[cell], self._facts.cells[source]
        if why := self._why_column(cell.role):
            return why
        if cell not in cells.get(cell.role, ()):
            return "is in too many of a case's rows"
        sought = source.keys - self._constants
        if any(to_text(one).casefold() in sought for one in (value if isinstance(value, list) else [value])):
            return "is a key"
        if cell.table and self._is_documented(cell.row, to_text(value)):
            return "is in a row that the documents name"
        has_picture = any(PICTURE.search(text) for _, text in self._raw_texts(source))
        if has_picture and not self.hidden:
            return "may be in a picture"
        has_other_source = has_picture or self._served.replies or self._served.code or self._texts(source)
        if self.hidden and not has_other_source:
            return f"may be what {self.hidden[0]}, which is not served, follows from"
        if cell.role == ("", self.objects):
            return self._why_objection(source, cell)
        if self._is_refusal_in_words(source, cell):
            return f"may be the no that {self.objects} puts in words"
        if self._is_implied(source, cell):
            return "may be implied by the words of the request"
        return "is repeated in a text" if self._is_repeated(source, cell) else None

    def _why_whole_column(self, role: Role) -> str | None:
        (table, column), facts = role, self._facts
        schema, values = facts.schemas.get(table), facts.values(role)
        tools = [tool for tool in self._metadata.table_tools.values() if tool.target == table]
        listed_by = [] if any(tool.get for tool in tools) else [name for tool in tools for name in tool.by]
        if not (table in self._served.tables if table else column in self._served.columns):
            return "is not served as it stands"
        if facts.is_key(column) or column in listed_by:
            return "is a key"
        if other := self.bound.get(role):
            return f"goes with {other[1]} in every case; type one where it does not, or assume the formula"
        if schema and not schema.keys:
            return "is in a table that has no key"
        if schema and values.is_scale and self._is_listed(role):
            return "is listed in the documents"
        if (schema.columns[column].type if schema else self._metadata.column_types.get(column)) == "file":
            return "is a file"
        if self.hidden and column in self._served.worked_on:
            return f"is used by tools.py, from which {self.hidden[0]} may come"
        if self.hidden and self._is_unread_reply(role):
            return f"is a reply, from which {self.hidden[0]} may come"
        talk = self._metadata.conversation
        is_line = talk and role == ("", talk.opens)
        is_long = not values.is_scale and any(map(self._is_prose, values.choices))
        is_free = values.is_nested or is_long or is_line or (schema and schema.columns[column].free_text)
        return "is free text" if is_free and role != ("", self.objects) else None

    def _is_unread_reply(self, role: Role) -> bool:
        """It is in words, and rules ask at most whether there is one."""
        facts, (table, column) = self._facts, role
        if table or column not in self._served.replies - {self.objects}:
            return False
        others = {other for one, other in facts.uses.opposed if one == name_form(column)} - {"blank"}
        texts = (one for one in map(as_value, facts.values(role).choices) if isinstance(one, str))
        has_words = any(word.isalpha() for text in texts for word in re.findall(r"[\w@-]+", text))
        return has_words and not others and not any(facts.named(role))

    def _why_objection(self, source: Source, cell: Cell) -> str | None:
        """A second thought may be left out, unless other cells hold what it says with no `assume`."""
        if name_form(cell.column) in self._facts.uses.assumed:
            return None
        others = (Cell("", "", column) for column in self._served.replies - {cell.column})
        line = [Text(to_text(source[cell]))]
        tied = self.hidden or any(_mentions(line, source[other]) for other in others)
        return "may be what other cells hold, and no assume ties them" if tied else None

    def _is_refusal_in_words(self, source: Source, cell: Cell) -> bool:
        talk = self._metadata.conversation
        if not (talk and talk.objects and cell.role == ("", talk.agrees)):
            return False
        return truth(source[Cell("", "", talk.objects)]) and not truth(source[cell])

    def _is_prose(self, value: Value) -> bool:
        is_long = isinstance(value, str) and len(_spaced(value).split()) > _MOST_WORDS
        return is_long and to_text(value).casefold() not in self._constants

    def _in_documents(self, key: str, value: str) -> bool:
        """Such a row may be a copy of the SOP's own table. Any text has small numbers."""
        sought = [*key.split(", "), *[value] * key.isdigit()]
        return any(all(_names(text, one) for one in sought) for text in self._documents)

    def _is_listed(self, role: Role) -> bool:
        """Whether most rows' figures are in the documents, each on a line with what tells its row apart."""
        table, column = role
        rows = self._facts.some_rows(table)
        if not 1 < len(rows) <= _MOST_LISTED:
            return False
        for other in self._facts.schemas[table].columns:
            figures = {to_text(row[other]): row[column] for row in rows if row[other] != row[column]}
            listed = (_mentions(self._lines_naming(name), figure) for name, figure in figures.items())
            if len(figures) == len(rows) and 2 * sum(listed) > len(rows):
                return True
        return False

    def _lines_naming(self, name: str) -> list[Text]:
        lines = (line for text in self._documents if _names(text, name) for line in text.splitlines())
        return [Text(line) for line in lines if _names(line, name)]

    def _raw_texts(self, source: Source) -> list[tuple[Cell, str]]:
        cells = (cell for found in self._facts.cells[source].values() for cell in found)
        served = {cell: source[cell] for cell in cells if cell.table or cell.column not in self.hidden}
        filled = (cell for cell, one in served.items() if one is not None)
        return [(cell, to_text(served[cell])) for cell in filled if measure(as_value(served[cell])) is None]

    def _read_texts(self, source: Source) -> list[tuple[Cell | None, Text]]:
        names = self._facts.names(source)
        about = [(None, text) for text in self._documents if any(name in text for name in names)]
        texts = [*((cell, text) for cell, text in self._raw_texts(source) if " " in _spaced(text)), *about]
        texts += [(None, reply) for reply in self._replies_by_item(source)]
        return [(cell, Text(text[:_MOST_TEXT])) for cell, text in texts]

    def _replies_by_item(self, source: Source) -> Iterator[str]:
        tools, items = self._facts.readings.key.plain.tools, [*source.keys, *(key for _, key in source.rows)]
        for name, person in self._metadata.people.items():
            for topic, item in itertools.product(person.topics if person.table else (), items):
                result = tools[f"ask_{name}"].run(Attempt("", source.task), {"topic": topic, "item": item})
                yield from {str(result.value["reply"])} - {DOES_NOT_KNOW}

    def _is_implied(self, source: Source, cell: Cell) -> bool:
        """A request may give a choice of its own in other words, as "it came broken" gives "faulty"."""
        talk = self._metadata.conversation
        asker = [talk.opens, *self._metadata.people[talk.customer].columns] if talk else []
        own = [Cell("", "", one) for one in (*source.task.input, *asker) if one in source.task.row]
        has_opening = talk is not None and " " in _spaced(to_text(source[Cell("", "", talk.opens)]))
        is_asked = cell in own and (has_opening or any(self._is_prose(source[one]) for one in own))
        return is_asked and isinstance(as_value(source[cell]), str) and self._is_choice(cell)

    def _is_choice(self, cell: Cell) -> bool:
        facts = self._facts
        return not facts.values(cell.role).is_scale and name_form(cell.column) in facts.uses.values

    def _is_repeated(self, source: Source, cell: Cell) -> bool:
        """A choice is if a text names any of its column's; yes, no or blank if it names the column."""
        texts = [text for other, text in self._texts(source) if other is None or other.role != cell.role]
        value, values = as_value(source[cell]), self._facts.values(cell.role)
        if value is None or isinstance(value, bool):
            return _mentions(texts, re.sub("[_-]", " ", cell.column))
        others = values.choices if self._is_choice(cell) else ()
        return any(_mentions(texts, one) for one in [value, *others])

    def mentions(self, source: Source, value: Value) -> bool:
        return _mentions([text for _, text in self._texts(source)], value)


def _spaced(text: str) -> str:
    """Two characters of a script without spaces count as a word."""
    return re.sub(f"[{_UNSPACED}]{{2}}(?=.)", r"\g<0> ", text)


def _names(text: str, name: str) -> bool:
    words = re.escape(name.casefold()).replace("_", "[_ ]")
    return bool(re.search(rf"(?<!{_LETTER}|-){words}(?:e?s)?(?!{_LETTER}|-)", text))


def _mentions(texts: list[Text], value: Value) -> bool:
    """Words count by their stems, so that "damage" speaks of "damaged"."""
    value = as_value(value)
    if isinstance(value, list):
        return any(_mentions(texts, item) for item in value)
    if isinstance(value, str):
        words = re.findall(r"[^\W_]+", value.casefold())
        stems = [word[:_STEM] for word in words if len(word) > 3]
        stems = stems or [f"{word}(?!{_LETTER})" for word in words[-1:]]
        return any(re.search(f"(?<!{_LETTER}){stem}", text.folded) for stem in stems for text in texts)
    if isinstance(value, datetime.date):
        return any((value.month, value.day) in one.tokens or _WHEN.search(one.folded) for one in texts)
    if measure(value) is None:
        return False
    token = to_text(value) if isinstance(value, datetime.timedelta) else abs(exact(to_json(value)))
    return any(token in text.tokens for text in texts)
