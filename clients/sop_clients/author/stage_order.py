"""The stages in order, and what the approved ones have established."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

from sop_bundles.declarations.section import argument_name
from sop_clients.author.stages.apis import Api, read_apis
from sop_clients.author.stages.cases import Case, CaseFile, read_cases
from sop_clients.author.stages.code import read_reference, read_tools
from sop_clients.author.stages.parsing import InvalidStageError, refuse
from sop_clients.author.stages.records import Workbook, read_workbook
from sop_clients.author.stages.schema import Schema, read_schema
from sop_clients.author.stages.sop import Refinement, liberties, read_draft, read_refinement
from sop_clients.author.stages.toolspecs import Spec, read_toolspecs


@dataclass(frozen=True)
class Stage:
    name: str
    number: int
    """A stage rests on those with lower numbers."""
    file: str
    title: str

    @property
    def is_code(self) -> bool:
        return self.file.endswith(".py")

    @property
    def brief_file(self) -> str:
        return f"{PurePath(self.file).stem}.brief.md"

    @property
    def answer_file(self) -> str:
        return f"{PurePath(self.file).stem}.answer{PurePath(self.file).suffix}"


STAGES = {
    stage.name: stage
    for stage in (
        Stage("draft", 0, "0-source.md", "a draft of the SOP"),
        Stage("schema", 1, "1-schema.json", "the data schema"),
        Stage("sop", 2, "2-sop.md", "the refined SOP"),
        Stage("cases", 3, "3-cases.json", "the test cases"),
        Stage("apis", 4, "4-apis.json", "the tool APIs"),
        Stage("toolspecs", 5, "5-toolspecs.json", "the tool specifications"),
        Stage("tools", 6, "6-tools.py", "the tools' code"),
        Stage("reference", 6, "6-reference.py", "the reference program"),
    )
}


@dataclass(frozen=True)
class Work:
    """The text of each approved stage, held in memory so that what is used is what was approved."""

    title: str
    context: str
    least_cases: int
    texts: dict[str, str] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)
    workbook_text: str | None = None

    @cached_property
    def workbook(self) -> Workbook:
        return read_workbook(self.workbook_text)

    @property
    def source(self) -> str:
        return self.texts["draft"]

    @cached_property
    def schema(self) -> Schema:
        return read_schema(self.texts["schema"], self.workbook)

    @cached_property
    def refinement(self) -> Refinement:
        return read_refinement(self.texts["sop"], self.schema, self.documents.values())

    @cached_property
    def case_file(self) -> CaseFile:
        return read_cases(self.texts["cases"], self.schema, self.workbook)

    @property
    def cases(self) -> list[Case]:
        return self.case_file.cases

    @property
    def ready_tools(self) -> dict[str, list[str]]:
        """The arguments of the tools that come from tables and actions."""
        tools = {action.name: [one.name for one in action.fields] for action in self.schema.actions}
        for table in self.schema.tables:
            for name, tool in table.tools(self.workbook[table.sheet]).items():
                columns = [table.key or ""] if "get" in tool else tool.get("by", ["query"])
                tools[name] = list(map(argument_name, columns))
        return tools

    @cached_property
    def apis(self) -> list[Api]:
        return read_apis(self.texts["apis"], self.schema, self.ready_tools) if self.schema.facts else []

    @cached_property
    def specs(self) -> list[Spec]:
        text = self.texts["toolspecs"] if self.apis else '{"tools": []}'
        return read_toolspecs(text, self.schema, self.cases, self.apis)

    def problems(self, stage: Stage, text: str, *, fresh: bool = False) -> str | None:
        """What is wrong with a stage's text. A writer's `fresh` answer has less freedom than an edit."""
        try:
            self._validate(stage, text, fresh)
        except InvalidStageError as error:
            return str(error)
        return None

    def _validate(self, stage: Stage, text: str, fresh: bool) -> None:
        match stage.name:
            case "draft":
                read_draft(text)
            case "schema":
                read_schema(text, self.workbook)
            case "sop":
                refinement = read_refinement(text, self.schema, self.documents.values())
                refuse(liberties(refinement, self.source, self.schema) if fresh else ())
            case "cases":
                count = len(read_cases(text, self.schema, self.workbook).cases)
                if fresh and count < self.least_cases:
                    raise InvalidStageError(f"It has {count} cases, and needs at least {self.least_cases}.")
            case "apis":
                read_apis(text, self.schema, self.ready_tools)
            case "toolspecs":
                read_toolspecs(text, self.schema, self.cases, self.apis)
            case "tools":
                read_tools(text, self.schema, self.apis)
            case "reference":
                read_reference(text, self.apis, self.ready_tools)
