// A server as the TypeScript SDK's own guide builds it, with a session for each client.
const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

const sessions = new Map();
const text = (words) => ({ content: [{ type: "text", text: words }] });

async function open() {
  const server = new McpServer({ name: "typescript", version: "1" });
  const inputSchema = { address: z.string().url(), name: z.string().regex(/^[\w-\.]+$/) };
  server.registerTool("visit", { inputSchema }, ({ address }) => text(address));
  server.registerTool("cut", {}, () => text("cut 😀".slice(0, 5)));
  server.registerTool("key", {}, ({ requestInfo }) => text(`${requestInfo.headers["x-team"]}`));
  server.registerTool("restart", {}, () => (sessions.clear(), text("restarted")));
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

// A request with no known session meets a transport that has not been initialized.
const listener = createServer(async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await open());
  await transport.handleRequest(request, response);
}).listen(0, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${listener.address().port}/mcp`);
});
