// An OIDC provider on loopback at which people sign in, by giving their name to its login form.
// Usage: node people_provider.cjs '{"NAME": {CLAIMS}}' '[{CLIENT}]'
const { generateKeyPairSync } = require("node:crypto");
const { createServer } = require("node:http");
const { Provider } = require("oidc-provider");

const [people, clients] = process.argv.slice(2).map((text) => JSON.parse(text));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const settings = {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  clients,
  scopes: ["openid", "offline_access", "mcp"],
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: (_, token) => people[token.accountId],
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  renderError: (context, error) => (context.body = error),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
    },
  },
};

// Consents to whatever the client has asked for.
async function interact(provider, request, response) {
  const { prompt, params, session } = await provider.interactionDetails(request, response);
  const name = new URL(request.url, provider.issuer).searchParams.get("name");
  if (prompt.name === "login" && !name) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form><input name="name" aria-label="Name"><button>Continue</button></form>');
  }
  if (prompt.name === "login") return provider.interactionFinished(request, response, { login: { accountId: name } });
  const grant = new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
  grant.addOIDCScope((prompt.details.missingOIDCScope ?? []).join(" "));
  for (const [resource, scopes] of Object.entries(prompt.details.missingResourceScopes ?? {})) {
    grant.addResourceScope(resource, scopes.join(" "));
  }
  return provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
}

const server = createServer().listen(0, "127.0.0.1", () => {
  const provider = new Provider(`http://127.0.0.1:${server.address().port}`, settings);
  const standard = provider.callback();
  server.on("request", (request, response) =>
    request.url.startsWith("/interaction/") ? interact(provider, request, response) : standard(request, response),
  );
  console.log(`listening on ${provider.issuer}`);
});
