"""A whole reply of a model as the server-sent events that each provider would send for it."""

import json


def _openai(reply):
    [choice] = reply["choices"]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        call["index"] = index
    choice["delta"] = choice.pop("message")
    yield reply | {"object": "chat.completion.chunk"}


def _responses(reply):
    yield {"type": "response.created", "response": reply | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(reply["output"]):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": reply}


def _anthropic(reply):
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "thinking":
            empty, delta = {"thinking": ""}, {"type": "thinking_delta", "thinking": block["thinking"]}
        else:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": reply["usage"]}
    yield {"type": "message_stop"}


_EVENTS = {
    "openai": _openai,
    "responses": _responses,
    "anthropic": _anthropic,
    "google": lambda reply: [reply],
}


def as_stream(wire, reply):
    events = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in _EVENTS[wire](reply)
    ]
    return "".join([*events, "data: [DONE]\n\n" if wire == "openai" else ""]).encode()
