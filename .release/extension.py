"""Packs a server as an extension for Claude Desktop (an MCP Bundle, .mcpb)."""

from __future__ import annotations

import json
from pathlib import Path

from archive import Member, json_member, under, write_zip
from gobuild import Build

# A server's own part of the manifest: how it is shown, its settings, and the
# environment through which they reach it.
SETTINGS = "mcpb.json"


def write_extension(build: Build, licences: list[Member], out: Path) -> Path:
    """Write the build's extension into the folder out, and return its path.

    A manifest cannot choose a command by processor, so each platform has its own file.
    """
    module = build.module
    server = build.programs[0]
    settings = json.loads((module.folder / SETTINGS).read_bytes())
    manifest = {
        "manifest_version": "0.3",
        "name": module.distribution,
        "display_name": settings["display_name"],
        "version": module.version,
        "description": settings["description"],
        "author": {"name": "The agent-evidence project"},
        "license": "Apache-2.0",
        "compatibility": {"platforms": [build.platform.node_os]},
        "server": {
            "type": "binary",
            "entry_point": f"server/{server.name}",
            "mcp_config": {
                "command": f"${{__dirname}}/server/{server.name}",
                "args": [],
                "env": settings["env"],
            },
        },
        "tools_generated": True,
        "user_config": settings["user_config"],
    }
    members = [json_member("manifest.json", manifest), *under("server", [server]), *licences]
    return write_zip(out / f"{build.stem}.mcpb", members)
