"""What has been read from a bundle's folder, before it is built.

Overlays, documents and tables are each a function from parts to parts.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Bundle, EpisodeLimits, Reference
from sop_bundles.declarations.metadata import Metadata
from sop_bundles.discovery import BundleSource
from sop_bundles.files.pictures import Pictures
from sop_bundles.files.sheets.table_file import Table
from sop_bundles.loader.tasks import NO_CASES, Cases
from sop_mcp.records import Origin, PlanOptions, ToolSpec


@dataclass(frozen=True, kw_only=True)
class Parts:
    source: BundleSource
    options: PlanOptions
    tool_timeout: float
    origin: Origin
    metadata: Metadata
    raw_metadata: Mapping[str, Any] | None = None
    """As written; None if it could not be read."""
    tasks_file: Path | None = None
    """The CSV file or workbook of the tasks; None if they are generated."""
    tasks_sheet: str | None = None
    table: Table | None = None
    """The tasks as text, until they have been typed."""
    cases: Cases = NO_CASES
    sample: Sequence[Mapping[str, Any]] = ()
    """The rows from which undeclared parts of the decision fields are inferred."""
    sop_path: Path | None = None
    text: str = ""
    """The SOP. It is empty until the reader of documents has run, if the file is not plain text."""
    made: Mapping[str, str | bytes] | None = None
    """The files that `make_documents` gave, by name."""
    pictures: Pictures = field(default_factory=Pictures)
    limits: EpisodeLimits = field(default_factory=EpisodeLimits)
    tools: Sequence[ToolSpec] = ()
    repair_tools: Callable[[list[ToolSpec]], list[ToolSpec]] = list
    audited: bool = False
    """Whether our tests have checked the tools' schemas, which is too slow to repeat at each start."""
    functions: Mapping[str, Callable[..., Any]] | None = None
    """Tools of ours, which run in this process. None leaves the tools to the folder's `tools.py`."""
    implemented: frozenset[str] = frozenset()
    """The tools that need no function."""
    unhashed_tools: frozenset[str] = frozenset()
    """Tools that are left out of the procedure's hash, because they only repeat what is in it."""
    missing_tools_remedy: str | None = None
    """What to do if there is no `tools.py`; None where that only deserves a warning."""
    reference: Reference | None = None
    withheld: frozenset[str] = frozenset()
    """Columns that are never input, besides the outputs and tags."""
    served: Mapping[str, Any] = field(default_factory=dict)
    """Digests or JSON, by name, of other things that agents see. They go into `Plan.files_hash`."""
    finish: tuple[Callable[[Bundle], Bundle], ...] = ()
    """Applied in turn to the built bundle, before any ablation."""
    warnings: tuple[str, ...] = ()

    @property
    def generated(self) -> bool:
        return (self.source.path / "cases.py").is_file()

    def with_tools(self, specs: Iterable[ToolSpec]) -> "Parts":
        """Add tools that need no function. Where `toolspecs.json` describes one, its entry is kept."""
        added = {spec.name: spec for spec in specs}
        described = {tool.name for tool in self.tools} - self.implemented
        tools = [
            tool.model_copy(update={"writes": added[tool.name].writes}) if tool.name in added else tool
            for tool in self.tools
        ]
        tools += [spec for name, spec in added.items() if name not in described]
        return replace(self, tools=tools, implemented=self.implemented.union(added))

    def with_warnings(self, *warnings: str) -> "Parts":
        return replace(self, warnings=(*self.warnings, *warnings))
