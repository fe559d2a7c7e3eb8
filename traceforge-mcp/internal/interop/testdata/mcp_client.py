"""Records a run with the official Python client, and prints what it saw.

In the calls, "$T" stands for the trace that the first one starts.

Usage: python mcp_client.py legacy|auto SERVER HOME CALLS
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.types import TextContent, TextResourceContents


async def record(mode: str, command: str, home: str, calls: str) -> None:
    texts: list[str] = []
    failed: list[str] = []
    trace = ""
    server = StdioServerParameters(command=command, args=["--home", home])
    async with Client(server, mode=mode) as client:
        tools = len((await client.list_tools()).tools)
        for call in json.loads(calls):
            name, arguments = json.loads(json.dumps(call).replace("$T", trace))
            result = await client.call_tool(name, arguments)
            block = result.content[0]
            assert isinstance(block, TextContent)
            texts.append(block.text)
            if result.is_error:
                failed.append(name)
            trace = trace or json.loads(block.text)["trace_id"]
        for resource in (await client.list_resources()).resources:
            contents = (await client.read_resource(resource.uri)).contents[0]
            assert isinstance(contents, TextResourceContents)
            texts.append(contents.text)
    print(json.dumps({"tools": tools, "texts": texts, "failed": failed}))


asyncio.run(record(*sys.argv[1:]))
