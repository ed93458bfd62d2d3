// The Metrics tab: a panel for each key, grouped by prefix, above the end of the log.

import { element, keepInAddress, runHasEnded } from "./dom.js";
import { LogView } from "./log-view.js";
import { Panel } from "./panel.js";
import { getJson, poll } from "./polling.js";

const MANY_KEYS = 7;
const board = document.getElementById("panels");
const filterBar = document.getElementById("key-filter");
const filter = filterBar.querySelector("input");

const panels = new Map(); // by key
const groups = new Map(); // by prefix
const panelAt = new WeakMap(); // by chart element
const inView = new Set();

const resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => panelAt.get(target).draw()));
const views = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const panel = panelAt.get(target);
      inView[isIntersecting ? "add" : "delete"](panel);
      resizes[isIntersecting ? "observe" : "unobserve"](panel.plot);
      panel.setInView(isIntersecting);
    }
  },
  { rootMargin: "200px" },
);

// What says most about learning comes first: training before evaluation, and losses before the rest.
const collator = new Intl.Collator("en", { numeric: true });
const inOrder = (patterns) => {
  const rank = (name) => [...patterns, /^/].findIndex((pattern) => pattern.test(name));
  return (one, other) => rank(one) - rank(other) || collator.compare(one, other);
};
const byPrefix = inOrder([/^train/i, /^loss/i, /^$/, /^(val|eval|test)/i]);
const byKey = inOrder([/loss/i, /acc/i]);

function groupOf(key) {
  const prefix = key.slice(0, Math.max(0, key.indexOf("/")));
  if (!groups.has(prefix)) {
    const [section, grid] = [element("section", "panel-group"), element("div", "panel-grid")];
    section.append(element("h2", "truncate", prefix || "Metrics"), grid);
    groups.set(prefix, { section, grid, keys: [] });
  }
  return groups.get(prefix);
}

/** Adds only the children that are new, since moving one would drop its focus. */
function placeNew(parent, ordered) {
  ordered.forEach((child, index) => {
    if (child.parentNode === parent) return;
    if (index) ordered[index - 1].after(child);
    else parent.prepend(child);
  });
}

function addPanels(keys) {
  const grown = new Set();
  for (const key of keys) {
    const [panel, group] = [new Panel(key), groupOf(key)];
    panels.set(key, panel);
    panelAt.set(panel.plot, panel).set(panel.element, panel);
    views.observe(panel.element);
    group.keys.push(key);
    grown.add(group);
  }
  for (const { grid, keys } of grown) placeNew(grid, keys.sort(byKey).map((key) => panels.get(key).element));
  placeNew(board, [...groups.keys()].sort(byPrefix).map((prefix) => groups.get(prefix).section));
  applyFilter();
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let total = 0;
  for (const { section, keys } of groups.values()) {
    let shown = 0;
    for (const key of keys) {
      const matches = words.every((word) => key.toLowerCase().includes(word));
      panels.get(key).element.hidden = !matches;
      shown += matches;
    }
    section.hidden = !shown;
    section.style.setProperty("--panels", shown);
    total += shown;
  }
  filterBar.hidden &&= panels.size < MANY_KEYS && !filter.value;
  const [some, all] = [total, panels.size].map((count) => count.toLocaleString("en"));
  filterBar.querySelector("[role=status]").textContent = `${filter.value ? `${some} of ` : ""}${all} keys`;
}

async function refresh() {
  const ended = runHasEnded(); // before asking: a run that had ended then has all its points
  const { results } = await getJson(document.getElementById("metrics").dataset.url);
  const newKeys = results.map(({ key }) => key).filter((key) => !panels.has(key));
  if (newKeys.length) addPanels(newKeys);
  for (const summary of results) panels.get(summary.key).update(summary);
  document.getElementById("no-metrics").hidden = panels.size > 0;
  return ended;
}

filter.value = new URLSearchParams(location.search).get("filter") ?? "";
filter.addEventListener("input", () => {
  keepInAddress({ filter: filter.value });
  applyFilter();
});
document.addEventListener("themechange", () => inView.forEach((panel) => panel.draw()));

poll(refresh);
new LogView(document.getElementById("log"), { pageSize: 100 });
