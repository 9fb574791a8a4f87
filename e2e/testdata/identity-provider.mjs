// A real OpenID Connect provider on loopback. It shows no login form: a browser is whoever the header X-Account names,
// or else the account that was last posted to /test/next.
// Arguments: the path of oidc-provider, and the hub's redirect address. It prints its own address.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const [library, redirect] = process.argv.slice(2);
console.info = console.warn = () => {};
const { default: Provider } = await import(pathToFileURL(library));

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

const accounts = new Map();
const state = { next: "", down: false, renewals: 0, refused: 0 };

// The library's own store forgets its oldest entries, and with them the refresh tokens of a large team.
const stored = new Map();
const adapter = (model) => ({
  upsert: async (id, payload) => void stored.set(`${model}:${id}`, payload),
  find: async (id) => stored.get(`${model}:${id}`),
  findByUid: async (uid) => [...stored.values()].find((entry) => entry.kind === model && entry.uid === uid),
  consume: async (id) => void (stored.get(`${model}:${id}`).consumed = Math.floor(Date.now() / 1000)),
  destroy: async (id) => void stored.delete(`${model}:${id}`),
  revokeByGrantId: async (grantId) => stored.forEach((entry, key) => entry.grantId === grantId && stored.delete(key)),
});

const provider = new Provider(issuer, {
  adapter,
  clients: [{ client_id: "hub", client_secret: "hub-secret", grant_types: ["authorization_code", "refresh_token"], redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups", "hasgroups"], openid: ["sub"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  conformIdTokenClaims: false,
  rotateRefreshToken: true, // and a second use of one ends the grant
  findAccount: (_, accountId) => accounts.has(accountId) ? {
    accountId,
    claims: (use) => ({ sub: accountId, ...(use === accounts.get(accountId).use && accounts.get(accountId).claims) }),
  } : undefined,
});
provider.on("grant.success", (ctx) => (state.renewals += ctx.oidc.params.grant_type === "refresh_token" ? 1 : 0));
provider.on("grant.error", () => state.refused++);

async function signIn(request, response) {
  const accountId = request.headers["x-account"] ?? state.next;
  if (!accounts.has(accountId)) return provider.interactionFinished(request, response, { error: "access_denied", error_description: "no such account" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  const [, first, second] = request.url.split("/");
  if (first !== "test" && state.down) return response.writeHead(503).end();
  if (first === "interaction") return signIn(request, response).catch((error) => response.writeHead(400).end(String(error)));
  if (first !== "test") return serve(request, response);
  const [posted] = await json(request);
  if (second === "account") accounts.set(posted.id, posted);
  if (second === "delete") accounts.delete(posted);
  if (second === "next" || second === "down") state[second] = posted;
  response.end(JSON.stringify(state));
});
console.log(issuer);
