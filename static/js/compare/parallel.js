// Compare's parallel coordinates: an axis for each parameter or metric, and a line across them for each run.
// Plain SVG, since Plotly's needs WebGL.

import { valueText } from "../charts/format.js";
import { morph } from "../run/dom.js";
import { getKeys, watchComparison } from "./comparison.js";
import { keepInAddresses, Legend } from "./legend.js";
import { kindAndName, matching, picker } from "./picker.js";
import { APART, scaleOf } from "./scales.js";

const MAX_AXES = 20;
const [DEFAULT_PARAMETERS, DEFAULT_METRICS] = [5, 2];
const [HEAD, LENGTH, HEIGHT] = [64, 370, 504];
const [LEFT, RIGHT, LEAST_GAP] = [96, 64, 120];
const RANGE_BY_KEYS = 0.25;

const card = document.getElementById("parallel");
const figure = card.querySelector("svg");
const legend = new Legend();
const ranges = new Map(); // by column: the lowest and highest place
let chosen = new URLSearchParams(location.search).getAll("axis").slice(0, MAX_AXES);
let [runs, rows, axes] = [[], new Map(), []];

const yOf = (place) => HEAD + (1 - place) * LENGTH;
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const isInRanges = (index) =>
  axes.every(({ column, places }) => {
    const [low, high] = ranges.get(column) ?? [APART, 1];
    return places[index] >= low - 1e-9 && places[index] <= high + 1e-9;
  });

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(figure.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function defaultColumns() {
  const ofKind = (kind) => [...rows.keys()].filter((column) => column.startsWith(`${kind}:`));
  const varied = (kind) => ofKind(kind).filter((column) => new Set([null, ...rows.get(column)]).size > 2);
  const inputs = varied("parameter").length ? varied("parameter") : varied("setting");
  return [...inputs.slice(0, DEFAULT_PARAMETERS), ...ofKind("metric").slice(0, DEFAULT_METRICS)];
}

function receive(comparison) {
  runs = comparison.runs.map(({ id }) => legend.runOf(id));
  const kinds = { parameter: comparison.parameters, setting: comparison.settings, metric: comparison.metrics };
  rows = new Map(Object.entries(kinds).flatMap(([kind, own]) => own.map(({ name, values }) => [`${kind}:${name}`, values])));
  const columns = (chosen.length ? chosen : defaultColumns()).filter((column) => rows.has(column));
  axes = columns.map((column) => {
    const [kind, name] = kindAndName(column);
    return { column, kind, name, values: rows.get(column), ...scaleOf(rows.get(column), kind === "metric") };
  });
  for (const column of ranges.keys()) if (!columns.includes(column)) ranges.delete(column);
  card.hidden = axes.length < 2;
  document.getElementById("no-axes").hidden = !card.hidden;
  draw();
}

function axisShape({ column, kind, name, ticks, isLog }, x, gap) {
  const [low, high] = ranges.get(column) ?? [0, 0];
  const label = ({ place, text }) => shape("text", { x: -9, y: yOf(place) + 4 }, clipped(text, 13), shape("title", {}, text));
  const roles = { tabindex: 0, role: "group", "aria-label": `${name}, ${kind}`, "aria-describedby": "axis-help" };
  return shape(
    "g",
    { class: "axis", transform: `translate(${x})`, "data-column": column, ...roles },
    shape("rect", { class: "axis-grip", x: -12, width: 24, y: HEAD - 8, height: yOf(APART) - HEAD + 16 }),
    shape("rect", { class: "axis-range", x: -6, width: 12, rx: 3, y: yOf(high) - 4, height: ranges.has(column) ? (high - low) * LENGTH + 8 : 0 }),
    shape("path", { d: `M0 ${HEAD}v${LENGTH}${ticks.map(({ place }) => `M0 ${yOf(place)}h-5`).join("")}` }),
    shape("text", { class: "axis-name", y: 26 }, clipped(name, Math.floor(Math.min(gap, 2 * RIGHT) / 7)), shape("title", {}, name)),
    shape("text", { class: "axis-kind", y: 42 }, isLog ? `${kind}, log` : kind),
    ...ticks.map(label),
  );
}

function draw() {
  const within = runs.filter((_, index) => isInRanges(index));
  const hint = card.hidden ? "" : "Drag along an axis to pick runs.";
  const status = document.getElementById("within");
  const said = ranges.size ? `${within.length} of ${runs.length} runs are in range.` : hint;
  if (status.textContent !== said) status.textContent = said;
  document.getElementById("range-actions").hidden = !ranges.size;
  if (card.hidden) return;

  const gap = Math.max(LEAST_GAP, (card.clientWidth - LEFT - RIGHT) / (axes.length - 1));
  const xOf = (at) => LEFT + at * gap;
  const pathOf = (index) =>
    axes.map(({ places }, at) => {
      const [x, y] = [xOf(at), yOf(places[index])];
      return at ? `C${x - gap * 0.7} ${yOf(axes[at - 1].places[index])} ${x - gap * 0.3} ${y} ${x} ${y}` : `M${x} ${y}`;
    }).join("");
  const line = (run, index) =>
    shape(
      "g",
      { class: within.includes(run) ? "line" : "line outside", "data-run": run.id, stroke: run.colour, role: "img" },
      shape("title", {}, run.label),
      shape("path", { d: pathOf(index) }),
      shape("path", { d: pathOf(index), class: "line-grip" }),
    );
  const pointed = runs.findIndex(({ id }) => id === legend.pointed);
  const reading = ({ values, places }, at) => {
    const text = clipped(valueText(values[pointed] ?? "none"), at < axes.length - 1 ? 16 : 9);
    return shape("text", { x: xOf(at) + 6, y: yOf(places[pointed]) - 7 }, text);
  };
  const readings = pointed < 0 ? [] : [shape("path", { d: pathOf(pointed), stroke: runs[pointed].colour }), ...axes.map(reading)];
  const size = { width: Math.floor(xOf(axes.length - 1) + RIGHT), height: HEIGHT };
  const attributes = { ...size, role: "group", "aria-label": "Parallel coordinates", class: pointed < 0 ? "" : "pointing" };
  const parts = [runs.map(line), axes.map((axis, at) => axisShape(axis, xOf(at), gap))].map((each) => shape("g", {}, ...each));
  morph(figure, shape("svg", attributes, ...parts, shape("g", { class: "readings" }, ...readings)));
}

// Ranges, by dragging and by keyboard

const placeAt = ({ clientY }) => Math.max(APART, Math.min(1, 1 - (clientY - figure.getBoundingClientRect().top - HEAD) / LENGTH));
let drag = null;

figure.addEventListener("pointerdown", (event) => {
  const column = event.target.closest(".axis")?.dataset.column;
  if (!column) return;
  drag = { column, from: placeAt(event) };
  figure.setPointerCapture(event.pointerId);
  ranges.delete(column);
  draw();
});
figure.addEventListener("pointermove", (event) => {
  if (!drag) return legend.point(event.target.closest(".line:not(.outside)")?.dataset.run);
  const ends = [drag.from, placeAt(event)];
  if (Math.abs(ends[0] - ends[1]) > 0.01) ranges.set(drag.column, [Math.min(...ends), Math.max(...ends)]);
  draw();
});
figure.addEventListener("lostpointercapture", () => (drag = null));
figure.addEventListener("pointerleave", () => legend.point(null));
figure.addEventListener("keydown", (event) => {
  const { column } = event.target.dataset;
  const move = { ArrowUp: 1, ArrowDown: -1, Escape: 0 }[event.key];
  if (!column || move === undefined) return;
  event.preventDefault();
  const wanted = ranges.has(column) ? ranges.get(column)[0] + (move * RANGE_BY_KEYS) / 2 : Math.max(0, move);
  const low = Math.max(APART, Math.min(1 - RANGE_BY_KEYS, wanted));
  if (move) ranges.set(column, [low, low + RANGE_BY_KEYS]);
  else ranges.delete(column);
  draw();
});

const [clearRanges, hideOthers] = document.getElementById("range-actions").children;
clearRanges.addEventListener("click", () => {
  ranges.clear();
  draw();
});
hideOthers.addEventListener("click", () => legend.showOnly(runs.filter((_, index) => isInRanges(index))));
legend.addEventListener("change", () => ranges.clear()); // other runs give other scales
legend.addEventListener("point", draw);
new ResizeObserver(() => requestAnimationFrame(draw)).observe(card);

const metricsOf = (columns) => columns.map(kindAndName).flatMap(([kind, name]) => (kind === "metric" && name ? name : []));
const askAnew = watchComparison(legend, receive, () => ({ key: metricsOf(chosen) }));

picker(document.getElementById("axis-picker"), {
  limit: MAX_AXES,
  chosen: () => (chosen.length ? chosen : defaultColumns()),
  choose(columns) {
    chosen = columns;
    keepInAddresses({ axis: chosen });
    askAnew();
  },
  async find(text) {
    const all = new Set([...rows.keys(), ...(await getKeys(runs)).map((key) => `metric:${key}`)]);
    const matches = matching(text);
    return [...all].filter((column) => matches(kindAndName(column)[1])).slice(0, 100);
  },
});
