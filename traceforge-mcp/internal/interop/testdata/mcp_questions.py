"""Makes calls with the official Python client, and prints the text of each reply.

The last text is the list of tools, as the client has it.

Usage: python mcp_questions.py SERVER HOME CALLS
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.types import TextContent


async def ask(command: str, home: str, calls: str) -> None:
    texts: list[str] = []
    async with Client(StdioServerParameters(command=command, args=["--home", home])) as client:
        for name, arguments in json.loads(calls):
            result = await client.call_tool(name, arguments)
            text = "\n".join(
                block.text for block in result.content if isinstance(block, TextContent)
            )
            assert not result.is_error, text
            texts.append(text)
        texts.append((await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True))
    print(json.dumps(texts))


asyncio.run(ask(*sys.argv[1:]))
