// The latest renders, each with the frames that it has finished.

import { ask, get } from "./api.js";
import { count, el, moment } from "./dom.js";
import { poll, refill, row, visit } from "./widgets.js";

const lookEvery = 2000;
const states = { running: "Rendering", finished: "Finished", cancelled: "Cancelled", failed: "Failed" };

export function renders() {
  const list = el(".live");
  const frames = new Map(); // Each frame is fetched once, and its element outlasts the redrawn rows.
  const frame = (render, { index, label }) => {
    const key = new URLSearchParams({ render: render.id, index }).toString();
    if (!frames.has(key)) frames.set(key, showFrame(key, label));
    return frames.get(key);
  };
  let last;
  poll(async () => {
    const latest = await get("renders");
    if (JSON.stringify(latest) === last) return;
    last = JSON.stringify(latest);
    refill(list, latest.map((render) => [
      showRender(render),
      render.previews && el(".frames", render.previews.map((preview) => frame(render, preview))),
    ]));
  }, lookEvery);
  return list;
}

function showRender({ path, state, started, done, total, progress, error }) {
  const summary = progress ?? `${done.toLocaleString()} of ${count(total, "picture")} done`;
  return row(el("code", path), [summary, " · started ", moment(started), error && el(".problem", error)],
    state === "running" && el("progress", { value: done, max: total, "aria-label": "Pictures done" }),
    el("span.muted", states[state]));
}

function showFrame(query, label) {
  const image = el("img", { alt: "" });
  const { signal } = visit;
  signal.addEventListener("abort", () => URL.revokeObjectURL(image.src));
  ask("frame?" + query, undefined, signal)
    .then(async (response) => { image.src = URL.createObjectURL(await response.blob()); })
    .catch(() => { image.alt = "This frame cannot be shown"; });
  return el("figure", image, el("figcaption.muted", label));
}
