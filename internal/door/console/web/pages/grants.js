// On a team's hub, the grants that the viewer may see.

import { get } from "../api.js";
import { el } from "../dom.js";
import { drawer, empty, heading, latest, poll, searchBox } from "../widgets.js";
import { icon as permissionsIcon, showGrant } from "./permissions.js";

export const id = "grants";
export const title = "Grants";
export const icon = permissionsIcon;

const refreshEvery = 5000;

export function show() {
  const list = el(".panel");
  const draw = drawer(list, ([{ grants, total }, isFiltered]) => [
    grants.length ? grants.map((grant) => showGrant(grant, load)) : empty(isFiltered ? "No grant matches." : "There are no grants."),
    total > grants.length && el(".row.muted", `These are the newest ${grants.length} of ${total.toLocaleString()}. Filter to see others.`),
  ]);
  const read = async (signal) => {
    const asked = query.value;
    const found = await get("grants", { query: asked }, signal);
    if (asked === query.value) draw([found, asked.trim() !== ""]);
  };
  const load = latest(read);
  const query = searchBox("Filter by person or tool", load);
  poll(read, refreshEvery);
  return [heading(title, "A grant lets calls run without an approval. It lapses when its tool changes."), el(".filters", query), list];
}
