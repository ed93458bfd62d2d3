// The Logs tab: the log view, with its search, filters and options. The address holds all but the options.

import { keepInAddress } from "./dom.js";
import { patternFor } from "./log-marks.js";
import { LogSearch } from "./log-search.js";
import { LogView } from "./log-view.js";

const TYPING_PAUSE = 300;

const [filterForm, searchForm, goForm, download] = ["filters", "search", "go", "download"].map((name) =>
  document.getElementById(`log-${name}`),
);
const filled = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
const lineIn = (text) => (/^[1-9]\d{0,14}$/.test(text) ? Number(text) : null);
const opened = new URLSearchParams(location.search);

function chosenFilters() {
  download.search = new URLSearchParams(filled(filterForm));
  return filled(filterForm);
}

for (const option of document.querySelectorAll(".log-option input[id]")) {
  const key = `runyard.${option.id}`;
  option.checked = JSON.parse(localStorage.getItem(key)) ?? option.defaultChecked;
  option.addEventListener("change", () => localStorage.setItem(key, option.checked));
}

const root = document.getElementById("log");
const view = new LogView(root, { pageSize: 1000, filters: chosenFilters(), line: lineIn(opened.get("line")) });
root.addEventListener("linechosen", ({ detail: line }) => keepInAddress({ line }));

let errors = opened.has("errors");
let searched = null;
let typing;

const matches = new LogSearch(document.getElementById("log-matches"), searchForm.dataset.url, {
  open: (line) => view.show(line),
  close: endSearch,
});

function search(options) {
  clearTimeout(typing);
  const { q, match_case } = filled(searchForm);
  searched = q;
  keepInAddress({ q, match_case: q && match_case, errors: errors && "true" });
  view.mark(patternFor(q, match_case));
  matches.start(q || errors ? { ...filled(searchForm), ...filled(filterForm), errors } : null, options);
}

function endSearch() {
  searchForm.elements.q.value = "";
  searchForm.elements.q.focus();
  errors = false;
  search();
}

searchForm.addEventListener("input", () => {
  errors = false;
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE);
});
searchForm.addEventListener("submit", (event) => event.preventDefault());
searchForm.elements.q.addEventListener("keydown", ({ key, shiftKey, isComposing, target }) => {
  if (key === "Escape") endSearch();
  else if (key !== "Enter" || isComposing || !target.value) return;
  else if (target.value === searched) matches.step(shiftKey ? -1 : 1);
  else search({ openFirst: true });
});

document.getElementById("log-first-error").addEventListener("click", () => {
  searchForm.elements.q.value = "";
  errors = true;
  search({ openFirst: true });
});

goForm.addEventListener("submit", (event) => {
  event.preventDefault();
  view.show(lineIn(goForm.elements.line.value.replace(/[\s,]/g, "").replace(/^0+/, "")) ?? 1);
});

filterForm.addEventListener("change", () => {
  keepInAddress(Object.fromEntries(new FormData(filterForm)));
  view.filter(chosenFilters());
  search();
});

search({ openFirst: !opened.has("line") });
