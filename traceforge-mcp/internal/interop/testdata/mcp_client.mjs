// Records a run with the official TypeScript client, and prints what it saw.
// In the calls, "$T" stands for the trace that the first one starts.
// Usage: node mcp_client.mjs PACKAGE_JSON v1|v2 SERVER HOME CALLS
import { createRequire } from "node:module";

const [packageJSON, version, command, home, calls] = process.argv.slice(2);
const require = createRequire(packageJSON);
const [clientModule, stdioModule, options] = {
  v1: ["sdk/client/index.js", "sdk/client/stdio.js", {}],
  v2: ["client", "client/stdio", { versionNegotiation: { mode: "auto" } }],
}[version];
const { Client } = require(`@modelcontextprotocol/${clientModule}`);
const { StdioClientTransport } = require(`@modelcontextprotocol/${stdioModule}`);

const client = new Client({ name: "interop", version: "0" }, options);
await client.connect(new StdioClientTransport({ command, args: ["--home", home] }));

const seen = { tools: (await client.listTools()).tools.length, texts: [], failed: [] };
let trace = "";
for (const call of JSON.parse(calls)) {
  const [name, args] = JSON.parse(JSON.stringify(call).replaceAll("$T", trace));
  const result = await client.callTool({ name, arguments: args });
  seen.texts.push(result.content[0].text);
  if (result.isError) seen.failed.push(name);
  trace ||= JSON.parse(result.content[0].text).trace_id;
}
for (const { uri } of (await client.listResources()).resources) {
  seen.texts.push((await client.readResource({ uri })).contents[0].text);
}
await client.close();
console.log(JSON.stringify(seen));
