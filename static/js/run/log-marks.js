// Marking the text that a search looks for.

import { element } from "./dom.js";

const MOST_MARKS = 50; // in a line

export function patternFor(text, matchCase) {
  return text ? new RegExp(text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), matchCase ? "gu" : "giu") : null;
}

/** Marks `pattern` in a line's text, in place of any earlier marks. A match may span several colours. */
export function mark(words, pattern) {
  const earlier = words.querySelectorAll("mark");
  for (const each of earlier) each.replaceWith(...each.childNodes);
  if (earlier.length) words.normalize();
  const matches = pattern ? [...words.textContent.matchAll(pattern)].slice(0, MOST_MARKS) : [];
  if (!matches.length) return;

  const [walker, nodes] = [document.createTreeWalker(words, NodeFilter.SHOW_TEXT), []];
  for (let start = 0; walker.nextNode(); start += walker.currentNode.length) nodes.push([walker.currentNode, start]);
  matches.reverse(); // so that each split leaves the offsets before it as they are
  for (const [node, start] of nodes) {
    for (const { index, 0: found } of matches) {
      const [from, to] = [Math.max(0, index - start), Math.min(node.length, index + found.length - start)];
      if (from >= to) continue;
      const range = new Range();
      range.setStart(node, from);
      range.setEnd(node, to);
      range.surroundContents(element("mark", ""));
    }
  }
}
