"""Drives a server with the official Python client, and prints what it saw.

Usage: python client.py legacy|auto SERVER CALLS
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode: str, command: str, calls: str) -> None:
    reports: list[float] = []

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        reports.append(progress)

    server = StdioServerParameters(command=command, env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [
            await client.call_tool(name, arguments, progress_callback=on_progress)
            for name, arguments in json.loads(calls)
        ]
    dumped = [result.model_dump(mode="json", by_alias=True) for result in results]
    print(json.dumps({"tools": tools, "progress": len(reports), "results": dumped}))


asyncio.run(main(*sys.argv[1:]))
