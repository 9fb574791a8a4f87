// Shows code and differences. Nothing is ever cut off or left to scroll out of sight.

import { count, el } from "./dom.js";

const blockLength = 20_000;
const maxColored = 100_000;

// Python's tokens, and JSON's. Color is only a reading aid, so comments are as legible as code.
const tokens = /(#.*)|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|\b(\d[\d_.]*)\b|\b(and|as|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|if|import|in|is|lambda|not|or|pass|raise|return|try|while|with|yield|None|True|False|null|true|false)\b/g;
const kinds = ["comment", "string", "number", "keyword"];

// Much blank space could push what follows it out of view.
const gap = /([ \t]{100,}|\n(?:[ \t]{0,99}\n){5,})/;

function colored(text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(tokens)) {
    nodes.push(text.slice(end, match.index), el("span." + kinds[match.slice(1).findIndex(Boolean)], match[0]));
    end = match.index + match[0].length;
  }
  return [nodes, text.slice(end)];
}

function gapMark(blank) {
  const lines = blank.split("\n").length - 2;
  return lines > 0 ? ["\n", el("span.invisible", count(lines, "blank line")), "\n"] : el("span.invisible", count(blank.length, "space"));
}

/** Splits text into pieces that the browser lays out only when they are in view. */
function* blocks(text) {
  for (let start = 0; start < text.length; ) {
    let end = start + blockLength;
    if (end < text.length) {
      const lineEnd = text.slice(start, end).lastIndexOf("\n") + 1;
      end = lineEnd ? start + lineEnd : end + (text.codePointAt(end - 1) > 0xffff);
    }
    yield text.slice(start, end);
    start = end;
  }
}

export function code(text, { color = false } = {}) {
  const paint = color && text.length < maxColored ? colored : (piece) => piece;
  const render = (block) => block.split(gap).map((part, i) => (i % 2 ? gapMark(part) : paint(part)));
  return el("pre.code", Array.from(blocks(text), (block, i) => el(i ? "span.block.later" : "span.block", render(block))));
}

/** Shows a difference in the unified format. */
export function difference(text) {
  const kindOf = (line) => ({ "+": "added", "-": "removed", "@": "place" })[line[0]] ?? "";
  return el("pre.code.difference", text.trimEnd().split("\n").map((line) => el("span.block." + kindOf(line), line)));
}
