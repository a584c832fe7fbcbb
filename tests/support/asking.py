"""Ask a Genie at its own address, as a program without a control plane does."""

import json

from fleet.genies.client import bearer


def ask(endpoint, password, text):
    body = json.dumps({"text": text}).encode()
    status, answer = endpoint.exchange(
        "POST", "/api/agent/send-message", bearer(password), body, 300
    )
    assert status == 200
    return json.loads(answer)["reply"]
