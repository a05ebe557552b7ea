"""Output columns as people type them: the right answer passes, and a near miss does not."""

import csv
import io

import pytest

from tests.bundles.loader.support import load, refusal


def table(*cells, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["n", "verdict"], *enumerate(cells)])
    return {"data.csv": text.getvalue()}


def loaded(folder, cells, declared=None, **metadata):
    bundle = load(folder, table(*cells), lookups={}, decision={"verdict": declared or {}}, **metadata)
    return bundle, [bundle.key(task).labels["verdict"] for task in bundle.tasks]


@pytest.mark.parametrize(
    ("cells", "declared", "labels", "near_miss"),
    [
        (["$412.00", "$1,200", "($5.50)", "0"], None, [412, 1200, -5.5, 0], 412.01),
        (["1.200,50 €", "3,00 €"], None, [1200.5, 3], 1.2005),
        (["$5", "$5.00", "$9"] * 2, None, [5, 5, 9] * 2, 9),
        (["$5", "$9"] * 2, None, ["$5", "$9"] * 2, "$9"),
        (["2026-07-11 00:00", "2026-07-12 00:00"] * 2, None, ["2026-07-11", "2026-07-12"] * 2, "2026-07-12"),
        (["15%", "2.5%"], None, [15, 2.5], 0.15),
        (["12", "N/A", "7"], None, [12, None, 7], None),
        (["USD 5", "-USD 6"], {"type": "number"}, [5, -6], -5),
        (["2026-07-11 00:00:00", "2026-07-12 00:00:00"], None, ["2026-07-11", "2026-07-12"], "2026-07-12"),
        (["07/11/2026", "7/30/2026"], {"type": "date"}, ["2026-07-11", "2026-07-30"], "2026-11-07"),
        (["07/11/2026", "30/07/2026"], {"type": "date"}, ["2026-11-07", "2026-07-30"], "2026-07-11"),
        (["07.11.2026", "July 1st, 2026"], {"type": "date"}, ["2026-11-07", "2026-07-01"], "2026-07-11"),
        (["b, a", "['c']", ""], {"list": True}, [("a", "b"), ("c",), None], ["a"]),
        (["2; 1", "3"], {"list": True, "type": "number"}, [(1, 2), (3,)], [12]),
        (['["b","a"]', "['c']", "[]"], None, [("b", "a"), ("c",), ()], ["a", "b"]),
        (["5 kg", "6.5 kg"], None, [5, 6.5], 50),
        (["6/14/2026", "7/1/2026"], None, ["2026-06-14", "2026-07-01"], "2026-06-15"),
        (["Yes", "No", "N/A"], None, [True, False, None], False),
        (["4.1", "4.10", "4.2"], None, ["4.1", "4.10", "4.2"], "4.10"),
        (["007", "N/A", "012"], None, ["007", "N/A", "012"], 7),
        (["", "None", "x"], None, [None, "None", "x"], "None"),
    ],
)
def test_labels_are_read_as_they_are_meant(tmp_path, cells, declared, labels, near_miss):
    bundle, read = loaded(tmp_path, cells, declared)
    assert read == labels
    assert not bundle.procedure.fields[0].equal(near_miss, read[0])


def test_an_amount_keeps_its_text_for_tools_and_tells_the_agent_its_unit(tmp_path):
    bundle, _ = loaded(tmp_path, ["15%", "20%"])
    assert bundle.tasks[0].row["verdict"] == "15%" and "In %" in bundle.procedure.fields[0].description


@pytest.mark.parametrize(
    ("cells", "right", "near_miss"),
    [
        (["$5", "€6"], "USD 5.00", "€5"),
        (["2:30 PM", "9:00 AM"], "14:30", "02:30"),
        (["2026-07-11 09:30:00", "2026-07-12 10:00:00"], "2026-07-11T09:30", "2026-07-11"),
        (["$5.50", "$7", "see the desk"], 5.5, 5),
    ],
)
def test_a_label_that_stays_text_is_compared_by_its_value(tmp_path, cells, right, near_miss):
    bundle, read = loaded(tmp_path, cells)
    (field,) = bundle.procedure.fields
    assert field.equal(right, read[0]) and not field.equal(near_miss, read[0])


@pytest.mark.parametrize(
    ("cells", "declared", "cause"),
    [
        (["07/11/2026", "01/02/2026"], {"type": "date"}, "whether the day or the month is first"),
        (["07/11/2026", "01/02/2026"], {}, "whether the day or the month is first"),
        (["15%", "0.2"], {}, "Give each cell its %"),
        (["1.200 €", "3.400 €"], {}, "a fraction or thousands"),
        (["2026-02-30"], {"type": "date"}, "not a date"),
        (["1,200"], {"type": "number", "list": True}, "not a list"),
        (["101,102", "103"], {"list": True}, "not a list with clear items"),
        (["a, z"], {"choices": ["a", "b"], "list": True}, "each item exactly one of"),
        (["a"], {"ordered": True}, 'needs "list": true'),
    ],
)
def test_a_label_that_could_be_two_values_or_none_is_refused(tmp_path, cells, declared, cause):
    assert cause in refusal(tmp_path, table(*cells), lookups={}, decision={"verdict": declared})


def test_choices_and_their_older_name_give_one_procedure(tmp_path):
    new, old = (
        load(tmp_path, decision={"verdict": {"type": word, f"{word}s": ["pay", "hold"]}})
        for word in ("choice", "label")
    )
    assert new.procedure == old.procedure


def test_columns_that_differ_only_in_other_letters_are_distinct_fields(tmp_path):
    files = {"data.csv": "n,判定,区分,café\n1,承認,少額,x\n"}
    bundle = load(tmp_path, files, lookups={}, output_columns=["判定", "区分", "café"])
    assert bundle.key(bundle.tasks[0]).labels == {"field_1": "承認", "field_2": "少額", "caf_": "x"}
