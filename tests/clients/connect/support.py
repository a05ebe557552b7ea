import json
import tomllib

from click.testing import CliRunner

from sop_clients.connect import jsonc
from sop_mcp.cli import main


def connect(*arguments, expect=0):
    """Run the command in this process."""
    result = CliRunner().invoke(main, ["connect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def servers(path):
    text = path.read_text(encoding="utf-8-sig")
    data = tomllib.loads(text) if path.suffix == ".toml" else jsonc.loads(text)
    return next((data[key] for key in ("mcpServers", "servers", "mcp_servers") if key in data), {})


def option(entry, flag):
    return entry["args"][entry["args"].index(flag) + 1]


def make_bundle(folder, tools=("get_amount",)):
    """A bundle of two tasks and look-up tools."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sop.txt").write_text("Approve an order of less than 100.", encoding="utf-8")
    (folder / "test_set.csv").write_text(
        "order,amount,verdict\nA,5,approve\nB,500,reject\n", encoding="utf-8"
    )
    lookups = {tool: {"key": "order", "columns": ["amount"], "description": "The amount."} for tool in tools}
    metadata = {"input_columns": ["order"], "output_columns": ["verdict"], "lookups": lookups}
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    return folder
