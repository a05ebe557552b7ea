"""Changes a file at random. JSON and XML mostly stay well formed, so that a change gets past their syntax."""

import copy
import json
import re

from lxml import etree

NUMBERS = (
    "0",
    "1",
    "2",
    "-1",
    "00",
    "0.5",
    "1e999",
    "1e-999",
    "63",
    "1001",
    "2147483648",
    "9" * 20,
    "9" * 5000,
)
PIECES = (
    *"\0\t\n\r !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~€\xa0\xad²٣İßﬁ判\u0301\u200b\u202e\u2028\ufeff\U0001f600",
    *(
        "",
        "\n\n",
        "..",
        "N/A",
        "nan",
        "inf",
        "true",
        "null",
        "1,000",
        "1.000,5",
        "(5)",
        "15%",
        "$4.50",
        "\\ud800",
    ),
    *("2026-07-11", "0000-00-00", "9999-12-31", "31/02/26", "1 July 2026", "24:00", "[]", "{}", "x" * 300),
    *NUMBERS,
)
VALUES = (
    *(None, True, False, 0, 1, 2, -1, 0.5, 2**63, 10**400, 1e308, 5e-324, float("nan"), float("inf")),
    *("", "\ud800", "x" * 5000, [], [[]], [None], ["a", 1], [{}], {}, {"": None}),
)
_TOKEN = re.compile(r"[0-9]+|[^\W0-9]+|.", re.DOTALL)
_LONGEST = 60_000


def mutated(parser, files, rng):
    """A copy of an input, with one file changed."""
    name = rng.choice(parser.varied_names(files))
    mutator, data = _Mutator(rng, parser.words), files[name]
    for _ in range(rng.choice((1, 1, 1, 1, 2, 3))):
        changed = mutator.file(name, data)
        data = changed if len(changed) <= max(_LONGEST, len(data)) else data
    return files | {name: data}


class _Mutator:
    def __init__(self, rng, words):
        self.rng, self.words = rng, words

    def file(self, name, data):
        kind = self.rng.random()
        if kind < 0.04:
            start = self.rng.randint(0, len(data))
            return data[:start] + self.rng.randbytes(self.rng.randrange(4)) + data[start + self.span() :]
        try:
            if kind < 0.9 and name.endswith((".json", ".jsonl")):
                lines = data.splitlines() if name.endswith("l") else [data]
                return "\n".join(map(json.dumps, self.json(list(map(json.loads, lines))))).encode() + b"\n"
            if kind < 0.9 and name.endswith((".xml", ".rels")):
                return etree.tostring(self.xml(etree.fromstring(data)))
        except (ValueError, IndexError, RecursionError, etree.XMLSyntaxError):
            pass  # it is no longer well formed, or XML does not allow the change
        return self.text(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")

    def span(self):
        return self.rng.choice((0, 1, 1, 2, 3, 8, 40))

    def piece(self):
        return self.rng.choice(self.rng.choice((PIECES, self.words)))

    def text(self, text):
        rng = self.rng
        tokens = (text.splitlines(keepends=True) if rng.random() < 0.15 else _TOKEN.findall(text)) or [""]
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        copied = tokens[other : other + self.span()]
        match rng.randrange(8):
            case 0:
                del tokens[at : at + self.span()]
            case 1:
                tokens[at : at + self.span()] = copied
            case 2:
                tokens[at:at] = copied * rng.choice((1, 1, 1, 2, 3, 30, 3000))
            case 3:
                tokens.insert(at + rng.randrange(2), self.piece())
            case 4 | 5 if numbers := [n for n, token in enumerate(tokens) if token.isdigit()]:
                tokens[rng.choice(numbers)] = rng.choice((rng.choice(NUMBERS), str(rng.randrange(800))))
            case 6:
                tokens = [self.piece() if rng.random() < 0.1 else token for token in tokens[:12]] + tokens[
                    12:
                ]
            case _:  # every such word at once, as a tag and its end, or a key and what refers to it
                old, new, everywhere = tokens[at], self.piece(), rng.random() < 0.4
                tokens = [new if n == at or (everywhere and t == old) else t for n, t in enumerate(tokens)]
        return "".join(tokens)

    def json(self, values):
        rng, places = self.rng, list(_places(values))
        (holder, key), (other, other_key) = rng.choice(places), rng.choice(places)
        value = rng.choice((rng.choice(VALUES), self.piece(), other[other_key], other_key, [holder[key]]))
        match rng.randrange(7):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, list):
                holder.insert(key, copy.deepcopy(rng.choice(holder)))
            case 1 | 2 if isinstance(holder, dict):
                holder[rng.choice((self.piece(), str(other_key)))] = copy.deepcopy(value)
            case 3 if isinstance(holder, dict):
                holder[rng.choice((self.piece(), self.text(key)))] = holder.pop(key)
            case 4 | 5 if isinstance(holder[key], str):
                holder[key] = self.text(holder[key])
            case _:
                holder[key] = copy.deepcopy(value)
        return values

    def xml(self, root):
        rng, elements = self.rng, list(root.iter("{*}*"))
        one, other = rng.choice(elements[1:]), rng.choice(elements)
        name = etree.QName(etree.QName(one).namespace, rng.choice([w for w in self.words if w.isalpha()]))
        match rng.randrange(8):
            case 0:
                one.getparent().remove(one)
            case 1:
                other.insert(rng.randint(0, len(other)), copy.deepcopy(one))
            case 2:
                one.addnext(copy.deepcopy(one))
            case 3:
                one.tag = name
            case 4:
                etree.SubElement(one, name, other.attrib)
            case 5 if texts := [each for each in elements if each.text]:
                chosen = rng.choice(texts)
                chosen.text = self.text(chosen.text)
            case _:
                owner, key = rng.choice([(each, key) for each in elements for key in each.attrib])
                value = owner.attrib.pop(key)
                if rng.random() < 0.9:
                    owner.set(key, rng.choice((self.text(value), self.piece())))
        return root


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])
