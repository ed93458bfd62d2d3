// Compare's Metrics tab: a panel for each key, with a curve for each run.

import { Board } from "../charts/board.js";
import { Controls } from "../charts/controls.js";
import { counted, whole } from "../charts/format.js";
import { automaticSections, filtered, Sections } from "../charts/sections.js";
import { getKeys, watchComparison } from "./comparison.js";
import { keepInAddresses, Legend } from "./legend.js";

const toolbar = document.getElementById("key-filter");
const filter = toolbar.querySelector("input");
const legend = new Legend();
const board = new Board({ runs: legend.shown });
const controls = new Controls(board);
const sections = new Sections(document.getElementById("panels"), board);
let [keys, automatic] = [[], []];
let following = null;

function show() {
  const shown = filtered(automatic, filter.value);
  sections.show(shown);
  const count = shown.reduce((sum, { items }) => sum + items.length, 0);
  toolbar.querySelector("[role=status]").textContent = (filter.value ? `${whole(count)} of ` : "") + counted(keys.length, "key");
}

async function showKeys({ runs }) {
  if (runs.some(({ attempt }) => attempt > 1)) controls.offerSuperseded();
  following ??= board.follow(({ id }) => legend.runOf(id).isLive).then(() => (following = null));
  const found = await getKeys(runs);
  if (found.join("\n") !== keys.join("\n")) {
    keys = found;
    automatic = automaticSections(keys);
    controls.offer(keys);
    show();
  }
  toolbar.hidden = !keys.length;
  document.getElementById("no-metrics").hidden = keys.length > 0;
}

filter.value = new URLSearchParams(location.search).get("filter") ?? "";
filter.addEventListener("input", () => {
  keepInAddresses({ filter: filter.value || [] });
  show();
});
document.getElementById("chart-controls").addEventListener("change", () => keepInAddresses({}));
legend.addEventListener("change", () => legend.shown.length && board.setRuns(legend.shown));
// Drawing 100 curves takes a while, so a pointer that only crosses the list must not cause it at each run.
let pointing;
legend.addEventListener("point", () => {
  clearTimeout(pointing);
  pointing = setTimeout(() => board.highlighted === legend.pointed || board.highlight(legend.pointed), 100);
});
watchComparison(legend, showKeys);
