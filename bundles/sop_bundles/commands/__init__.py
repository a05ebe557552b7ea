"""The commands that list, start and audit bundles."""
