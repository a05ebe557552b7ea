"""What the parts of `metadata.json` share: their base class, and how a column or field is declared."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

FILE = "metadata.json"
ColumnType = Literal["text", "number", "integer", "boolean", "json", "file"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class FieldDeclaration(Section):
    """One decision field. What is left out is inferred from the column."""

    type: Literal["label", "number", "boolean", "text"] | None = None
    labels: list[str] | None = Field(
        default=None, min_length=1, description="Every answer that the SOP names."
    )
    optional: bool | None = Field(default=None, description="Whether blank is a possible answer.")
    tolerance: float = Field(default=0.0, ge=0, description="The largest difference between equal numbers.")
    description: str = Field(default="", description="What the agent is told about the field.")
