// The rules on arguments, as a section of the Permissions page.

import { post } from "./api.js";
import { count, el } from "./dom.js";
import { changeSetting, noEffect } from "./policy.js";
import { button, decisions, live, offerUndo, row, section } from "./widgets.js";

export const describeWhere = (where) => Object.entries(where).map(([name, pattern]) => `${name}=${pattern}`).sort().join(", ");

export const rulesSection = () => section("Rules on arguments", "These outrank the rules for tools. Of several that match, the strictest holds.",
  el(".panel", live((state) => state.policy.argument_rules, (rules) => rules.map(showRule)), ruleForm()));

async function remove({ tool, where, decision }) {
  const rule = { tool, where, decision };
  if (await changeSetting("Remove the rule", { remove_rule: rule })) offerUndo(`Removed the rule for ${tool}.`, () => post("configure", { add_rule: rule }));
}

const showRule = (rule) => row(
  [el("span.name", rule.tool), " where ", el("span.name", describeWhere(rule.where)), el("span.badge", decisions[rule.decision])],
  noEffect("This", rule.problem) || `Decides on ${rule.tools ? count(rule.tools, "tool") : "resources or prompts"}`,
  button("Remove", () => remove(rule), "quiet"));

function ruleForm() {
  const field = (label, placeholder) => el("input", { placeholder, "aria-label": label, required: true, spellcheck: "false" });
  const tool = field("Tool of a rule on arguments", "source__tool");
  const name = field("Name of the argument", "Argument, such as path");
  const pattern = field("Pattern for the argument", "Pattern: ${project}/**");
  const decision = el("select", { "aria-label": "Decision on calls that match" },
    Object.entries(decisions).reverse().map(([value, text]) => el("option", { value }, text)));
  const add = async (event) => {
    event.preventDefault();
    const typed = pattern.value;
    const rule = { tool: tool.value.trim(), where: { [name.value.trim()]: typed.trim() }, decision: decision.value };
    if ((await changeSetting("Add the rule", { add_rule: rule })) && pattern.value === typed) pattern.value = "";
  };
  return el("form.row.rule-on-arguments", { onsubmit: add }, tool, name, pattern, decision, el("button", "Add"));
}
