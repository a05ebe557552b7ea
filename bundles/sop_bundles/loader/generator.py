"""Runs a bundle's `cases.py`: `make_case` for its tasks and `make_documents` for its text."""

import inspect
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import Any

from sop_bundles.bundle import EpisodeLimits
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, RULE_COLUMN, GeneratorSettings
from sop_bundles.files.json_values import to_json
from sop_bundles.files.problems import Problems
from sop_bundles.files.sheets.table_file import TABLE_FILES
from sop_bundles.files.text import first_file
from sop_bundles.folder.cases import DEFAULT_CASES, Cases, unhashed_columns
from sop_bundles.folder.folder import Folder
from sop_bundles.key.decision_fields import needs_inference
from sop_bundles.tools.time_limit import MOST_GROWTH, MemoryLimitExceeded, TimeLimit, TimeLimitExceeded
from sop_bundles.tools.user_code import describe, import_builtin, load_module, place, prints_to_stderr
from sop_mcp._util.progress import counted
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import BundleError
from sop_mcp.identity import task_hash
from sop_mcp.records import PlanOptions

FILE = "cases.py"


class Generator:
    """A bundle's `cases.py`. Its faults are noted in `problems`."""

    def __init__(self, folder: Folder, problems: Problems, timeout: float) -> None:
        self._folder, self._problems, self._timeout = folder, problems, timeout
        self._path, self._settings = (
            folder.source.path / FILE,
            folder.metadata.generator or GeneratorSettings(),
        )
        load = import_builtin if folder.source.builtin else load_module
        [module] = self._run([("Loading it", partial(load, self._path))]) or [None]
        make_case: Any = getattr(module, "make_case", None)
        self._make_case, self._make_documents = make_case, getattr(module, "make_documents", None)
        if module and not callable(make_case):
            problems.add(FILE, f"{self._path} must define a function named make_case.")
        self._declared: set[str] = set()
        """Which of `seed` and `size` it takes, after the two that every `make_case` has."""
        with suppress(TypeError, ValueError):  # no function, or one without a signature
            self._declared = {"seed", "size"} & set(list(inspect.signature(make_case).parameters)[2:])

    def documents(self) -> Mapping[str, str | bytes] | None:
        """What `make_documents` gives, by file name; None if there is no such function, or after a fault."""
        seed, make = self._folder.options.seed, self._make_documents
        if not (make and (made := self._run([(f"make_documents, with seed {seed},", lambda: make(seed))]))):
            return None
        if isinstance(files := made[0], dict) and all(map(_is_document, files, files.values())):
            return files
        message = 'must return text or bytes by file name, such as {"sop.md": "...", "chart.png": b"..."}'
        self._problems.add(FILE, f"make_documents {message}.")
        return None

    def with_cases(self) -> Folder:
        """The folder with the tasks of its options, and with the limits that their size needs."""
        folder, settings, options = self._folder, self._settings, self._folder.options
        if (cases := self._cases(options)) is None:
            return folder
        infers = needs_inference(folder.metadata)
        lacks_named = any(column not in cases.columns for column, _ in folder.metadata.named_columns())
        if infers or lacks_named or (folder.metadata.tables and EXPECTED_ACTIONS not in cases.columns):
            # Always the same sample: the labels of a small run, listed, would be its answers.
            sample = cases if options == PlanOptions() else self._cases(PlanOptions())
            if sample and (infers or lacks_named or EXPECTED_ACTIONS in sample.columns):
                folder = replace(folder, sample=sample.rows if infers else ())
                columns = dict.fromkeys([*sample.columns, *cases.columns])  # a few cases may lack some
                cases = replace(cases, columns=list(columns))
        if table := first_file(folder.source.path, *TABLE_FILES):
            message = "is not read, as the tasks come from cases.py."
            self._problems.warn("unread_file", table.name, message, "To use it, remove cases.py.")
        if (size := self._size(options)) is None and options.size:
            message = "changes nothing, as make_case takes no size."
            self._problems.warn("idle_option", "--size", message, "Leave it out.")
        growths = settings.calls, settings.turns, settings.seconds
        limits = EpisodeLimits(*(one.base + one.per_item * (size or 1) if one else None for one in growths))
        return replace(folder, cases=cases, options=options.model_copy(update={"size": size}), limits=limits)

    def _size(self, options: PlanOptions) -> int | None:
        """The items in each task; None if `make_case` takes no size."""
        return (options.size or self._settings.size) if "size" in self._declared else None

    def _cases(self, options: PlanOptions) -> Cases | None:
        name, metadata, seed = self._folder.source.name, self._folder.metadata, options.seed
        count = options.cases or self._settings.tasks
        # Shuffled, so that a task's id says nothing about the branch that its index chose.
        indexes = sorted(range(count), key=lambda index: content_hash([name, seed, index]))

        def first(most: int | None) -> Cases | None:
            """Those that are planned first, if their numbers are their ids."""
            numbers: Sequence[int] = range(count)
            if most and most < count:
                numbers = sorted(sorted(numbers, key=lambda one: content_hash([seed, name, str(one)]))[:most])
            made = self._rows(sorted(indexes[number] for number in numbers), options)
            return self._as_cases(made, {number: indexes[number] for number in numbers}) if made else None

        if self._declared or metadata.generator:  # these may be large: make only what will be planned
            return first(options.max_tasks)
        # Inputs that are not declared, a look-up's schema and two ablations are drawn from all cases.
        ablated = options.noise or options.distractors is not None
        needs_all = metadata.input_columns is None or metadata.lookups or ablated
        most = max(options.max_tasks or count, DEFAULT_CASES)  # the loader's checks need the usual number
        if most < count and not needs_all:
            cases = first(most)
            if cases is None or metadata.task_id_column not in cases.columns:
                return cases
        return first(None)

    def _rows(self, indexes: Sequence[int], options: PlanOptions) -> dict[int, dict[str, Any]]:
        """Run `make_case` for each index, with a Random of its own. There are none after a fault."""
        if not callable(self._make_case):
            return {}
        source, pictures, seed = self._folder.source, self._folder.pictures, options.seed
        given = {"seed": seed, "size": self._size(options)}
        keywords = {name: given[name] for name in self._declared}

        def make(index: int) -> Any:
            row = self._make_case(random.Random(f"{source.name}/{seed}/{index}"), index, **keywords)
            return to_json(row, named=pictures.add_drawn) if source.builtin else pictures.take(to_json(row))

        again = [] if source.builtin else indexes[:1]
        calls = chain(counted(indexes, len(indexes), f"Making the tasks of {source.name}"), again)
        rows = self._run((f"make_case, at index {at}, seed {seed},", partial(make, at)) for at in calls)
        if rows and again and rows.pop() != rows[0]:
            message = "gave two different cases for one index, so runs cannot be resumed or compared."
            remedy = "Take all randomness from rng, and read no clock."
            self._problems.warn("unrepeatable_cases", FILE, f"make_case {message}", remedy)
        if not all(isinstance(row, dict) for row in rows):
            self._problems.add(FILE, "make_case must return a dict of columns for every index.")
            return {}
        return dict(zip(indexes, rows, strict=False))

    def _as_cases(self, made: Mapping[int, dict[str, Any]], indexes: Mapping[int, int]) -> Cases:
        """`made` is by index, and `indexes` by each task's number."""
        metadata, order = self._folder.metadata, list(indexes.values())
        rows, clauses = [made[index] for index in order], []
        if self._folder.names_clauses:
            is_tag = RULE_COLUMN in metadata.tag_columns
            clauses = [row.get(RULE_COLUMN) if is_tag else row.pop(RULE_COLUMN, None) for row in rows]
        columns = list(dict.fromkeys(column for row in made.values() for column in row))
        for column in (column for column in metadata.output_columns if column in columns):
            for index in (index for index, row in made.items() if column not in row):
                message = f"make_case left out {column!r} at index {index}. A blank label is None."
                self._problems.add(FILE, message, kind="missing labels")
        left_out = unhashed_columns(metadata)
        return Cases(
            file=FILE,
            columns=columns,
            rows=rows,
            ids=[str(made[index].get(metadata.task_id_column, number)) for number, index in indexes.items()],
            hashes=[task_hash({k: v for k, v in row.items() if k not in left_out}) for row in rows],
            where=lambda number: f"{FILE}, index {order[number]}",
            clauses=clauses,
        )

    def _run(self, calls: Iterable[tuple[str, Callable[[], Any]]]) -> list[Any]:
        """The results of calls, each of which comes with its name in a message; none after a fault."""
        results, what, limit = [], "", TimeLimit(FILE, self._timeout)
        try:
            with ExitStack() as guards:
                if not self._folder.source.builtin:
                    guards.enter_context(prints_to_stderr)
                    guards.enter_context(limit)
                for what, call in calls:  # noqa: B007 - it names the call that failed
                    limit.restart()
                    results.append(call())
            return results
        except TimeLimitExceeded as error:
            message = f"{what} was still running after {self._timeout:g} seconds, and may loop."
            self._problems.add(place(error, self._path), f"{message} If it is slow, raise --tool-timeout.")
        except MemoryLimitExceeded as error:
            message = f"took over {MOST_GROWTH / 2**30:g} GiB of memory, and may loop. Have it make less."
            self._problems.add(place(error, self._path), f"{what} {message}")
        except BundleError as error:
            self._problems.add(FILE, str(error))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
            self._problems.add(describe(error, self._path), f"{what} failed.")
        return []


def _is_document(name: Any, content: Any) -> bool:
    return isinstance(name, str) and PurePath(name).name == name and isinstance(content, str | bytes)
