"""FastMCP as a gateway in front of one server, in the fastest set-up that we found.

One session with the server is reused, and its tools are copied once at the start.
Usage: fastmcp_gateway.py search|code PROGRAM [ARGUMENT...]
"""

import asyncio
import sys

from fastmcp import Client, FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def serve(surface: str, program: str, *arguments: str) -> None:
    async with Client(StdioTransport(program, list(arguments))) as client:
        gateway = FastMCP(tools=await create_proxy(client).list_tools())
        if surface == "search":
            from fastmcp.server.transforms.search import BM25SearchTransform

            gateway.add_transform(BM25SearchTransform())
        else:
            from fastmcp.experimental.transforms.code_mode import CodeMode

            gateway.add_transform(CodeMode(max_tool_calls=None))
        await gateway.run_async(show_banner=False, log_level="ERROR")


asyncio.run(serve(*sys.argv[1:]))
