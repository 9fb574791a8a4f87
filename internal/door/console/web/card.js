// The card of one call, from when it starts to wait until it has told the owner what became of it.

import { get, post, state } from "./api.js";
import { callFields, callHeader, toolChange } from "./call.js";
import { count, el, fill } from "./dom.js";
import { showGrants } from "./grants.js";
import { attempt, button, copy, toast } from "./widgets.js";

export class Card {
  /** When the call stopped waiting, if it has. */
  endedAt;
  /** Whether the owner's decision on this card is what ended it. */
  isDecided = false;
  /** When the owner last chose it, by moving the focus into it. */
  chosenAt;

  #id;
  #approval;
  #deadline;
  #isStale = true;
  #isLoading = false;
  #isDeciding = false;
  #clock = el("span.clock", { role: "timer" });
  #behind = el("span.muted");
  #change = el(".live");
  #outcome = el("p.outcome-of-call", { role: "status" });
  #reason = el("input.reason", { placeholder: "Reason, for the agent", "aria-label": "Reason, for the agent", autocomplete: "off" });
  #grants = el(".grants", { hidden: true });
  #below = el("p.below", { hidden: true });
  #more = button("Approve and stop asking…", () => this.toggleGrants(), "more");
  #footer = el("footer");

  constructor(id) {
    this.#id = id;
    this.element = el("article.approval", { tabindex: 0, hidden: true, "data-key": id, onfocusin: () => (this.chosenAt = performance.now()) });
    this.tick();
  }

  /** Whether the owner can decide on it. */
  get isOpen() {
    return Boolean(this.#approval) && !this.endedAt;
  }

  /** Whether so much of it is in the window that the owner knows which call its buttons are for. */
  get isInView() {
    const { top, bottom, height } = this.element.getBoundingClientRect();
    return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height * 0.75, innerHeight / 3);
  }

  /** Updates the time left, and loads what is missing or out of date. A load that fails is thus tried again at the next tick. */
  tick() {
    if (this.#isStale && !this.#isLoading) this.#load();
    if (!this.isOpen) return;
    const seconds = Math.max(0, Math.ceil((this.#deadline - Date.now()) / 1000));
    fill(this.#clock, `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`);
    this.#clock.classList.toggle("urgent", seconds <= 30);
    const more = state.behind[this.#id];
    fill(this.#behind, more && `and ${count(more, "more call")} of it from this script`);
  }

  reload() {
    this.#isStale = true;
    this.tick();
  }

  async #load() {
    this.#isStale = false;
    this.#isLoading = true;
    const answer = await get("approvals/" + this.#id).catch((error) => ({ problem: error.message }));
    this.#isLoading = false;
    if (answer.problem !== undefined) return this.#showProblem(answer.problem);
    if (answer.ended && !this.#approval) this.#isStale = true; // in case the same call comes to wait again
    if (answer.ended || this.endedAt) return fill(this.#outcome, answer.ended ?? "This call waits again, on a new card.");
    if (!this.#approval) this.#draw(answer);
    else if (answer.difference !== this.#approval.difference) fill(this.#change, toolChange(answer.difference));
    this.#approval = answer;
    this.tick();
  }

  #showProblem(problem) {
    this.#isStale = true;
    if (this.endedAt) {
      fill(this.#outcome, "The hub does not answer. If it has stopped, this call did not run.");
    } else if (!this.#approval) {
      fill(this.element, el("p.empty.problem", "A call waits, but it could not be loaded. Trying again. ", problem));
      this.element.hidden = false;
    }
  }

  #draw(approval) {
    this.#approval = approval;
    this.#deadline = Date.now() + approval.left;
    const deny = (event) => {
      event.preventDefault();
      this.#decide({ approve: false });
    };
    this.#more.ariaExpanded = false;
    fill(this.#below, "↓ There is more of this call below: ", el("span.name", approval.tool));
    fill(this.#footer, this.#below,
      approval.approvers && el("p.muted.approvers", `You cannot approve your own calls. This one waits for ${approval.approvers}.`),
      el(".actions",
        approval.approvers
          ? button("Copy the link for them", () => copy(approval.link, "The link"))
          : [button("Approve once", () => this.approve(), "primary.approve"), this.#more],
        el("form", { onsubmit: deny }, this.#reason, el("button.danger", "Deny"),
          approval.script && button("Deny and stop the script", () => this.#decide({ approve: false, whole_script: true }), "danger"))),
      this.#grants);

    // The footer stays in view, and says so while some of the call is still below.
    const end = el(".end");
    new IntersectionObserver((seen) => {
      const { isIntersecting, boundingClientRect } = seen.at(-1);
      this.#below.hidden = isIntersecting || boundingClientRect.top < 0;
    }).observe(end);
    fill(this.#change, toolChange(approval.difference));
    fill(this.element, callHeader(approval, this.#clock, this.#behind), el(".fields", callFields(approval), this.#change), this.#footer, end);
    this.element.ariaLabel = approval.tool;
    this.element.hidden = false;
  }

  approve() {
    return this.#decide({ approve: true });
  }

  askForReason() {
    this.#reason.focus();
  }

  toggleGrants() {
    if (this.#approval.approvers) return;
    this.#grants.hidden = !this.#grants.hidden;
    this.#more.ariaExpanded = !this.#grants.hidden;
    // A footer that clings to the bottom of the window grows upward. Its buttons stay in place only if the grants are above them.
    this.#footer.classList.toggle("upward", !this.#below.hidden);
    showGrants(this.#grants, this.#approval, (terms) => this.#decide({ approve: true, ...terms }));
    this.#grants.querySelector("[aria-pressed=true]").focus();
  }

  async #decide(decision) {
    if (!this.isOpen || this.#isDeciding) return;
    if (!this.isInView) {
      this.element.scrollIntoView();
      this.chosenAt = performance.now();
      return toast("That call was out of view, so nothing was decided. Here it is.");
    }
    this.#isDeciding = true;
    this.isDecided = await attempt(post)("decide", { id: this.#id, reason: this.#reason.value.trim(), ...decision });
    this.#isDeciding = this.isDecided;
    if (!this.isDecided) return this.reload();
    if (document.activeElement === this.#reason) this.element.focus({ preventScroll: true });
    toast(`${decision.approve ? "Approved" : "Denied"} ${this.#approval.tool}${decision.whole_script ? ", and stopped its script" : ""}`);
  }

  /**
   * Swaps the buttons for what became of the call. The card keeps its size, and the reason
   * keeps the focus, so that the owner's next click or key goes nowhere else.
   */
  end() {
    this.endedAt = performance.now();
    if (!this.#approval) return this.element.remove();
    const hadFocus = this.element.contains(document.activeElement);
    this.element.style.minHeight = this.element.offsetHeight + "px";
    this.element.classList.add("ended");
    for (const control of this.#footer.querySelectorAll("button, .grants, .below, .approvers")) control.remove();
    this.#reason.hidden = this.#isDeciding || (document.activeElement !== this.#reason && !this.#reason.value);
    if (hadFocus && (this.#reason.hidden || document.activeElement !== this.#reason)) this.element.focus({ preventScroll: true });
    fill(this.#clock);
    fill(this.#behind);
    fill(this.#outcome, "This call no longer waits.");
    this.#footer.firstChild.prepend(this.#outcome);
    this.#footer.firstChild.append(button("Dismiss", () => this.element.remove(), "quiet"));
    this.reload();
  }
}
