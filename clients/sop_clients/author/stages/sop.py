"""Stage 2, the refined SOP, with its questions to the author and its diff against the author's text."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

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
        answered = "".join(f"\n- {question} {answer}" for question, answer in self.questions if answer)
        return self.body + (f"\n\n## Clarifications\n{answered}\n" if answered else "\n")


def read_draft(text: str) -> str:
    if len(text.split()) < _LEAST_WORDS and len(text) < 5 * _LEAST_WORDS:
        raise InvalidStageError(f"It is too short to be a procedure: under {_LEAST_WORDS} words.")
    return text


def read_refinement(text: str, schema: Schema) -> Refinement:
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
    refinement = Refinement(read_draft(body.strip()), tuple(zip(entries[::2], entries[1::2], strict=True)))
    refuse(
        f"It never says when {outcome.name} is {value!r}. Name each outcome as the schema spells it."
        for outcome in schema.outcomes
        for value in outcome.values
        if not mentions(refinement.served, value)
    )
    return refinement


def liberties(refinement: Refinement, source: str, schema: Schema) -> Iterator[str]:
    """Signs that a writer has filled a gap or dropped a rule. The author's own edits may do either."""
    for question, answer in refinement.questions:
        if answer:
            yield f"Leave the answer to {question[:60]!r} blank: only the author may give it."
    labels = " ".join(value for outcome in schema.outcomes for value in outcome.values)
    for number in sorted(_figures(refinement.body) - _any_numbers(f"{source} {labels}")):
        yield f"The number {number:f} is not in the author's text. Take it out, and ask a question instead."
    asked = " ".join(question for question, _ in refinement.questions)
    for number in sorted(_figures(source) - _any_numbers(f"{refinement.body} {asked}")):
        yield f"The author's number {number:f} is gone. Keep it, or ask a question about it."


def _numbers(text: str) -> set[Decimal]:
    plain = (re.sub(r",(?=[0-9]{3}(?![0-9]))", "", found) for found in _NUMBER.findall(text))
    return {Decimal(number.replace(",", ".")).normalize() for number in plain}


def _figures(text: str) -> set[Decimal]:
    """The numbers that do not just number a step or refer to one."""
    return _numbers(_NUMBERING.sub(" ", text))


def _any_numbers(text: str) -> set[Decimal]:
    spelt = {Decimal(number) for number, word in enumerate(_SPELT.split()) if mentions(text, word)}
    return _figures(text) | spelt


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
