// Usage: client.mjs 1|2 URL CALLS. Lists the tools, makes the calls, and prints all that as JSON.

const [major, url, calls] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  major === "2"
    ? await import("@modelcontextprotocol/client")
    : {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      };

const client = new Client({ name: "test", version: "1" });
const headers = { Authorization: `Bearer ${process.env.MEITNER_TOKEN}` };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
const { tools } = await client.listTools();
const results = [];
for (const [name, given] of JSON.parse(calls)) {
  results.push(await client.callTool({ name, arguments: given }).catch((error) => ({ refused: error.message })));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
