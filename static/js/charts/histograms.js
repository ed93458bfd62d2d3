// A histogram panel as a Plotly figure.

import { counted, valueText } from "./format.js";
import { baseLayout, extent, padded, token, valueTicks, xAxis, yAxis } from "./frame.js";

export function histogramsFigure(entries, { unit, log_y }) {
  const filled = entries.filter(({ curve }) => curve.histogram.counts.length);
  const xRange = padded(extent(filled.map(({ curve }) => curve.histogram.edges)) ?? [0, 1], false, 0.025);
  const span = xRange[1] - xRange[0];
  const most = extent(filled.map(({ curve }) => curve.histogram.counts))?.[1] ?? 1;
  const yRange = log_y ? [0.7, Math.max(10, most * 1.4)] : [0, most * 1.06];
  const nonFinite = entries.reduce((sum, { curve }) => sum + curve.histogram.non_finite, 0);

  const trace = ({ curve: { histogram }, colour, opacity }) => {
    const { edges, counts } = histogram;
    return {
      type: "bar",
      x: counts.map((_, at) => edges[at] / 2 + edges[at + 1] / 2),
      y: counts,
      width: counts.map((_, at) => edges[at + 1] - edges[at] || span / 40), // a constant has one bin of no width
      opacity: opacity * (filled.length > 1 ? 0.6 : 0.9),
      marker: { color: colour, line: { color: token("surface"), width: counts.length > 60 ? 0 : 0.5 } },
    };
  };
  const read = (pointer) =>
    filled.flatMap(({ curve: { histogram }, label, colour }) => {
      const { edges, counts } = histogram;
      const position = xRange[0] + pointer.x * span;
      const at = edges[0] === edges.at(-1) ? 0 : edges.findLastIndex((edge) => edge <= position);
      if (counts[at] === undefined) return [];
      const where = `${valueText(edges[at], unit)} to ${valueText(edges[at + 1], unit)}`;
      return { label, colour, where, x: pointer.x, value: counted(counts[at], "point") };
    });

  return {
    data: filled.map(trace),
    layout: {
      ...baseLayout(),
      barmode: "overlay",
      xaxis: { ...xAxis(xRange, false), ...valueTicks(xRange, unit, false), fixedrange: true },
      yaxis: { ...yAxis(yRange, log_y), ...(log_y ? valueTicks(yRange, "", true) : most < 5 && { dtick: 1 }) },
    },
    notes: nonFinite ? [`${counted(nonFinite, "point")} with no finite value left out`] : [],
    read,
  };
}
