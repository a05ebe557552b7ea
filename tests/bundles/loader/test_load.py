"""What a loaded bundle holds, and which bundles are refused."""

import shutil
import subprocess
import sys

import pytest

from sop_bundles.bundle import TransientError
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.decision import FieldKind
from sop_mcp.errors import BundleError
from sop_mcp.records import Origin, Outcome, PlanOptions, Step
from tests.bundles.loader.support import TABLE, Play, load, refusal, spec, write
from tests.support import sop_bench

GENERATOR = """
    import os
    print("importing")

    def make_case(rng, index):
        print("making")
        os.write(1, b"below Python")
        verdict = ["pay", "hold", "audit"][index % 3]
        return {"order": f"A{rng.randrange(10**9)}", "amount": index, "verdict": verdict}
"""


def generated(folder, code=GENERATOR, **options):
    return load_bundle(write(folder, {"data.csv": None, "cases.py": code}), PlanOptions(**options))


def field_of(folder, labels, **metadata):
    table = "order,verdict\n" + "".join(f"ord-{n},{label}\n" for n, label in enumerate(labels))
    return load(folder, {"data.csv": table}, lookups={}, **metadata).procedure.fields[0]


def hashes(bundle):
    return [task.hash for task in bundle.tasks]


def test_the_default_input_leaves_out_outputs_tags_and_looked_up_columns(tmp_path):
    bundle = load(tmp_path, tag_columns=["note"])
    assert (bundle.origin, bundle.tasks[0].id) == (Origin.USER, "0")
    assert bundle.tasks[0].input == {"order": "A1", "zip": "00123"}
    assert bundle.key(bundle.tasks[1]).tags == {"note": "NA"}


def test_outputs_and_tags_are_withheld_even_if_declared_as_input(tmp_path):
    bundle = load(tmp_path, input_columns=["order", "verdict", "note"], tag_columns=["note"])
    assert bundle.tasks[0].input == {"order": "A1"}
    assert len(bundle.warnings) == 2


def test_a_task_hash_ignores_ids_labels_tags_types_and_other_rows(tmp_path):
    before = hashes(load(tmp_path, tag_columns=["note"]))
    rows = TABLE.replace("pay", "refund").replace("None", "x").splitlines()
    table = (
        "".join(f"{row},{f't{n}' if n else 'task_id'}\n" for n, row in enumerate(rows))
        + "A5,n/a,1,,hold,t9\n"
    )
    edited = load(tmp_path, {"data.csv": table}, tag_columns=["note"])
    assert (edited.tasks[0].id, edited.tasks[0].row["amount"]) == ("t1", 12.5)
    assert hashes(edited)[:4] == before
    changed = hashes(load(tmp_path, {"data.csv": TABLE.replace("12.5", "12.6")}, tag_columns=["note"]))
    assert changed[0] != before[0] and changed[1:] == before[1:]


def test_hashes_are_those_that_stored_runs_hold(tmp_path):
    bundle = load(tmp_path)
    assert (bundle.procedure_hash, bundle.tasks[0].hash) == (
        "144efa9bedbada4ac7b1727f4cf99157",
        "3599c519c423525fc20287edb11f08e6",
    )


def test_the_procedure_hash_follows_content_and_not_its_saving(tmp_path):
    def hashed(name, files=None, **metadata):
        coded = {"toolspecs.json": [spec("f")], "tools.py": "x = 1\ny = 2\n"}
        return load(tmp_path / name, coded | (files or {}), **metadata).procedure_hash

    saved = {
        "sop.txt": "Pay small orders. \r\nHold others.".encode("utf-16"),
        "tools.py": b"x = 1\r\ny = 2\r\n",
    }
    assert hashed("elsewhere", saved, description="Other words.") == hashed("base")
    changed = {
        hashed("base"),
        hashed("text", {"sop.txt": "Hold everything."}),
        hashed("code", {"tools.py": "x = 2\n"}),
        hashed("spec", {"toolspecs.json": [spec("f", a={})]}),
        hashed("input", input_columns=["order"]),
        hashed("labels", decision={"verdict": {"labels": ["pay", "hold", "audit"]}}),
    }
    assert len(changed) == 6


@pytest.mark.parametrize(
    ("labels", "kind", "listed"),
    [
        (["pay", "Hold", "hold ", "PAY", "hold", "pay"], FieldKind.LABEL, ("Hold", "pay")),
        (["a", "b", "a", "b", "a", "rare"], FieldKind.LABEL, ("a", "b", "rare")),
        (["01", "02", "01", "02"], FieldKind.LABEL, ("01", "02")),
        (["True", "FALSE"], FieldKind.BOOLEAN, ()),
        (["1", "2.5", "1", "2.5"], FieldKind.NUMBER, ()),
        (["pay"] * 6, FieldKind.TEXT, ()),
        (["red", "green", "blue", "cyan"], FieldKind.TEXT, ()),
        (["pay"] * 8 + ["oslo", "lima", "rome"], FieldKind.TEXT, ()),
        (["pay", "hold"] * 4 + ["refund ord-8"], FieldKind.TEXT, ()),
    ],
)
def test_labels_are_listed_only_if_that_gives_no_answer_away(tmp_path, labels, kind, listed):
    field = field_of(tmp_path, labels)
    assert (field.kind, field.labels, field.optional) == (kind, listed, False)


def test_declared_fields_are_served_as_declared(tmp_path):
    field = field_of(tmp_path, ["2", ""], decision={"verdict": {"labels": [3, 1, 2], "optional": True}})
    assert (field.kind, field.labels, field.optional) == (FieldKind.LABEL, ("1", "2", "3"), True)
    field = field_of(tmp_path, ["2.5"], decision={"verdict": {"tolerance": 0.1}})
    assert field.equal(2.6, 2.5) and not field.equal(2.61, 2.5)


def rule(**parts):
    return {"process": {"required": [{"tool": "get_order"} | parts]}}


def lookup(name="get_order", **parts):
    return {"lookups": {name: {"key": "order", "columns": ["amount"]} | parts}}


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"input_colums": ["order"]}, "'input_colums' is not a key. Did you mean 'input_columns'?"),
        ({"descripton": "x"}, "Did you mean 'description'?"),
        ({"decision": {"verdict": {"lables": ["a"]}}}, "verdict.lables is not a key. Did you mean 'labels'?"),
        ({"decision": {"verdikt": {}}}, "not in output_columns. Did you mean 'verdict'?"),
        (
            {"decision": {"verdict": {"labels": ["pay", "hold", "a-b", "A b"]}}},
            "'a-b' and 'A b', which are equal",
        ),
        (
            {"decision": {"verdict": {"labels": ["pay", "stop"]}}},
            "line 3: verdict is 'hold', not exactly one of",
        ),
        ({"decision": {"verdict": {"type": "number"}}}, "line 2: verdict is 'pay', not one finite number"),
        ({"decision": {"verdict": {"type": "text", "tolerance": 1}}}, 'its type must be "number"'),
        ({"output_columns": ["note"], "decision": {"note": {"optional": False}}}, "line 5: note is blank"),
        ({"output_columns": ["zip"], "decision": {"zip": {"type": "label"}}}, 'needs "choices"'),
        ({"output_columns": []}, 'needs "output_columns"'),
        ({"output_columns": "verdict"}, "output_columns is 'verdict'. Input should be a valid list"),
        ({"output_columns": ["a b", "a.b"]}, "would both be the field 'a_b'"),
        ({"output_columns": ["rationale"]}, "'rationale' has a reserved name"),
        ({"output_columns": ["sop episode"]}, "'sop episode' has a reserved name"),
        ({"arguments": "strict"}, "'enforce' or 'record'"),
        ({"encoding": "rot13"}, "not a known encoding"),
        (lookup("start_task"), "'start_task': has a reserved name"),
        (lookup("submit_decision"), "'submit_decision': has a reserved name"),
        (lookup("get order"), "needs a name of 1 to 64"),
        (lookup(key="sop_episode"), "the reserved name sop_episode"),
        (lookup(key="verdict"), "would confirm a guess"),
        ({"tag_columns": ["amount"]}, "returns the tag column 'amount'"),
        ({"distractors": ["get_ordr"]}, "not a tool. Did you mean 'get_order'?"),
        (rule(after="nothing"), "'nothing', which is not a tool"),
        (rule(arguments={"id": "order"}), "get_order has no argument 'id'"),
        (rule(when={"verdict": "payy"}), "'payy' is no choice of verdict. Did you mean 'pay'?"),
        (rule(unless={"colour": "red"}), "no column 'colour'"),
        (rule(for_each={"order": "note"}), "for_each needs lists"),
    ],
)
def test_faulty_metadata_is_refused(tmp_path, metadata, expected):
    assert expected in refusal(tmp_path, **metadata)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"sop.txt": None}, "sop.txt: is missing"),
        ({"sop.txt": " \n"}, "sop.txt: is empty"),
        ({"sop.txt": "a\n<<<<<<< HEAD\nb\n"}, "sop.txt: has a merge-conflict marker in line 2"),
        ({"data.csv": None}, "data.csv: is missing"),
        ({"metadata.json": None}, "metadata.json: is missing"),
        ({"metadata.json": "[]"}, "must be an object"),
        ({"metadata.json": '{\n"a": 1,\n}'}, "is not JSON"),
        ({"metadata.json": '{"a": 1, "a": 2}'}, "has the key 'a' twice"),
        ({"metadata.json": "[" * 100_000}, "nested more than 64 deep"),
        ({"tools.py": ""}, "toolspecs.json: is missing"),
        ({"toolspecs.json": [spec("f")], "tools.py": "\ndef f(:"}, "tools.py, line 2: is not valid Python"),
        ({"toolspecs.json": [spec("f"), spec("f")]}, "declared twice"),
        ({"toolspecs.json": [{"description": "x"}]}, 'tool 1: must be an object with a "name"'),
        ({"toolspecs.json": [{"name": "f", "inputschema": {}}]}, "'inputschema' is not a key"),
        ({"toolspecs.json": [spec("get_order", id={})]}, "get_order has no argument 'order'"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, files, expected):
    assert expected in refusal(tmp_path, files)


@pytest.mark.parametrize("named", [{"sop_file": "x" * 300}, {"documents": ["x" * 300]}])
def test_a_file_name_that_the_system_refuses_gets_a_message(tmp_path, named):
    assert "x" * 30 in refusal(tmp_path, **named)


def test_all_faults_are_reported_at_once(tmp_path):
    files = {
        "sop.txt": "<<<<<<< HEAD\n",
        "data.csv": TABLE.replace("zip", "task_id").replace("08900", "00123") + "A5,1\n",
        "toolspecs.json": [spec("start_task"), spec("a", x={"type": "str"}), spec("b", x={"$ref": "x.json"})],
    }
    message = refusal(tmp_path, files, input_columns=["colour"], tag_colums=[])
    causes = ["conflict", "duplicate", "2 cells", "reserved", "'str'", "remote", "'colour'", "tag_colums"]
    assert [cause for cause in causes if cause not in message] == []
    assert len(message.splitlines()) == len(causes) + 1


def test_descriptive_keys_and_any_case_of_file_name_are_fine(tmp_path):
    files = {"sop.txt": None, "SOP.md": "Title\n=======\n", "data.csv": None, "Data.CSV": TABLE}
    bundle = load(tmp_path, files, domain="finance", num_tasks=4, version="1", tags=["x"])
    assert (len(bundle.tasks), bundle.warnings) == (4, ())


def test_process_rules_are_worked_out_for_each_task(tmp_path):
    table = 'order,parts,verdict\n1041,"[7, 8]",pay\n1042,,Hold\n1043,[],pay\n1044,[9],hold\n'
    tools = [spec("test", order={"type": "string"}, part={"type": "integer"}), spec("fix"), spec("pay")]
    process = {
        "required": [
            {"tool": "test", "arguments": {"order": "order"}, "for_each": {"part": "parts"}, "after": "fix"},
            {"tool": "pay", "when": {"verdict": "pay", "order": [1041, 1042]}},
        ],
        "order": [["fix", "pay"]],
        "forbidden": [{"tool": "pay", "unless": {"verdict": ["pay"]}}],
    }
    bundle = load(tmp_path, {"data.csv": table, "toolspecs.json": tools}, lookups={}, process=process)
    first, second, third, _ = (bundle.key(task).rules for task in bundle.tasks)
    tests = [Step(tool="test", arguments={"order": "1041", "part": part}, after="fix") for part in (7, 8)]
    assert (first.required, first.forbidden, first.order) == (
        (*tests, Step(tool="pay")),
        (),
        (("fix", "pay"),),
    )
    assert (second.required, second.forbidden, third.required) == ((), (Step(tool="pay"),), ())


def test_a_condition_that_no_task_meets_is_pointed_out(tmp_path):
    (warning,) = map(str, load(tmp_path, **rule(when={"note": ["NA", "Cafe"]})).warnings)
    assert "no task has note = 'Cafe'" in warning


def test_a_look_up_sees_only_its_own_task(tmp_path):
    play = Play(load(tmp_path))
    assert play("get_order", order="A1").result == {"amount": 12.5}
    other, unknown = play("get_order", order="A2"), play("get_order", order="Z9")
    assert other.outcome is Outcome.ERROR and other.error.replace("A2", "Z9") == unknown.error
    assert play("get_order").error == "Give order, the key to look up."
    assert not play.bundle.blocking


def test_a_look_up_that_returns_an_output_is_an_answer_tool(tmp_path):
    assert load(tmp_path).answer_tools == ()
    assert load(tmp_path, **lookup(columns=["verdict"])).answer_tools == ("get_order",)


def test_a_tool_without_an_implementation_warns_and_fails(tmp_path):
    bundle = load(tmp_path, {"toolspecs.json": [spec("ghost")]})
    assert "ghost" in str(bundle.warnings[0]) and "no implementation" in Play(bundle)("ghost").error


def test_generated_tasks_follow_the_seed_and_their_ids_say_nothing(tmp_path):
    bundle = generated(tmp_path)
    assert [task.id for task in bundle.tasks] == [str(number) for number in range(200)]
    assert 40 < sum(int(task.id) % 3 == task.row["amount"] % 3 for task in bundle.tasks) < 100
    assert hashes(generated(tmp_path)) == hashes(bundle)
    assert set(hashes(generated(tmp_path, cases=20))) < set(hashes(bundle))
    assert not set(hashes(generated(tmp_path, seed=1))) & set(hashes(bundle))


def test_a_small_run_of_a_generator_lists_the_labels_of_a_full_one(tmp_path):
    small = generated(tmp_path, cases=1, seed=5)
    assert small.procedure.fields[0].labels == ("audit", "hold", "pay")
    assert small.procedure_hash == generated(tmp_path).procedure_hash


def test_a_generator_that_does_not_repeat_is_pointed_out(tmp_path):
    code = GENERATOR.replace("rng.randrange(10**9)", "os.urandom(8).hex()")
    assert "two different cases" in str(generated(tmp_path, code).warnings[0])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "def make_case(rng, index):\n    return {'a': 1 / (3 - index)}",
            "line 2: ZeroDivisionError.*index 3",
        ),
        ("import sys\nsys.exit(0)", "line 2: SystemExit"),
        ("def make_case(:", "line 1: SyntaxError"),
        ("x = 1", "must define a function named make_case"),
        ("def make_case(rng, index): return [1]", "must return a dict"),
        ("def make_case(rng, index): return {'a': object()}", "type object"),
        (
            "def make_case(rng, index): return {'verdict': 'a'} if index else {}",
            "left out 'verdict' at index 0",
        ),
        ("def make_case(rng, index): return {'verdict': 'a', 'task_id': 1}", "duplicate task_id"),
    ],
)
def test_a_failing_generator_is_a_clear_error(tmp_path, code, expected):
    with pytest.raises(BundleError, match=expected):
        generated(tmp_path, code)


def test_users_code_neither_prints_to_stdout_nor_leaves_bytecode(tmp_path, capfd):
    reference = (
        "print('loading')\ndef solve(task_input, call):\n    print('solving')\n    return {'verdict': 'PAY'}"
    )
    bundle = generated(write(tmp_path, {"reference.py": reference}), cases=2)
    assert "loading" not in (loaded := capfd.readouterr()).err and "making" in loaded.err
    assert run_reference(bundle, bundle.tasks[0]).decision == {"verdict": "pay"}
    bundle.close()  # which waits for what its worker has printed
    print("ours")
    assert (loaded.out, *capfd.readouterr()) == ("", "ours\n", "loading\nsolving\n")
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return task_input['amount']", "reference.py, line 2: KeyError: 'amount'"),
        ("raise SystemExit(3)", "reference.py, line 2: SystemExit"),
        ("return call('get_order', order='Z9')", "ToolError: order 'Z9' was not found"),
        ("return {'verdict': 'maybe'}", "decision is invalid"),
        ("return 'pay'", "must be a dict"),
        ("return (", "SyntaxError"),
    ],
)
def test_a_failing_reference_program_gives_a_reason_and_no_decision(tmp_path, body, expected):
    bundle = load(tmp_path, {"reference.py": f"def solve(task_input, call):\n    {body}"})
    solution = run_reference(bundle, bundle.tasks[0])
    assert solution.decision is None and expected in solution.error


def test_a_reference_program_gets_past_injected_faults(tmp_path):
    steady = load(tmp_path)

    def run(tool, attempt, arguments):
        if len(attempt.history) < 2:
            raise TransientError("Try again.")
        return tool.run(attempt, arguments)

    bundle = steady.wrapped(run)

    def solve(task_input, call):
        return {"verdict": "pay" if call("get_order", order=task_input["order"])["amount"] < 100 else "hold"}

    solutions = [run_reference(bundle, task, solve) for task in bundle.tasks]
    assert [one.decision for one in solutions] == [bundle.key(task).labels for task in bundle.tasks]
    assert [event.outcome for event in solutions[0].events] == [Outcome.FAULT, Outcome.FAULT, Outcome.OK]


def test_an_overlay_and_the_original_agree_on_hashes_and_labels(tmp_path):
    for folder in sorted(path.parent for path in sop_bench().glob("*/metadata.json")):
        copy = shutil.copytree(folder, tmp_path / folder.name)
        (copy / "tools.py").write_text("")
        repaired, original = load_bundle(copy), load_bundle(copy, PlanOptions(original=True))
        assert (repaired.origin, original.origin) == (Origin.OVERLAY, Origin.ORIGINAL)
        assert hashes(repaired) == hashes(original)
        assert [repaired.key(t).labels for t in repaired.tasks] == [
            original.key(t).labels for t in original.tasks
        ]
        assert not {field.column for field in original.procedure.fields} & original.tasks[0].input.keys()
    assert len(list(tmp_path.iterdir())) == 14


def test_loading_and_calling_shipped_bundles_imports_nothing_heavy():
    code = """if True:
        import pathlib, sys
        from sop_bundles.catalog import load_bundles
        from sop_bundles.key.reference import run_reference
        for bundle in load_bundles(["all"]) + load_bundles(["all"], [pathlib.Path(sys.argv[1])]):
            assert run_reference(bundle, bundle.tasks[0]).decision
        print(sorted({"pandas", "numpy", "openpyxl", "rich", "jinja2"} & sys.modules.keys()))
    """
    done = subprocess.run([sys.executable, "-c", code, sop_bench()], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
