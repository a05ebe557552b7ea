"""What an audit reports. The field names are the keys of `check --format json`."""

from collections.abc import Sequence
from enum import StrEnum

from pydantic import Field, computed_field

from sop_bundles.cases.coverage import Coverage
from sop_bundles.files.problems import BundleWarning
from sop_mcp.records import Origin, Record


class Kind(StrEnum):
    LEAK = "leak"
    ANSWER_TOOL = "answer_tool"
    NONDETERMINISTIC = "nondeterministic"
    STUB = "stub"
    UNIMPLEMENTED = "unimplemented"
    TOOL_ERROR = "tool_error"
    CONTRADICTION = "contradiction"
    SCHEMA_MISMATCH = "schema_mismatch"
    LABEL_CONFLICT = "label_conflict"
    LABEL_NOT_IN_SOP = "label_not_in_sop"
    REFERENCE_MISMATCH = "reference_mismatch"
    EXPECTED_ACTION = "expected_action"
    ASSUMPTION = "assumption"
    IMBALANCE = "imbalance"
    DUPLICATE = "duplicate"
    CLIENT_COMPATIBILITY = "client_compatibility"


class Severity(StrEnum):
    ERROR = "error"
    """Scores on this bundle would mislead."""
    WARNING = "warning"
    """Worth a look, and perhaps intended."""


class Flaw(Record):
    """One fault of a bundle."""

    kind: Kind
    severity: Severity = Severity.WARNING
    message: str
    evidence: str
    """What was seen."""
    remedy: str
    tool: str | None = None
    column: str | None = None
    tasks: tuple[str, ...] = ()
    """The ids of the tasks concerned, where it is not the bundle as a whole."""


class Audit(Record):
    """The result of auditing one bundle."""

    origin: Origin
    tasks: int
    tasks_run: int
    """On how many of the tasks the tools and the reference program were run."""
    small_sample: bool = False
    """Whether those were so few that what chance could explain is not reported."""
    do_nothing_tsr: float | None = None
    """The score for changing nothing and giving the constant answer; None without expected actions."""
    findings: tuple[Flaw, ...]
    """Errors first."""
    warnings: tuple[BundleWarning, ...] = ()
    """What loading had to say, such as how an unclear column is compared."""
    unexercised: dict[str, str]
    """Tools that never gave a result, so that nothing is known of their results, each with the reason."""

    coverage: Coverage | None = None
    """None without rules."""
    unsearched: int = 0
    """How many of its uncaught misreadings are listed only because the work reached its bound."""
    left_alone: dict[str, str] = Field(default_factory=dict)
    """By column on which the uncaught rest, why made cases do not change it."""
    unquoted: dict[str, list[str]] = Field(default_factory=dict)
    """By file, the passages that state a duty or a figure and that no rule quotes."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def loading_warnings(self) -> tuple[str, ...]:
        """The same, as sentences."""
        return tuple(map(str, self.warnings))

    @property
    def errors(self) -> tuple[Flaw, ...]:
        return tuple(finding for finding in self.findings if finding.severity is Severity.ERROR)


def error_if(condition: bool) -> Severity:
    return Severity.ERROR if condition else Severity.WARNING


def some(items: Sequence[str], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def short(text: str, most: int = 200) -> str:
    """The text on one line, cut to length."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[:most]}..."
