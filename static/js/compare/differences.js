// Compare's Differences tab: a column for each run, and a row for each value that tells them apart.

import { valueText } from "../charts/format.js";
import { element, morph } from "../run/dom.js";
import { watchComparison } from "./comparison.js";
import { keepInAddresses, Legend } from "./legend.js";
import { matching } from "./picker.js";

const RUNS_IN_SIGHT = 7;

const filter = document.getElementById("row-filter");
const legend = new Legend();

function rowOf(...cells) {
  const row = element("tr", "");
  row.append(...cells);
  return row;
}

function cellOf(tag, text, options = {}) {
  const cell = Object.assign(element(tag, ""), options);
  cell.append(Object.assign(element("bdi", "", text), { title: options.title ?? text }));
  return cell;
}

const lacking = () => cellOf("td", "—", { className: "muted", title: "This run does not have it" });
const textCells = (values) => values.map((value) => (value === null ? lacking() : cellOf("td", value || '""')));

function extremesOf(values) {
  const numbers = values.filter((value) => typeof value === "number");
  return [Math.min(...numbers), Math.max(...numbers)];
}

/** Among many runs, a metric's lowest and highest may be screens away. These lead to them. */
function shortcuts(values, runs) {
  const [low, high] = extremesOf(values);
  if (runs.length <= RUNS_IN_SIGHT || !(low < high)) return [];
  const buttons = Object.entries({ lowest: low, highest: high }).map(([word, value]) => {
    const button = element("button", "chip", `${word} #${runs[values.indexOf(value)].number}`);
    button.dataset.cell = values.indexOf(value) + 1;
    return button;
  });
  const line = element("div", "chips");
  line.append(...buttons);
  return [line];
}

function metricCells(values) {
  const [low, high] = extremesOf(values);
  return values.map((value) => {
    if (value === null) return lacking();
    const cell = cellOf("td", valueText(value, null, 5), { title: String(value) });
    if (low < high && (value === low || value === high)) cell.append(" ", element("small", "chip", value === low ? "lowest" : "highest"));
    return cell;
  });
}

function show(comparison) {
  const across = (cell) => rowOf(Object.assign(cell, { colSpan: comparison.runs.length + 1 }));
  function group(title, rows, cellsOf, none, more) {
    const body = element("tbody", "");
    const matches = matching(filter.value);
    const shown = rows.filter(({ name }) => matches(name));
    const note = shown.length ? more : filter.value.trim() ? "None match the filter." : none;
    const headingOf = ({ name, values }) => {
      const heading = cellOf("th", name, { scope: "row" });
      heading.append(...shortcuts(values, comparison.runs));
      return heading;
    };
    body.append(
      across(cellOf("th", title, { className: "differences-group", scope: "rowgroup" })),
      ...shown.map((row) => rowOf(headingOf(row), ...cellsOf(row.values))),
      ...(note ? [across(cellOf("td", note, { className: "muted" }))] : []),
    );
    return body;
  }
  const headings = comparison.runs.map(({ id, name, number }) => {
    const { label, colour } = legend.runOf(id);
    const heading = cellOf("th", name, { scope: "col", title: label });
    heading.prepend(element("div", "", `#${number} `));
    heading.style.setProperty("--run", colour);
    return heading;
  });
  const table = element("table", "table");
  table.createTHead().append(rowOf(element("td", ""), ...headings));
  const { parameters, settings, metrics, has_more_parameters, has_more_metrics } = comparison;
  const moreParameters = has_more_parameters && "More differ. Hide some runs to see them.";
  table.append(
    group("Parameters that differ", parameters, textCells, "None.", moreParameters),
    group("Settings that differ", settings, textCells, "None."),
    group("Last values", metrics, metricCells, "No metrics.", has_more_metrics && "There are more. Filter to find them."),
  );
  morph(document.querySelector("#differences table"), table);
}

document.getElementById("differences").addEventListener("click", ({ target }) => {
  target.closest("tr")?.cells[target.dataset.cell ?? -1]?.scrollIntoView({ block: "nearest", inline: "end" });
});

filter.value = new URLSearchParams(location.search).get("filter") ?? "";
const askAnew = watchComparison(legend, show, () => ({ search: filter.value }));
let timer;
filter.addEventListener("input", () => {
  keepInAddresses({ filter: filter.value || [] });
  clearTimeout(timer);
  timer = setTimeout(askAnew, 150);
});
