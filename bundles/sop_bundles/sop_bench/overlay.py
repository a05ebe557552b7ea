"""What an overlay is: our repairs to one SOP-Bench folder, without any of that folder's content."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sop_bundles.bundle import CallTool
from sop_bundles.sop_bench.row_tools import Row, RowTool, no_data
from sop_mcp.records import PlanOptions, ToolSpec

AUDITED_COMMIT = "2fdce4c"
_AUDITED_FILES = ("sop.txt", "toolspecs.json", "test_set_with_outputs.csv")
_PROVENANCE = "Text, tasks and labels: SOP-Bench (Amazon), CC BY-NC 4.0. Repairs: model-written."


def file_digest(path: Path) -> str:
    """Tells versions of a file apart. Line ends do not count, since git may change them on checkout."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


class Facts(dict[str, Any]):
    """What a reference program knows. It starts as the task's input, and supplies the tools' arguments."""

    def __init__(self, task_input: Row, call: CallTool, tools: Mapping[str, RowTool]) -> None:
        super().__init__(task_input)
        self._call, self._tools = call, tools

    def ask(self, tool: str, more: str = "") -> Any:
        """A tool's result for the arguments that it requires, and `more`."""
        required = self._tools[tool].arguments if self._tools else []
        return self._call(tool, **{name: self[name] for name in (*required, *more.split())})

    def learn(self, tools: str) -> None:
        """Ask each tool in turn, and keep the fields of its result."""
        for tool in tools.split():
            self.update(self.ask(tool))


@dataclass(frozen=True, kw_only=True)
class Overlay:
    """Fair inputs, tools, decision fields and a reference program. It changes no label.

    Names are separated by spaces. The fields from `description` to `forbidden` are those of metadata.json.
    """

    known_by: str
    """Columns that tell SOP-Bench's folder from a user's own of the same name."""
    digests: str
    """The `file_digest` of each of _AUDITED_FILES, at the commit that the overlay was written against."""
    description: str
    input_columns: str
    column_types: Mapping[str, str]
    decision: Mapping[str, Any]
    answer_tools: str = ""
    distractors: str = ""
    required: Sequence[Row] = ()
    order: Sequence[list[str]] = ()
    forbidden: Sequence[Row] = ()
    tools: Mapping[str, RowTool]
    """With none, the folder keeps its own tools.py."""
    solve: Callable[[Facts], Row]
    toolspecs: Callable[[list[ToolSpec]], list[ToolSpec]] = list
    """Repairs the folder's parsed tool specs."""
    picture_column: str | None = None
    """Holds the paths of pictures, which --pictures sends in their place."""
    options: PlanOptions = field(default_factory=PlanOptions)
    checked: bool = False
    """Whether our tests have checked the tools' schemas, which is too slow to repeat at each start."""

    @property
    def metadata(self) -> dict[str, Any]:
        """The keys of metadata.json that replace the folder's."""
        ours = {"decision": self.decision, "answer_tools": self.answer_tools.split()}
        if not self.options.original or self.options.distractors is not None:
            ours["distractors"] = self.distractors.split()
        if not self.options.original:
            process = {"required": self.required, "order": self.order, "forbidden": self.forbidden}
            files = {self.picture_column: "file"} if self.options.pictures and self.picture_column else {}
            ours |= {
                "description": self.description,
                "provenance": _PROVENANCE,
                "input_columns": self.input_columns.split(),
                "output_columns": list(self.decision),
                "column_types": {**self.column_types, **files},
                "process": {kind: rules for kind, rules in process.items() if rules},
            }
        return {key: value for key, value in ours.items() if value}

    @property
    def functions(self) -> Mapping[str, Callable[..., Any]] | None:
        """The tools' code, run in process. None keeps the folder's own tools.py."""
        if self.options.original or not self.tools:
            return None
        return {**self.tools, **dict.fromkeys(self.distractors.split(), no_data)}

    @property
    def missing_tools_remedy(self) -> str:
        other = ", or leave out --original" if self.tools else ""
        return f"Point --bundles at a full clone of SOP-Bench{other}."

    def reference(self, task_input: Row, call: CallTool) -> Row:
        return self.solve(Facts(task_input, call, self.tools))

    def changed_files(self, folder: Path) -> list[str]:
        """Those that are not the audited ones."""
        return [
            name
            for name, digest in zip(_AUDITED_FILES, self.digests.split(), strict=True)
            if (folder / name).is_file() and file_digest(folder / name) != digest
        ]
