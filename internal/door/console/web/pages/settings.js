// The settings. Each section is a function in the list below.

import { post, signOut, state } from "../api.js";
import { clients } from "../clients.js";
import { el } from "../dom.js";
import { noEffect, unpin } from "../policy.js";
import { setTheme, theme } from "../theme.js";
import { button, choices, configure, confirmed, copy, heading, live, refill, row, section, toast } from "../widgets.js";

export const id = "settings";
export const title = "Settings";
export const icon = "M12 3l7.8 4.5v9L12 21l-7.8-4.5v-9zM9 12a3 3 0 106 0 3 3 0 00-6 0";

const sections = [clients, toolList, approvals, httpDoor, thisBrowser];

export const show = () => [heading(title, ["Saved in ", el("code", state.config), ", with your comments kept."]), sections.map((draw) => draw())];

/** Is a switch for a key of the config, which the state has under the key's last part. With a risk, turning it on is confirmed. */
const toggle = (path, label, lead, risk) => live((state) => state[path.at(-1)], (isOn) => {
  const flip = async () => (isOn || !risk || (await confirmed(`${label}?`, risk, "Turn it on"))) && configure(path, !isOn);
  return row(label, lead, el("button.switch", { role: "switch", "aria-checked": isOn, "aria-label": label, "data-key": label, onclick: flip }));
});

function toolList() {
  const surfaces = { meta: "Search first", code: "Code Mode", direct: "Every tool" };
  return section("What agents see", null, el(".panel",
    live((state) => state.surface, (surface) => row("Tool list", "For clients that choose none with --surface.",
      choices("Tool list", surfaces, surface, (value) => configure(["surface"], value)))),
    toggle(["hot_set"], "Hot set", "Also list the 20 most used tools, so that agents skip the search. They need the same approvals."),
    live((state) => [state.hot_set, state.hot], ([isOn, hot]) => isOn &&
      el(".content.chips", hot.length ? hot.map((name) => el("code", name)) : el("span.muted", "It fills as agents use tools."))),
    row("Pinned tools", ["Always listed. Pin one under ", el("a", { href: "#tools" }, "Tools"), "."]),
    live((state) => state.policy.pinned, (pins) => pins.map(({ name, problem }) =>
      row(el("span.name", name), noEffect("This pin", problem), button("Unpin", () => unpin([name]), "quiet"))))));
}

function approvals() {
  return section("When a call waits", null, el(".panel",
    toggle(["approvals", "notify"], "Desktop notification", "On a machine without a desktop, set approvals.notify_command in the config."),
    toggle(["approvals", "open_console"], "Open this console", "Only if none is open."),
    toggle(["approvals", "elicitation"], "Approve inside the client",
      "A stdio client asks you in its own window, without the passphrase.",
      "A client's answer will approve a call without the passphrase. Turn this on only if no client of yours answers such questions by itself.")));
}

function httpDoor() {
  const rotate = async () => {
    if (!(await confirmed("Rotate the token?", "Every client that has the current token is cut off at once.", "Rotate"))) return;
    await post("token", { rotate: true });
    toast("The token is rotated. Copy the new one to your HTTP clients.");
  };
  return section("HTTP clients", null, el(".panel",
    live((state) => state.url + "/mcp", (url) => row("Address", el("code", url), button("Copy address", () => copy(url, "The address")))),
    row("Bearer token", "It lets a client call tools. It cannot approve anything.",
      button("Copy token", async () => copy(await post("token", { rotate: false }), "The token")), button("Rotate…", rotate, "danger"))));
}

export function themeRow() {
  const themes = el("div");
  const choose = (chosen) => {
    setTheme(chosen);
    refill(themes, choices("Theme", { system: "System", light: "Light", dark: "Dark" }, chosen, choose));
  };
  choose(theme());
  return row("Theme", null, themes);
}

function thisBrowser() {
  return section("This browser", null, el(".panel",
    themeRow(),
    row(`vantage-mcp ${state.version}`, "You stay signed in for a week, or until the passphrase changes.", button("Sign out", signOut))));
}
