"""What the parts of `metadata.json` share: their base class, and how a column or field is declared."""

import re
from typing import Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from sop_mcp.decision import FieldKind

FILE = "metadata.json"


def argument_name(column: str) -> str:
    """A name that model APIs accept: a spreadsheet's `Order ID` is `Order_ID`."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", column)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class FieldDeclaration(Section):
    """One decision field. What is left out is inferred from the column."""

    type: Literal["choice", "number", "boolean", "text", "date", "label"] | None = Field(
        default=None, description="label is an older word for choice."
    )
    choices: list[str] | None = Field(
        default=None,
        min_length=1,
        validation_alias=AliasChoices("choices", "labels"),
        description="Every answer that the SOP names.",
    )
    is_list: bool = Field(default=False, alias="list", description="Whether the answer is a list of these.")
    ordered: bool = Field(default=False, description="Whether the order of a list counts.")
    optional: bool | None = Field(default=None, description="Whether blank is a possible answer.")
    tolerance: float = Field(default=0.0, ge=0, description="The largest difference between equal numbers.")
    description: str = Field(default="", description="What the agent is told about the field.")

    @property
    def kind(self) -> FieldKind | None:
        """The kind that is declared or implied; None if the data has to tell."""
        if self.type:
            return FieldKind.LABEL if self.type == "choice" else FieldKind(self.type)
        return FieldKind.LABEL if self.choices else FieldKind.NUMBER if self.tolerance else None
