"""--pictures, on the warehouse's real table with pictures of our own."""

import shutil

import pytest
from PIL import Image

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.errors import BundleError
from sop_mcp.records import PlanOptions
from tests.bundles.sop_bench.support import bundle

NAME, COLUMN = "warehouse_package_inspection", "received_product_bar_code"


def test_each_task_gets_its_own_barcode_only_with_the_option(tmp_path):
    plain = bundle(NAME)
    folder = shutil.copytree(plain.path, tmp_path / NAME, ignore=shutil.ignore_patterns("barcode"))
    with pytest.raises(BundleError, match="barcode: is missing"):
        load_bundle(folder, PlanOptions(pictures=True))
    (folder / "barcode").mkdir()
    for width, task in enumerate(plain.tasks, 1):
        Image.new("L", (width, 1)).save(folder / task.input[COLUMN])
    assert load_bundle(folder).tasks == plain.tasks
    shown = load_bundle(folder, PlanOptions(pictures=True))
    for before, task in zip(plain.tasks, shown.tasks, strict=True):
        (picture,) = task.pictures
        assert task.input[COLUMN] == picture.name
        assert shown.read_picture(picture) == (folder / before.input[COLUMN]).read_bytes()
        assert run_reference(shown, task).decision == run_reference(plain, before).decision
