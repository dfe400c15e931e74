#!/usr/bin/env python3
"""An agent host on the standard library alone.

It gets an API's token, signing in if it must. Then it calls a tool, and asks its own
person when the gate does.

    gatepost profile add host --forward
    examples/agent.py "$(gatepost profile socket host)" API SERVER TOOL ['{"name": "value"}']
"""

import http.client
import json
import socket
import sys
import threading
from collections.abc import Iterator
from typing import Any


class Refusal(Exception):
    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(f"error: {error['message']}\n  hint: {error['hint']}")
        self.code: str = error["code"]


class Gatepost:
    def __init__(self, path: str) -> None:
        self.path = path

    def open(self, method: str, route: str, body: object = None) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("gatepost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.path)
        connection.request(method, f"/v1/{route}", None if body is None else json.dumps(body))
        response = connection.getresponse()
        if response.status >= 400:
            raise Refusal(json.load(response)["error"])
        return response

    def post(self, route: str, body: object = None) -> Any:
        return json.loads(self.open("POST", route, body).read() or "null")


def get_token(gatepost: Gatepost, label: str) -> Any:
    try:
        return gatepost.post("token", {"label": label})
    except Refusal as refusal:
        if refusal.code != "sign_in_required":
            raise
    consent = gatepost.post("consents", {"label": label})
    code = f" with the code {consent['user_code']!a}" if consent["user_code"] else ""
    print(f"Sign in at {consent['url']}{code}", flush=True)
    gatepost.post(f"consents/{consent['id']}/complete")
    return gatepost.post("token", {"label": label})


def events(stream: http.client.HTTPResponse) -> Iterator[tuple[str, Any]]:
    name = ""
    for line in stream:
        field, _, value = line.decode().rstrip().partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            # Numbers stay text, so that the person sees the digits that the server will get.
            yield name, json.loads(value, parse_float=str)


def forward_answers(gatepost: Gatepost, session: str, stream: http.client.HTTPResponse) -> None:
    for name, approval in events(stream):
        if name == "approval_opened":
            # Escaped, so that neither a model nor a server can steer the terminal.
            print(f"Run {approval['tool']!a} with {approval['arguments']!a}? [y/N]", flush=True)
            verb = "approve" if sys.stdin.readline().strip() == "y" else "deny"
            try:
                gatepost.post(f"sessions/{session}/approvals/{approval['id']}/{verb}")
            except Refusal as refusal:
                print(refusal, file=sys.stderr)


def main(path: str, api: str, server: str, tool: str, arguments: str = "{}") -> None:
    gatepost = Gatepost(path)
    token = get_token(gatepost, api)
    print(f"Got a {token['token_type']} token of {len(token['access_token'])} characters.")

    session = gatepost.post("sessions", {"client": "agent.py"})["id"]
    # Opened before the call, so that its approval is not missed.
    stream = gatepost.open("GET", f"events?session={session}")
    threading.Thread(target=forward_answers, args=(gatepost, session, stream), daemon=True).start()
    try:
        call = {"server": server, "tool": tool, "arguments": json.loads(arguments)}
        print(json.dumps(gatepost.post("calls", {"session": session, **call})))
    finally:
        gatepost.open("DELETE", f"sessions/{session}")


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except Refusal as refusal:
        sys.exit(str(refusal))
