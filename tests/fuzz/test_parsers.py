"""Any input to a parser is read or gets a message. `python -m tests.fuzz` tries many more."""

import random

import pytest

from tests.fuzz.mutation import mutated
from tests.fuzz.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_a_changed_sample_is_accepted_or_gets_a_message(name):
    parser, rng = PARSERS[name], random.Random(0)
    changed = [mutated(parser, rng.choice(parser.inputs), rng) for _ in range(60)]
    with parser.reading() as read:
        assert [files for files in parser.inputs if not read(files)] == []
        assert sum(map(read, changed)) > 0
