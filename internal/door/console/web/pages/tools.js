// The whole catalog, with the tools that agents do not see.

import { get, state } from "../api.js";
import { code } from "../code.js";
import { count, el } from "../dom.js";
import { decisionChoices, noEffect, pin, removeRule, setRule, unpin } from "../policy.js";
import { badge, button, categories, empty, heading, latest, refill, searchBox, watch } from "../widgets.js";

export const id = "tools";
export const title = "Tools";
export const icon = "M4 11a7 7 0 1014 0 7 7 0 00-14 0M16 16l4.5 4.5";

const pageSize = 50;
const outcomes = { allow: "Allowed", confirm: "Needs approval", deny: "Denied" };

export function show(parameters) {
  const list = el(".panel");
  const total = el("span");
  const opened = new Set(); // the names of the tools whose details are shown
  let limit = pageSize;

  const load = latest(async (signal) => {
    const found = await get("tools", { query: query.value, source: source.value, category: category.value, limit }, signal);
    for (const tool of found.tools.filter(({ name }) => opened.has(name))) tool.details = await get("tool", { name: tool.name }, signal);
    refill(total, count(found.total, "tool"), ". The search is the one that agents use.");
    refill(list, found.tools.map((tool) => showTool(tool, () => toggle(tool.name))),
      found.total === 0 && empty("No tool matches."),
      found.total > found.tools.length && el(".row", button("Show more", () => load((limit *= 2)))));
  });
  const toggle = (name) => {
    if (!opened.delete(name)) opened.add(name);
    load();
  };
  const search = () => load((limit = pageSize));
  const filter = (label, options) => el("select", { "aria-label": label, onchange: search }, el("option", { value: "" }, label),
    options.map(([value, text]) => el("option", { value, selected: value === parameters.get("source") }, text)));
  const query = searchBox("Search tools", search);
  const source = filter("All sources", state.sources.map(({ name }) => [name, name]));
  const category = filter("All categories", Object.entries(categories).map(([value, [text]]) => [value, text]));
  watch(({ sources, policy, hot }) => [sources, policy, hot], load);
  return [heading(title, total), el(".filters", query, source, category), list];
}

function showTool(tool, toggle) {
  const { details } = tool;
  const rule = state.policy.rules.find(({ pattern }) => pattern.toLowerCase() === tool.qualified.toLowerCase());
  const pins = state.policy.pinned.filter(({ name }) => tool.pins.includes(name));
  return [
    el(".row.tool", { "data-key": tool.name },
      el("button.about", { "aria-expanded": Boolean(details), "data-key": "details", onclick: toggle },
        el("span.title", el("span.name", tool.name), badge(tool.category), state.hot.includes(tool.name) && el("span.badge", "Hot")),
        el("span.muted", tool.summary),
        tool.block ? noEffect("Allowing it", tool.block) : noEffect("Its rule", rule?.problem),
        pins.every(({ problem }) => problem) && noEffect("Its pin", pins[0]?.problem)),
      state.viewer ? el("span.muted", { title: "Under [policy]. A role can differ." }, outcomes[tool.decision]) : el(".controls",
        rule && button("Remove rule", () => removeRule(rule), "quiet"),
        el("button.quiet.pin", {
          "aria-pressed": pins.length > 0, "data-key": "pin " + tool.name, title: "List it for agents directly",
          onclick: () => (pins.length ? unpin(tool.pins) : pin(tool.name)),
        }, pins.length ? "Pinned" : "Pin"),
        tool.block
          ? el("a.blocked", { href: "#permissions", title: "Blocks are listed under Permissions" }, "Blocked")
          : decisionChoices(tool.name, tool.decision, (chosen) => setRule(rule?.pattern ?? tool.qualified, chosen)))),
    details && el(".content", details.description && el("p.prose", details.description), code(details.signature), code(details.schema, { color: true })),
  ];
}
