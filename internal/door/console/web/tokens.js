// The section of Permissions in which the owner makes and revokes named tokens.

import { post } from "./api.js";
import { el, moment } from "./dom.js";
import { attempt, button, confirmed, empty, live, refill, row, section, toast } from "./widgets.js";

const lifetimes = { "30d": "For 30 days", "24h": "For a day", "365d": "For a year", "": "Until revoked" };

const describeRole = ({ name, preset, sources }) => `${name} (${preset}; ${sources ? sources.join(", ") || "no sources" : "all sources"})`;

export function tokensSection() {
  const made = el(".live");
  return section("Tokens", "A named token lets a bot in by HTTP, with the rights of its role. It has its own grants, and none of yours.",
    el(".panel", live((state) => state.tokens, showTokens), live((state) => state.tokens.roles, (roles) => tokenForm(roles, made)), made));
}

const showTokens = ({ tokens, roles, problem }) => [
  problem && el("p.banner", problem),
  tokens.map((token) => showToken(token, roles.find((role) => role.name.toLowerCase() === token.role))),
];

async function revoke(name) {
  const consequence = "Its clients are cut off at once, and its calls and grants end. This cannot be undone.";
  if (await confirmed(`Revoke the token ${name}?`, consequence, "Revoke")) await post("tokens/revoke", name);
}

const showToken = ({ name, role: roleName, created, expires }, role) =>
  row(el("span.name", name),
    [role ? `Role ${describeRole(role)}` : el("span.problem", `It can do nothing, because config.toml has no role ${roleName}`),
      " · made ", moment(created), expires && [" · until ", moment(expires)]],
    button("Revoke", () => revoke(name), "danger"));

function tokenForm(roles, made) {
  if (!roles.length) return empty("To make a token, first describe a role in config.toml, as in [roles.ci] with preset = \"read-only\".");
  const name = el("input", { placeholder: "A name, such as nightly-bot", "aria-label": "Name of a new token", required: true, spellcheck: "false" });
  const role = el("select", { "aria-label": "Role of a new token" }, roles.map((choice) => el("option", { value: choice.name }, describeRole(choice))));
  const expires = el("select", { "aria-label": "Lifetime of a new token" }, Object.entries(lifetimes).map(([value, text]) => el("option", { value }, text)));
  const add = attempt(async (event) => {
    event.preventDefault();
    const request = { name: name.value.trim(), role: role.value, expires: expires.value };
    const value = await post("tokens", request);
    name.value = "";
    const copy = () => navigator.clipboard.writeText(value).then(() => toast("The token is copied."));
    refill(made, row(`The new token of ${request.name}`, [el("code", value), " Copy it now, because it is not shown again."],
      button("Copy", copy), button("Hide", () => refill(made), "quiet")));
  });
  return el("form.row", { onsubmit: add }, name, role, expires, el("button", "Make token"));
}
