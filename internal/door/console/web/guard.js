// Lets a control act only if the owner could have meant it. It stands before every control of every page:
//
// - The second click of a double click does nothing.
// - A control takes no click until it has been in its place for long enough to be seen.
// - When the page changes, it scrolls so that the control under the pointer stays there.
// - A key presses only a control that is in view, and only once however long it is held.

/** How long, in milliseconds, the owner needs to notice that something has appeared or moved. */
export const timeToNotice = 500;

const controls = "button, summary, select, a[href], input[type=checkbox], input[type=radio]";
// A hand, or a layout, may be off by this many pixels and still mean the same place.
const slack = 6;

/** Where each control is in the window and since when, by its identity. */
let places = new Map();
/** The identity of the control under the pointer. */
let pointedAt;
/** Where the page ended when the places were taken. */
let pageEnd;
let lastPress;
let lastClick;

/** Names a control by its own data-key or text, and the data-key of all that holds it. A control that is drawn anew keeps its name. */
export function identity(control) {
  const keys = [control.dataset.key ?? control.ariaLabel ?? control.textContent];
  for (let holder = control; (holder = holder.parentElement?.closest("[data-key]")); ) keys.push(holder.dataset.key);
  return JSON.stringify(keys);
}

/** Reports whether the middle of an element is in the window, with nothing over it. */
export function isInView(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

const isNear = (one, other) => Math.abs(one.x - other.x) <= slack && Math.abs(one.y - other.y) <= slack;

/** Returns the places of the controls. Those that share an identity are in one list. */
function measure() {
  const measured = new Map();
  for (const control of document.querySelectorAll(controls)) {
    if (!control.checkVisibility()) continue;
    const { x, y } = control.getBoundingClientRect();
    const name = identity(control);
    if (!measured.has(name)) measured.set(name, []);
    measured.get(name).push({ control, x, y, since: performance.now() });
  }
  return measured;
}

function measurePageEnd() {
  const main = document.querySelector("main");
  return main.offsetTop + main.offsetHeight;
}

/** Takes the new places. A control keeps its time if hasStayed says so. */
function survey(hasStayed) {
  const before = places;
  places = measure();
  pageEnd = measurePageEnd();
  for (const [name, namesakes] of places) {
    const earlier = before.get(name);
    if (earlier?.length !== namesakes.length) continue; // with one more or fewer, each could be another
    namesakes.forEach((place, i) => {
      if (hasStayed(place, earlier[i])) place.since = earlier[i].since;
    });
  }
}

/** Scrolls by as much as a change has moved the control under the pointer. */
function holdStill() {
  if (measurePageEnd() === pageEnd) return; // nothing was added or removed, so what has moved was scrolled on purpose
  const before = places.get(pointedAt);
  const now = before?.length === 1 && measure().get(pointedAt);
  if (now?.length !== 1 || !now[0].control.closest("main") || Math.abs(now[0].y - before[0].y) < 1) return;
  const top = scrollY + now[0].y - before[0].y;
  document.body.style.minHeight = `max(100vh, ${top + innerHeight}px)`; // a short page has no room to scroll
  scrollTo(scrollX, top);
}

function onChange() {
  holdStill();
  survey(isNear);
}

/** Gives up the room that was added to hold a control still, when the owner leaves the page. */
export function forgetPage() {
  pointedAt = undefined;
  document.body.style.minHeight = "";
}

const isSecondPress = (press) => press.detail > 1 || (lastClick && press.timeStamp - lastClick.timeStamp < timeToNotice && isNear(press, lastClick));

function wasSeen(control, press) {
  const place = places.get(identity(control))?.find((place) => place.control === control);
  return control.closest("nav") || press.timeStamp - place?.since >= timeToNotice;
}

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Starts guarding. It passes explain the reason for each refusal that the owner would wonder about, and gets the element that shows it. */
export function guardControls(explain) {
  let explanation;
  const listen = (type, listener) => addEventListener(type, listener, { capture: true });
  new MutationObserver(onChange).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "open", "class"] });
  new ResizeObserver(() => survey(isNear)).observe(document.body);
  listen("scroll", () => survey(() => true)); // the owner knows where their own scrolling takes things
  listen("visibilitychange", () => survey(() => false));
  listen("mouseover", ({ target }) => (pointedAt = target.closest(controls) && identity(target.closest(controls))));
  listen("mouseout", () => (pointedAt = undefined));

  // A press that is refused does not move the focus either, as a key could then press the control.
  listen("mousedown", (press) => {
    lastPress = press;
    const control = press.target.closest(controls);
    if (control && (isSecondPress(press) || !wasSeen(control, press))) stop(press);
  });
  listen("click", (click) => {
    const control = click.target.closest(controls);
    if (!control) return;
    if (click.detail === 0) { // a key made it
      if (isInView(control)) return explanation?.remove();
      stop(click);
      control.scrollIntoView({ block: "center" });
      explanation = explain("That was out of view, so nothing was done. Press the key again if you mean it.");
    } else if (isSecondPress(lastPress)) {
      stop(click);
    } else if (!wasSeen(control, lastPress)) {
      stop(click);
      explanation = explain("That had only just appeared or moved, so nothing was done. Click again if you mean it.");
    } else {
      lastClick = click;
      explanation?.remove();
    }
  });
  listen("keydown", (key) => {
    if (key.repeat && (key.key === "Enter" || (key.key === " " && key.target.matches(controls)))) stop(key);
  });
}
