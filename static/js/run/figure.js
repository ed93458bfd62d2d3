// A series as a Plotly figure. Plotly reads text as markup, so it is given numbers and our own words only.

// By the API's spelling of each value that has no place on the axis. `height` is a share of the panel's.
const MARKS = {
  NaN: { symbol: "x", height: 0.96 },
  Infinity: { symbol: "triangle-up", height: 0.96 },
  "-Infinity": { symbol: "triangle-down", height: 0.04 },
};
const FEW_POINTS = 30;

function finiteRange(steps, values, [first, last]) {
  // With the neighbours just outside, towards which the line runs.
  const inView = (index) =>
    (steps[index + 1] ?? steps[index]) >= first && (steps[index - 1] ?? steps[index]) <= last;
  const shown = values.filter((value, index) => value !== null && inView(index));
  if (!shown.length) return null;
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  const margin = (high - low) * 0.06 || Math.abs(high) * 0.06 || 1;
  return [low - margin, high + margin];
}

/** `zoom` is the first and last step to show, or null for all. A new `revision` drops what the user dragged. */
export function figure({ step, value }, zoom, revision) {
  const theme = getComputedStyle(document.documentElement);
  const token = (name) => theme.getPropertyValue(`--${name}`).trim();
  const finite = value.map((each) => (typeof each === "number" ? each : null));
  // A point with no neighbour has no line, and the newest shows where the run is.
  const isAlone = (index) => (finite[index - 1] ?? finite[index + 1] ?? null) === null;
  const isDotted = (index) => step.length <= FEW_POINTS || index === step.length - 1 || isAlone(index);
  const dots = [...step.keys()].filter((index) => finite[index] !== null && isDotted(index));
  const at = (indexes, column) => indexes.map((index) => column[index]);
  const color = token("accent-text");

  const data = [
    {
      x: step,
      y: finite,
      mode: "lines",
      line: { color, width: 1.6 },
      hovertemplate: "<b>%{y:.6~g}</b> at step %{x:,d}<extra></extra>",
    },
    { x: at(dots, step), y: at(dots, finite), mode: "markers", marker: { color, size: 6 }, hoverinfo: "skip" },
  ];
  for (const [name, { symbol, height }] of Object.entries(MARKS)) {
    const x = step.filter((_, index) => value[index] === name);
    if (!x.length) continue;
    data.push({
      name,
      x,
      y: x.map(() => height),
      yaxis: "y2",
      mode: "markers",
      marker: { symbol, size: 9, color: token("danger") },
      hovertemplate: `<b>${name}</b> at step %{x:,d}<extra></extra>`,
    });
  }

  const axis = { type: "linear", gridcolor: token("border"), zeroline: false, automargin: true };
  const ranged = (range) => (range ? { range: [...range], autorange: false } : { autorange: true });
  const [first, last] = zoom ?? [step[0], step.at(-1)];
  const layout = {
    uirevision: revision,
    margin: { l: 46, r: 16, t: 6, b: 28 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: token("font"), size: 11, color: token("text-muted") },
    showlegend: false,
    hovermode: "x",
    hoverlabel: { bgcolor: token("surface"), bordercolor: token("border-strong"), font: { color: token("text") } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must scroll the page
    xaxis: {
      ...axis,
      ...ranged(zoom),
      ...(last - first < 6 && { dtick: 1 }), // steps are whole
      showgrid: false,
      showline: true,
      linecolor: token("border-strong"),
      ticks: "outside",
      ticklen: 4,
      tickcolor: token("border-strong"),
      showspikes: true,
      spikemode: "across",
      spikedash: "solid",
      spikethickness: -1,
      spikecolor: token("border-input"),
    },
    yaxis: {
      ...axis,
      ...ranged(zoom && finiteRange(step, finite, zoom)),
      fixedrange: true,
      nticks: 6,
      exponentformat: "e",
      ticklabelstandoff: 6,
      showticklabels: finite.some((each) => each !== null),
    },
    yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
  };
  const config = { displayModeBar: false, showTips: false, doubleClick: "autosize", showAxisDragHandles: false };
  return { data, layout, config };
}
