// Changes the policy for every page: it asks before agents may do more, and offers to undo a removal.

import { post, state } from "./api.js";
import { count, el } from "./dom.js";
import { attempt, categories, choices, configure, confirmed, decisions, offerUndo, toast } from "./widgets.js";

const maxNamed = 4;

/** Names the first few, and counts the rest. */
export function some(names) {
  const more = names.length - maxNamed;
  return names.slice(0, maxNamed).join(", ") + (more > 0 ? ` and ${more.toLocaleString()} more` : "");
}

/** Puts the hub's preview of a change into sentences. There are none if the change loosens nothing. */
function consequences({ categories: loosened, tools, later, added_rules: added, removed_rules: removed }) {
  const having = (decision) => Object.keys(categories).filter((name) => loosened[name] === decision).map((name) => categories[name][0]);
  return [
    having("allow").length > 0 && `These kinds of call will run without asking you: ${having("allow").join(", ")}.`,
    having("confirm").length > 0 && `These kinds of call will ask you, and no longer be denied: ${having("confirm").join(", ")}.`,
    tools.allow && `${count(tools.allow.length, "tool")} will run without asking you: ${some(tools.allow)}.`,
    tools.confirm && `${count(tools.confirm.length, "tool")} will ask you, and no longer be denied: ${some(tools.confirm)}.`,
    later.length > 0 && `It loosens the policy for tools that match ${some(later)} in the future.`,
    ...added.map((rule) => `Calls that match “${rule}” will no longer be decided by your stricter settings.`),
    ...removed.map((rule) => `Calls that “${rule}” held back will be decided by your other settings.`),
  ].filter(Boolean);
}

/** Is configure for a key of the policy. The action names the change, as in "Switch to Trusted". */
export const changePolicy = (action, path, value) => changeSetting(action, { path: ["policy", ...path], value });

/** Makes a change, after asking if it lets agents do more. It resolves to whether the change was made. */
export async function changeSetting(action, setting) {
  let sentences;
  try {
    sentences = consequences(await post("preview", setting));
  } catch (error) {
    toast(error.message, "failed");
    return false;
  }
  if (sentences.length && !(await confirmed(action + "?", sentences.map((sentence) => el("span.sentence", sentence)), action))) return false;
  return attempt(post)("configure", setting);
}

const actions = { allow: (what) => `Allow ${what}`, confirm: (what) => `Ask me for ${what}`, deny: (what) => `Deny ${what}` };

export const setRule = (pattern, decision) => changePolicy(actions[decision](pattern), ["tools", pattern], decision);

export async function removeRule({ pattern, decision }) {
  const path = ["tools", pattern];
  if (await changePolicy("Remove the rule", path, null)) offerUndo(`Removed the rule for ${pattern}.`, () => configure(["policy", ...path], decision));
}

/** The preset's own decision removes the owner's, so that the category follows the next preset too. */
export const setCategory = ({ name, by_preset: byPreset }, decision) =>
  changePolicy(actions[decision](categories[name][0]), [name], decision === byPreset ? null : decision);

export async function resetCategory({ name, decision }) {
  if (await changePolicy("Go back to the preset", [name], null)) {
    offerUndo(`${categories[name][0]} follows the preset again.`, () => configure(["policy", name], decision));
  }
}

/** Returns a list as it is now, with the items that were removed from it back in their places. */
function putBack(now, before, removed) {
  const list = [...now];
  before.forEach((item, at) => removed.includes(item) && !list.includes(item) && list.splice(at, 0, item));
  return list;
}

const blocked = () => state.policy.blocked.map((block) => block.pattern);

export async function unblock(pattern) {
  const before = blocked();
  if (await changePolicy(`Unblock ${pattern}`, ["blocked"], before.filter((other) => other !== pattern))) {
    offerUndo(`Unblocked ${pattern}.`, () => configure(["policy", "blocked"], putBack(blocked(), before, [pattern])));
  }
}

const pinned = () => state.policy.pinned.map((pin) => pin.name);

export const pin = (name) => configure(["pinned"], [...pinned(), name]);

export async function unpin(names) {
  const before = pinned();
  if (await configure(["pinned"], before.filter((name) => !names.includes(name)))) {
    offerUndo(`Unpinned ${names[0]}.`, () => configure(["pinned"], putBack(pinned(), before, names)));
  }
}

/** Is Allow, Ask me and Deny. A click on the one that is chosen does nothing. */
export const decisionChoices = (label, chosen, choose) => choices(label, decisions, chosen, (decision) => decision !== chosen && choose(decision));

/** Says why a rule, a pin or a grant does nothing. */
export const noEffect = (what, why) => why && el("span.caution", `${what} has no effect: ${why}${why.endsWith("?") ? "" : "."}`);
