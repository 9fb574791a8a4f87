// Where the tools come from, and what the scene looked like last.

import { ask, get, post, state } from "../api.js";
import { code } from "../code.js";
import { count, el, fill, moment } from "../dom.js";
import { renders } from "../renders.js";
import { projects } from "../projects.js";
import { attempt, button, empty, heading, live, poll, refill, row, section, toast, visit, watch, withCommands } from "../widgets.js";
import { differences, markAsSeen } from "./permissions.js";

export const id = "sources";
export const title = "Sources";
export const icon = "M12 3l9 4.5-9 4.5-9-4.5zM3 12l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5";

const states = { ready: "Ready", idle: "Idle until it is used", loading: "Starting", failed: "Failed", needs_login: "Needs a login" };
const lookEvery = 2000;

export const show = () => (state.viewer ? showTeams() : showOwn());

const showTeams = () => [
  heading(title, "The operator adds them to the config. Their state is that on the replica which serves this page."),
  live((state) => state.sources, (sources) => el(".panel", sources.map((source) => [showSource(source), showChanges(source)]))),
];

const showOwn = () => [
  heading(title, ["Add one with ", el("code", "vantage-mcp add"), ", or bring in your clients' servers with ", el("code", "vantage-mcp import"), "."]),
  live((state) => state.sources, (sources) => el(".panel", sources.map(showSource))),
  projects((source) => [showSource(source), showChanges(source)]),
  section("Scene", null, scene()),
];

const showSource = (source) => [
  row([el("span.dot." + source.state), el("span.name", source.name), source.builtin && el("span.badge", "Built in")],
    source.sandbox && `In a sandbox: ${source.sandbox}`,
    ["failed", "needs_login"].includes(source.state) && button("Try again", () => retry(source)),
    el("span.muted", states[source.state]),
    el(source.key ? "span.tally" : "a.tally", { href: !source.key && "#tools?" + new URLSearchParams({ source: source.name }), "data-key": "tools" },
      count(source.tools, "tool"), source.hidden > 0 && `, ${source.hidden} denied`)),
  source.error && showTrouble(source),
  source.warnings.map((text) => el(".trouble", code(text))),
];

/** Is for a project's source, or a team's. The changes of the owner's own are on the Permissions page. */
const showChanges = ({ name, key = name, changed, digest, held }) => changed > 0 && el(".live", { "data-key": key + digest },
  row(`${count(changed, "tool")} of ${name} changed since you last looked`, null, button("Mark as seen", () => markAsSeen(key, digest, held, name))),
  differences("The differences", { source: key }, false));

async function retry({ name, key }) {
  await post("retry", key ?? name);
  toast(`Trying ${name} again.`);
}

function showTrouble({ error, next, command, log_file: logFile, is_api: isAPI }) {
  const fact = (label, value) => value && [el("dt.muted", label), el("dd", value)];
  const origin = isAPI ? "Description" : /^https?:/i.test(command) ? "Address" : "Command";
  return el("dl.trouble.facts",
    fact("Cause", code(error)),
    fact("What to do", next && el("strong", withCommands(next))),
    fact(origin, command && el("code", command)),
    fact("Log", logFile && el("code", logFile)));
}

function scene() {
  const figure = el("figure.scene");
  const image = el("img", { alt: "The scene" });
  visit.signal.addEventListener("abort", () => URL.revokeObjectURL(image.src));
  watch((state) => state.picture, attempt(async (taken) => {
    if (!taken) return fill(figure, empty("The latest picture that an agent took of the scene appears here."));
    const picture = await (await ask("picture")).blob();
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(picture);
    fill(figure, image, el("figcaption.muted", "Taken ", moment(taken)));
  }));
  return el(".panel", hosts(), renders(), figure);
}

/** Lists the 3D applications that are open, each with a button that takes its picture. */
function hosts() {
  const list = el(".live");
  let last;
  poll(async () => {
    const open = (await get("hosts")).hosts.map(({ host, app, version, headless, state, file, unsaved, error }) =>
      ({ host, app, version, headless, state, file, unsaved, problem: error?.message }));
    if (JSON.stringify(open) === last) return;
    last = JSON.stringify(open);
    refill(list, open.length ? open.map(showHost) : row("No 3D application is open",
      ["An agent can start one. A Blender that you open yourself needs the add-on, which you install under ", el("a", { href: "#settings" }, "Settings"), "."]));
  }, lookEvery);
  return list;
}

function showHost({ host, app, version, headless, state, file, unsaved, problem }) {
  const name = [app[0].toUpperCase() + app.slice(1), version].filter(Boolean).join(" ");
  const facts = [file === "" ? "A scene without a file" : file, unsaved && "unsaved changes", headless && "no window", state === "busy" && "busy"];
  return row([name, host && el("span.muted", `process ${host}`)], [facts.filter(Boolean).join(" · "), problem && el(".problem", problem)],
    !problem && button("Take a picture", () => post("picture", { host })));
}
