// Signs in with an official TypeScript SDK that has only the URL, and prints what `whoami` says.
// It first prints the link for the browser, and reads the address that the browser comes back to.
// Usage: node typescript_sign_in.cjs legacy|modern URL CALLBACK
const { once } = require("node:events");

const [era, url, redirectUrl] = process.argv.slice(2);
const modules = {
  legacy: ["sdk/client/index.js", "sdk/client/streamableHttp.js"],
  modern: ["client"],
}[era].map((name) => require(`@modelcontextprotocol/${name}`));
const { Client, StreamableHTTPClientTransport } = Object.assign({}, ...modules);

const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  redirectToAuthorization: (link) => console.log(`${(kept.link = link)}`),
};
for (const name of ["ClientInformation", "Tokens", "CodeVerifier", "DiscoveryState"]) {
  authProvider[`save${name}`] = (value) => void (kept[name] = value);
  authProvider[name[0].toLowerCase() + name.slice(1)] = () => kept[name];
}

async function main() {
  const options = era === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
  const newClient = () => new Client({ name: "test", version: "0" }, options);
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
  const first = newTransport();
  await newClient().connect(first).catch((error) => kept.link || Promise.reject(error));
  const { searchParams } = new URL(`${await once(process.stdin, "data")}`);
  await first.finishAuth(era === "modern" ? searchParams : searchParams.get("code"));

  const client = newClient();
  await client.connect(newTransport());
  console.log(JSON.stringify(await client.callTool({ name: "whoami", arguments: {} })));
  await client.close();
}

main();
