"""Offers a bundle's documents, or a long SOP alone, through `read_document` and `search_documents`."""

from collections.abc import Callable
from typing import Any

from sop_bundles.bundle import Arguments, Tool, ToolResult
from sop_bundles.documents.library import MOST_LISTED, READ_TOOL, SEARCH_TOOL, SOP_NAME, Library
from sop_bundles.files.pictures import MAX_IN_REPLY
from sop_bundles.files.problems import Problems
from sop_bundles.folder.folder import Folder, ToolSet
from sop_mcp.records import ToolSpec

LONG_SOP = 30_000
"""Clients may cut an SOP of more characters, so it can also be read in pages."""
_PAGE = {"type": "integer", "minimum": 1, "description": "Default 1."}


def document_tools(folder: Folder, problems: Problems) -> ToolSet:
    sop = {} if folder.options.withhold_sop else {SOP_NAME: folder.text}
    long = len(folder.text) > LONG_SOP or len(folder.pictures.named_in(folder.text)) > MAX_IN_REPLY
    if not (folder.documents or (sop and long)):
        return ToolSet()
    texts = {**sop, **folder.documents}
    library = Library(texts)
    own = f' "{SOP_NAME}" is the SOP itself.' if sop else ""
    name: dict[str, Any] = {"type": "string", "description": f"The document's name.{own}"}
    if len(texts) <= MOST_LISTED:
        name["enum"] = list(texts)
    purpose = "Read one page of a document. The result says how many pages it has."
    read = _paged(READ_TOOL, purpose, {"name": name}, library.read)
    if not folder.documents:
        return ToolSet([read], repeats_sop=True)
    query = {"type": "string", "description": "Words to look for."}
    purpose = f"Find passages in the documents, best first. {READ_TOOL} gives a passage's page."
    return ToolSet([_paged(SEARCH_TOOL, purpose, {"query": query}, library.search), read])


def _paged(name: str, purpose: str, required: dict[str, Any], run: Callable[[Arguments], Any]) -> Tool:
    schema = {"type": "object", "properties": required | {"page": _PAGE}, "required": list(required)}
    spec = ToolSpec(name=name, description=purpose, input_schema=schema, writes=False)
    return Tool(spec, lambda _, arguments: ToolResult(run(arguments)))
