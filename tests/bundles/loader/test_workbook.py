"""A workbook's cells reach agents as the sheet shows them, or with a warning."""

import datetime
import io
import zipfile

import openpyxl
import pytest

from sop_bundles.files.problems import Problems
from sop_bundles.files.sheets.number_formats import show_number
from sop_bundles.files.sheets.table_file import read_table, sheet_names
from tests.bundles.loader.support import load, refusal
from tests.bundles.loader.test_table_file import contents, sheet_rows, workbook


def saved(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("number", "code", "text", "misleads"),
    [
        (0.15, "0%", "15%", True),
        (0.1255, "0.0%", "12.6%", True),
        (15, '0"%"', "15%", False),
        (2.345, "0.00", "2.35", True),
        (2.5, "0.00", "2.50", False),
        (1200, '"$"#,##0.00', "$1,200.00", False),
        (-5, "#,##0.00_);[Red](#,##0.00)", "(5.00)", False),
        (-5, "0.0#", "-5.0", False),
        (7.5, "#,##0.00\\ [$€-407]", "7.50 €", False),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-", False),
        (12, '0 "kg"', "12 kg", True),
        (1_250_000, '0.0,,"M"', "1.3M", True),
        (12345678, "000-00-0000", "012-34-5678", True),
        (42, '"PO-"00000', "PO-00042", True),
        (1, '"Yes";;"No"', "Yes", True),
    ],
)
def test_a_number_format_is_applied_as_a_spreadsheet_does(number, code, text, misleads):
    assert show_number(number, code) == (text, misleads)


@pytest.mark.parametrize(
    ("value", "code", "stored", "shown"),
    [
        (0.15, "0%", 0.15, "15%"),
        (1 / 8, "0.00", 0.125, "0.13"),
        (datetime.timedelta(hours=26), "[h]:mm", "1 day, 2:00:00", "26:00"),
    ],
)
def test_a_cell_shown_as_another_value_is_kept_with_a_warning_until_its_type_is_given(
    tmp_path, value, code, stored, shown
):
    files = workbook([["x", "verdict"], [value, "pay"]], formats=[("A2", code)])
    kept = load(tmp_path, files, lookups={})
    assert kept.tasks[0].input == {"x": stored} and f"shows {shown}." in kept.warnings[0]
    asked = load(tmp_path, files, lookups={}, column_types={"x": "shown"})
    assert asked.tasks[0].input == {"x": shown} and asked.warnings == ()


def test_a_cell_merged_down_a_column_is_in_each_of_its_rows(tmp_path):
    rows = [["desk", "n", "verdict"], ["north", 1, "a"], [None, 2, "b"], [None, 3, "a"]]
    data = saved(lambda book: book["Cases"].merge_cells("A2:A3"), Cases=rows)
    bundle = load(tmp_path, {"data.csv": None, "data.xlsx": data}, lookups={})
    assert [task.input["desk"] for task in bundle.tasks] == ["north", "north", None]


def test_hidden_rows_are_pointed_out(tmp_path):
    data = saved(lambda book: setattr(book["Cases"].row_dimensions[3], "hidden", True), Cases=sheet_rows())
    (warning,) = load(tmp_path, {"data.csv": None, "data.xlsx": data}).warnings
    assert "hidden rows" in warning


def test_strict_open_xml_gives_the_tasks_of_the_csv_file(tmp_path):
    strict = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(saved(Cases=sheet_rows()))) as usual,
        zipfile.ZipFile(strict, "w") as copy,
    ):
        for name in usual.namelist():
            data = usual.read(name)
            for part in (b"spreadsheetml", b"officeDocument"):
                data = data.replace(
                    b"schemas.openxmlformats.org/%s/2006" % part, b"purl.oclc.org/ooxml/" + part
                )
            copy.writestr(name, data)
    files = {"data.csv": None, "data.xlsx": strict.getvalue()}
    assert contents(load(tmp_path / "strict", files)) == contents(load(tmp_path / "clean"))


def test_the_tasks_may_be_a_sheet_of_the_only_workbook(tmp_path):
    data = saved(Notes=[["Read me"]], expected_actions=sheet_rows()[:2], Claims=sheet_rows())
    bundle = load(tmp_path, {"data.csv": None, "March.xlsx": data, "~$March.xlsx": b"lock"})
    assert len(bundle.tasks) == 4 and bundle.where(bundle.tasks[1]) == "March.xlsx, sheet Claims, row 3"
    assert "April.xlsx and March.xlsx: could each" in refusal(
        tmp_path, {"data.csv": None, "April.xlsx": data}
    )


def test_a_named_sheet_is_read_and_a_misspelt_one_is_refused(tmp_path):
    path, problems = tmp_path / "book.xlsx", Problems(tmp_path)
    path.write_bytes(saved(Cases=sheet_rows(), OrderLines=[["sku", "qty"]]))
    assert sheet_names(path) == ["Cases", "OrderLines"]
    table = read_table(path, [], None, problems, sheet="orderlines", what="row")
    assert (table.header, table.rows, len(problems)) == (["sku", "qty"], [], 0)
    assert read_table(path, [], None, problems, sheet="OrderLine") is None
    assert "Did you mean 'OrderLines'?" in str(problems.error())


def test_a_table_under_a_form_is_found_with_a_warning(tmp_path):
    path, problems = tmp_path / "book.xlsx", Problems(tmp_path)
    form = [["Site", "North"], ["Month", "March"], ["Owner", "Kim"], ["State", "Open"]]
    path.write_bytes(saved(Stock=[*form, ["sku", "bin", "qty", "unit"], ["A", "B1", 3, "box"]]))
    assert read_table(path, [], None, problems, what="row").rows == [("A", "B1", "3", "box")]
    assert "row 5 is taken for the header" in problems.warnings[0]
