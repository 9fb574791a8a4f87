// The calls, scripts and renders that are under way, each with a way to end it.

import { get, post } from "./api.js";
import { el, fill } from "./dom.js";
import { badge, button, confirmed, empty, poll, section, toast } from "./widgets.js";

const refreshEvery = 1000;

export function showRunning() {
  const nothing = empty("Nothing is running.");
  const list = el(".panel.running", nothing);
  // A row stays the same element while its work runs, so that its button keeps the focus.
  const rows = new Map();
  const load = async () => {
    const all = await get("running");
    const ids = new Set(all.map(({ work }) => work.id));
    for (const [id, row] of rows) {
      if (!ids.has(id) && rows.delete(id)) row.element.remove();
    }
    for (const view of all) {
      if (!rows.has(view.work.id)) list.append(rows.set(view.work.id, newRow(view, load)).get(view.work.id).element);
      rows.get(view.work.id).update(view);
    }
    nothing.hidden = all.length > 0;
  };
  poll(load, refreshEvery);
  return section("Running now", null, list);
}

function newRow({ work: { id, tool }, who }, reload) {
  const about = el(".about");
  const cancel = async () => {
    if (!(await confirmed(`End ${tool} of ${who}?`, "What it has already done is not undone. The agent is told that you cancelled it.", "End it"))) return;
    await post("cancel", { id });
    toast(`${tool} was cancelled.`);
    await reload();
  };
  const status = el("span.outcome.waiting");
  let drawn;
  const update = ({ work, facts }) => {
    fill(status, work.state === "running" ? work.progress ?? "Running" : "Waits for approval", " · ", age(work.started));
    const parts = [who, work.project, work.parent && "in a script", ...facts, work.code?.slice(0, 200)].filter(Boolean).join(" · ");
    if (drawn !== parts) fill(about, el(".title", el("span.name", work.code ? "Script" : work.tool), badge(work.category)), el(".muted", (drawn = parts)));
  };
  return { element: el(".row.work", { "data-key": id }, about, el(".controls", status, button("Cancel", cancel))), update };
}

function age(started) {
  const seconds = Math.max(0, Math.round((Date.now() - new Date(started)) / 1000));
  return seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
}
