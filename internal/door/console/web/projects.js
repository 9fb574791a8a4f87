// The projects that have a file of their own: what each file would do, and the owner's trust in it.

import { get, post } from "./api.js";
import { code, difference } from "./code.js";
import { el } from "./dom.js";
import { button, confirmed, empty, lazy, poll, refill, row, section, toast, withCommands } from "./widgets.js";

const lookEvery = 2000;
const states = { untrusted: ["Not trusted", "needs_login"], changed: ["Changed since you trusted it", "needs_login"], trusted: ["Trusted", "ready"] };

/** Is the section of the Sources page. Each project is drawn anew only when it changes, so that a review stays open while it is read. */
export function projects(showSource) {
  const list = el(".live.projects");
  let drawn = new Map();
  let last;
  const look = async () => {
    const all = await get("projects");
    if (JSON.stringify(all) === last) return;
    last = JSON.stringify(all);
    const before = drawn;
    drawn = new Map();
    refill(list, all.length === 0 && empty("No project with a .vantage-mcp.toml has been worked in yet."), all.map(({ sources, ...project }) => {
      const key = JSON.stringify(project);
      drawn.set(key, before.get(key) ?? showProject(project, look));
      return el(".panel", { "data-key": project.root }, drawn.get(key), sources.map(showSource));
    }));
  };
  poll(look, lookEvery);
  return section("Projects", "A project's own sources and policy count only once you trust its file. They exist only for agents that work there.", list);
}

function showProject({ name, root, file, error, next, digest }, look) {
  const [state, tone] = states[file] ?? states.untrusted;
  const withdraw = async () => {
    const consequence = "Its sources stop, their logins and grants end, and your own policy holds there, also where the file was stricter.";
    if (await confirmed(`Withdraw the trust in ${name}?`, consequence, "Withdraw")) await post("trust", { root, withdraw: true }).then(look);
  };
  // The digest is in the key, so that after a change to the file its controls count as ones that have only just appeared.
  return el(".live", { "data-key": digest },
    row([el("span.dot." + (error ? "failed" : tone)), el("span.name", name)], [root, next && el("span.sentence", withCommands(next))],
      el("span.muted", state), ["trusted", "changed"].includes(file) && button("Withdraw", withdraw)),
    error ? el(".trouble", code(error)) : lazy(file === "trusted" ? "What it does" : "Review", async () => showReview(await get("project", { root }), look)));
}

function showReview({ name, root, file, error, text, difference: changes, findings, digest }, look) {
  if (error) return code(error);
  const trust = async () => {
    const warnings = findings.filter(({ warning }) => warning).map(({ title }) => title + ". ");
    if (!(await confirmed(`Trust ${name}?`, [warnings, "This version holds until you trust another, or withdraw."], "Trust"))) return;
    await post("trust", { root, digest });
    toast(`Trusted ${name}.`);
    await look();
  };
  return el(".review",
    changes ? difference(changes) : text && code(text),
    findings.map(({ title, lines, warning }) => [el(warning ? "p.caution" : "p", title + ":"), el("ul", lines.map((line) => el("li", line.replaceAll("\n", "\\n"))))]),
    findings.length === 0 && el("p", "It runs nothing, names no secret and loosens nothing."),
    file !== "trusted" && el(".controls", button("Trust this version", trust, "primary")));
}
