"""The stages in order, and what the approved ones have established."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

from sop_clients.author.stages.apis import Api, read_apis
from sop_clients.author.stages.cases import Case, read_cases
from sop_clients.author.stages.code import read_reference, read_tools
from sop_clients.author.stages.parsing import InvalidStageError, refuse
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

    @property
    def source(self) -> str:
        return self.texts["draft"]

    @cached_property
    def schema(self) -> Schema:
        return read_schema(self.texts["schema"])

    @cached_property
    def refinement(self) -> Refinement:
        return read_refinement(self.texts["sop"], self.schema)

    @cached_property
    def cases(self) -> list[Case]:
        return read_cases(self.texts["cases"], self.schema)

    @cached_property
    def apis(self) -> list[Api]:
        return read_apis(self.texts["apis"], self.schema)

    @cached_property
    def specs(self) -> list[Spec]:
        return read_toolspecs(self.texts["toolspecs"], self.schema, self.cases, self.apis)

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
                read_schema(text)
            case "sop":
                refinement = read_refinement(text, self.schema)
                refuse(liberties(refinement, self.source, self.schema) if fresh else ())
            case "cases":
                count = len(read_cases(text, self.schema))
                if fresh and count < self.least_cases:
                    raise InvalidStageError(f"It has {count} cases, and needs at least {self.least_cases}.")
            case "apis":
                read_apis(text, self.schema)
            case "toolspecs":
                read_toolspecs(text, self.schema, self.cases, self.apis)
            case "tools":
                read_tools(text, self.schema, self.apis)
            case "reference":
                read_reference(text, self.apis)
