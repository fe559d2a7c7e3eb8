"""Which commands a document may show."""

from __future__ import annotations

import unittest

from check_docs import unsafe_commands
from tests.scratch import ScratchTest, clone
from workspace import run

UNSAFE = [
    "uvx pramana-mcp",
    "Then run `uvx pramana-mcp`.",
    "Then run uvx pramana-mcp.",
    "uvx pramana-mcp@latest check",
    "uvx --python 3.12 pramana-mcp",
    "uvx --from pramana-mcp==0.1.3 pramana-mcp",
    "uvx --from=traceforge-mcp traceforge-migrate",
    "uvx \\\n  --quiet evidence-verify run.json",
    "uv tool install agent-evidence-verify",
    "pipx run traceforge-mcp",
    "python3 -m pip install -U requests 'Pramana_MCP[all]>=0.1'",
    "npx trace-forge-mcp",
    "claude mcp add recorder -- npx -y trace-forge-mcp@0.1.3",
    "npx --package agent-evidence-traceforge-mcp traceforge-mcp",
    "npm i -g traceforge-mcp",
    "pnpm dlx trace-forge-mcp",
    '{"command": "uvx", "args": ["pramana-mcp"]}',
    '"command": "npx",\r\n"args": [\r\n  "-y",\r\n  "trace-forge-mcp"\r\n]',
    'command = "uvx"\nargs = ["pramana-mcp"]',
]

SAFE = [
    "uvx --from 'git+file:///src/mcp#subdirectory=pramana-mcp' pramana-mcp",
    'uvx --from "git+file://$PWD#subdirectory=pramana-mcp" \\\n  pramana-mcp --version',
    "uvx --from ./agent_evidence_verify-0.1.0-py3-none-win_amd64.whl evidence-verify",
    "pip install agent_evidence_verify-0.1.0-py3-none-win_amd64.whl",
    "npx --yes --package /tmp/agent-evidence-traceforge-mcp-0.1.0.tgz traceforge-mcp",
    "npm install --global ./agent-evidence-traceforge-mcp-0.1.0.tgz && traceforge-mcp key",
    '"command": "npx",\n"args": ["--yes", "--package", "/tmp/x.tgz", "traceforge-mcp"]',
    "npx @modelcontextprotocol/inspector traceforge-mcp",
    "traceforge-mcp proxy -- npx -y @modelcontextprotocol/server-filesystem .",
    "pip install pramana-verify",
    "With `uvx`, pramana-mcp needs no set-up.",
]


class Commands(unittest.TestCase):
    def test_unsafe(self) -> None:
        for text in UNSAFE:
            with self.subTest(text):
                self.assertEqual(len(list(unsafe_commands(text))), 1)

    def test_safe(self) -> None:
        for text in SAFE:
            with self.subTest(text):
                self.assertEqual(list(unsafe_commands(text)), [])


class Documents(ScratchTest):
    def test_a_new_page_is_checked(self) -> None:
        repository = clone(self.folder / "repository")
        check = ["python3", ".release/check_docs.py"]
        run(*check, cwd=repository)
        (repository / "verify/new page.md").write_text("    uvx pramana-mcp\n")
        said = self.failure(*check, cwd=repository, code=1)
        self.assertIn("verify/new page.md: `uvx pramana-mcp`", said)
