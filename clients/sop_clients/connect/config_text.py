"""A client's configuration as text, edited without disturbing the rest of it."""

import contextlib
import copy
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sop_clients.connect import jsonc
from sop_clients.connect.clients import Client
from sop_mcp.errors import SopError

_BOM = "\ufeff"


class Document:
    """Raises SopError for text that cannot be understood, or cannot be edited safely."""

    def __init__(self, client: Client, text: str = "", where: str = "The configuration") -> None:
        self._client, self.where = client, where
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._text = text.removeprefix(_BOM)
        if not client.toml and jsonc.blank(self._text):
            self._text = f"{self._text.rstrip()}\n{{}}\n".lstrip()
        try:
            self._data = self._parse(self._text)
        except (ValueError, RecursionError) as error:  # these parsers give a place, and quote no value
            raise self._refusal(f"is not valid {'TOML' if client.toml else 'JSON'}: {error}") from error
        if not isinstance(self._data, dict) or not isinstance(self.servers, dict):
            raise self._refusal(f"should be an object whose {client.servers_key!r} maps names to servers")

    @property
    def text(self) -> str:
        return self._bom + self._text

    @property
    def servers(self) -> Mapping[str, Any]:
        servers: Mapping[str, Any] = self._data.get(self._client.servers_key, {})
        return servers

    def merge(self, keys: Sequence[str], value: Any) -> None:
        """Set a value under the servers. A mapping is merged into one that is there."""
        path, node, depth = [self._client.servers_key, *keys], self._data, 0
        while depth < len(path) and isinstance(node.get(path[depth]), dict):
            node, depth = node[path[depth]], depth + 1
        if depth == len(path) and isinstance(value, dict):
            for key, each in value.items():
                self.merge([*keys, key], each)
            return
        depth = min(depth, len(path) - 1)
        for key in reversed(path[depth + 1 :]):
            value = {key: value}
        self._edit(path[:depth], path[depth], value)

    def remove(self, *keys: str) -> None:
        """Take out a server, or something within one."""
        self._edit([self._client.servers_key, *keys[:-1]], keys[-1], None)

    def _edit(self, parents: Sequence[str], key: str, value: Any) -> None:
        """Set or, with None, remove. The new text is read back, and must differ by this alone."""
        with contextlib.suppress(TOMLKitError, ValueError, RecursionError):
            expected = copy.deepcopy(self._data)
            _apply(expected, parents, key, value)
            for text in self._edits(parents, key, value):
                data = self._parse(text)
                if _pruned(data) == _pruned(expected):
                    self._text, self._data = text, data
                    return
        raise self._refusal("is laid out in a way that cannot be edited safely")

    def _edits(self, parents: Sequence[str], key: str, value: Any) -> Iterator[str]:
        """Ways to write the change, the best first."""
        if not self._client.toml:
            text = self._text
            yield jsonc.remove(text, parents, key) if value is None else jsonc.put(text, parents, key, value)
        elif value is None:
            yield _without_table(self._text, ".".join([*parents, key]))
            yield _toml_with(self._text, parents, key, None)
        else:
            yield _toml_with(self._text, parents, key, value)
            if isinstance(value, dict):  # among dotted keys, a header would take over the keys after it
                inline = tomlkit.inline_table()
                inline.update(value)
                yield _toml_with(self._text, parents, key, inline)

    def _parse(self, text: str) -> Any:
        # As text, nan equals itself.
        return tomllib.loads(text, parse_float=str) if self._client.toml else jsonc.loads(text)

    def _refusal(self, fault: str) -> SopError:
        return SopError(
            f"{self.where} {fault}. It was left as it is. "
            "Put it right and try again, or use --print and paste the entry yourself."
        )


def _apply(node: Any, parents: Sequence[str], key: str, value: Any) -> None:
    for parent in parents:
        node = node[parent]
    if value is None:
        del node[key]
    else:
        node[key] = value


def _toml_with(text: str, parents: Sequence[str], key: str, value: Any) -> str:
    document = tomlkit.parse(text)
    _apply(document, parents, key, value)
    return tomlkit.dumps(document)


def _without_table(text: str, name: str) -> str:
    """tomlkit would remove the comments after a table too, although they usually head the next one."""
    kept, inside = [], False
    for line in re.split("(?<=\n)", text):
        if line.lstrip().startswith("["):
            inside = re.sub(r"""[\s"'[]""", "", line).startswith((f"{name}]", f"{name}."))
        if not inside or line.lstrip().startswith("#"):
            kept.append(line)
    return "".join(kept)


def _pruned(node: Any) -> Any:
    """Without empty tables: in TOML, one that has no header of its own goes with its last member."""
    if not isinstance(node, dict):
        return node
    return {key: kept for key, value in node.items() if (kept := _pruned(value)) != {}}
