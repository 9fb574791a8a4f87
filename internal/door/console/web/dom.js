// Builds elements. No string is ever parsed as HTML, and each one that is shown has its invisible characters spelled out.

const invisible = /((?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;
const maxMarks = 200;
const names = { "\r": "CR", "\u00a0": "NBSP" };

const spell = (character) => names[character] ?? "U+" + character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");

/** Returns text as nodes, with a mark for each character that could hide in it or reorder it. */
export function reveal(text) {
  const parts = text.split(invisible);
  if (parts.length > 2 * maxMarks) {
    return [parts.map((part, i) => (i % 2 ? `⟨${spell(part)}⟩` : part)).join("")];
  }
  return parts.map((part, i) => (i % 2 ? el("span.invisible", { title: "An invisible character" }, spell(part)) : part));
}

/** Replaces an element's children. Arrays are flattened, and false, null and undefined left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(...reveal(String(child)));
  }
  return element;
}

/** el("button.primary", {onclick}, "Approve"). The attributes may be left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") || (value !== false && value != null)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const icon = (path) => el("svg:svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, el("svg:path", { d: path }));

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(number) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(number, 1)) / 3));
  return `${Number((number / 1000 ** step).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

/** Shows a moment as a time of day, with the date unless it is today's. */
export function moment(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const parts = isToday ? { second: "2-digit" } : { month: "short", day: "numeric" };
  return el("time", { datetime: time, title: date.toString() }, date.toLocaleString([], { hour: "2-digit", minute: "2-digit", ...parts }).replace(/\s/g, " "));
}
