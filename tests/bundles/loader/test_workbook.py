"""A workbook's cells reach agents as the sheet shows them."""

import datetime
import io
import zipfile

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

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
    ("number", "code", "text"),
    [
        (0.15, "0%", "15%"),
        (0.1255, "0.0%", "12.6%"),
        (15, '0"%"', "15%"),
        (2.345, "0.00", "2.35"),
        (2.5, "0.00", "2.50"),
        (1200, '"$"#,##0.00', "$1,200.00"),
        (-5, "#,##0.00_);[Red](#,##0.00)", "(5.00)"),
        (-5, "0.0#", "-5.0"),
        (7.5, "#,##0.00\\ [$€-407]", "7.50 €"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
        (-5, '"$"0.00;[Red]"$"0.00', "-$5.00"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (2.5, 'General" h"', "2.5 h"),
        (12, '0 "kg"', "12 kg"),
        (1_250_000, '0.0,,"M"', "1.3M"),
        (12345678, "000-00-0000", "012-34-5678"),
        (42, '"PO-"00000', "PO-00042"),
        (1, '"Yes";;"No"', "Yes"),
    ],
)
def test_a_number_format_is_applied_as_a_spreadsheet_does(number, code, text):
    assert show_number(number, code).text == text


@pytest.mark.parametrize(
    ("value", "code", "served"),
    [
        (0.15, "0%", "15%"),
        (1 / 8, "0.00", 0.13),
        (-1200, "#,##0.00;(#,##0.00)", -1200),
        (40, '"€"0.00', "€40.00"),
        (datetime.timedelta(hours=26), "[h]:mm", "26:00"),
        (datetime.time(14, 30), "h:mm AM/PM", "2:30 PM"),
        (datetime.datetime(2026, 6, 14, 9, 30), "m/d/yyyy", "2026-06-14"),
        (datetime.date(2026, 6, 1), "mmm-yy", "Jun-26"),
        (7, ";;;", None),
    ],
)
def test_a_cell_is_what_the_sheet_shows(tmp_path, value, code, served):
    files = workbook([["n", "x", "verdict"], [1, value, "pay"]], formats=[("B2", code)])
    assert load(tmp_path, files, lookups={}).tasks[0].input["x"] == served


@pytest.mark.parametrize("built_in", [27, 31, 36, 50, 58])
def test_an_east_asian_date_format_gives_a_date(tmp_path, built_in):
    def edit(book):
        book["Cases"]["A2"].number_format = "0"
        book["Cases"]["A2"]._style.numFmtId = built_in

    files = {"data.csv": None, "data.xlsx": saved(edit, Cases=[["day", "verdict"], [46187, "a"]])}
    assert load(tmp_path, files, lookups={}).tasks[0].input == {"day": "2026-06-14"}


def served(tmp_path, edit):
    rows = [["zone", "low", "high", "verdict"], ["north", 1, 2, "a"], ["south", 3, 4, "b"]]
    files = {"data.csv": None, "data.xlsm": saved(lambda book: edit(book["Cases"]), Cases=rows)}
    return [list(task.input.values()) for task in load(tmp_path, files, lookups={}).tasks]


def restyle(cells, **font):
    for cell in cells:
        cell.font = Font(**font)


@pytest.mark.parametrize(
    "edit",
    [
        lambda sheet: setattr(sheet.row_dimensions[2], "hidden", True),
        lambda sheet: restyle(sheet[2], strike=True),
        lambda sheet: restyle(sheet[2], color="FFFFFFFF"),
        lambda sheet: sheet.merge_cells("A2:D2"),
    ],
    ids=["hidden", "struck out", "white", "a heading"],
)
def test_a_row_that_a_reader_takes_for_no_record_is_not_served(tmp_path, edit):
    assert served(tmp_path, edit) == [["south", 3, 4]]


def test_a_group_of_hidden_columns_is_not_served(tmp_path):
    inputs = served(tmp_path, lambda sheet: sheet.column_dimensions.group("B", "C", hidden=True))
    assert inputs == [["north"], ["south"]]


def test_a_struck_out_run_of_text_is_not_served(tmp_path):
    revised = CellRichText(TextBlock(InlineFont(strike=True), "200"), " 500")
    assert served(tmp_path, lambda sheet: sheet.cell(2, 2, revised))[0] == ["north", 500, 2]


def test_a_cell_merged_across_columns_is_in_each(tmp_path):
    assert served(tmp_path, lambda sheet: sheet.merge_cells("B2:C2"))[0] == ["north", 1, 1]


def test_a_cell_merged_down_a_column_is_in_each_of_its_rows(tmp_path):
    rows = [["desk", "n", "verdict"], ["north", 1, "a"], [None, 2, "b"], [None, 3, "a"]]
    data = saved(lambda book: book["Cases"].merge_cells("A2:A3"), Cases=rows)
    bundle = load(tmp_path, {"data.csv": None, "data.xlsx": data}, lookups={})
    assert [task.input["desk"] for task in bundle.tasks] == ["north", "north", None]


def test_rows_that_a_filter_hides_refuse_the_bundle(tmp_path):
    def edit(book):
        book["Cases"].auto_filter.ref = "A1:E5"
        book["Cases"].auto_filter.add_filter_column(4, ["pay"])
        book["Cases"].row_dimensions[3].hidden = True

    files = {"data.csv": None, "data.xlsx": saved(edit, Cases=sheet_rows())}
    assert "row 3: is hidden by a filter" in refusal(tmp_path, files)


def test_a_hidden_column_that_the_metadata_names_refuses_the_bundle(tmp_path):
    data = saved(lambda book: book["Cases"].column_dimensions.group("B", hidden=True), Cases=sheet_rows())
    assert "the column 'amount' is hidden" in refusal(tmp_path, {"data.csv": None, "data.xlsx": data})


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
    data = saved(Notes=[["Read me"]], Old=[["order"]], Claims=sheet_rows())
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


def test_a_table_under_a_form_is_found(tmp_path):
    path, problems = tmp_path / "book.xlsx", Problems(tmp_path)
    form = [["Site", "North"], ["Month", "March"], ["Owner", "Kim"], ["State", "Open"]]
    path.write_bytes(saved(Stock=[*form, ["sku", "bin", "qty", "unit"], ["A", "B1", 3, "box"]]))
    assert read_table(path, [], None, problems, what="row").rows == [("A", "B1", "3", "box")]
    assert not problems
