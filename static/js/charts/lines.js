// Line and scatter panels as Plotly figures.

import { axisOf } from "./axes.js";
import { counted, valueText, whole } from "./format.js";
import { baseLayout, extent, padded, toScale, token, valueTicks, xAxis, yAxis } from "./frame.js";
import { smoothed } from "./smoothing.js";

// By the API's spelling of each value that has no place on the axis. `height` is a share of the panel's.
const MARKS = {
  NaN: { symbol: "x", height: 0.96 },
  Infinity: { symbol: "triangle-up", height: 0.96 },
  "-Infinity": { symbol: "triangle-down", height: 0.04 },
};
const FEW_POINTS = 30;
const FEW_RESTARTS = 3;
const TICK_WIDTH = 85;

/** Coordinates, with null for each that has no place on its axis. */
function placed(points, values, { start }, axis, logY) {
  const positions = axis.of(points, start);
  const x = positions.map((position) => (axis.isLog && position <= 0 ? null : position));
  const y = values.map((value, at) => (typeof value !== "number" || x[at] === null || (logY && value <= 0) ? null : value));
  return { x, y, positions };
}

function laidOut(entry, axis, { kind, smoothing, superseded, log_y }) {
  const { series } = entry.curve;
  const place = (points, values = points.value) => placed(points, values, entry.curve, axis, log_y);
  const isSmoothed = kind === "line" && smoothing > 0 && series.means;
  return {
    ...entry,
    series,
    raw: place(series),
    smooth: isSmoothed ? place(series.means, smoothed(series.means, smoothing)) : null,
    earlier: superseded ? (series.superseded ?? []).map((part) => ({ ...place(part), part })) : [],
  };
}

const strokesOf = ({ raw, smooth, earlier }) => [raw, ...(smooth ? [smooth] : []), ...earlier];

/** With the neighbours just outside, towards which the line runs. */
function valuesWithin({ x, y }, [low, high]) {
  const reaches = (one, other) => other !== null && Math.max(one, other) >= low && Math.min(one, other) <= high;
  return y.filter((_, at) => reaches(x[at], x[at - 1] ?? x[at]) || reaches(x[at], x[at + 1] ?? x[at]));
}

function rangeOfY(strokes, zoom, { log_y, y_min, y_max }) {
  const values = extent(strokes.map((stroke) => (zoom ? valuesWithin(stroke, zoom) : stroke.y)));
  const [low, high] = [y_min, y_max].map((end) => (log_y && end <= 0 ? undefined : end));
  const ends = [low ?? values?.[0] ?? high ?? 1, high ?? values?.[1] ?? low ?? 1];
  const range = padded(ends[0] <= ends[1] ? ends : [low ?? high, low ?? high], log_y, 0.06);
  const isOutside = values && (values[0] < low || values[1] > high);
  return { range: [low ?? range[0], high ?? range[1]], isEmpty: !values, isOutside };
}

function tracesOf({ raw, smooth, earlier, colour: color, dash, opacity }, kind, width) {
  const trace = (name, { x, y }, strength, line) => ({
    name,
    x,
    y,
    opacity: opacity * strength,
    ...(kind === "line"
      ? { mode: "lines", line: { color, width, dash, ...line } }
      : { mode: "markers", marker: { color, size: 5, symbol: name === "superseded" ? "circle-open" : "circle" } }),
  });
  return [
    trace("raw", raw, smooth ? 0.25 : kind === "line" ? 1 : 0.7, smooth && { width: 1 }),
    ...(smooth ? [trace("smoothed", smooth, 1)] : []),
    ...earlier.map((stroke) => trace("superseded", stroke, 0.6, { dash: "dot", width: 1.2 })),
  ];
}

/** A point with no neighbour has no line, a few show where they are, and the newest shows where the run is. */
function dotsOf(curves, [low, high]) {
  const dots = { x: [], y: [], color: [], opacity: [] };
  for (const { raw, smooth, earlier, colour, opacity } of curves) {
    for (const stroke of [raw, ...earlier]) {
      const { x, y } = stroke;
      const isSparse = x.filter((position) => position >= low && position <= high).length <= FEW_POINTS;
      const isApart = (at, other) => (y[other] ?? null) === null || (x[other] === x[at] && y[other] === y[at]);
      y.forEach((value, at) => {
        const isAlone = (y[at - 1] ?? null) === null && isApart(at, at + 1);
        const isInView = x[at] >= low && x[at] <= high;
        if (value === null || !isInView || !(isSparse || isAlone || at === y.length - 1)) return;
        dots.x.push(x[at]);
        dots.y.push(value);
        dots.color.push(colour);
        dots.opacity.push(opacity * (stroke === raw && !smooth ? 1 : 0.5));
      });
    }
  }
  const { x, y, ...marker } = dots;
  return { name: "dots", x, y, mode: "markers", marker: { ...marker, size: 6, line: { width: 0 } } };
}

function marksOf(curves) {
  const danger = token("danger");
  const strokes = curves.flatMap(({ raw, series, earlier, colour }) => [
    { x: raw.x, values: series.value, colour },
    ...earlier.map(({ x, part }) => ({ x, values: part.value, colour })),
  ]);
  return Object.entries(MARKS).flatMap(([name, { symbol, height }]) => {
    const found = strokes.flatMap(({ x, values, colour }) =>
      x.filter((position, at) => values[at] === name && position !== null).map((position) => [position, colour]),
    );
    if (!found.length) return [];
    const color = curves.length === 1 ? danger : found.map(([, colour]) => colour);
    const [x, y] = [found.map(([position]) => position), found.map(() => height)];
    return [{ name, x, y, yaxis: "y2", mode: "markers", marker: { symbol, size: 9, color, opacity: 1, line: { width: 0 } } }];
  });
}

/** One mark for each restart of a run, however many of its keys are shown. */
function restartsOf(curves, axis, [low, high]) {
  const found = new Map();
  for (const { curve, series, raw, colour } of curves) {
    for (const { attempt, step } of series.restarts) {
      const x = axis.isStep ? step : raw.x[series.step.findIndex((each) => each >= step)];
      const name = `${curve.run.id} ${attempt}`;
      if ((x ?? null) === null || x < low || x > high || found.get(name)?.x <= x) continue;
      found.set(name, { x, attempt, colour, run: curve.run.id });
    }
  }
  const restarts = [...found.values()];
  const isOneRun = curves.every(({ curve }) => curve.run === curves[0].curve.run);
  const isLate = (x) => toScale(x, axis.isLog) > 0.2 * toScale(low, axis.isLog) + 0.8 * toScale(high, axis.isLog);
  return {
    shapes: restarts.map(({ x, colour }) => ({
      ...{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below" },
      line: { color: isOneRun ? token("border-input") : colour, width: 1, dash: "3px,3px" },
    })),
    annotations: (restarts.length <= FEW_RESTARTS ? restarts : []).map(({ x, attempt }) => ({
      ...{ x: toScale(x, axis.isLog), yref: "paper", y: 0.93, yanchor: "top", showarrow: false },
      ...{ text: `attempt ${attempt}`, xanchor: isLate(x) ? "right" : "left", font: { size: 10 } },
    })),
  };
}

/** What the picture does not show. A count is given only where every point is at hand. */
function notesOn(curves, axis, { kind, log_y }) {
  const isThinned = curves.some(({ series }) => series.count > series.step.length);
  const leftOut = (isOut, why) => {
    const count = curves.reduce((sum, each) => sum + each.series.step.filter((_, at) => isOut(each, at)).length, 0);
    return count ? [`${isThinned ? "Points" : counted(count, "point")} ${why} left out`] : [];
  };
  const isBelowZero = ({ series, raw }, at) =>
    (log_y && typeof series.value[at] === "number" && series.value[at] <= 0) || (raw.x[at] === null && raw.positions[at] !== null);
  const total = curves.reduce((sum, { series }) => sum + series.count, 0);
  const hasOneStep = ({ series: { step } }) => step.length > 1 && step[0] === step.at(-1);
  return [
    ...(axis.isStep && curves.some(hasOneStep) ? ["All at one step: try elapsed time"] : []),
    ...leftOut(isBelowZero, "at or below 0").map((note) => `Log scale: ${note[0].toLowerCase()}${note.slice(1)}`),
    ...leftOut(({ raw }, at) => raw.positions[at] === null, `with no ${axis.name}`),
    ...(kind === "scatter" && curves.some(({ series }) => series.isThinned) ? [`The extremes of ${whole(total)} points`] : []),
  ];
}

function nearest(positions, wanted, isLog) {
  let [best, least] = [-1, Infinity];
  positions.forEach((position, at) => {
    const distance = position === null ? Infinity : Math.abs(toScale(position, isLog) - wanted);
    if (distance < Infinity && distance <= least) [best, least] = [at, distance];
  });
  return best;
}

/** Each curve's point nearest to the pointer, which is given in shares of the plot's width and height. */
function reader(curves, axis, { kind, unit, log_y }, xRange, yRange) {
  const sharing = (range, isLog) => {
    const [low, high] = range.map((end) => toScale(end, isLog));
    return { of: (value) => (toScale(value, isLog) - low) / (high - low), at: (share) => low + share * (high - low) };
  };
  const [across, up] = [sharing(xRange, axis.isLog), sharing(yRange, log_y)];
  const closest = ({ x, y }, pointer) => {
    if (kind === "line") return nearest(x, across.at(pointer.x), axis.isLog);
    const away = (value, at) => (value === null ? null : Math.hypot(across.of(x[at]) - pointer.x, up.of(value) - pointer.y));
    return nearest(y.map(away), 0, false);
  };
  const readAt = (pointer) =>
    curves.flatMap(({ raw, smooth, series, label, colour }) => {
      const at = closest(raw, pointer);
      if (at < 0) return [];
      const mean = smooth?.y[nearest(smooth.x, toScale(raw.x[at], axis.isLog), axis.isLog)] ?? null;
      const value = valueText(series.value[at], unit, 6);
      const y = mean ?? raw.y[at];
      return {
        ...{ label, colour, x: across.of(raw.x[at]), y: y === null ? 1 : up.of(y), where: axis.text(raw.x[at]) },
        ...(mean === null ? { value } : { value: valueText(mean, unit, 6), aside: `raw ${value}` }),
      };
    });
  if (kind !== "line") return readAt;
  // Read again at the nearest point of all, so that the curves are compared at one place.
  return (pointer) => {
    const readings = readAt(pointer);
    const aways = readings.map(({ x, y }) => Math.hypot(x - pointer.x, (y - pointer.y) / 2));
    return readings.length > 1 ? readAt(readings[aways.indexOf(Math.min(...aways))] ?? pointer) : readings;
  };
}

/** `entries` are { curve, label, colour, dash, opacity, isPointed }. `zoom` is the range of x to show, or null for all. */
export function linesFigure(entries, settings, zoom, width) {
  const axis = axisOf(settings);
  const pointedOnTop = entries.toSorted((one, other) => one.opacity - other.opacity);
  const curves = pointedOnTop.map((entry) => laidOut(entry, axis, settings));
  const widthOf = ({ isPointed }) => (isPointed ? 2 : curves.length > 10 ? 1.2 : 1.6);
  const strokes = curves.flatMap(strokesOf);
  const xRange = zoom ?? padded(extent(strokes.map(({ x }) => x)) ?? [1, 1], axis.isLog, 0.025, axis.aloneSpan ?? axis.leastSpan);
  const y = rangeOfY(strokes, zoom, settings);
  const ticks = Math.max(3, Math.floor(width / TICK_WIDTH));
  return {
    data: [
      ...curves.flatMap((curve) => tracesOf(curve, settings.kind, widthOf(curve))),
      ...(settings.kind === "line" ? [dotsOf(curves, xRange)] : []),
      ...marksOf(curves),
    ],
    layout: {
      ...baseLayout(),
      ...(settings.kind === "scatter" && axis.key ? {} : restartsOf(curves, axis, xRange)),
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must scroll the page
      xaxis: { ...xAxis(xRange, axis.isLog), nticks: ticks + 2, ...axis.ticks(xRange, ticks, axis.isLog) },
      yaxis: { ...yAxis(y.range, settings.log_y), ...valueTicks(y.range, settings.unit, settings.log_y), showticklabels: !y.isEmpty },
      yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
    },
    notes: [...notesOn(curves, axis, settings), ...(y.isOutside ? ["Some points lie beyond the y range"] : [])],
    read: reader(curves, axis, settings, xRange, y.range),
  };
}
