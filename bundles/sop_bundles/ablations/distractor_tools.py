"""Makes tools that no task needs, in the style of a bundle's own."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from sop_bundles.ablations._shared import Vocabulary, draw, shuffled, words
from sop_bundles.ablations.distractor_words import DOMAINS, SYNONYMS, TWISTS
from sop_bundles.bundle import Bundle
from sop_mcp.records import START_TOOL, SUBMIT_TOOL, ToolSpec

_T = TypeVar("_T")
_LONGEST_NAME = 64
_KEY_WORDS = {"id", "ref", "reference", "number"}
_STYLES: dict[str, Callable[[Sequence[str]], str]] = {
    "snake": "_".join,
    "kebab": "-".join,
    "camel": lambda parts: parts[0] + "".join(map(str.capitalize, parts[1:])),
    "pascal": lambda parts: "".join(map(str.capitalize, parts)),
}


class Decoy(NamedTuple):
    spec: ToolSpec
    fields: Sequence[str]
    """Of its result."""


def decoys(bundle: Bundle, needed: Sequence[ToolSpec]) -> Iterator[Decoy]:
    """Near-duplicates and neighbours in turn. A longer list begins with the shorter one."""
    maker = _Maker(bundle, needed)
    neighbours = list(maker.neighbours())
    pairs = itertools.zip_longest(maker.twins(needed), neighbours)
    candidates = itertools.chain(*pairs, maker.twins([one.spec for one in neighbours]))
    own = [START_TOOL, SUBMIT_TOOL, *(tool.name for tool in bundle.procedure.tools)]
    taken = {"".join(words(name)) for name in own}
    graded = {field.name for field in bundle.procedure.fields}
    for decoy in filter(None, candidates):
        name = decoy.spec.name
        form = "".join(words(name))
        # The SOP may name a tool that the bundle lacks, and an agent would be right to call it.
        named = name.casefold() in bundle.procedure.text.casefold()
        if form not in taken and not named and len(name) <= _LONGEST_NAME and graded.isdisjoint(decoy.fields):
            taken.add(form)
            yield decoy


def _style(name: str) -> str:
    if "_" in name or name.islower():
        return "kebab" if "-" in name else "snake"
    return "pascal" if name[0].isupper() else "camel"


class _Maker:
    def __init__(self, bundle: Bundle, needed: Sequence[ToolSpec]) -> None:
        self._seed = bundle.options.seed
        self._vocabulary = Vocabulary(bundle)
        self._needed = needed
        self._schemas = _keyed_schemas(needed)

    def _usual(self, pattern: str) -> bool:
        """Whether most of the bundle's descriptions have this."""
        found = sum(re.search(pattern, tool.description) is not None for tool in self._needed)
        return 2 * found >= len(self._needed)

    def _pick(self, choices: Sequence[_T], *keys: str) -> _T:
        return choices[draw(self._seed, *keys) % len(choices)]

    def _description(self, lead: str, fields: Sequence[str]) -> str:
        if self._usual(r"\bReturns\b"):
            *most, last = [f"`{field}`" for field in fields] if self._usual("`") else fields
            return f"{lead} Returns {', '.join(most)} and {last}."
        return lead if self._usual(r"\.\s*$") else lead.removesuffix(".")

    def twins(self, tools: Sequence[ToolSpec]) -> Iterator[Decoy]:
        """One for each tool, then a second for each, and so on."""
        by_name = {tool.name: tool for tool in tools}
        order = shuffled(by_name, self._seed, "twins")
        for turn, name in itertools.product(range(len(TWISTS)), order):
            tool, suffix = by_name[name], shuffled(TWISTS, self._seed, name)[turn]
            verb, *rest = words(name) or ["call"]
            group = next((group for group in SYNONYMS if verb in group and rest), ())
            verbs = shuffled((other for other in group if other != verb), self._seed, name)
            parts = [verbs[turn], *rest] if turn < len(verbs) else [verb, *rest, suffix]
            # The original's first sentence, without what it says that it returns.
            lead = re.split(r"(?<=[.!?])\s|\n", tool.description.strip())[0].rstrip(".")
            lead = lead or " ".join([verb, *rest]).capitalize()
            sentence, fields = TWISTS[suffix]
            description = self._description(f"{lead}. {sentence}", fields.split())
            spec = tool.model_copy(update={"name": _STYLES[_style(name)](parts), "description": description})
            yield Decoy(spec, fields.split())

    def neighbours(self) -> Iterator[Decoy]:
        """From the nearest domain first, but for topics that the bundle itself speaks of."""
        count = self._vocabulary.count
        styles = [_style(tool.name) for tool in self._needed] or ["snake"]
        writes = False if any(tool.writes is False for tool in self._needed) else None
        ending = "s" if self._usual(r"^\w+s\b") else ""
        for domain in sorted(DOMAINS, key=lambda signs: -sum(count(sign) ** 0.5 for sign in signs.split())):
            for topic in shuffled(DOMAINS[domain], self._seed):
                fields = DOMAINS[domain][topic].split()
                if count(topic) or any(map(count, fields)):
                    continue
                schema = self._pick(self._schemas, topic, "schema")
                verb = self._pick(("get", "get", "fetch", "list", "check"), topic, "verb")
                name = _STYLES[self._pick(styles, topic, "style")]([verb, *topic.split()])
                opening = self._pick(("Read", "Open", "Get", "Retrieve", "Show"), topic, "opening")
                link = self._pick(("linked to", "on file for", "recorded against", "for"), topic, "link")
                subject = [word for word in words(schema["required"][0]) if word not in _KEY_WORDS]
                lead = f"{opening}{ending} the {topic} {link} this {' '.join(subject) or 'case'}."
                description = self._description(lead, fields)
                spec = ToolSpec(name=name, description=description, input_schema=schema, writes=writes)
                yield Decoy(spec, fields)


def _keyed_schemas(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    """Schemas of one argument each, taken from the bundle's tools, so that an agent has a value for it."""
    found: dict[str, dict[str, Any]] = {}
    uses: Counter[str] = Counter()
    for tool in tools:
        schema = tool.input_schema
        for name, argument in list(schema.get("properties", {}).items())[:1]:
            plain = isinstance(argument, dict) and argument.keys().isdisjoint({"enum", "$ref"})
            if plain and argument.get("type") in ("string", "integer"):
                closed = (
                    {"additionalProperties": False} if schema.get("additionalProperties") is False else {}
                )
                found.setdefault(
                    name, {"type": "object", "properties": {name: argument}, "required": [name], **closed}
                )
                uses[name] += 1
    keys = [name for name in uses.elements() if _KEY_WORDS.intersection(words(name))]
    reference = {"reference": {"type": "string", "description": "The reference of the case."}}
    fallback = {"type": "object", "properties": reference, "required": ["reference"]}
    return [found[name] for name in keys or found] or [fallback]
