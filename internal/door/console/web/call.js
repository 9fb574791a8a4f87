// Shows a call that waits: who wants it, and all that it would be run with.

import { state } from "./api.js";
import { code, difference } from "./code.js";
import { bytes, count, el } from "./dom.js";
import { badge } from "./widgets.js";

/** Is the top of a card. The clock, and the note of the calls behind this one, are the card's to keep current. */
export const callHeader = (approval, clock, behind) => el("header",
  el("p.who", showAsker(approval), showPlace(approval),
    approval.saved_script && [", through ", el("span.name", approval.saved_script), approval.script_author && ` (last changed by ${approval.script_author})`, ","], " wants to run"),
  clock,
  el("h2", el("span.name", approval.tool), badge(approval.category), behind),
  approval.summary && el("p.muted", approval.summary));

/** On a team's hub the verified name comes first, apart from what the client calls itself, which could be anyone's name. */
const showAsker = ({ who, principal, role, client }) => (state.viewer
  ? [el("strong", principal), " ", el("span.badge", principal.includes("@") ? role : `bot, ${role}`),
    client && el("span.muted", { title: "The name that the client gave itself" }, " in the client “", el("bdi", client.slice(0, 60)), "”")]
  : el("strong", { title: "The name that the client gave itself, the start of the agent's id, and its token if it has one" }, who || "An agent"));

/** Names the caller's project or, outside one, its folder. */
const showPlace = ({ project, folder }) =>
  (project || folder) && el("span.muted", { title: folder }, project ? [" in the project ", project] : [" in ", folder.split(/[\\/]/).at(-1)]);

export const callFields = (approval) => [
  approval.fields.length ? approval.fields.map(showField) : el("p.muted", "No arguments"),
  approval.warning && el("p.caution", approval.warning),
  approval.attachment && longField("It uses this text", approval.attachment, true),
  approval.script && longField("It comes from this script", approval.script, true),
  approval.related_scripts?.map((related) => longField("It also depends on " + related.name, related.code, true)),
];

export const toolChange = (text) => text && el(".field.long", el(".label.problem", "This tool is not as it was when you last looked"), difference(text));

function showField({ name, value, is_text: isText }) {
  if (value.length > 200 || value.includes("\n")) return longField(name, value, !isText || /(code|script|source|command)$/i.test(name));
  const needsQuotes = isText && /^(|true|false|null|-?[\d.]+|[\s"[{].*|.*\s)$/s.test(value); // it could pass for another value
  return el(".field", el(".label", name), code(needsQuotes ? `"${value}"` : value, { color: !isText || /code$/i.test(name) }));
}

function longField(name, text, color) {
  let lines = text.endsWith("\n") ? 0 : 1;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
  return el(".field.long", el(".label", name, el("span.size", `${count(lines, "line")}, ${bytes(new Blob([text]).size)}`)), code(text, { color }));
}
