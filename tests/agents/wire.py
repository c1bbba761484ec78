"""The makers' event streams, as far as the CLIs need them."""

import json
import shlex
import time
import uuid

from tests.agents.steps import Answer, Call, Run, Say, Write

OUTPUT_TOKENS = 10


def _id(prefix):
    return prefix + uuid.uuid4().hex[:20]


def _texts(content):
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if isinstance(part.get("text"), str)]


def as_stream(events):
    return "".join(map(_as_lines, events))


def _as_lines(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class Anthropic:
    cli, shell = "claude", "Bash"

    def tools(self, body):
        return [tool.get("name") for tool in body.get("tools", [])]

    def heard(self, body):
        rows = [row for row in body["messages"] if row["role"] != "assistant"]
        return [text for row in rows for text in _texts(row["content"])] + self.results(body)

    def results(self, body):
        parts = [p for row in body["messages"] for p in row["content"] if isinstance(p, dict)]
        return ["\n".join(_texts(p.get("content"))) for p in parts if p["type"] == "tool_result"]

    def plain(self, step, body):
        match step:
            case Run(command):
                return Call(
                    "Bash",
                    {"command": command, "timeout": 600_000, "description": step.description},
                )
            case Write(path, content):
                return Call("Write", {"file_path": str(path), "content": content})
            case Answer(value) if "StructuredOutput" in self.tools(body):
                return Say("Done.") if self.results(body) else Call("StructuredOutput", value)
        return step

    def message(self, step, tokens, body):
        if isinstance(step, Say):
            block, stop = {"type": "text", "text": step.text}, "end_turn"
        else:
            block = {"type": "tool_use", "id": _id("toolu_"), "name": step.name}
            block, stop = block | {"input": step.arguments}, "tool_use"
        usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS}
        message = {"id": _id("msg_"), "type": "message", "role": "assistant", "usage": usage}
        return message | {"model": body["model"], "content": [block], "stop_reason": stop}

    def events(self, step, tokens, body):
        message = self.message(step, tokens, body)
        (block,), stop = message["content"], {"stop_reason": message.pop("stop_reason")}
        if isinstance(step, Say):
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": step.text}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        return [
            {"type": "message_start", "message": message | {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": message["usage"]},
            {"type": "message_stop"},
        ]


class OpenAI:
    cli, shell = "codex", "exec_command"

    def tools(self, body):
        offered = body.get("tools", []) + [t for row in body["input"] for t in row.get("tools", [])]
        return [tool.get("name") for group in offered for tool in group.get("tools", [group])]

    def heard(self, body):
        rows = [row for row in body["input"] if row.get("role") in ("user", "developer")]
        return [text for row in rows for text in _texts(row.get("content"))] + self.results(body)

    def results(self, body):
        return ["\n".join(_texts(row["output"])) for row in body["input"] if "output" in row]

    def plain(self, step, body):
        match step:
            case Run(command, escalate):
                arguments = {"cmd": command, "yield_time_ms": 30_000}
                if escalate:
                    arguments |= {"sandbox_permissions": "require_escalated"}
                    arguments |= {"justification": "May I run this outside the sandbox?"}
                return Call(self.shell, arguments)
            case Write(path, content):
                command = f"printf %s {shlex.quote(content)} > {shlex.quote(str(path))}"
                return self.plain(Run(command), body)
        return step

    def events(self, step, tokens, body):
        if isinstance(step, Say):
            item = {"type": "message", "role": "assistant", "id": _id("msg_")}
            item["content"] = [{"type": "output_text", "text": step.text}]
        else:
            item = {"type": "function_call", "call_id": _id("call_"), "name": step.name}
            item["arguments"] = json.dumps(step.arguments)
            item |= {"namespace": step.namespace} if step.namespace else {}
        usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS}
        response = {"id": _id("resp_"), "usage": {**usage, "total_tokens": sum(usage.values())}}
        return [
            {"type": "response.created", "response": {"id": response["id"]}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Google:
    cli, shell = "gemini", "run_shell_command"

    def tools(self, body):
        groups = body.get("tools", [])
        return [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]

    def heard(self, body):
        rows = [row for row in body["contents"] if row.get("role") == "user"]
        return [text for row in rows for text in _texts(row["parts"])] + self.results(body)

    def results(self, body):
        parts = [part for row in body["contents"] for part in row["parts"]]
        answers = [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]
        return ["\n".join(map(str, answer.values())) for answer in answers]

    def plain(self, step, body):
        match step:
            case Run(command):
                return Call(self.shell, {"command": command, "description": step.description})
            case Write(path, content):
                return Call("write_file", {"file_path": str(path), "content": content})
        return step

    def events(self, step, tokens, body):
        return [self.message(step, tokens, body)]

    def message(self, step, tokens, body):
        if isinstance(step, Say):
            part = {"text": step.text}
        else:
            part = {"functionCall": {"name": step.name, "args": step.arguments}}
        usage = {"promptTokenCount": tokens, "candidatesTokenCount": OUTPUT_TOKENS}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {**usage, "totalTokenCount": sum(usage.values())},
        }


class ChatCompletions:
    """The three protocol CLIs share it, but each has tools of its own."""

    def __init__(self, cli):
        self.cli, self.shell = cli, "run_shell_command" if cli == "qwen" else "bash"

    def tools(self, body):
        return [tool[tool["type"]]["name"] for tool in body.get("tools", [])]

    def heard(self, body):
        rows = [row for row in body["messages"] if row["role"] == "user"]
        # Copilot puts the time before each message.
        texts = (text for row in rows for text in _texts(row["content"]))
        return [text.split("</current_datetime>\n\n")[-1] for text in texts] + self.results(body)

    def results(self, body):
        rows = [row for row in body["messages"] if row["role"] == "tool"]
        return ["\n".join(_texts(row["content"])) for row in rows]

    def plain(self, step, body):
        match step, self.cli:
            case Run(command), _:
                patience = {"initial_wait": 600} if self.cli == "copilot" else {"timeout": 600_000}
                described = {"command": command, "description": step.description or "A step"}
                return Call(self.shell, described | patience)
            case Write(path, content), "opencode":
                return Call("write", {"filePath": str(path), "content": content})
            case Write(path, content), "copilot":
                return Call("create", {"path": str(path), "file_text": content})
            case Write(path, content), "qwen":
                return Call("write_file", {"file_path": str(path), "content": content})
        return step

    def message(self, step, tokens, body):
        if isinstance(step, Say):
            said, stop = {"content": step.text}, "stop"
        else:
            function = {"name": step.name, "arguments": json.dumps(step.arguments)}
            call = {"index": 0, "id": _id("call_"), "type": "function", "function": function}
            said, stop = {"tool_calls": [call]}, "tool_calls"
        usage = {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS}
        return {
            "id": _id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": body["model"],
            "choices": [
                {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": stop}
            ],
            "usage": {**usage, "total_tokens": sum(usage.values())},
        }

    def events(self, step, tokens, body):
        chunk = self.message(step, tokens, body) | {"object": "chat.completion.chunk"}
        (choice,), usage = chunk.pop("choices"), chunk.pop("usage")
        end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        return [
            chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
            chunk | {"choices": [end], "usage": usage},
            "[DONE]",
        ]


def wire_for(path):
    path = path.partition("?")[0]
    if path.endswith("/chat/completions"):  # Each of these CLIs has an address of its own.
        return ChatCompletions(path.split("/")[1])
    if path.endswith("/messages"):
        return Anthropic()
    if path.endswith("/responses"):
        return OpenAI()
    return Google() if path.lower().endswith("generatecontent") else None
