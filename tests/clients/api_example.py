"""Every call of the Python API, as a script and then inside a running event loop. It needs no checkout."""

import asyncio
import json

from mcp import Client

import sop_mcp

SOP = "hazmat_classification"


def first_choices(schema):
    blank = {"string": "x", "number": 0, "boolean": False}
    fields = {name: schema["properties"][name] for name in schema["required"]}
    return {name: field.get("enum", [blank[field["type"]]])[0] for name, field in fields.items()}


async def my_agent(url):
    async with Client(url) as client:
        assert json.loads((await client.call_tool("start_task")).content[0].text)["input"]
        submit = (await client.list_tools()).tools[-1]
        await client.call_tool("submit_decision", first_choices(submit.input_schema))


def my_plain_agent(url):
    asyncio.run(my_agent(url))


def example(monday, tuesday):
    assert sop_mcp.evaluate(SOP, "reference", max_tasks=4, run=monday).macro.tsr == 1
    grade = sop_mcp.evaluate(SOP, my_agent, max_tasks=4, run=tuesday)
    assert grade.completed == 4 and grade.macro.tsr < 1
    assert sop_mcp.evaluate(SOP, my_plain_agent, max_tasks=4).macro.tsr == grade.macro.tsr
    assert sop_mcp.grade(tuesday) == grade
    assert sop_mcp.compare(monday, tuesday, margin=0.05).gate.verdict != "pass"
    assert len(sop_mcp.episodes(tuesday)) == 4
    with sop_mcp.Env(SOP, seed=1) as env:
        task = env.reset()
        step = env.step("get_consignment", {"consignment_id": task["input"]["consignment_id"]})
        assert (step.is_error, step.done, step.reward) == (False, False, None)
        assert env.step("submit_decision", first_choices(env.tools[-1]["inputSchema"])).reward in (0.0, 1.0)


async def in_a_loop():
    example("wednesday", "thursday")
    assert (await sop_mcp.evaluate_async(SOP, my_agent, max_tasks=4)).completed == 4


if __name__ == "__main__":
    example("monday", "tuesday")
    asyncio.run(in_a_loop())
