// Drives a server with the official TypeScript client, and prints what it saw.
// Usage: node client.mjs PACKAGE_JSON v1|v2 SERVER CALLS
import { createRequire } from "node:module";

const [packageJSON, version, command, calls] = process.argv.slice(2);
const require = createRequire(packageJSON);
const v1 = version === "v1";
const { Client } = require(v1 ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = require(v1 ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio");

const client = new Client({ name: "interop", version: "0" }, v1 ? {} : { versionNegotiation: { mode: "auto" } });
client.onerror = (error) => {
  console.error(error);
  process.exitCode = 1;
};
await client.connect(new StdioClientTransport({ command, env: process.env }));

const seen = { tools: (await client.listTools()).tools.map((tool) => tool.name), progress: 0, results: [] };
const options = { onprogress: () => seen.progress++ };
for (const [name, args] of JSON.parse(calls)) {
  const call = { name, arguments: args };
  seen.results.push(await (v1 ? client.callTool(call, undefined, options) : client.callTool(call, options)));
}
await client.close();
console.log(JSON.stringify(seen));
