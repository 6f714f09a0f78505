// An OIDC provider on loopback that grants JWT access tokens for client credentials.
// Usage: node oidc_provider.cjs SECRET '{"CLIENT_ID": {CLAIMS}}'
const { generateKeyPairSync } = require("node:crypto");
const { createServer } = require("node:http");
const { Provider } = require("oidc-provider");

const secret = process.argv[2];
const claimsByClient = JSON.parse(process.argv[3]);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const settings = {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  clients: Object.keys(claimsByClient).map((id) => ({
    client_id: id,
    client_secret: secret,
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  })),
  extraTokenClaims: (_, token) => claimsByClient[token.clientId],
  ttl: { ClientCredentials: 600 },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
    },
  },
};

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  server.on("request", new Provider(issuer, settings).callback());
  console.log(`listening on ${issuer}`);
});
