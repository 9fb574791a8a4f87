// The parts that pages share.

import { hub, post, state } from "./api.js";
import { el, fill } from "./dom.js";
import { identity } from "./guard.js";

/** Ends when the owner leaves the page that is shown. */
export let visit = new AbortController();

export function beginVisit() {
  visit.abort();
  visit = new AbortController();
}

/** Calls run now, and whenever the part of the state that select returns has changed. */
export function watch(select, run) {
  let last = null;
  const check = () => {
    const now = JSON.stringify(select(state));
    if (now === last) return;
    last = now;
    run(select(state));
  };
  hub.addEventListener("state", check, { signal: visit.signal });
  check();
}

/** Is fill, but leaves the focus on the control that had it. If that control is gone, no other gets the focus. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && identity(document.activeElement);
  const withThatName = () => [...element.querySelectorAll("button, summary, a, input, select")].filter((control) => identity(control) === focused);
  const wasUnique = focused && withThatName().length === 1;
  fill(element, children);
  const successors = wasUnique ? withThatName() : [];
  if (successors.length === 1) successors[0].focus({ preventScroll: true });
}

/** Returns an element that is drawn anew whenever its part of the state changes. */
export function live(select, render) {
  const element = el(".live");
  watch(select, (part) => refill(element, render(part)));
  return element;
}

/** Calls run now and then, while the page is in view. */
export function poll(run, milliseconds) {
  const { signal } = visit;
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await run().catch(() => {}); // the banner tells of a hub that is gone
    setTimeout(again, milliseconds);
  };
  again();
}

/** Returns a function that draws only what is different, so that a selection survives. */
export function drawer(element, render) {
  let last;
  return (data) => {
    const now = JSON.stringify(data);
    if (now === last) return;
    last = now;
    refill(element, render(data));
  };
}

/** Is a panel that shows what read gives, and reads again now and then. Render gets the panel's reload, which reads at once. */
export function polled(read, render) {
  const panel = el(".panel");
  const draw = drawer(panel, ({ data, problem }) => (problem ? el("p.empty.problem", problem) : render(data, panel.reload)));
  let newest = 0;
  panel.reload = async () => {
    const turn = ++newest;
    const outcome = await read().then((data) => ({ data }), (error) => ({ problem: error.message }));
    if (turn === newest) draw(outcome);
  };
  poll(panel.reload, 5000);
  return panel;
}

/** Returns a function that starts load, and abandons the load before it. */
export function latest(load) {
  let running;
  return attempt(() => {
    running?.abort();
    running = new AbortController();
    return load(running.signal);
  });
}

const undoOffers = el(".offers");
const latestToast = el("div");
export const toasts = el(".toasts", { role: "status", "aria-live": "polite" }, undoOffers, latestToast);

/** Tells the owner something for a few seconds, and returns its element. The kind "failed" is red, and stays longer. */
export function toast(text, kind = "") {
  const note = el(".toast." + kind, text);
  fill(latestToast, note);
  setTimeout(() => note.remove(), kind ? 8000 : 4000);
  return note;
}

export async function copy(text, what) {
  await navigator.clipboard.writeText(text);
  toast(`${what} is copied.`);
}

/** Returns action as a function that shows its failure, and resolves to whether it succeeded. */
export const attempt = (action) => async (...parameters) => {
  try {
    await action(...parameters);
    return true;
  } catch (error) {
    if (error.name !== "AbortError") toast(error.message, "failed");
    return false;
  }
};

/** Changes one key of the config, or with null removes it. It resolves to whether it succeeded. */
export const configure = attempt((path, value) => post("configure", { path, value }));

/** Is a button that takes no second press while its action runs. */
export function button(label, action, kind = "") {
  const press = async (event) => {
    if (control.ariaBusy === "true") return;
    control.ariaBusy = "true";
    await attempt(action)(event);
    control.ariaBusy = "false";
  };
  const control = el("button." + kind, { type: "button", "data-key": label, onclick: press }, label);
  return control;
}

/**
 * Asks before something that lets agents do more, or that cannot be undone, and resolves to whether the owner agreed.
 * The focus starts on Cancel, so that a key which was meant for something else agrees to nothing.
 */
export function confirmed(question, consequence, agreeLabel) {
  const dialog = el("dialog.question", { "aria-label": question, "data-key": question }, el("h2", question), el("p.muted", consequence),
    el(".controls", button("Cancel", () => dialog.close()), button(agreeLabel, () => dialog.close("agreed"), "primary")));
  document.body.append(dialog);
  dialog.showModal();
  visit.signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "agreed");
  }));
}

/** Says what was removed, and offers to put it back until the owner leaves the page. If undo throws or returns false, the offer stays. */
export function offerUndo(text, undo) {
  const putBack = async () => {
    if ((await undo()) !== false) offer.remove();
  };
  const offer = el(".toast.offer", { "data-key": text }, el("span", text), button("Undo", putBack), button("Dismiss", () => offer.remove()));
  undoOffers.replaceChildren(...[...undoOffers.children].slice(-2), offer);
  visit.signal.addEventListener("abort", () => offer.remove());
}

/** Shows a row of choices, of which one may be chosen. */
export function choices(label, options, chosen, choose) {
  return el(".choices", { role: "group", "aria-label": label }, Object.entries(options).map(([value, text]) =>
    el("button", { type: "button", value, "data-key": `${label} ${value}`, "aria-pressed": value === chosen, onclick: () => choose(value) }, text)));
}

export const decisions = { allow: "Allow", confirm: "Ask me", deny: "Deny" };

export const categories = {
  reads: ["Reads", "Only looks"],
  navigation: ["Navigation", "Changes only what is shown"],
  memory: ["Memory", "Writes notes, which history can undo"],
  writes: ["Data writes", "Changes something, or is not known not to"],
  destructive: ["Destructive", "Deletes, overwrites, or runs code in the scene host"],
  money: ["Money", "Spends or moves money"],
  ai_metered: ["AI-metered", "Uses paid AI"],
};

export const badge = (category) => categories[category] && el("span.badge." + category, { title: categories[category][1] }, categories[category][0]);

export const heading = (title, lead, ...controls) => el("header.heading", el("div", el("h1", title), lead && el("p.muted", lead)), controls);

export const section = (title, lead, ...children) => el("section", el("h2", title), lead && el("p.muted", lead), children);

/** Is one line of a panel: what it is about, and the controls. Its title tells them from those of other rows. */
export function row(title, lead, ...controls) {
  const name = el(".title", title);
  return el(".row", { "data-key": name.textContent }, el(".about", name, lead && el(".muted", lead)), el(".controls", controls));
}

/** Shows a text of the hub's, which puts commands between backticks. */
export const withCommands = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

export const empty = (text) => el("p.empty.muted", text);

export const searchBox = (label, search) => el("input.search", { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", oninput: search });

/** Is a disclosure whose content is loaded when it is first opened. */
export function lazy(summary, load, open = false) {
  const content = el(".content");
  const details = el("details", { open }, el("summary", summary), content);
  details.addEventListener("toggle", attempt(async () => fill(content, await load())), { once: true });
  return details;
}
