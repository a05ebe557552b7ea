"""An SOP as an Inspect task. sop-mcp answers the calls and grades them, so accuracy here is TSR there.

inspect eval sop_task.py -T sop=hazmat_classification -T max_tasks=20 --model PROVIDER/NAME
"""

import base64
import json
from collections.abc import Sequence
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageTool, ChatMessageUser, Content, ContentImage, ContentText, get_model
from inspect_ai.scorer import Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo, ToolParams

import sop_mcp


@task
def sop_task(sop: str = "hazmat_classification", max_tasks: int = 20, seed: int = 0, turns: int = 30) -> Task:
    options = {"max_tasks": max_tasks, "seed": seed}
    with sop_mcp.Env(sop, **options) as env:
        samples = [Sample("Carry out this task with the tools.", id=task_id) for task_id in env.task_ids]
    return Task(dataset=samples, solver=follow_sop(sop, options, turns), scorer=sop_grade())


@solver
def follow_sop(sop: str, options: dict[str, Any], turns: int) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        with sop_mcp.Env(sop, **options) as env:
            started = env.reset(state.sample_id, trial=state.epoch - 1)
            state.messages.append(ChatMessageUser(content=content(started, env.pictures)))
            try:
                await converse(env, state, turns)
            finally:  # also when one of Inspect's own limits ends the sample
                end = env.give_up()
                state.store.set("grade", {"value": end.reward or 0.0, "explanation": end.grade.detail})
        return state

    return solve


async def converse(env: sop_mcp.Env, state: TaskState, turns: int) -> None:
    # Described but not executed by Inspect, whose own check of arguments is not the server's.
    tools = [
        ToolInfo(
            name=tool["name"], description=tool["description"], parameters=ToolParams(**tool["inputSchema"])
        )
        for tool in env.tools
        if tool["name"] != "start_task"
    ]
    for _ in range(turns):
        state.output = await get_model().generate(state.messages, tools)
        state.messages.append(state.output.message)
        if not state.output.message.tool_calls:
            return
        for call in state.output.message.tool_calls:
            step = env.step(call.function, call.arguments)
            reply = content(step.result, step.pictures)
            state.messages.append(
                ChatMessageTool(content=reply, tool_call_id=call.id, function=call.function)
            )
            if step.done:
                return


def content(value: Any, pictures: Sequence[Any]) -> list[Content]:
    urls = [f"data:{one.picture.media_type};base64,{base64.b64encode(one.data).decode()}" for one in pictures]
    return [
        ContentText(text=json.dumps(value, ensure_ascii=False)),
        *(ContentImage(image=url) for url in urls),
    ]


@scorer(metrics=[accuracy(), stderr()])
def sop_grade() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(**state.store.get("grade"))

    return score
