"""Flaw bundles by name, and the commands that list and start them."""

import json

import pytest

from sop_bundles.catalog import builtin_sources, discover, load_bundles, resolve
from sop_bundles.commands.new import new_bundle
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.errors import BundleError, SopError
from sop_mcp.records import PlanOptions
from tests.bundles.loader.support import Play, write
from tests.support import cli, sop_bench


def names(sources):
    return [source.name for source in sources]


def test_bundles_are_found_at_any_depth_once_each(tmp_path):
    write(tmp_path / "a" / "b" / "My orders")
    write(tmp_path / "v2", name="refunds")
    write(tmp_path / ".git" / "hidden")
    (tmp_path / "a" / "sop.md").write_text("A text alone is no bundle.")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert names(discover([tmp_path, tmp_path / "a"])) == ["My_orders", "refunds"]


def test_a_sop_is_a_name_a_folder_or_all(tmp_path):
    folder = write(tmp_path / "orders")
    chosen = resolve(["hazmat_classification", "orders", str(folder), "all"], [tmp_path])
    assert [(one.name, one.builtin) for one in chosen] == [("hazmat_classification", True), ("orders", False)]
    assert resolve(["all"]) == builtin_sources()
    own = write(tmp_path / "hazmat_classification")
    assert resolve(["hazmat_classification"], [tmp_path])[0].path == own.resolve()


def test_a_sop_that_is_unknown_or_ambiguous_is_refused(tmp_path):
    with pytest.raises(BundleError, match="Did you mean 'hazmat_classification'"):
        resolve(["hazmat_clasification"])
    with pytest.raises(BundleError, match="No bundle is under"):
        resolve(["all"], [tmp_path])
    write(tmp_path / "a" / "orders")
    write(tmp_path / "b" / "orders")
    with pytest.raises(BundleError, match="Two bundles are named orders"):
        resolve(["orders"], [tmp_path])
    with pytest.raises(BundleError, match="all --bundles"):
        resolve([str(tmp_path)])


def test_all_skips_only_a_sop_bench_folder_without_its_tools():
    warnings = []
    bundles = load_bundles(["all"], [sop_bench()], warn=warnings.append)
    assert sum(len(bundle.tasks) for bundle in bundles) == 2124
    assert len(warnings) == 1 and "order_fulfillment needs its own tools.py" in warnings[0]
    with pytest.raises(BundleError, match=r"needs its own tools\.py"):
        load_bundles(["order_fulfillment"], [sop_bench()])
    with pytest.raises(BundleError, match="leave out --original"):
        load_bundles(["dangerous_goods"], [sop_bench()], PlanOptions(original=True))


def test_all_never_skips_a_broken_bundle(tmp_path):
    write(tmp_path / "fine")
    write(tmp_path / "first", {"sop.txt": None})
    write(tmp_path / "second", {"data.csv": ""})
    with pytest.raises(BundleError, match=r"(?s)first.*sop\.txt: is missing.*second.*is empty"):
        load_bundles(["all"], [tmp_path])


def test_list_gives_the_sizes_and_then_what_does_not_load(tmp_path):
    write(tmp_path / "orders", description="[red]Orders\x1b[2J")
    (entry,) = json.loads(cli("list", "--bundles", tmp_path, "--format", "json").stdout)
    assert (entry["name"], entry["tasks"], entry["tools"], entry["words"]) == ("orders", 4, 1, 5)
    write(tmp_path / "broken", {"sop.txt": None})
    done = cli("list", "--bundles", tmp_path, expect=2)
    assert done.stdout.splitlines()[1].split() == ["orders", "4", "1", "5", "user", "[red]Orders\\x1b[2J"]
    assert "sop.txt: is missing" in done.stderr


def test_new_overwrites_nothing(tmp_path):
    text = write(tmp_path / "mine") / "sop.txt"
    before = {path: path.read_bytes() for path in text.parent.iterdir()}
    with pytest.raises(SopError, match="is not empty"):
        new_bundle(text.parent)
    with pytest.raises(SopError, match="Cannot write"):
        new_bundle(text)
    assert {path: path.read_bytes() for path in text.parent.iterdir()} == before


def test_both_new_bundles_have_the_labels_that_their_text_gives(tmp_path):
    assert not [path for path in new_bundle(tmp_path / "table") if path.suffix == ".py"]
    new_bundle(tmp_path / "python", python=True)
    table, python = load_bundle(tmp_path / "table"), load_bundle(tmp_path / "python")
    assert table.warnings == python.warnings == ()
    try:
        for bundle in (table, python):
            for task in bundle.tasks:  # the table's tasks too, by the Python form's tools and program
                assert run_reference(python, task).decision == bundle.key(task).labels
    finally:
        python.close()
    assert Play(table)("get_customer", customer_id="C-207").result == {"refunds_this_year": 0}
