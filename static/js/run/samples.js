// The Samples tab: a card for each key, which loads only while it is in view.

import { keepInAddress, runHasEnded } from "./dom.js";
import { getJson, poll } from "./polling.js";
import { SampleCard } from "./sample-card.js";

const FILTER_FROM = 5; // keys

const root = document.getElementById("samples");
const holder = document.getElementById("sample-cards");
const toolbar = document.getElementById("sample-filter");
const filter = toolbar.querySelector("input");
const cards = new Map();
const owners = new WeakMap();

const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => owners.get(entry.target).setInView(entry.isIntersecting)),
  { rootMargin: "200px" },
);

function add(key) {
  const card = new SampleCard(key, root.dataset);
  cards.set(key, card);
  owners.set(card.element, card);
  watcher.observe(card.element);
  return card;
}

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  let shown = 0;
  for (const [key, card] of cards) {
    card.element.hidden = !key.toLowerCase().includes(wanted);
    if (!card.element.hidden) shown += 1;
  }
  toolbar.hidden = cards.size < FILTER_FROM && !filter.value && !toolbar.contains(document.activeElement);
  const [status, text] = [toolbar.querySelector("[role=status]"), wanted ? `${shown} of ${cards.size} keys` : ""];
  if (status.textContent !== text) status.textContent = text;
}

async function refresh() {
  const ended = runHasEnded(); // asked first, so that the last answer has everything
  const { results } = await getJson(root.dataset.keys);
  let next = holder.firstElementChild;
  for (const { key, count, updated_at } of results) {
    const card = cards.get(key) ?? add(key);
    if (card.element === next) next = next.nextElementSibling;
    else if (!card.element.isConnected) holder.insertBefore(card.element, next);
    card.setRevision(`${count} ${updated_at}`);
  }
  document.getElementById("no-samples").hidden = cards.size > 0;
  applyFilter();
  return ended;
}

filter.value = new URL(location.href).searchParams.get("filter") ?? "";
filter.addEventListener("input", () => {
  keepInAddress({ filter: filter.value });
  applyFilter();
});
poll(refresh);
