"""The `generator` section of `metadata.json`."""

from pydantic import Field

from sop_bundles.declarations.section import Section


class Growth(Section):
    """A limit that is `base`, and `per_item` more for each item of a task."""

    base: int = Field(ge=1)
    per_item: int = Field(default=0, ge=0)


class GeneratorSettings(Section):
    """How `cases.py` is used."""

    tasks: int = Field(default=200, ge=1, description="The number of tasks, unless --cases gives another.")
    size: int = Field(default=1, ge=1, le=1000, description="Items in a task, unless --size gives another.")
    calls: Growth | None = Field(default=None, description="The default limit on an episode's tool calls.")
    turns: Growth | None = Field(default=None, description="The default limit on a baseline agent's turns.")
    seconds: Growth | None = Field(default=None, description="The default limit on an episode's time.")
