// On a team's hub, what is the viewer's own: their clients, their logins to sources, and this browser.

import { get, post, signOut, state } from "../api.js";
import { el, moment } from "../dom.js";
import { button, confirmed, copy, empty, heading, polled, row, section } from "../widgets.js";
import { themeRow } from "./settings.js";

export const id = "account";
export const title = "Account";
export const icon = "M8 8a4 4 0 108 0 4 4 0 00-8 0M4.5 20.5a7.5 6.5 0 0115 0";

export function show() {
  const { name, role, roles, approvers } = state.viewer;
  const others = roles.filter((other) => other !== role);
  const address = state.url + "/mcp";
  return [
    heading(title, name),
    el(".panel",
      row(`Your agents have the role ${role}`, [`Their calls are approved by ${approvers}.`, others.length > 0 && ` You also hold: ${others.join(", ")}.`]),
      row("Address for your clients", el("code", address), button("Copy address", () => copy(address, "The address")))),
    section("Signed-in clients", "Each of them calls tools in your name.", polled(() => get("clients"), showClients)),
    section("Logins", "These sources take a login of their own.", polled(() => get("logins"), showLogins)),
    section("This browser", null, el(".panel", themeRow(), row(`vantage-mcp ${state.version}`, null, button("Sign out", signOut)))),
  ];
}

function showClients(clients, reload) {
  const end = async ({ id, name }) => {
    if (!(await confirmed(`Sign ${name} out?`, "It is cut off at once, and its calls end. It can sign in again.", "Sign it out"))) return;
    await post("clients/end", id);
    await reload();
  };
  if (!clients.length) return empty("No client is signed in. Give one the address above.");
  return clients.map((client) => el(".live", { "data-key": client.id },
    row(client.name || "A client without a name", ["Signed in ", moment(client.created), " · last renewed ", moment(client.renewed)], button("Sign out…", () => end(client), "danger"))));
}

function showLogins(logins, reload) {
  const end = async ({ source, shared }) => {
    const consequence = `${shared ? "Nobody's" : "None of your"} agents can use it until the next login.`;
    if (!(await confirmed(`Log out of ${source}?`, consequence, "Log out"))) return;
    await post("logins/end", source);
    await reload();
  };
  if (!logins.length) return empty("No source needs a login from you.");
  return logins.map((login) => row([el("span.name", login.source), login.shared && el("span.badge", "For the whole team")],
    login.logged_in ? ["Logged in ", moment(login.since)] : "Not logged in",
    login.logged_in ? button("Log out…", () => end(login), "danger") : el("a.button", { href: login.link }, "Log in")));
}
