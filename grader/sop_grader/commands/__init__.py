"""The commands of the grader, each thin over a typed function."""
