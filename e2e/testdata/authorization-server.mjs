// A real authorization server on loopback, whose users consent to everything at once. A browser names its user in X-Account.
// Arguments: the path of oidc-provider, and the lifetime of access tokens in seconds. It prints its address.
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [library, lifetime] = process.argv.slice(2);
console.info = console.warn = () => {};
const { default: Provider } = await import(pathToFileURL(library));

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    { client_id: "resource", client_secret: "resource", grant_types: [], response_types: [], redirect_uris: [] },
    {
      client_id: "registered", client_secret: "registered-secret", application_type: "native", token_endpoint_auth_method: "client_secret_post",
      grant_types: ["authorization_code", "refresh_token"], redirect_uris: ["http://127.0.0.1/callback"],
    },
  ],
  scopes: ["openid", "offline_access"],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "read admin", accessTokenFormat: "opaque", accessTokenTTL: Number(lifetime) }),
    },
  },
  clockTolerance: 0,
  rotateRefreshToken: true, // and a second use of one ends the grant
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
});

const state = { renewals: 0, refused: 0, down: false, decline: false, grants: [] };
provider.on("grant.success", (ctx) => (state.renewals += ctx.oidc.params.grant_type === "refresh_token" ? 1 : 0));
provider.on("grant.error", () => state.refused++);

async function consent(request, response) {
  if (state.decline) {
    return provider.interactionFinished(request, response, { error: "access_denied", error_description: "the user declined" });
  }
  const { params } = await provider.interactionDetails(request, response);
  const accountId = request.headers["x-account"] ?? "owner";
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("offline_access");
  grant.addResourceScope(params.resource, params.scope);
  const grantId = await grant.save();
  state.grants.push(grantId);
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId } });
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  const [, first, second] = request.url.split("/");
  if (first === "interaction") return consent(request, response);
  if (request.url === "/token" && state.down) return response.writeHead(503).end();
  while (request.url === "/token" && state.hold) {
    state.held = true;
    await new Promise((later) => setTimeout(later, 10));
  }
  if (first !== "test") return serve(request, response);
  if (second === "revoke") await Promise.all(state.grants.map((id) => provider.Grant.adapter.destroy(id)));
  if (["down", "decline", "hold"].includes(second)) state[second] = !state[second];
  response.end(JSON.stringify(state));
});
console.log(issuer);
