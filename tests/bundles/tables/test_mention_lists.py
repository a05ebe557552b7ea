"""A cell of free text in the expected actions lists what its author meant."""

from tests.bundles.tables.support import Play, load, load_error

EMAIL = "case\ttool\tbody\na\temail\t{}\n"


def test_a_list_is_read_with_the_bundles_decimal_mark(tmp_path):
    bundle = load(tmp_path, actions=EMAIL.format("A-1, 1.200"), decimal=",")
    for amount, right in (("1.200,00", 1), ("1,20", 0)):
        play = Play(bundle)
        play("email", body=f"Wir erstatten {amount} EUR zu A-1.")
        assert play.counts[0] == right


def test_an_unclear_list_refuses_the_bundle(tmp_path):
    assert "line 2: body is '6/12/2026'. The day and" in load_error(
        tmp_path, actions=EMAIL.format("6/12/2026")
    )


def test_a_word_for_no_value_leaves_the_wording_free(tmp_path):
    play = Play(load(tmp_path, actions="case,tool,to,body\na,email,al@example.com,N/A\n"))
    play("email", to="al@example.com", body="Hello")
    assert play.counts == (1, 0, 0)


def test_a_generated_list_is_parted_at_commas(tmp_path):
    row = {"case": "a", "expected_actions": [{"tool": "email", "body": "A-1, 84.50"}]}
    files = {"cases.py": f"def make_case(rng, index):\n    return {row!r}\n", "data.csv": None}
    play = Play(load(tmp_path, None, files=files, options={"cases": 1}))
    play("email", body="We paid 84.50 for A-1.")
    assert play.counts == (1, 0, 0)
