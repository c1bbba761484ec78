"""A scripted agent that speaks the Agent Client Protocol, written without the SDK.

Its argument is a file of Python. That defines `turn(text)`, and may replace any function here.
It adds what it is told, and what it is allowed, to `$HOME/agent.jsonl`.
"""

import itertools
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

HOME = Path(os.environ["HOME"])
OPTIONS = [
    {"optionId": "always", "name": "Always", "kind": "allow_always"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
    {"optionId": "once", "name": "Once", "kind": "allow_once"},
]
numbers = itertools.count(1)
session = ""
cancelled = []


class Refusal(Exception):
    """A JSON-RPC error: its code and its message."""


def log(**facts):
    with (HOME / "agent.jsonl").open("a") as file:
        file.write(json.dumps(facts) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    message = json.loads(sys.stdin.readline() or sys.exit())
    if message.get("method") == "session/cancel":
        cancelled.append(message)
    return message


def update(what, **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": what, **fields}}
    send(method="session/update", params=params)


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask(call):
    params = {"sessionId": session, "toolCall": call, "options": OPTIONS}
    send(id=f"ask-{next(numbers)}", method="session/request_permission", params=params)
    while "result" not in (reply := receive()):
        pass
    choice = reply["result"]["outcome"].get("optionId", "cancelled")
    log(asked=call["title"], choice=choice)
    return choice == "once"


def run(command, asks=True):
    """As some real agents do, it gives each call the same id, and its arguments only later."""
    update("tool_call", toolCallId="call", title="bash", kind="execute", rawInput={})
    call = {"toolCallId": "call", "title": command, "rawInput": {"command": command}}
    output, failed = "denied", True
    if not asks or ask(call):
        update("tool_call_update", **call, status="in_progress")
        done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
        output, failed = (done.stdout + done.stderr).decode(), done.returncode != 0
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    status = "failed" if failed else "completed"
    update("tool_call_update", toolCallId="call", status=status, content=content)


def write(path, text):
    diff = {"type": "diff", "path": os.path.abspath(path), "newText": text}
    call = {"toolCallId": "edit", "title": f"Write {path}", "kind": "edit", "content": [diff]}
    if allowed := ask(call):
        Path(path).write_text(text)
    update("tool_call_update", toolCallId="edit", status="completed" if allowed else "failed")


def wait_for(name):
    while not (HOME / name).exists():
        time.sleep(0.05)


def hang():
    while not cancelled:
        receive()
    cancelled.clear()
    return {"stopReason": "cancelled"}


def used(given, output):
    usage = {"inputTokens": given, "outputTokens": output, "totalTokens": given + output}
    return {"usage": usage}


def turn(text):
    say("Ready.")


def initialize(params):
    return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}


def session_new(params):
    global session
    session = uuid.uuid4().hex
    return {"sessionId": session}


def session_load(params):
    global session
    session = params["sessionId"]
    say("A replayed reply.")
    return {}


def session_prompt(params):
    text = params["prompt"][0]["text"]
    log(heard=text, session=session)
    return {"stopReason": "end_turn", **(turn(text) or {})}


def serve():
    while request := receive():
        if "id" in request and "method" in request:
            try:
                result = globals()[request["method"].replace("/", "_")](request["params"])
                send(id=request["id"], result=result)
            except Refusal as refusal:
                code, message = refusal.args
                send(id=request["id"], error={"code": code, "message": message})


if __name__ == "__main__":
    exec(Path(sys.argv[1]).read_text())
    serve()
