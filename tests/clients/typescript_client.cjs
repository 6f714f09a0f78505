// Lists tools with an official TypeScript SDK, calls those named, and prints what came back as JSON.
// Usage: node typescript_client.cjs legacy|modern SETTINGS_FILE '{"TOOL": {ARGUMENTS}}'
const { readFileSync } = require("node:fs");

const [era, settingsFile, calls] = process.argv.slice(2);
const modules = {
  legacy: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"],
  modern: ["client", "client/stdio"],
}[era].map((name) => require(`@modelcontextprotocol/${name}`));
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign({}, ...modules);

async function main() {
  const [server] = Object.values(JSON.parse(readFileSync(settingsFile, "utf8")).mcpServers);
  const transport = server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
    : new StdioClientTransport({ ...server, env: { RAPPMCP_OFFLINE: "1", ...server.env } });
  // Pinned, so that it fails instead of falling back to an older protocol.
  const options = era === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
  const client = new Client({ name: "test", version: "0" }, options);
  await client.connect(transport);

  const { tools } = await client.listTools();
  const answers = {};
  for (const [name, values] of Object.entries(JSON.parse(calls))) {
    answers[name] = await client
      .callTool({ name, arguments: values })
      .catch(({ code, message }) => ({ code, message }));
  }
  await client.close();
  console.log(JSON.stringify({ tools, answers }));
}

main();
