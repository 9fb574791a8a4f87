// The part of a card in which the owner chooses a grant: what it covers, where, and for how long.

import { count, el } from "./dom.js";
import { button, choices, refill } from "./widgets.js";

const spans = { script: "For the rest of this script", session: "For this agent, until it leaves", hour: "For an hour", always: "Always" };

/** Draws the choices into an element. A span's button calls give with the terms. The narrowest grant is chosen at first. */
export function showGrants(element, approval, give, { scope = approval.saved_script ? "script" : approval.offer ? "offered" : "tool", place = "here" } = {}) {
  const { offer, source, project, principal } = approval;
  const redraw = (change) => showGrants(element, approval, give, { scope, place, ...change });
  const scopes = { ...(approval.saved_script && { script: "This tool, for this saved script alone" }), ...(offer && { offered: offer.label }),
    tool: offer ? "This tool, with any arguments" : "This tool", source: `Every tool of ${source}` };
  const isForOneAgent = (span) => span === "script" || span === "session";
  const sessionOnly = scope === "offered" && offer.session_only;
  const everywhere = place === "everywhere" && !sessionOnly;
  const terms = { offered: scope === "offered", whole_source: scope === "source", saved_script: scope === "script", everywhere };
  const possible = approval.spans.filter((span) => (isForOneAgent(span) ? !everywhere : !sessionOnly));

  refill(element,
    choices("Grant", scopes, scope, (chosen) => redraw({ scope: chosen })),
    !principal && !sessionOnly &&
      choices("Where", { here: project ? `In ${project}` : "Outside projects", everywhere: "Everywhere" }, place, (chosen) => redraw({ place: chosen })),
    el("p.covers.muted", describe(approval, scope)),
    possible.map((span) => button(spans[span], () => give({ span, ...terms }))));
}

function describe({ offer, unnarrowed, saved_script: script }, scope) {
  if (scope === "script") {
    const { where = {}, folder, site } = offer?.limits ?? {};
    const limits = [folder && `every path in ${folder}`, site && `every URL on ${site}`, ...Object.entries(where).map((pair) => pair.join("="))].filter(Boolean);
    return `It covers the calls of this tool that ${script} makes, with ${limits.join(", ") || "any arguments"}. It lapses when that script, or a saved script that it calls, changes.`;
  }
  if (!offer) return `This call cannot be narrowed to a folder, host or repository, as ${unnarrowed}.`;
  if (scope === "tool") return "It covers every call of this tool, whatever it touches.";
  if (scope === "source") return "It covers every call, whatever it touches, except those that give up work.";
  return [`It covers ${count(offer.tools.length, "tool")}: ${offer.tools.join(", ")}.`, offer.warning && el("span.caution", offer.warning)];
}
