"""Stage 6, the tools' code and the reference program. They are parsed here, and never run.

These checks catch mistakes. They are no sandbox: the safeguard is that the user reads the code.
"""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Sequence

from sop_clients.author.stages.apis import Api
from sop_clients.author.stages.parsing import InvalidStageError, refuse, unknown
from sop_clients.author.stages.schema import Schema

MODULES = (
    "__future__", "calendar", "collections", "dataclasses", "datetime", "decimal", "enum", "fractions",
    "functools", "itertools", "json", "math", "re", "statistics", "typing",
)  # fmt: skip
_OURS = {"Call", "CallTool", "ToolError"}
_BARRED = {"open", "eval", "exec", "compile", "input", "breakpoint", "__import__", "__builtins__"}
# With it, Python would read other characters than those that the user was shown.
_ENCODING = re.compile(r"\A(.*\n)?[ \t\f]*#.*coding[:=]")


def read_tools(text: str, schema: Schema, apis: Sequence[Api]) -> str:
    tree = _parse(text)
    problems = list(_outside_world(tree))
    for api in (api for api in apis if api.implementation == "code"):
        expected = ["task", "calls", *(argument.name for argument in api.arguments)]
        found = _parameters(tree, api.name)
        if found is None or found[:2] != expected[:2] or sorted(found) != sorted(expected):
            problems.append(f"It must define, at the top level: def {api.name}({', '.join(expected)}).")
    hidden = {"branch", "kind", *(outcome.name for outcome in schema.outcomes)}
    for line, key in _task_keys(tree):
        if key in hidden:
            problems.append(f"Line {line}: a tool must not read {key}, which would give the answer away.")
        else:
            problems += unknown([key], schema.data, f"Line {line}", "an input or a fact")
    refuse(problems)
    return text


def read_reference(text: str, apis: Sequence[Api], ready: Collection[str] = ()) -> str:
    """`ready` are the tools of tables and actions, some of whose arguments may be left out."""
    tree = _parse(text)
    problems = list(_outside_world(tree))
    if len(_parameters(tree, "solve") or ()) != 2:
        problems.append("It must define, at the top level: def solve(task_input, call).")
    arguments = {api.name: {argument.name for argument in api.arguments} for api in apis}
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="call"), args=[ast.Constant(value=str(tool)), *more]):
                problems += unknown([tool], [*arguments, *ready], f"Line {node.lineno}", "a tool")
                given = {keyword.arg for keyword in node.keywords}
                if tool in arguments and (more or (None not in given and given != arguments[tool])):
                    listed = ", ".join(sorted(arguments[tool])) or "none"
                    problems.append(f"Line {node.lineno}: {tool} takes these keyword arguments: {listed}.")
    refuse(problems)
    return text


def _parse(text: str) -> ast.Module:
    if _ENCODING.match(text):
        raise InvalidStageError("Remove the comment that declares a coding: the file is UTF-8.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(text, "<stage>", "exec", dont_inherit=True)  # finds more than parsing does
            return ast.parse(text)
    except SyntaxError as error:
        raise InvalidStageError(f"Line {error.lineno}: it is not valid Python: {error.msg}.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise InvalidStageError(f"It is not valid Python: {error}.") from error


def _parameters(tree: ast.Module, name: str) -> list[str] | None:
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]
    if not functions:
        return None
    found = functions[-1].args
    return [one.arg for one in (*found.posonlyargs, *found.args, *found.kwonlyargs)]


def _outside_world(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module="sop_bundles", level=0) if _OURS.issuperset(
                a.name for a in node.names
            ):
                pass
            case ast.ImportFrom(module=str(module), level=0) if module.partition(".")[0] in MODULES:
                pass
            case ast.Import() if all(alias.name.partition(".")[0] in MODULES for alias in node.names):
                pass
            case ast.Import() | ast.ImportFrom():
                yield (
                    f"Line {node.lineno}: import only {', '.join(MODULES)}, "
                    f"and from sop_bundles {', '.join(sorted(_OURS))}."
                )
            case ast.Name(id=name) if name in _BARRED:
                yield f"Line {node.lineno}: do not use {name}."
            case ast.Call(func=ast.Attribute(attr="now" | "utcnow" | "today")):
                yield f"Line {node.lineno}: do not read the clock. Take dates from the task."


def _task_keys(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        match node:
            case (
                ast.Subscript(value=ast.Name(id="task"), slice=ast.Constant(value=str(key)))
                | ast.Call(
                    func=ast.Attribute(value=ast.Name(id="task"), attr="get"),
                    args=[ast.Constant(value=str(key)), *_],
                )
            ):
                yield node.lineno, key
