// A plot of stacked bars.

import { el } from "./dom.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);

/** Each of the series is {name, kind, values}, with a value for each label. */
export function plot(title, labels, series, format, note) {
  const heights = labels.map((_, i) => sum(series.map(({ values }) => Math.max(values[i], 0))));
  const top = Math.max(...heights);
  const total = (values) => format(Math.max(sum(values), 0));

  const bars = labels.map((label, i) => {
    let y = 100;
    const parts = series.filter(({ values }) => values[i] > 0).map(({ kind, values }) => {
      const height = Math.max((values[i] / top) * 97, 1);
      return el("svg:rect." + kind, { x: i + 0.14, width: 0.72, y: (y -= height), height });
    });
    const figures = series.map(({ name, values }) => `${total([values[i]])} ${name}`).join(", ");
    return el("svg:g", el("svg:title", `${label}: ${figures}`), el("svg:rect.slot", { x: i + 0.14, width: 0.72, y: 0, height: 100 }), parts);
  });
  return el("figure.panel.plot",
    el("figcaption", el("span.muted", title), el("strong", total(series.flatMap(({ values }) => values))),
      el("span.legend.muted", note ?? series.map(({ name, kind, values }) => el("span.outcome." + kind, `${total(values)} ${name}`)))),
    el("svg:svg", { viewBox: `0 0 ${labels.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": `${title}: at most ${format(top)} in a bar` }, bars),
    el(".axis.muted", el("span", labels[0]), top > 0 && el("span", `highest bar: ${format(top)}`), el("span", labels.at(-1))));
}
