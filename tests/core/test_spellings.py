"""Each spelling gives all of its readings, and a near miss gives none."""

import datetime
from decimal import Decimal

import pytest

from sop_mcp.spellings import conventions, date_readings, fold_unit, read_amount, read_time


@pytest.mark.parametrize(
    ("text", "numbers", "unit"),
    [
        ("$1,200.50", ["1200.5"], "$"),
        ("1.200,50 EUR", ["1200.5"], "€"),
        ("1\u202f200,5\u00a0€", ["1200.5"], "€"),
        ("1.200", ["1.2", "1200"], ""),
        ("($5.50)", ["-5.5"], "$"),
        ("$ (5.50)", ["-5.5"], "$"),
        ("\u2212USD 6", ["-6"], "$"),
        ("12.50-", ["-12.5"], ""),
        ("₹1,20,000", ["120000"], "₹"),
        ("\uff11\uff15\uff05", ["15"], "%"),
        ("30 days", ["30"], "day"),
    ],
)
def test_an_amount_has_its_readings_and_its_unit(text, numbers, unit):
    amount = read_amount(text)
    assert (set(amount.readings.values()), fold_unit(amount.unit)) == (set(map(Decimal, numbers)), unit)


@pytest.mark.parametrize(
    "text", ["007", "+4412", "1" * 16, "1,2,3", "4.1.2", "€5 £", "(-5)", "5 apples", "5m"]
)
def test_a_code_is_no_amount(text):
    assert read_amount(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "2026-09-25",
        "9/25/2026",
        "25.09.26",
        "25 Sept 2026",
        "Fri, Sep 25th, 2026",
        "25-Sep-26",
        "2026年9月25日",
    ],
)
def test_a_clear_date_has_one_reading(text):
    assert set(date_readings(text).values()) == {datetime.date(2026, 9, 25)}


def test_one_clear_date_settles_the_order_of_its_column():
    assert conventions(map(date_readings, ["6/7/2026", "1/2/2026"])) == {"dmy", "mdy"}
    assert conventions(map(date_readings, ["6/7/2026", "6/14/2026"])) == {"mdy"}
    assert conventions(map(date_readings, ["14/6/2026", "6/14/2026"])) == set()


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2:30 PM", "14:30"),
        ("14:30:00", "14:30"),
        ("9am", "09:00"),
        ("12:05 a.m.", "00:05"),
        ("14:30:07", "14:30:07"),
        ("14 pm", None),
        ("14:60", None),
        ("14.30", None),
    ],
)
def test_a_time_is_read_on_the_24_hour_clock(text, time):
    assert read_time(text) == time
