"""An agent that speaks the Agent Client Protocol, and does what each line of a prompt says.

say TEXT | spell TEXT | run COMMAND | edit PATH TEXT | question TEXT | flood MB | line MB
hang | crash | stop REASON | recall
"""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

SESSIONS = Path(os.environ["FAKE_SESSIONS"])


class CancelledError(Exception):
    pass


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask(method, **params):
    send(id="asked", method=method, params=params)
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "session/cancel":
            raise CancelledError
        if message.get("id") == "asked":
            return message["result"]
    sys.exit()


def use_tool(mode, carry_out, **call):
    call["toolCallId"] = uuid.uuid4().hex
    update("tool_call", status="pending", **call)
    kinds = ("allow_always", "allow_once", "reject_once")
    options = [{"optionId": kind, "kind": kind, "name": kind} for kind in kinds]
    # As with the real adapters, the mode that a session begins in asks nobody.
    outcome = {"optionId": "allow_once"}
    if mode == "careful":
        asked = {"toolCallId": call["toolCallId"]}
        outcome = ask("session/request_permission", toolCall=asked, options=options)["outcome"]
    allowed = outcome.get("optionId") == "allow_once"
    output = carry_out() if allowed else "Refused."
    status = "completed" if allowed else "failed"
    update("tool_call_update", toolCallId=call["toolCallId"], status=status, rawOutput=output)


def obey(order, rest, mode, history):
    if order == "say":
        say(rest.replace("\\n", "\n"))
    elif order == "spell":
        for piece in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
            say(piece)
            time.sleep(0.15)
    elif order == "run":
        call = {"kind": "execute", "title": rest, "rawInput": {"command": rest}}
        use_tool(mode, lambda: subprocess.getoutput(rest), **call)
    elif order == "edit":
        name, _, text = rest.partition(" ")
        path = Path.cwd() / name
        edit = {"type": "diff", "path": str(path), "oldText": None, "newText": text}
        use_tool(
            mode, lambda: path.write_text(text + "\n"), kind="edit", title=name, content=[edit]
        )
    elif order == "question":
        fields = {"a": {"type": "string", "oneOf": [{"const": "Yes"}]}, "b": {"type": "string"}}
        form = {"message": rest, "requestedSchema": {"properties": fields}}
        say(json.dumps(ask("elicitation/create", **form)))
    elif order == "flood":
        for _ in range(int(rest) * 100):
            say("x" * 9_999 + "\n")
    elif order == "line":
        say("x" * int(rest) * 1_000_000)
    elif order == "hang":
        wait_for_a_cancel()
    elif order == "crash":
        sys.exit("Out of oil.")
    elif order == "recall":
        say(history.read_text())


def wait_for_a_cancel():
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "session/cancel":
            raise CancelledError
    sys.exit()


def prompt(params, mode):
    history = SESSIONS / params["sessionId"]
    texts = [block["text"] for block in params["prompt"]]
    history.write_text("\n".join([history.read_text(), *texts]))
    try:
        for order, _, rest in (line.partition(" ") for line in texts[-1].splitlines()):
            if order == "stop":
                return rest
            obey(order, rest, mode, history)
    except CancelledError:
        return "cancelled"
    return "end_turn"


def serve():
    mode = "careless"
    for message in map(json.loads, sys.stdin):
        method, params, result = message.get("method"), message.get("params"), {}
        if method == "session/new":
            result = {"sessionId": uuid.uuid4().hex}
            (SESSIONS / result["sessionId"]).touch()
        elif method == "session/load":
            if not (SESSIONS / params["sessionId"]).exists():
                send(id=message["id"], error={"code": -32002, "message": "No such session"})
                continue
            say("A replay of what was said.")
        elif method == "session/set_mode":
            mode = params["modeId"]
        elif method == "session/prompt":
            result = {"stopReason": prompt(params, mode)}
        if method and "id" in message:
            send(id=message["id"], result=result)


serve()
