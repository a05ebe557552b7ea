"""The published schema, and keys that are not ours."""

import json

import jsonschema

from sop_bundles.declarations.metadata import json_schema
from sop_bundles.discovery import builtin_sources
from tests.bundles.loader.support import METADATA, load
from tests.bundles.loader.test_load import lookup
from tests.support import ROOT


def test_the_published_schema_is_in_step_with_the_loader():
    path = ROOT / "docs" / "metadata.schema.json"
    published = json.loads(path.read_text(encoding="utf-8"))
    assert published == json_schema(), f"Write sop_bundles.declarations.metadata.json_schema() to {path}."
    validator = jsonschema.Draft202012Validator(published)
    for source in builtin_sources():
        validator.validate(json.loads((source.path / "metadata.json").read_text(encoding="utf-8")))
    assert validator.is_valid(METADATA) and not validator.is_valid(METADATA | lookup(column="x"))


def test_a_note_under_a_key_that_was_once_free_is_ignored_with_a_warning(tmp_path):
    bundle = load(tmp_path, generator="a script", document="SOP-12, revision 4")
    assert ["is ignored" in str(warning) for warning in bundle.warnings] == [True, True]
