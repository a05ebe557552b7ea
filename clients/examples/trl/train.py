"""Trains a model on an SOP with TRL's GRPO. The reward is the grader's verdict: 1.0 or 0.0.

    python train.py hazmat_classification MODEL --steps 100

MODEL is a name or folder whose chat template can call tools. Pictures are not passed on.
"""

import argparse
import inspect
import json
from collections.abc import Callable
from typing import Any

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import sop_mcp

TYPES = {"integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


def environment_class(sop: str, seed: int, tools: list[dict[str, Any]]) -> type:
    """TRL makes one instance for each rollout, and offers its other public methods to the model as tools."""

    class SopEnvironment:
        def __init__(self) -> None:
            self.env = sop_mcp.Env(sop, seed=seed)

        def reset(self, task_id: str, **other_columns: Any) -> str:
            task = self.env.reset(task_id)
            return json.dumps(
                {key: task[key] for key in ("instructions", "sop", "input")}, ensure_ascii=False
            )

        def get_reward(self) -> float:
            # An episode that is over keeps its own reward. An undecided one has none, and earns nothing.
            return self.env.give_up().reward or 0.0

    for tool in tools:
        if tool["name"] != "start_task":
            setattr(SopEnvironment, tool["name"], as_method(tool))
    return SopEnvironment


def as_method(tool: dict[str, Any]) -> Callable[..., str]:
    """TRL takes no JSON Schema: it reads a tool's signature, type hints and docstring."""

    def method(self: Any, /, **arguments: Any) -> str:
        return json.dumps(self.env.step(tool["name"], arguments).result, ensure_ascii=False)

    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    lines = [tool["description"] or tool["name"], "", "Args:"]
    method.__annotations__ = {}
    for name, schema in tool["inputSchema"].get("properties", {}).items():
        hint = method.__annotations__[name] = TYPES.get(str(schema.get("type")), str)
        default = inspect.Parameter.empty if name in tool["inputSchema"].get("required", ()) else None
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)
        )
        choices = f" (choices: {json.dumps(schema['enum'])})" if "enum" in schema else ""
        lines.append(f"    {name}: {' '.join(schema.get('description', name).split())}{choices}")
    method.__name__, method.__doc__ = tool["name"], "\n".join(lines)
    method.__signature__ = inspect.Signature(parameters)
    return method


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sop")
    parser.add_argument("model")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rollouts", type=int, default=8, help="of one task in each step")
    parser.add_argument("--max-tokens", type=int, default=4096, help="of one rollout, tool results included")
    parser.add_argument("--seed", type=int, default=1, help="of the tasks; test on another")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--output", default="trained")
    given = parser.parse_args()

    with sop_mcp.Env(given.sop, seed=given.seed) as env:
        prompt = [{"role": "user", "content": "Carry out this task with the tools.\n"}]
        tasks = Dataset.from_list([{"prompt": prompt, "task_id": task_id} for task_id in env.task_ids])
        environment = environment_class(given.sop, given.seed, env.tools)
    config = GRPOConfig(
        given.output,
        max_steps=given.steps,
        num_generations=given.rollouts,
        per_device_train_batch_size=given.rollouts,
        max_completion_length=given.max_tokens,
        use_cpu=given.cpu,
        bf16=not given.cpu,
        logging_steps=1,
        report_to="none",
    )
    trainer = GRPOTrainer(given.model, args=config, train_dataset=tasks, environment_factory=environment)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
