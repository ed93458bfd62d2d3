// Text with SGR codes, as DOM nodes. run.css fits each colour to the theme, so that all stay readable.

import { element } from "./dom.js";

const SGR = /\x1b\[([0-9;:]*)m/;
const BASIC = [
  ...["#3b4048", "#d7303a", "#1a9850", "#c08a00", "#2a6fdb", "#b043c9", "#0f9aa8", "#aab0bc"],
  ...["#7b8190", "#ff5560", "#2fd070", "#f0c030", "#5a9bff", "#e070f5", "#2fd0e0", "#ffffff"],
];
const SWITCHES = {
  1: { bold: true },
  2: { faint: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  9: { struck: true },
  22: { bold: false, faint: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  29: { struck: false },
  39: { ink: null },
  49: { paper: null },
};
// 30 to 37, 40 to 47 and so on: what each range colours, and where in BASIC it begins.
const BY_TENS = { 3: ["ink", 0], 4: ["paper", 0], 9: ["ink", 8], 10: ["paper", 8] };
const EXTENDED = { 38: "ink", 48: "paper", 58: null }; // 58 colours an underline: read, and not shown

const rgb = (channels) => `rgb(${[0, 1, 2].map((index) => Math.min(channels[index] || 0, 255)).join(" ")})`;

function indexed(index) {
  if (index < 16) return BASIC[index];
  if (index >= 232) return rgb(Array(3).fill(8 + 10 * (index - 232)));
  const levels = [36, 6, 1].map((weight) => Math.floor((index - 16) / weight) % 6);
  return rgb(levels.map((level) => level && 55 + 40 * level));
}

/** Takes a colour's own numbers off the front of `numbers`. */
function takeColour(numbers) {
  const mode = Number(numbers.shift());
  if (mode === 5) return indexed(Number(numbers.shift()) || 0);
  return mode === 2 ? rgb(numbers.splice(0, 3).map(Number)) : null;
}

function styleAfter(style, sequence) {
  const codes = sequence.split(";");
  while (codes.length) {
    const [code, ...parts] = codes.shift().split(":").map(Number);
    let change = SWITCHES[code];
    if (code === 0) style = {};
    else if (code in EXTENDED) {
      if (parts.length > 4) parts.splice(1, 1); // 38:2:SPACE:R:G:B names a colour space
      const colour = takeColour(parts.length ? parts : codes);
      change = EXTENDED[code] && { [EXTENDED[code]]: colour };
    } else if (code === 4 && parts[0] === 0) change = SWITCHES[24];
    else if (code % 10 < 8) {
      const [target, first] = BY_TENS[Math.floor(code / 10)] ?? [];
      if (target) change = { [target]: BASIC[first + (code % 10)] };
    }
    style = { ...style, ...change };
  }
  return style;
}

function styled(text, style) {
  if (style.inverse) style = { ...style, inverse: false, ink: style.paper, paper: style.ink ?? BASIC[8] };
  const active = Object.keys(style).filter((name) => style[name]);
  if (!active.length) return document.createTextNode(text);
  const span = element("span", active.map((name) => `ansi-${name}`).join(" "), text);
  for (const name of ["ink", "paper"]) if (style[name]) span.style.setProperty(`--${name}`, style[name]);
  return span;
}

export const withoutColours = (text) => text.replace(new RegExp(SGR, "g"), "");

/** Appends `text` to `parent`, beginning in `style`. Returns the style in which the next line begins. */
export function appendColoured(parent, text, style = {}) {
  text.split(SGR).forEach((piece, index) => {
    if (index % 2) style = styleAfter(style, piece);
    else if (piece) parent.append(styled(piece, style));
  });
  return style;
}
