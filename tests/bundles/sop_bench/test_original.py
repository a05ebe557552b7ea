"""What a grade says of the reference program when SOP-Bench's own tools were served."""

import shutil

from tests.grader.support import as_json, peek, record
from tests.support import sop_bench

BROKEN = """
class SameManager:
    def process_tool_call(self, name, arguments):
        return {name.removeprefix("calculate_"): 1}
"""


def test_faulty_tools_dispute_no_label(db, tmp_path):
    folder = shutil.copytree(sop_bench() / "dangerous_goods", tmp_path / "dangerous_goods")
    (folder / "tools.py").write_text(BROKEN, encoding="utf-8")
    record(db, "overlay", peek, folder, max_tasks=30)
    record(db, "original", peek, folder, max_tasks=30, original=True)
    grades = [as_json("grade", run) for run in ("overlay", "original")]
    overlay, original = (grade["sops"]["dangerous_goods"] for grade in grades)
    assert overlay["disputed_tasks"] and 0 < original["reference_tsr"] < overlay["reference_tsr"]
    assert (original["disputed_tasks"], original["undisputed_tsr"]) == (None, None)
    assert ["unrepaired tools" in " ".join(grade["notes"]) for grade in grades] == [False, True]
