"""Editing a client's text changes the entry and nothing else."""

import json
import tomllib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_clients.connect import jsonc
from sop_clients.connect.clients import CLIENTS
from sop_clients.connect.config_text import Document
from sop_mcp.errors import SopError

ENTRY = {"command": "python", "args": ["a b", 'c"d\\'], "env": {"A": "1"}}
TEXT = st.text(st.sampled_from('ab/*,:{}[]"\\\n é\u2028') | st.characters(codec="utf-8"), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
COMMENTS = ('// a "quote, }\n', "/* , ] // */", "/*\n*/")
GAPS = st.sampled_from(["", "", " ", "\n  ", "\r\n\t", *COMMENTS])


def spell(value, draw):
    """JSON with comments, odd spacing and trailing commas."""
    if isinstance(value, dict):
        members = [f"{spell(key, draw)}:{spell(each, draw)}" for key, each in value.items()]
    elif isinstance(value, list):
        members = [spell(each, draw) for each in value]
    else:
        return draw(GAPS) + json.dumps(value, ensure_ascii=False) + draw(GAPS)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    comma = "," if members and draw(st.booleans()) else ""
    return f"{draw(GAPS)}{opening}{','.join(members)}{comma}{draw(GAPS)}{closing}{draw(GAPS)}"


@given(st.dictionaries(TEXT, VALUES, max_size=3), st.dictionaries(TEXT, VALUES, max_size=3), st.data())
def test_json_keeps_every_other_value_and_comment(settings, others, data):
    before = {"mcpServers": others, **settings}
    text = spell(before, data.draw)
    document = Document(CLIENTS["cursor"], text)
    document.merge(["sop-entry"], ENTRY)
    assert jsonc.loads(document.text) == {**before, "mcpServers": {**others, "sop-entry": ENTRY}}
    document.remove("sop-entry")
    assert jsonc.loads(document.text) == before
    assert all(document.text.count(comment) == text.count(comment) for comment in COMMENTS)


SCRAPS = [
    *'{}[],:"\\\n\ufeff',
    '"mcpServers"',
    '"sop-entry"',
    "[mcp_servers]",
    "a = 1",
    "//",
    "/*",
    "*/",
    "1",
    "#",
]


@given(st.sampled_from(["cursor", "codex"]), st.lists(st.sampled_from(SCRAPS), max_size=12).map("".join))
def test_any_text_takes_the_entry_or_gets_a_message(client, text):
    with suppress(SopError):
        document = Document(CLIENTS[client], text)
        document.merge(["sop-entry"], ENTRY)
        assert document.servers["sop-entry"] == ENTRY


@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=4), st.data())
def test_any_member_can_be_removed(members, data):
    key = data.draw(st.sampled_from(list(members)))
    text = jsonc.remove(spell(members, data.draw), [], key)
    assert jsonc.loads(text) == {name: value for name, value in members.items() if name != key}


@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3), st.sampled_from([2, 4, "\t"]), st.booleans())
def test_strict_json_stays_strict_and_removing_restores_every_byte(others, indent, crlf):
    text = json.dumps({"mcpServers": others}, indent=indent).replace("\n", "\r\n" if crlf else "\n")
    document = Document(CLIENTS["claude-desktop"], text)
    document.merge(["sop-entry"], ENTRY)
    assert json.loads(document.text)["mcpServers"]["sop-entry"] == ENTRY
    assert document.text.count("\r\n") == (document.text.count("\n") if crlf else 0)
    document.remove("sop-entry")
    assert document.text == text


@given(st.lists(TEXT, max_size=4), st.sampled_from([("codex", tomllib.loads), ("vscode", json.loads)]))
def test_any_argument_is_read_back_as_it_was_written(arguments, reader):
    client, loads = CLIENTS[reader[0]], reader[1]
    document = Document(client)
    document.merge(["sop-entry"], {"args": arguments})
    assert loads(document.text) == {client.servers_key: {"sop-entry": {"args": arguments}}}


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "m" # why',
        '# mine\n[mcp_servers.other] # here\ncommand = "x"\n\n[profiles.p]\nlimit = nan\n',
        '[mcp_servers.a]\ncommand = "x"\n[tui]\nx = 1\n# b\n[mcp_servers.b]\ncommand = "y"\n',
        '[mcp_servers]\nother = { command = "x" } # inline\n',
        'mcp_servers = { other = { command = "x" } } # inline\n',
        'mcp_servers.other.command = "x" # dotted\nmodel = "m"\n',
        '\ufeff# windows\r\n[mcp_servers.other]\r\ncommand = "x"\r\n',
    ],
)
def test_toml_keeps_its_values_and_comments_however_it_is_laid_out(text):
    def read(text):
        data = tomllib.loads(text.removeprefix("\ufeff"), parse_float=str)
        return (
            data.pop("mcp_servers", {}),
            data,
            [line.partition("#")[2] for line in text.splitlines() if "#" in line],
        )

    others, *rest = read(text)
    document = Document(CLIENTS["codex"], text)
    document.merge(["sop-entry"], {"command": "old", "args": []})
    document.merge(["sop-entry"], ENTRY)
    assert read(document.text) == ({**others, "sop-entry": ENTRY}, *rest)
    document.remove("sop-entry")
    assert read(document.text) == (others, *rest)


def test_removing_a_toml_entry_keeps_the_comment_on_the_next_table():
    entry = '[mcp_servers.sop-entry]\ncommand = "x"\n[mcp_servers.sop-entry.env]\nA = "1"\n'
    document = Document(CLIENTS["codex"], entry + "\n# For work\n[tui]\nx = 1\n")
    document.remove("sop-entry")
    assert document.text.strip() == "# For work\n[tui]\nx = 1"


def test_removing_a_toml_entry_keeps_each_of_many_equal_comments():
    comments = "# as above\n" * 2000
    document = Document(CLIENTS["codex"], f'{comments}[mcp_servers.sop-entry]\ncommand = "x"\n{comments}')
    document.remove("sop-entry")
    assert document.text == comments * 2


def test_toml_that_is_nested_too_deeply_to_edit_is_refused():
    document = Document(CLIENTS["codex"], "a." * 900 + "b = 1\n")
    with pytest.raises(SopError, match="cannot be edited safely"):
        document.merge(["sop-entry"], ENTRY)


@pytest.mark.parametrize("text", ["", " \n", "// nothing yet", '{"mcpServers": {"a": 1}, "mcpServers": {}}'])
def test_an_entry_goes_where_a_reader_will_find_it(text):
    document = Document(CLIENTS["gemini"], text)
    document.merge(["sop-entry"], ENTRY)
    assert jsonc.loads(document.text) == {"mcpServers": {"sop-entry": ENTRY}}
    assert document.text.startswith(text.strip().removesuffix("}}"))


@pytest.mark.parametrize(
    "text",
    [
        "{,}",
        '{"a": [,]}',
        '{"a": 1,,}',
        '{"a": 1} x',
        '{"a" 1}',
        "{} /* open",
        "{'a': 1}",
        "[]",
        "[" * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_a_json_object_is_refused(text):
    with pytest.raises(SopError, match="left as it is"):
        Document(CLIENTS["cursor"], text)


@pytest.mark.parametrize(
    "entry",
    [
        '[ "mcp_servers" . \'sop-entry\' ] # ours\ncommand = "x"\n',
        '[mcp_servers.sop-entry]\nargs = [\n  "x",\n]\n[[mcp_servers.sop-entry.more]]\na = 1\n',
    ],
)
def test_removing_a_respelt_toml_entry_keeps_a_server_whose_name_begins_alike(entry):
    other = '# Mine\n[mcp_servers.sop-entry-2]\ncommand = "y"\n'
    document = Document(CLIENTS["codex"], entry + other)
    document.remove("sop-entry")
    assert document.text == other
