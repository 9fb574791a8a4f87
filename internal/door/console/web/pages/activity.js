// What runs now, the audit log, and plots of the calls and of the context that was saved.

import { ask, get, state } from "../api.js";
import { code } from "../code.js";
import { bytes, count, el, moment } from "../dom.js";
import { plot } from "../plot.js";
import { showRunning } from "../running.js";
import { badge, button, choices, drawer, empty, heading, latest, lazy, poll, refill, searchBox, section, watch } from "../widgets.js";

export const id = "activity";
export const title = "Activity";
export const icon = "M3 12h4l3-7.5 4 15 3-7.5h4";

// On a team's hub each look at the log is a query, and many consoles are open.
const refreshEvery = () => (state.viewer ? 5000 : 2000);
const pageSize = 50;
const maxRows = 5000;

export function show() {
  const [range, plots] = showPlots();
  return [heading(title, state.viewer && describeReach(state.viewer), range), plots, showRunning(), showLog()];
}

function describeReach({ is_admin: isAdmin, oversees }) {
  if (isAdmin) return "Everyone's calls, on every replica.";
  return oversees.length ? `Your own calls, and those of the roles that you approve for: ${oversees.join(", ")}.` : "The calls of your own agents.";
}

function showLog() {
  const list = el(".panel");
  const total = el("span.muted.total", { role: "status" });
  const scope = el("div");
  let limit = pageSize;
  const periods = el("div");
  let changesOnly = false;
  let period = "any";
  let newest; // the log's newest record when the list was loaded
  let restsUntil = 0;

  const draw = drawer(list, ([records, hasMore, isFiltered]) => [
    records.length ? records.map((record) => showRecord(record, filterBy)) : empty(isFiltered ? "No record matches." : "Nothing is recorded."),
    hasMore && el(".row", limit < maxRows ? button("Show more", () => load((limit = Math.min(2 * limit, maxRows)))) : el("span.muted", "Narrow the filter to see older records.")),
  ]);
  const load = latest(async (signal) => {
    const began = performance.now();
    restsUntil = Infinity;
    try {
      const response = await ask("activity?" + new URLSearchParams({ query: query.value, changes: changesOnly, limit, count: true, ...boundsOf(period) }), undefined, signal);
      const [records, counted] = [await response.json(), response.headers.get("X-Total-Count")];
      refill(total, counted.endsWith("+") && "More than ", count(parseInt(counted), "record"));
      draw([records, counted.endsWith("+") || parseInt(counted) > records.length, changesOnly || period !== "any" || query.value.trim() !== ""]);
    } finally {
      // A filter may read the whole log, so a slow one is repeated less often.
      if (!signal.aborted) restsUntil = performance.now() + 4 * (performance.now() - began);
    }
  });
  const search = () => {
    refill(total, "Searching…");
    load((limit = pageSize));
  };
  const query = searchBox(`Filter by ${state.viewer ? "person, agent" : "agent, project"}, tool, outcome or argument`, search);
  const filterBy = (words) => search((query.value = words));
  const chooseScope = (chosen) => {
    changesOnly = chosen === "changes";
    refill(scope, choices("Records", { all: "Everything", changes: "Changes only" }, chosen, (next) => search(chooseScope(next))));
  };
  chooseScope("all");
  const choosePeriod = (chosen) => {
    period = chosen;
    refill(periods, choices("Time", { any: "Any time", today: "Today", yesterday: "Yesterday" }, chosen, (next) => search(choosePeriod(next))));
  };
  choosePeriod("any");
  poll(async () => {
    const now = JSON.stringify(await get("activity", { limit: 1 }));
    if (now !== newest && performance.now() >= restsUntil && (await load())) newest = now;
  }, refreshEvery());
  return section("Audit log", null, el(".filters", query, scope, periods, total), list);
}

/** Returns the bounds of a day in this time zone, or none for any time. */
function boundsOf(period) {
  const now = new Date();
  const midnight = (daysAgo) => new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo).toISOString();
  return { today: { since: midnight(0) }, yesterday: { since: midnight(1), until: midnight(0) } }[period];
}

/** Is the last few records, for another page. */
export function recent() {
  const list = el(".panel");
  const draw = drawer(list, (records) => (records.length ? records.map((record) => showRecord(record)) : empty("Nothing is recorded.")));
  const load = async () => draw(await get("activity", { limit: 6 }));
  // This is the page that a team's consoles stay open on, so there it loads when the viewer's calls change, and otherwise seldom.
  if (state.viewer) watch((state) => state.pending.length === 0, (isCalm) => isCalm && setTimeout(() => load().catch(() => {}), 500));
  poll(load, state.viewer ? 60_000 : refreshEvery());
  return list;
}

/** With filterBy, the names of the agent and the project are buttons that show only their records. */
function showRecord({ time, tool, category, who, facts, ms, kind, outcome, project, arguments: given, script }, filterBy) {
  const link = (name, kind) => (name && filterBy ? button(name, () => filterBy(name), kind) : name);
  const parts = [link(who, "agent"), link(project, "project"), ...facts, ms > 0 && `${ms.toLocaleString()} ms`].filter(Boolean);
  return el(".row.record", { "data-key": time }, el("span.muted", moment(time)),
    el(".about", el(".title", el("span.name", tool), badge(category)), el(".muted", parts.map((part, i) => [i > 0 && " · ", part])),
      filterBy && (given || script) && showDetails(time, given, script)),
    el("span.outcome." + kind, outcome));
}

/** The rows whose details the owner has opened, by their time, so that they stay open when new records arrive. */
const opened = new Set();

function showDetails(time, given, script) {
  const details = lazy(script ? "Arguments and script" : "Arguments", async () => {
    const text = script && (await get("script", { id: script, time }));
    return [
      given?.map(([name, value]) => [el(".muted", name), code(value)]),
      script && [el(".muted", text ? "The script" : "The script's text is logged when it ends."), text && code(text, { color: true })],
    ];
  }, opened.has(time));
  details.addEventListener("toggle", () => (details.open ? opened.add(time) : opened.delete(time)));
  return details;
}

/** Returns when each bar starts, in this time zone: 24 hours, or so many days. */
function barStarts(days) {
  const now = new Date();
  if (days === 1) return Array.from({ length: 24 }, (_, i) => new Date(new Date(now).setMinutes(0, 0, 0) - (23 - i) * 3_600_000));
  return Array.from({ length: days }, (_, i) => new Date(now.getFullYear(), now.getMonth(), now.getDate() - (days - 1 - i)));
}

function sumInto(starts, periods, value) {
  const sums = starts.map(() => 0);
  for (const [second, period] of Object.entries(periods)) {
    const bar = starts.findLastIndex((start) => start <= second * 1000);
    if (bar >= 0) sums[bar] += value(period);
  }
  return sums;
}

function showPlots() {
  const range = el("div");
  const plots = el(".plots");
  let days = "1";
  let data = { calls: {}, saved: {} };
  const draw = drawer(plots, ([starts]) => {
    const labels = starts.map((start) => start.toLocaleString([], days === "1" ? { hour: "numeric" } : { month: "short", day: "numeric" }).replace(/\s/g, " "));
    const calls = (kind, member = kind) => ({ name: kind, kind, values: sumInto(starts, data.calls, (counts) => counts[member]) });
    return [
      plot("Calls", labels, [calls("done", "ok"), calls("refused"), calls("failed")], (n) => n.toLocaleString()),
      !state.viewer && plot("Kept out of agents' context", labels, [{ name: "saved", kind: "saved", values: sumInto(starts, data.saved, Number) }], bytes,
        "Unlisted schemas, stored results, and what scripts read"),
    ];
  });
  const choose = (chosen) => {
    days = chosen;
    refill(range, choices("Range", { 1: "24 hours", 7: "7 days", 30: "30 days" }, days, choose));
    draw([barStarts(Number(days)), data]);
  };
  choose(days);
  poll(async () => {
    data = await get("plot");
    draw([barStarts(Number(days)), data]);
  }, state.viewer ? 30_000 : refreshEvery());
  return [range, plots];
}
