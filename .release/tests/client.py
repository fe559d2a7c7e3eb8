"""The least of an MCP client: enough to call the tools of an installed server."""

from __future__ import annotations

import json
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DEADLINE_SECONDS = 900  # a first start from git compiles the server


class Session:
    """A conversation with a server over its standard input and output."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self._last_id = 0
        self._request(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "install-test", "version": "1"},
        )
        self._send(method="notifications/initialized")

    def call(self, tool: str, **arguments: object) -> Any:
        """Call a tool that must succeed, and return its reply, decoded."""
        result = self._request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    def _request(self, method: str, **params: object) -> Any:
        self._last_id += 1
        self._send(id=self._last_id, method=method, params=params)
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line, f"{self.process.args!r} gave no reply to {method}"
        reply = json.loads(line)
        assert reply.get("id") == self._last_id and "result" in reply, reply
        return reply["result"]

    def _send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)


@contextmanager
def connect(command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> Iterator[Session]:
    """Start a server, which must exit with 0 when the session ends."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env={**os.environ, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        watchdog = threading.Timer(DEADLINE_SECONDS, process.kill)
        watchdog.start()
        try:
            yield Session(process)
            stray, _ = process.communicate()
        finally:
            watchdog.cancel()
            process.kill()
    assert (process.returncode, stray) == (0, ""), f"exit code {process.returncode}: {stray}"
