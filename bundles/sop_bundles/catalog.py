"""Turns the SOPs that a user names into loaded bundles."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from sop_bundles.discovery import (
    GROUPS,
    SOP_FILES,
    BundleSource,
    builtin_sources,
    discover,
    shipped_sources,
    source_at,
)
from sop_bundles.files.problems import MissingToolsError
from sop_bundles.key.copied_labels import copied_labels
from sop_bundles.key.key import KeyedBundle
from sop_bundles.loader.load import DEFAULT_OPTIONS, load_bundle
from sop_bundles.loader.read import SECOND_SOP
from sop_mcp._util.terminal import printable
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.records import PlanOptions

__all__ = ["BundleSource", "builtin_sources", "discover", "load_bundles", "resolve"]

ALL = "all"


def resolve(sops: Sequence[str], roots: Sequence[Path] = ()) -> list[BundleSource]:
    """The bundles that names, folders, `all` and the groups stand for, each once and in the order given."""
    found = discover(roots)
    chosen: dict[str, BundleSource] = {}
    for sop in sops:
        if sop == ALL and roots and not found:
            where = ", ".join(map(str, roots))
            raise BundleError(
                f"No bundle is under {where}. A bundle is a folder with sop.txt and metadata.json."
            )
        for source in (found or builtin_sources()) if sop == ALL else _named(sop, found):
            if chosen.setdefault(source.name, source) != source:
                raise BundleError(
                    f"Two bundles are named {source.name}: {chosen[source.name].path} and {source.path}. "
                    'Give one by its folder, or set another "name" in its metadata.json.'
                )
    return list(chosen.values())


def _named(sop: str, found: Sequence[BundleSource]) -> list[BundleSource]:
    known = [*found, *shipped_sources()]
    if named := [source for source in found if source.name == sop]:
        return named
    try:
        folder = Path(sop).expanduser()
        if sop and any((folder / name).is_file() for name in (*SOP_FILES, "metadata.json")):
            return [source_at(folder)]
        is_folder = bool(sop) and folder.is_dir()
    except (OSError, RuntimeError):  # no path at all: too long, or ~ of nobody
        is_folder = False
    named = [source for source in known if source.name == sop]
    if named := named or [source for source in found if source.path.name == sop]:
        return named
    if sop in GROUPS:
        return builtin_sources(sop)
    if is_folder:
        raise BundleError(
            f"{sop} is not a bundle: it has no sop.txt, sop.md or metadata.json. "
            f"For the bundles under it, write: all --bundles {sop}"
        )
    hint = did_you_mean(sop, (source.name for source in known))
    raise BundleError(
        f"There is no SOP or folder named {sop[:200]!r}.{hint} "
        "`sop-mcp list` shows the SOPs, and --bundles DIR adds your own."
    )


def _print_warning(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)


def _refuse_to_serve(bundle: KeyedBundle) -> None:
    for warning in (one for one in bundle.warnings if one.code == SECOND_SOP):
        bundle.close()
        raise BundleError(f"In {bundle.path}, agents might get the wrong procedure. {warning}")
    for column, field, prediction in copied_labels(bundle):
        bundle.close()
        raise BundleError(
            f"In {bundle.path}, the input column {column} gives away {field.column}, so a score would "
            f'measure copying. {prediction} Leave it out of "input_columns" in metadata.json, '
            "or add cases that it does not decide."
        )


def load_bundles(
    sops: Sequence[str],
    roots: Sequence[Path] = (),
    options: PlanOptions = DEFAULT_OPTIONS,
    *,
    tool_timeout: float = 30.0,
    warn: Callable[[str], None] = _print_warning,
    for_agents: bool = True,
) -> list[KeyedBundle]:
    """Load the SOPs named. `all` skips, with a warning, a SOP-Bench folder that lacks a needed `tools.py`.

    A bundle that is `for_agents` is refused if it has two SOP files, or if an input copies a label.
    """
    sources = resolve(sops, roots)
    asked_for = resolve([sop for sop in sops if sop != ALL], roots) if ALL in sops else sources
    bundles = []
    errors: list[BundleError] = []
    skipped: list[BundleError] = []
    for source in sources:
        try:
            bundles.append(load_bundle(source, options, tool_timeout=tool_timeout))
            if for_agents:
                _refuse_to_serve(bundles[-1])
        except MissingToolsError as error:
            (errors if source in asked_for else skipped).append(error)
        except BundleError as error:
            errors.append(error)
    errors = errors or ([] if bundles else skipped)
    if errors:
        raise errors[0] if len(errors) == 1 else BundleError("\n".join(map(str, errors)))
    for reason in skipped:
        warn(f"Skipped: {reason}")
    for bundle in bundles:
        for warning in bundle.warnings:
            warn(f"{bundle.name}: {warning}")
    return bundles
