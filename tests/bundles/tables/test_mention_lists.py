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
