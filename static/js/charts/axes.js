// Where points lie along each kind of x axis, and how that axis is labelled.

import { clockText, durationText, valueText, whole } from "./format.js";
import { labelled, logTicks, valueTicks } from "./frame.js";

const TICK_SECONDS = [
  ...[0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 6, 12, 24, 48, 168].map((hours) => hours * 3600),
];

/** At most `most` ticks at round times. Positions count `perSecond` to the second, and are round after `shift`. */
function timeTicks([first, last], most, { perSecond = 1, shift = 0 }, text) {
  const least = (last - first) / perSecond / most;
  const seconds = TICK_SECONDS.find((each) => each >= least) ?? Math.ceil(least / 86_400) * 86_400;
  const gap = seconds * perSecond;
  const start = Math.ceil((first + shift) / gap) * gap - shift;
  const tickvals = Array.from({ length: Math.floor((last - start) / gap) + 1 }, (_, index) => start + index * gap);
  return labelled(tickvals, (position) => text(position, seconds));
}

// `of` gives the positions of some points. `leastSpan` is how far one can zoom in,
// and `aloneSpan` how much is shown beside a single point.
const AXES = {
  step: {
    name: "step",
    isStep: true,
    leastSpan: 2,
    of: (points) => points.step,
    text: (step) => `step ${whole(step)}`,
    ticks: ([first, last], most, isLog) => {
      if (isLog) return labelled(logTicks([first, last], most + 2).filter(Number.isInteger), whole);
      // Steps are whole, and far from zero a short span needs every digit.
      return { ...(last - first < most && { dtick: 1 }), ...(last - first < last / 50 && { tickformat: ",d" }) };
    },
  },
  elapsed: {
    name: "elapsed time",
    leastSpan: 0.004,
    aloneSpan: 5,
    of: (points, start) => points.time.map((time) => (time - start) / 1000),
    text: (seconds) => durationText(seconds),
    ticks: (range, most, isLog) => (isLog ? valueTicks(range, "s", true, most + 2) : timeTicks(range, most, {}, durationText)),
  },
  clock: {
    name: "clock time",
    leastSpan: 4,
    aloneSpan: 5000,
    of: (points) => points.time,
    text: (time) => clockText(time, 1, true),
    ticks: (range, most) => {
      const shift = -60_000 * new Date(range[0]).getTimezoneOffset();
      return timeTicks(range, most, { perSecond: 1000, shift }, clockText);
    },
  },
};

const metricAxis = (key) => ({
  name: key,
  key,
  leastSpan: 0,
  of: (points) => points.x.map((x) => (typeof x === "number" ? x : null)),
  text: (x) => `${key} ${valueText(x, "", 6)}`,
  ticks: (range, most, isLog) => valueTicks(range, "", isLog, most + 2),
});

/** The clock has no zero to take a logarithm from. */
export function axisOf({ x, x_key, log_x }) {
  const axis = x_key ? metricAxis(x_key) : AXES[x];
  return { ...axis, isLog: Boolean(log_x) && axis !== AXES.clock };
}

/** The first and last step of every stretch of the curve that reaches into the range, or null. */
export function stepsWithin(steps, positions, [low, high]) {
  let found = null;
  positions.forEach((position, index) => {
    const before = positions[index - 1] ?? position;
    if (position === null || Math.max(before, position) < low || Math.min(before, position) > high) return;
    found = [found?.[0] ?? steps[Math.max(0, index - 1)], steps[index]];
  });
  return found;
}
