// What every Plotly figure shares. Plotly reads text as markup, so it is given numbers and our own words only.

import { scaleOf, valueText } from "./format.js";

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
  };
}

export function xAxis(range, isLog) {
  const color = token("border-strong");
  const line = { showline: true, linecolor: color, ticks: "outside", ticklen: 4, tickcolor: color };
  return { ...axis(range, isLog), ...line, showgrid: false, tickangle: 0 };
}

export function yAxis(range, isLog) {
  return { ...axis(range, isLog), fixedrange: true, nticks: 6, ticklabelstandoff: 6 };
}

/** Round positions, `most` at most. */
function evenTicks([low, high], most) {
  const least = (high - low) / most;
  const gap = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, at) => +((first + at) * gap).toPrecision(15));
}

/** Plotly's own crowd a small panel, and label 0.02 as 2. */
export function logTicks([low, high], most) {
  if (high / low < 10) return evenTicks([low, high], most);
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const powers = Array.from({ length: last - first + 1 }, (_, at) => first + at);
  const spread = (multiples, every = 1) =>
    powers
      .filter((power) => power % every === 0)
      .flatMap((power) => multiples.map((multiple) => Number(`${multiple}e${power}`)))
      .filter((tick) => tick >= low && tick <= high);
  const candidates = [spread([1, 2, 5]), spread([1, 3]), spread([1])];
  return candidates.find((ticks) => ticks.length <= most) ?? spread([1], Math.ceil(candidates.at(-1).length / most));
}

export const labelled = (tickvals, text) => ({ tickvals, ticktext: tickvals.map((tick) => text(tick)) });

/** For an axis of values: round ticks in its unit, such as whole GiB. */
export function valueTicks(range, unit, isLog, most = 6) {
  const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  if (isLog) return labelled(logTicks(range, most), (tick) => escaped(valueText(tick, unit, 12)));
  const { divisor, suffix } = scaleOf(unit, Math.max(...range.map(Math.abs)));
  if (divisor === 1) return { ticksuffix: escaped(suffix), exponentformat: "e" };
  const ticks = evenTicks([range[0] / divisor, range[1] / divisor], most - 1);
  return { tickvals: ticks.map((tick) => tick * divisor), ticktext: ticks.map((tick) => tick + suffix) };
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
