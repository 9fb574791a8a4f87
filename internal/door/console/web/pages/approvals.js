// The calls that wait for the owner, and the keys that decide on them.

import { get, state } from "../api.js";
import { Card } from "../card.js";
import { count, el, fill, icon as drawIcon } from "../dom.js";
import { timeToNotice } from "../guard.js";
import { heading, poll, section, toast, visit, watch } from "../widgets.js";
import { recent } from "./activity.js";

export const id = "approvals";
export const title = "Approvals";
export const icon = "M12 3l7.5 3v5.5c0 4.5-3 8-7.5 9.5-4.5-1.5-7.5-5-7.5-9.5V6zM9 12l2.2 2.2L15.2 10";

// How long, in milliseconds, a card stays after its call has ended: by the owner's decision, or otherwise.
const stayDecided = 1500;
const stayEnded = 8000;
// On a team's hub an admin sees everyone's calls, and each card costs a request.
const maxTeamCards = 50;
// A letter is part of a word, and no shortcut, this soon after other text, or if other text follows this soon.
const pauseBefore = 1000;
const pauseAfter = 300;

/** The cards on the page, in its order. */
let cards = [];
// A tab that opens or comes to the front may get the rest of what the owner was typing elsewhere.
let typedAt = 0;
addEventListener("focus", () => (typedAt = performance.now()));
/** The timer of an A that waits to see whether a word follows it. */
let approving;

/** The parameter "call" is in the link that a waiting agent is given. That call's card comes first. */
export function show(parameters) {
  const linked = parameters.get("call");
  const notice = el("p.banner", { hidden: true, role: "status" });
  const more = el("p.empty.muted", { hidden: true });
  const list = el(".approvals");
  const calm = el("div", { hidden: true },
    el(".calm", drawIcon(icon), el("h2", "Nothing is waiting"), el("p.muted", "A call that needs your approval appears here at once.")),
    section("Latest activity", null, recent()));
  const waiting = new Map();
  cards = [];

  watch((state) => state.pending, (pending) => {
    calm.hidden = pending.length > 0;
    for (const [id, card] of waiting) {
      if (!pending.includes(id) && waiting.delete(id)) card.end();
    }
    for (const id of pending.filter((id) => !waiting.has(id)).sort((a, b) => (b === linked) - (a === linked))) {
      if (state.viewer && waiting.size >= maxTeamCards && id !== linked) break;
      const card = new Card(id);
      waiting.set(id, card);
      cards.push(card);
      list.append(card.element);
      card.element.classList.toggle("linked", id === linked);
    }
    more.hidden = pending.length === waiting.size;
    fill(more, `and ${count(pending.length - waiting.size, "more call")}, which will be shown as these are decided`);
  });
  if (linked && !waiting.has(linked)) tellIfEnded(linked, notice);
  watch((state) => state.behind, () => waiting.forEach((card) => card.tick()));
  watch((state) => state.sources.map((source) => source.digest), () => waiting.forEach((card) => card.isOpen && card.reload()));
  poll(async () => {
    clearEnded(list);
    for (const card of cards) card.tick();
  }, 500);

  const key = (letter, meaning) => el("span", el("kbd", letter), meaning);
  return [heading(title, null, el("p.keys.muted", key("J", "next"), key("K", "previous"), key("A", "approve"), key("D", "deny"), key("G", "grant"))), notice, list, more, calm];
}

async function tellIfEnded(id, notice) {
  const { ended } = await get("approvals/" + encodeURIComponent(id)).catch((error) => ({ ended: error.message }));
  notice.hidden = !ended;
  fill(notice, "About the call that you followed a link to: ", ended);
}

/** Removes the cards whose calls ended a while ago, unless that would move a card that the owner may be reaching for or types in. */
function clearEnded(list) {
  const isInUse = (list.matches(":hover") && cards.some((card) => card.isOpen && card.isInView)) || list.querySelector("input:focus");
  const lastOpen = cards.findLastIndex((card) => card.isOpen);
  cards.forEach((card, i) => {
    const isOld = performance.now() - card.endedAt > (card.isDecided ? stayDecided : stayEnded);
    const holdsKeys = !card.isDecided && card === chosen();
    if (isOld && !holdsKeys && !(isInUse && i < lastOpen)) card.element.remove();
  });
  cards = cards.filter((card) => card.element.isConnected);
}

/** Is the card that has the focus, which only the owner moves. */
const chosen = () => cards.find((card) => card.element.contains(document.activeElement));

export function onKey(event) {
  if (event.key.length !== 1) return;
  if (!/[ajk]/i.test(event.key)) clearTimeout(approving);
  const shortcut = { j: () => step(1), k: () => step(-1), a: approve, d: () => choose()?.askForReason(), g: () => choose()?.toggleGrants() }[event.key.toLowerCase()];
  if (!shortcut || performance.now() - typedAt < pauseBefore) return noteTyping(event.key);
  event.preventDefault();
  if (!event.repeat || /[jk]/i.test(event.key)) shortcut();
}

/** Text that is typed outside a field lets go of the chosen card, since a letter of that text may have chosen it. */
function noteTyping(key) {
  if (/[adgjk]/i.test(key)) return;
  typedAt = performance.now();
  if (key !== " " && chosen()?.isOpen) document.activeElement.blur();
}

function step(direction) {
  const order = direction > 0 ? cards : cards.toReversed();
  const next = chosen() ? order.slice(order.indexOf(chosen()) + 1).find((card) => card.isOpen) : firstInView((card) => card.isOpen);
  next?.element.focus();
}

const firstInView = (counts) => cards.find((card) => counts(card) && card.isInView) ?? cards.find(counts);

/** Returns the chosen card, if it is open. With none chosen, it chooses the first in view, but never passes over one that ended by itself. */
function choose() {
  const card = chosen() ?? firstInView((card) => !card.isDecided && !card.element.hidden);
  if (card?.isOpen) {
    if (!chosen()) card.element.focus();
    return card;
  }
  if (card?.endedAt) toast("That call no longer waits. Press J or K to choose another.");
}

function approve() {
  const wasChosen = chosen();
  const card = choose();
  if (!card) return;
  if (!wasChosen || performance.now() - card.chosenAt < timeToNotice) return toast("Press A again to approve the outlined call.");
  clearTimeout(approving);
  approving = setTimeout(() => card.element.isConnected && card.approve(), pauseAfter);
}
