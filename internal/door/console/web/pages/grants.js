// On a team's hub, the grants that the viewer may see.

import { get } from "../api.js";
import { el } from "../dom.js";
import { empty, heading, polled, searchBox } from "../widgets.js";
import { icon as permissionsIcon, showGrant } from "./permissions.js";

export const id = "grants";
export const title = "Grants";
export const icon = permissionsIcon;

export function show() {
  const query = searchBox("Filter by person or tool", () => list.reload());
  const list = polled(() => get("grants", { query: query.value }), ({ grants, total }, reload) => [
    grants.length ? grants.map((grant) => showGrant(grant, reload)) : empty("There are no grants to show."),
    total > grants.length && el(".row.muted", `These are the newest ${grants.length} of ${total.toLocaleString()}. Filter to see others.`),
  ]);
  return [heading(title, "A grant lets calls run without an approval. It lapses when its tool changes."), el(".filters", query), list];
}
