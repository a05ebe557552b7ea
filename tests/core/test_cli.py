import pytest

from sop_mcp._util.terminal import printable
from sop_mcp.cli import _COMMANDS
from tests.support import cli


def test_help_names_every_command_and_each_has_help_of_its_own():
    listing = cli("--help").stdout
    for name in _COMMANDS:
        assert f"\n  {name} " in listing
        assert f"Usage: sop-mcp {name}" in cli(name, "--help").stdout


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--faults=5", "write 5% as 0.05"),
        ("--faults=nan", "not a fraction"),
        ("--seed=-1", "'random'"),
        ("--trials=0", "--trials"),
    ],
)
def test_a_bad_plan_option_is_explained(option, message):
    assert message in cli("serve", "hazmat_classification", option, expect=2).stderr


def test_control_characters_are_spelt_out_for_the_terminal():
    assert printable("a\x1b[2J\r\u202eé\n\tb") == "a\\x1b[2J\\r\\u202eé\n\tb"
