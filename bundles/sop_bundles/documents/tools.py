"""Offers a bundle's documents, or a long SOP alone, through `read_document` and `search_documents`."""

from sop_bundles.bundle import Tool, ToolResult
from sop_bundles.documents.library import SOP_NAME, Library
from sop_bundles.files.pictures import MAX_IN_REPLY
from sop_bundles.files.problems import Problems
from sop_bundles.folder.folder import Folder, ToolSet

LONG_SOP = 30_000
"""Clients may cut an SOP of more characters, so it can also be read in pages."""


def document_tools(folder: Folder, problems: Problems) -> ToolSet:
    sop = {} if folder.options.withhold_sop else {SOP_NAME: folder.text}
    long = len(folder.text) > LONG_SOP or len(folder.pictures.named_in(folder.text)) > MAX_IN_REPLY
    if not (folder.documents or (sop and long)):
        return ToolSet()
    library = Library({**sop, **folder.documents})
    read = Tool(library.read_spec(), lambda _, arguments: ToolResult(library.read(arguments)))
    if not folder.documents:
        return ToolSet([read], repeats_sop=True)
    search = Tool(library.search_spec(), lambda _, arguments: ToolResult(library.search(arguments)))
    return ToolSet([search, read])
