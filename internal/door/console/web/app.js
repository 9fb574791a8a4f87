// The frame around the pages. A page is a module with id, title, icon and show(), and may have onKey(event).

import { follow, get, hasKey, hub, state } from "./api.js";
import { count, el, fill, icon } from "./dom.js";
import { forgetPage, guardControls } from "./guard.js";
import * as account from "./pages/account.js";
import * as activity from "./pages/activity.js";
import * as approvals from "./pages/approvals.js";
import * as grants from "./pages/grants.js";
import * as memory from "./pages/memory.js";
import * as permissions from "./pages/permissions.js";
import * as settings from "./pages/settings.js";
import * as sources from "./pages/sources.js";
import * as team from "./pages/team.js";
import * as tools from "./pages/tools.js";
import { showSignIn, showTeamSignIn, takeInvitation } from "./signin.js";
import { setTheme } from "./theme.js";
import { beginVisit, refill, toast, toasts } from "./widgets.js";

const main = el("main", { tabindex: -1 });
const banners = el(".banners", { role: "status" });
const connection = el("p.connection");
let pages, links;
let current;
let online = true;

function pagesFor(viewer) {
  if (!viewer) return [approvals, permissions, sources, tools, activity, memory, settings];
  return viewer.is_admin ? [approvals, grants, activity, sources, tools, memory, team, account] : [approvals, grants, activity, account];
}

const linkTo = (page, key) =>
  el("a", { href: "#" + page.id, "aria-keyshortcuts": key, title: `${page.title} (${key})` }, icon(page.icon), el("span.label", page.title), el("span.count"));

function navigate() {
  const [id, query] = location.hash.slice(1).split("?");
  current = pages.find((page) => page.id === id) ?? approvals;
  beginVisit();
  forgetPage();
  fill(main, current.show(new URLSearchParams(query)));
  main.focus();
  scrollTo(0, 0);
  updateFrame();
}

function updateFrame() {
  const waiting = state.pending.length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${current.title} · Vantage`;
  document.querySelector("link[rel=icon]").href = waiting ? "/icon-waiting.svg" : "/icon.svg";
  const counts = new Map([
    [approvals, waiting],
    [permissions, state.sources.filter((source) => source.changed).length],
    [sources, state.sources.filter((source) => ["failed", "needs_login"].includes(source.state) || (state.viewer && source.changed)).length],
  ]);
  for (const [page, link] of links) {
    link.setAttribute("aria-current", page === current ? "page" : "false");
    fill(link.lastChild, counts.get(page) || null);
  }
  connection.classList.toggle("offline", !online);
  fill(connection, online ? "Live" : "Not connected");
  refill(banners,
    !online && el("p.banner.failed", state.viewer ? "The hub cannot be reached, so what you see may be out of date."
      : ["The hub is not running, so what you see may be out of date. It starts with your next agent, or with ", el("code", "vantage-mcp console"), "."]),
    state.problem && el("p.banner.failed", "The last good settings are in use: ", state.problem),
    waiting > 0 && current !== approvals && el("a.banner", { href: "#approvals", "data-key": "waiting" }, `${count(waiting, "call")} waiting${state.viewer ? "" : " for you"}`, el("kbd", "1")));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog:modal")) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") (event.target.closest("article") ?? main).focus();
    return;
  }
  if (pages[event.key - 1]) {
    location.hash = pages[event.key - 1].id;
  } else if (event.key === "/") {
    event.preventDefault();
    main.querySelector("input.search")?.focus();
  } else {
    current.onKey?.(event);
  }
}

async function enter() {
  await follow();
  pages = pagesFor(state.viewer);
  links = new Map(pages.map((page, i) => [page, linkTo(page, i + 1)]));
  fill(document.body,
    el("nav", { "aria-label": "Pages" }, el("p.brand", el("img", { src: "/icon.svg", alt: "" }), "Vantage"), [...links.values()],
      state.viewer && el("p.viewer.muted", state.viewer.name), connection),
    el(".sheet", banners, main), toasts);
  for (const name of ["state", "offline"]) {
    hub.addEventListener(name, () => {
      online = name === "state";
      updateFrame();
    });
  }
  hub.addEventListener("signed-out", () => location.reload());
  addEventListener("hashchange", navigate);
  addEventListener("keydown", onKey);
  guardControls(toast);
  navigate();
}

setTheme();
const invitation = takeInvitation();
const welcome = await get("welcome");
const askToSignIn = () => showSignIn(welcome, invitation, enter);
if (welcome.is_team) await enter().catch((failure) => showTeamSignIn(welcome, failure));
else await (hasKey() ? enter().catch(askToSignIn) : askToSignIn());
