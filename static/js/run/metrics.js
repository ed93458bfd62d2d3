// The Metrics tab: a panel for each key, grouped by prefix, above the end of the log.

import { Board } from "../charts/board.js";
import { Controls } from "../charts/controls.js";
import { whole } from "../charts/format.js";
import { automaticSections, filtered, Sections } from "../charts/sections.js";
import { keepInAddress, runHasEnded } from "./dom.js";
import { LogView } from "./log-view.js";
import { getJson, poll } from "./polling.js";

const { url, run, started } = document.getElementById("metrics").dataset;
const toolbar = document.getElementById("key-filter");
const filter = toolbar.querySelector("input");
const board = new Board({ runs: [{ id: run, started }] });
const controls = new Controls(board);
const sections = new Sections(document.getElementById("panels"), board);
let [keys, automatic] = [[], []];

function show() {
  const shown = filtered(automatic, filter.value);
  sections.show(shown);
  const count = shown.reduce((sum, { items }) => sum + items.length, 0);
  toolbar.querySelector("[role=status]").textContent = `${filter.value ? `${whole(count)} of ` : ""}${whole(keys.length)} keys`;
}

async function refresh() {
  const ended = runHasEnded(); // before asking: a run that had ended then has all its points
  const { results } = await getJson(url);
  board.summarize(run, results);
  if (results.length !== keys.length) {
    keys = results.map(({ key }) => key);
    automatic = automaticSections(keys);
    controls.offer(keys);
    show();
  }
  toolbar.hidden = !keys.length;
  document.getElementById("no-metrics").hidden = keys.length > 0;
  return ended;
}

filter.value = new URLSearchParams(location.search).get("filter") ?? "";
filter.addEventListener("input", () => {
  keepInAddress({ filter: filter.value });
  show();
});

poll(refresh);
new LogView(document.getElementById("log"), { pageSize: 100 });
