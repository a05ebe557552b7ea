"""Stage 2, the refined SOP, with its questions to the author and its diff against the author's text."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from sop_bundles.files.pictures import NAME
from sop_clients.author.stages.parsing import InvalidStageError, refuse
from sop_clients.author.stages.schema import Schema, mentions

HEADING = "## Questions for the author"
_FORM = 'Write each question as a line "Q1: ...", followed by a line "A1:". With no question, write "None."'
_LEAST_WORDS = 20
_NUMBER = re.compile(r"(?<![0-9.,])[0-9]+(?:,[0-9]{3}(?![0-9]))*(?:[.,][0-9]+)?")
_STEP = r"[0-9]+(?:\.[0-9]+)*"
_NUMBERING = re.compile(
    rf"""^[ \t>*_-]*(?:\#+[ ]*{_STEP}\.? | {_STEP}[.)] | {_STEP}(?=[*_]*[ \t]+[A-Z][a-z]))(?=[*_]*\s)
    | (?i:\b(?:step|section|rule|clause|page)s?)[ ]{_STEP}(?:(?:,|[ ](?:and|or|to|of))[ ]{_STEP})*""",
    re.MULTILINE | re.VERBOSE,
)
# Three capitals before a number are taken for a currency, as in USD50.
_WORD = re.compile(r"(?<![A-Za-z])(?![A-Z]{3}[0-9])[A-Za-z][A-Za-z0-9_]*")
_EXCERPT = 30
_CLARIFICATIONS = (
    "## Clarifications\n\n"
    "These answers are part of the procedure. Where one differs from the text above, the answer prevails."
)
_SPELT = "zero one two three four five six seven eight nine ten eleven twelve"


@dataclass(frozen=True)
class Refinement:
    body: str
    questions: tuple[tuple[str, str], ...]
    """Each with its answer, which is empty until the author gives one."""

    @property
    def open_questions(self) -> list[str]:
        return [question for question, answer in self.questions if not answer]

    @property
    def served(self) -> str:
        """The text that agents get: the author's answers are part of it, and open questions are not."""
        answered = [
            f"**Question:** {question}\n\n**Answer:** {answer}"
            for question, answer in self.questions
            if answer
        ]
        return "\n\n".join([self.body, _CLARIFICATIONS, *answered] if answered else [self.body]) + "\n"


def read_draft(text: str) -> str:
    if len(text.split()) < _LEAST_WORDS and len(text) < 5 * _LEAST_WORDS:
        raise InvalidStageError(f"It is too short to be a procedure: under {_LEAST_WORDS} words.")
    return text


def split_refinement(text: str) -> Refinement:
    """The procedure and its questions, whether or not they fit the schema."""
    body, heading, tail = text.rpartition(HEADING)
    if not heading:
        raise InvalidStageError(f'It must end with a section headed "{HEADING}". {_FORM}')
    lead, *rest = re.split(r"^([QA])[0-9]+:", tail, flags=re.MULTILINE)
    marks, entries = "".join(rest[::2]), [" ".join(entry.split()) for entry in rest[1::2]]
    if (
        lead.strip() not in ("", "None", "None.")
        or marks != "QA" * (len(marks) // 2)
        or not all(entries[::2])
    ):
        raise InvalidStageError(f'The section "{HEADING}" is malformed. {_FORM}')
    return Refinement(read_draft(body.strip()), tuple(zip(entries[::2], entries[1::2], strict=True)))


def read_refinement(text: str, schema: Schema, documents: Iterable[str] = ()) -> Refinement:
    refinement = split_refinement(text)
    everything = "\n".join([refinement.served, *documents])
    refuse(
        f"It never says when {outcome.name} is {value!r}. Name each outcome as the schema spells it."
        for outcome in schema.outcomes
        for value in outcome.values
        if not mentions(everything, value)
    )
    return refinement


def liberties(refinement: Refinement, source: str, schema: Schema) -> Iterator[str]:
    """Signs that a writer has filled a gap or dropped a rule. The author's own edits may do either."""
    for question, answer in refinement.questions:
        if answer:
            yield f"Leave the answer to {question[:60]!r} blank: only the author may give it."
    for name in sorted(set(NAME.findall(source)) ^ set(NAME.findall(refinement.body))):
        yield f"The picture {name} is in only one of the two texts. Keep the author's pictures as they stand."
    labels = " ".join(value for outcome in schema.outcomes for value in outcome.values)
    for number, place in _figures_not_in(refinement.body, f"{source} {labels}"):
        yield (
            f"The number {number:f} is not in the author's text ({place}). "
            "Take it out, and ask a question instead."
        )
    asked = " ".join(question for question, _ in refinement.questions)
    for number, place in _figures_not_in(source, f"{refinement.body} {asked}"):
        yield (
            f"The author's number {number:f} is gone (in the author's text, {place}). "
            "Keep it, or ask a question about it."
        )


def _figures_not_in(text: str, other: str) -> Iterator[tuple[Decimal, str]]:
    """Each figure of `text` that `other` has neither in digits nor in words, and where it first stands."""
    spelt = {Decimal(number) for number, word in enumerate(_SPELT.split()) if mentions(other, word)}
    known = _figures(other).keys() | spelt
    return ((number, _place(text, start)) for number, start in _figures(text).items() if number not in known)


def _figures(text: str) -> dict[Decimal, int]:
    """Each number with its first offset. A step's number and digits in a word (m3, tier_2) do not count."""
    for pattern in (NAME, _NUMBERING, _WORD):
        text = pattern.sub(lambda found: " " * len(found[0]), text)
    figures: dict[Decimal, int] = {}
    for found in _NUMBER.finditer(text):
        plain = re.sub(r",(?=[0-9]{3}(?![0-9]))", "", found[0]).replace(",", ".")
        figures.setdefault(Decimal(plain).normalize(), found.start())
    return figures


def _place(text: str, offset: int) -> str:
    before, after = text[:offset].split("\n"), text[offset:].partition("\n")[0]
    excerpt = (before[-1][-_EXCERPT:] + after[:_EXCERPT]).strip()
    return f"line {len(before)}: {excerpt!r}"


def diff(source: str, refinement: Refinement) -> str:
    """A unified diff by sentence, so that a paragraph that is only wrapped anew shows no change."""
    lines = difflib.unified_diff(
        _sentences(source), _sentences(refinement.served), "the author's text", "refined", n=1, lineterm=""
    )
    return "\n".join(lines) + "\n"


def _sentences(text: str) -> list[str]:
    blocks = re.split(r"\n\s*\n|\n(?=\s*(?:[#|*-]|[0-9]+(?:\.[0-9]+)*[.)]?\s+[A-Z]))", text)
    sentences = (re.split(r"(?<=[^0-9][.!?]) (?=[A-Z])", " ".join(block.split())) for block in blocks)
    return [sentence for block in sentences for sentence in block if sentence]
