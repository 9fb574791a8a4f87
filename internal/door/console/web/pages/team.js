// On a team's hub, the admins' page: the people, the named tokens, and the config.

import { get, post, state } from "../api.js";
import { code } from "../code.js";
import { el, moment } from "../dom.js";
import { teamTokensSection } from "../tokens.js";
import { button, confirmed, empty, heading, lazy, polled, row, searchBox, section } from "../widgets.js";

export const id = "team";
export const title = "Team";
export const icon = "M6 8.5a3 3 0 106 0 3 3 0 00-6 0M3 19.5a6 5 0 0112 0M15.5 5.7a3 3 0 010 5.6M18 15a6 5 0 013 4.5";

export function show() {
  const query = searchBox("Search people", () => people.reload());
  const people = polled(() => get("people", { query: query.value }), showPeople);
  return [
    heading(title, null),
    section("People", "They appear when they first sign in. Their groups at the provider give them their roles.", el(".filters", query), people),
    teamTokensSection(),
    section("Config", ["The operator deploys ", el("code", state.config), ", and nothing here changes it. It is shown without secrets or comments."],
      el(".panel", lazy("Show the file", async () => code(await get("config"), { color: true })))),
  ];
}

function showPeople({ people, has_more: hasMore }, reload) {
  const revoke = async (name) => {
    const consequence = "Their browsers and clients are signed out, and their calls and grants end. They cannot sign in until an admin lets them.";
    if (!(await confirmed(`Revoke the access of ${name}?`, consequence, "Revoke"))) return;
    await post("people/revoke", name);
    await reload();
  };
  const readmit = async (name) => {
    await post("people/readmit", name);
    await reload();
  };
  const control = ({ name, revoked }) => {
    if (name === state.viewer.name) return el("span.muted", "You");
    return revoked ? button("Let in again", () => readmit(name)) : button("Revoke", () => revoke(name), "danger");
  };
  return [
    people.length === 0 && empty("Nobody matches."),
    people.map((person) => row([person.name, person.revoked && el("span.badge.destructive", "Revoked")],
      [person.roles.join(", ") || "No role", " · last signed in ", moment(person.last_sign_in)], control(person))),
    hasMore && el(".row.muted", "There are more. Search to find them."),
  ];
}
