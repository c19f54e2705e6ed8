"""Usage: client.py auto|legacy URL|PROGRAM CALLS. Prints the tools and the calls' results."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(mode, target, calls):
    if target.startswith("http"):
        headers = {"Authorization": f"Bearer {os.environ['MEITNER_TOKEN']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=200, trust_env=False)
        server = streamable_http_client(target, http_client=http)
    else:
        server = StdioServerParameters(command=target, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = [plain(tool) for tool in (await client.list_tools()).tools]
        results = []
        for name, arguments in json.loads(calls):
            try:
                results.append(plain(await client.call_tool(name, arguments)))
            except MCPError as error:
                results.append({"refused": str(error)})
    print(json.dumps({"tools": tools, "results": results}))


asyncio.run(main(*sys.argv[1:]))
