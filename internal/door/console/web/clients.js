// The section of the settings that adds vantage-mcp to other programs.

import { get, post } from "./api.js";
import { el } from "./dom.js";
import { attempt, button, confirmed, refill, row, section, visit } from "./widgets.js";

const showFindings = (findings) => findings.map(({ problem, fix }) => el(".problem", `${problem}. ${fix}`));

function describeClient(target) {
  const installed = target.entries.find((entry) => entry.installed);
  const findings = target.entries.flatMap((entry) => entry.findings ?? []);
  if (!installed) return { findings, text: target.found ? "Found on this machine, and not installed." : "Not found on this machine." };
  const asking = target.asks ? "It asks you before each call, as well as the hub." : "It leaves the asking to the hub.";
  return { findings, isInstalled: true, text: ["Installed in ", el("code", installed.file), target.can_allow && el("div", asking)] };
}

function describeAddOn(target, addOn) {
  if (!target.found) return { findings: [], text: "Not found on this machine." };
  if (!addOn) return { findings: [], isUnknown: true, text: "Asking Blender whether it has the add-on…" };
  if (addOn instanceof Error) return { findings: [], text: el("span.problem.prose", "Blender did not say whether it has the add-on: ", addOn.message) };
  const text = addOn.installed ? [`The add-on is installed in Blender ${addOn.blender}, at `, el("code", addOn.folder)] : `Blender ${addOn.blender} does not have the add-on.`;
  return { findings: addOn.findings, isInstalled: addOn.installed, text };
}

export function clients() {
  const panel = el(".panel");
  const { signal } = visit;
  const reports = {};
  let targets = [];
  let addOn;
  const redraw = () => refill(panel, targets.map(draw));

  const load = attempt(async () => {
    targets = await get("targets", {}, signal);
    redraw();
    if (addOn || !targets.some((target) => !target.is_client && target.found)) return;
    addOn = await get("add-on", {}, signal).catch((error) => error);
    redraw();
  });

  /** Is a button that changes a target. With a question, the owner confirms it first. */
  const change = (target, label, form, question) => {
    const control = button(label, async () => {
      if (question && !(await confirmed(...question, label))) return;
      reports[target.name] = await post("targets", { target: target.name, ...form }).catch((error) => el("span.problem", error.message));
      if (!target.is_client) addOn = undefined;
      await load();
    }, question && "quiet");
    control.ariaLabel = `${label}: ${target.title}`;
    return control;
  };

  const draw = (target) => {
    const { text, findings, isInstalled, isUnknown } = target.is_client ? describeClient(target) : describeAddOn(target, addOn);
    const loss = target.is_client ? "Its agents lose the hub, and the servers that were imported from it go back." : "Agents no longer reach a Blender that you open.";
    return [
      row(target.title, [text, showFindings(findings)],
        !isUnknown && (!isInstalled || findings.length > 0) && change(target, "Install", {}),
        isInstalled && target.asks && change(target, "Ask only here", { allow: true },
          [`Stop ${target.title} from asking?`, "Only the hub's policy will decide which calls wait for you."]),
        isInstalled && change(target, "Remove", { remove: true }, [`Remove vantage-mcp from ${target.title}?`, loss])),
      reports[target.name] && el(".content", { role: "status" }, el(".prose.muted", reports[target.name])),
    ];
  };

  load();
  return section("Clients and Blender", "Only our own entry changes, and a backup is kept.", panel);
}
