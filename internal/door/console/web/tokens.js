// The section in which the owner, or a team's admin, makes and revokes named tokens.

import { get, post } from "./api.js";
import { el, moment } from "./dom.js";
import { attempt, button, confirmed, copy, empty, live, polled, refill, row, section } from "./widgets.js";

const lifetimes = { "30d": "For 30 days", "24h": "For a day", "365d": "For a year", "": "Until revoked" };

const describeRole = ({ name, preset, sources }) => `${name} (${preset}; ${sources ? sources.join(", ") || "no sources" : "all sources"})`;

export function tokensSection() {
  const made = el(".live");
  return section("Tokens", "A named token lets a bot in by HTTP, with the rights of its role. It has its own grants, and none of yours.",
    el(".panel", live((state) => state.tokens, showTokens), live((state) => state.tokens.roles, (roles) => tokenForm(roles, made)), made));
}

/** Is for a team's hub, whose tokens are in its database and so not in the state. */
export function teamTokensSection() {
  const made = el(".live");
  const list = polled(() => get("tokens"), showTokens);
  return section("Tokens", "A named token lets a bot in, with the rights of its role. Its calls are always approved by people.",
    list, el(".panel", live((state) => state.tokens.roles, (roles) => tokenForm(roles, made, list.reload)), made));
}

const showTokens = ({ tokens, roles, problem }, reload) => [
  problem && el("p.banner", problem),
  tokens.map((token) => showToken(token, roles.find((role) => role.name.toLowerCase() === token.role), reload)),
];

async function revoke(name, reload) {
  const consequence = "Its clients are cut off at once, and its calls and grants end. This cannot be undone.";
  if (await confirmed(`Revoke the token ${name}?`, consequence, "Revoke")) await post("tokens/revoke", name);
  await reload?.();
}

const showToken = ({ name, role: roleName, created, expires }, role, reload) =>
  row(el("span.name", name),
    [role ? `Role ${describeRole(role)}` : el("span.problem", `It can do nothing, because config.toml has no role ${roleName}`),
      " · made ", moment(created), expires && [" · until ", moment(expires)]],
    button("Revoke", () => revoke(name, reload), "danger"));

function tokenForm(roles, made, reload) {
  if (!roles.length) return empty("To make a token, first describe a role in config.toml, as in [roles.ci] with preset = \"read-only\".");
  const name = el("input", { placeholder: "A name, such as nightly-bot", "aria-label": "Name of a new token", required: true, spellcheck: "false" });
  const role = el("select", { "aria-label": "Role of a new token", required: true },
    roles.some(({ name }) => name === "admin") && el("option", { value: "" }, "Choose a role"), roles.map((choice) => el("option", { value: choice.name }, describeRole(choice))));
  const expires = el("select", { "aria-label": "Lifetime of a new token" }, Object.entries(lifetimes).map(([value, text]) => el("option", { value }, text)));
  const add = attempt(async (event) => {
    event.preventDefault();
    const request = { name: name.value.trim(), role: role.value, expires: expires.value };
    const value = await post("tokens", request);
    name.value = "";
    refill(made, row(`The new token of ${request.name}`, [el("code", value), " Copy it now, because it is not shown again."],
      button("Copy", () => copy(value, "The token")), button("Hide", () => refill(made), "quiet")));
    await reload?.();
  });
  return el("form.row", { onsubmit: add }, name, role, expires, el("button", "Make token"));
}
