// What agents may do without asking: the preset, categories, rules and grants, and the tools that have changed.

import { get, post } from "../api.js";
import { difference } from "../code.js";
import { count, el, moment } from "../dom.js";
import { changePolicy, decisionChoices, noEffect, removeRule, resetCategory, setCategory, setRule, some, unblock } from "../policy.js";
import { describeWhere, rulesSection } from "../rules.js";
import { tokensSection } from "../tokens.js";
import { attempt, badge, button, categories, confirmed, decisions, empty, heading, live, refill, row, section } from "../widgets.js";

export const id = "permissions";
export const title = "Permissions";
export const icon = "M4 7h9M19 7h1M4 17h1M11 17h9M13 7a3 3 0 106 0 3 3 0 00-6 0M5 17a3 3 0 106 0 3 3 0 00-6 0";

const presets = {
  "read-only": ["Read-only", "Agents can look, and change nothing."],
  standard: ["Standard", "Reading and memory are free. Every other change asks you."],
  trusted: ["Trusted", "Writes run unasked. Destructive and paid calls still ask."],
};

const spans = { script: "For one script", session: "Until the agent leaves", hour: "For an hour", always: "Always" };

/** Whether the owner has opened or closed each list of differences, so that it stays so when it is drawn anew. */
const isOpen = new Map();

export function show() {
  isOpen.clear();
  return [
    heading(title, "Changes apply at once. Agents do not see the tools that you deny."),
    live((state) => state.sources.filter((source) => source.changed).map(({ name, changed, digest, held }) => ({ name, changed, digest, held })), showChanged),
    section("Preset", null, live((state) => state.policy, (policy) => [showPresets(policy.preset), showExceptions(policy)])),
    section("Categories", null, live((state) => state.policy.categories, (all) => el(".panel", all.map(showCategory)))),
    section("Rules for tools", "A rule outranks the category. Of several that match, the most specific wins.",
      el(".panel", live(({ policy }) => [policy.rules, policy.blocked], showRules), ruleForm())),
    rulesSection(),
    section("Grants", "What you allowed when you approved a call. A grant lapses when its tool changes.",
      live((state) => state.grants, (grants) => el(".panel", grants.length ? grants.map((grant) => showGrant(grant)) : empty("You have given no grants.")))),
    tokensSection(),
  ];
}

/** Is a disclosure that loads the differences each time that it opens, so that they are never old. */
export function differences(summary, query, openAtFirst) {
  const key = JSON.stringify(query);
  const content = el(".content");
  const load = attempt(async () => {
    isOpen.set(key, details.open);
    if (!details.open) return;
    const { changes, total } = await get("changes", query);
    refill(content,
      changes.map((change) => el(".change", el("p", el("span.name", change.tool), change.is_new ? " is new" : " has changed"), difference(change.difference))),
      total > changes.length && el("p.caution", `These are the first ${changes.length} of ${count(total, "change")}.`));
  });
  const details = el("details", { open: isOpen.get(key) ?? openAtFirst, "data-key": key, ontoggle: load }, el("summary", summary), content);
  return details;
}

export async function markAsSeen(source, digest, held, name = source) {
  const consequence = `The server now gives ${some(held)} a category that may allow more. From then on, the server's word counts.`;
  if (!held.length || (await confirmed(`Accept the new categories of ${name}?`, consequence, "Accept"))) await post("changes", { source, digest });
}

// The digest is in the key, so that after a further change the button counts as one that has only just appeared.
const showChanged = (sources) => sources.length > 0 && section("Changed tools", "A server can change what a tool says and does at any time.",
  el(".panel.attention", sources.map(({ name, changed, digest, held }) => [
    el(".live", { "data-key": digest },
      row(el("span.name", name), `${count(changed, "tool")} changed or new since you last looked`, button("Mark as seen", () => markAsSeen(name, digest, held)))),
    differences("The differences", { source: name }, changed <= 3),
  ])));

const showPresets = (chosen) => el(".presets", { role: "group", "aria-label": "Preset" }, Object.entries(presets).map(([preset, [name, meaning]]) => {
  const choose = () => preset !== chosen && changePolicy(`Switch to ${name}`, ["preset"], preset);
  return el("button", { value: preset, "data-key": preset, "aria-pressed": preset === chosen, onclick: choose }, el("strong", name), el("span.muted", meaning));
}));

/** Names what lets agents do more than the preset's own words promise. */
function showExceptions({ preset, categories: all, rules, argument_rules: argumentRules }) {
  const exceptions = [
    ...all.filter((category) => category.beats_preset).map(({ name, decision }) => `${categories[name][0]} (${decisions[decision]})`),
    ...rules.filter((rule) => rule.beats_preset).map(({ pattern, decision }) => `the rule ${pattern} (${decisions[decision]})`),
    ...argumentRules.filter((rule) => rule.beats_preset).map(({ tool, where, decision }) => `the rule ${tool} where ${describeWhere(where)} (${decisions[decision]})`),
  ];
  return exceptions.length > 0 &&
    el("p.banner.exceptions", `${presets[preset][0]} has no effect where your own settings below allow more: ${exceptions.join(", ")}.`);
}

function showCategory(category) {
  const { name, decision, tools, excepted } = category;
  return el(".live", { "data-key": name },
    row(badge(name), [categories[name][1], " · ", count(tools, "tool"), excepted > 0 && ` (${excepted.toLocaleString()} overruled below)`],
      category.is_set && button(`Back to preset (${decisions[category.by_preset]})`, () => resetCategory(category), "quiet"),
      decisionChoices(categories[name][0], decision, (chosen) => setCategory(category, chosen))));
}

const effectOf = (rule, verb) => noEffect("This", rule.problem) || `${verb} ${rule.tools ? count(rule.tools, "tool") : "resources or prompts"}`;

const showRules = ([rules, blocked]) => [
  rules.map((rule) => row(el("span.name", rule.pattern), effectOf(rule, "Decides on"),
    button("Remove", () => removeRule(rule), "quiet"), decisionChoices(rule.pattern, rule.decision, (chosen) => setRule(rule.pattern, chosen)))),
  blocked.map((block) => row([el("span.name", block.pattern), el("span.badge", "Blocked")], effectOf(block, "Outranks every rule for"),
    button("Unblock", () => unblock(block.pattern)))),
];

function ruleForm() {
  const pattern = el("input", { placeholder: "source__tool, with * for any text", "aria-label": "Pattern of a new rule", required: true, spellcheck: "false" });
  const decision = el("select", { "aria-label": "Decision of a new rule" }, Object.entries(decisions).reverse().map(([value, text]) => el("option", { value }, text)));
  const add = async (event) => {
    event.preventDefault();
    const typed = pattern.value;
    const isAdded = await setRule(typed.trim(), decision.value);
    if (pattern.value !== typed) return; // the owner has gone on to the next
    if (isAdded) pattern.value = "";
    else if (document.activeElement === pattern) pattern.select();
  };
  return el("form.row", { onsubmit: add }, pattern, decision, el("button", "Add rule"));
}

async function revoke({ id, covers }, reload) {
  const consequence = "Its calls will need approval again. Only the approval of such a call can give the grant back.";
  if (await confirmed(`Revoke the grant for ${covers}?`, consequence, "Revoke")) await post("revoke", id);
  await reload?.();
}

export const showGrant = (grant, reload) => el(".live", { "data-key": grant.id },
  row([el("span.name", grant.covers), grant.label && [" ", grant.label]],
    [el("p", "For ", grant.who, grant.limits && [", with ", el("span.name", grant.limits)]),
      grant.tools.length > 1 && el("p", { title: grant.tools.join(", ") }, "Only ", some(grant.tools)),
      spans[grant.span], grant.ends && [", until ", moment(grant.ends)], " · given ", moment(grant.given), grant.by && ` by ${grant.by}`,
      grant.moved && el("span.problem", " · lapsed: ", grant.for_script ? "the script, one that it calls, or the source has changed" : "the source is gone, or has another command or URL"),
      grant.lapsed > 0 && el("span.problem", ` · lapsed for ${count(grant.lapsed, "changed tool")}`),
      grant.overruled && noEffect("This", "the role no longer lets its people approve their own calls"),
      grant.denied && noEffect("This", "the policy denies what it covers")],
    button("Revoke", () => revoke(grant, reload), "danger")),
  grant.lapsed > 0 && differences("What changed since it was granted", { grant: grant.id }, false));
