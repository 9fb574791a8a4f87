// Watches a test that plays a hasty owner, and notes in witness.faults each request that the owner did not mean.
// It runs before the console's own code, and shares nothing with it.
window.witness = { faults: [], approved: [], decisions: 0, changes: 0 };
{
  // An owner who acts later than this after a look has seen the page anew. A letter that another follows sooner is part of a word.
  const reactionTime = 450;
  const withinWord = 250;
  const describe = (control) => control && `${control.innerText} in ${control.closest("article")?.querySelector(".code").innerText ?? control.closest(".row, dialog")?.innerText.split("\n")[0]}`;
  const isInView = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  let aim, meant, letterAt, permit, input;

  /** Picks one of the things in view that match, by a number from 0 to 1, and returns where it is. */
  witness.look = (selector, pick) => {
    const seen = [...document.querySelectorAll(selector)].filter((element) => isInView(element) && !element.closest(".grants"));
    const target = seen[Math.floor(pick * seen.length)];
    const { x, y, width, height } = target?.getBoundingClientRect() ?? { x: 700, y: pick * innerHeight, width: 0, height: 0 };
    aim = { at: performance.now(), control: describe(target?.closest("button")) };
    return { x: x + width / 2, y: y + height / 2 };
  };

  for (const type of ["mousedown", "click", "keydown"]) addEventListener(type, (event) => (input = event), true);
  addEventListener("mousedown", (press) => {
    const isHasty = press.timeStamp - aim.at < reactionTime;
    meant = press.detail === 1 && (isHasty ? aim.control : describe(press.target.closest("button")));
  }, true);
  // A click permits one request if it is on the button that the owner meant, or if a key made it on one in view.
  addEventListener("click", ({ target, detail }) => {
    const control = target.closest("button");
    if (control && (detail === 0 ? isInView(control) : describe(control) === meant)) permit = { card: control.closest("article"), approves: !control.matches(".danger") };
  }, true);
  addEventListener("keydown", ({ key, target, timeStamp }) => {
    if (/^[^ajk]$/.test(key) && permit?.byKey && timeStamp - letterAt < withinWord) permit = undefined;
    if (key !== "a" || target.matches("input") || !target.closest("article")) return;
    permit = { card: target.closest("article"), approves: true, byKey: true };
    letterAt = timeStamp;
  }, true);
  addEventListener("focusin", ({ target, relatedTarget }) => {
    const card = target.closest("article");
    const isOwners = input && (input.eventPhase !== Event.NONE || (input.type === "mousedown" && card?.contains(input.target)));
    if (card && card !== witness.chosen && !card.contains(relatedTarget) && !isOwners) witness.faults.push("the focus moved by itself to " + card.innerText);
    witness.chosen = card;
  }, true);

  const send = fetch;
  window.fetch = (url, options) => {
    if (options.method === "POST" && /decide|configure|revoke|changes/.test(url)) {
      const { id, approve } = JSON.parse(options.body);
      const card = permit?.card;
      const { top, bottom } = card?.getBoundingClientRect() ?? {};
      const isMeant = url.endsWith("decide") ? card?.dataset.key === id && permit.approves === approve && top < innerHeight - 100 && bottom > 100 : permit && !card;
      if (!isMeant) witness.faults.push(`${url} ${options.body} was sent when the owner meant: ${meant}`);
      if (approve) witness.approved.push(card?.querySelector(".code").innerText.split("\n")[0]);
      witness[url.endsWith("decide") ? "decisions" : "changes"]++;
      permit = undefined;
    }
    return send(url, options);
  };
}
