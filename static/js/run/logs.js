// The Logs tab: the log view, with its filters and options.

import { keepInAddress } from "./dom.js";
import { LogView } from "./log-view.js";

const form = document.getElementById("log-filters");
const download = document.getElementById("log-download");

function chosenFilters() {
  const filters = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  download.search = new URLSearchParams(filters);
  return filters;
}

for (const option of document.querySelectorAll(".log-option input")) {
  const key = `runyard.${option.id}`;
  option.checked = JSON.parse(localStorage.getItem(key)) ?? option.defaultChecked;
  option.addEventListener("change", () => localStorage.setItem(key, option.checked));
}

const view = new LogView(document.getElementById("log"), { pageSize: 1000, filters: chosenFilters() });

form.addEventListener("change", () => {
  keepInAddress(Object.fromEntries(new FormData(form)));
  view.filter(chosenFilters());
});
