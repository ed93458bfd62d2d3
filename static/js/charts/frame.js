// What every Plotly figure shares. Plotly reads text as markup, so it is given numbers and our own words only.

import { scaleOf } from "./format.js";

const LARGEST = 1e300; // beyond it, Plotly's arithmetic on a range overflows

export const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const toScale = (value, isLog) => (isLog ? Math.log10(value) : value);
export const fromScale = (position, isLog) => (isLog ? 10 ** position : position);

export const CONFIG = { displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false };

/** The lowest and highest of the numbers in `columns`, or null. */
export function extent(columns) {
  let [low, high] = [Infinity, -Infinity];
  for (const column of columns) {
    for (const value of column) {
      if (value === null) continue;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? [low, high] : null;
}

/** The range with a margin of `share` at each end, or of `alone` if it is one point. */
export function padded(range, isLog, share, alone) {
  const [low, high] = range.map((end) => toScale(Math.max(-LARGEST, Math.min(end, LARGEST)), isLog));
  const margin = (high - low) * share || (isLog ? 0.3 : alone || Math.abs(high) * 0.1 || 1);
  return [fromScale(low - margin, isLog), fromScale(high + margin, isLog)];
}

function axis(range, isLog) {
  return {
    type: isLog ? "log" : "linear",
    range: range.map((end) => toScale(end, isLog)),
    autorange: false,
    automargin: true,
    zeroline: false,
    gridcolor: token("border"),
    // Over less than a decade, each tick needs its whole number.
    ...(isLog && { minorloglabels: "complete" }),
  };
}

export function xAxis(range, isLog) {
  const color = token("border-strong");
  const line = { showline: true, linecolor: color, ticks: "outside", ticklen: 4, tickcolor: color };
  return { ...axis(range, isLog), ...line, showgrid: false, tickangle: 0 };
}

export function yAxis(range, isLog) {
  return { ...axis(range, isLog), fixedrange: true, nticks: 6, exponentformat: "e", ticklabelstandoff: 6 };
}

/** Round ticks in a unit, such as whole GiB. */
export function unitTicks([low, high], unit, isLog) {
  if (!unit) return {};
  const { divisor, suffix } = scaleOf(unit, isLog ? 1 : Math.max(Math.abs(low), Math.abs(high)));
  const text = suffix.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  if (divisor === 1) return { ticksuffix: text };
  const least = (high - low) / divisor / 5;
  const gap = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
  const first = Math.ceil(low / divisor / gap);
  const ticks = Array.from({ length: Math.floor(high / divisor / gap) - first + 1 }, (_, at) => (first + at) * gap);
  return { tickvals: ticks.map((tick) => tick * divisor), ticktext: ticks.map((tick) => +tick.toPrecision(10) + text) };
}

export function baseLayout() {
  return {
    margin: { l: 46, r: 18, t: 6, b: 26 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: token("font"), size: 11, color: token("text-muted") },
    showlegend: false,
    hovermode: false, // readout.js does it, with text that stays text
    dragmode: false,
  };
}
