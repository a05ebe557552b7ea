"""The two ways in which a rule can fail."""


class RuleError(Exception):
    """A cell is no rule, whatever the task. The message says what to write."""


class UnknownError(Exception):
    """A value cannot be worked out. For a task that refuses the bundle, and in a trace it is unknown."""

    cell: tuple[int, str] | None = None
    """The row's index and the column in which it first arose."""
