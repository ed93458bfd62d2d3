// Keeps the header, the title and each tab's server-drawn parts current until the run and its stages end.

import { morph, runHasEnded } from "./dom.js";
import { getText, poll } from "./polling.js";

const run = document.getElementById("run");
const allHaveEnded = () => runHasEnded() && !run.querySelector("#stages [data-live]");
let refreshedAt = Date.now();

async function refresh() {
  const address = location.href;
  const page = new DOMParser().parseFromString(await getText(address, { live: 1 }), "text/html");
  if (address !== location.href) return false; // it was drawn for filters that have changed since
  const state = run.dataset.state;
  for (const part of [...page.body.children]) morph(document.getElementById(part.id), part);
  refreshedAt = Date.now();
  tick();
  document.title = page.title;
  if (run.dataset.state !== state) {
    document.getElementById("announcer").textContent = `State: ${run.dataset.state}`;
  }
  return allHaveEnded();
}

function inUnits(total) {
  const [hours, minutes, seconds] = [Math.floor(total / 3600), Math.floor(total / 60) % 60, total % 60];
  const padded = (number) => String(number).padStart(2, "0");
  if (hours) return `${hours}h ${padded(minutes)}m ${padded(seconds)}s`;
  return minutes ? `${minutes}m ${padded(seconds)}s` : `${seconds}s`;
}

// It counts on from the server's figure, since the two clocks may differ, and never steps back.
let elapsed = 0;

function tick() {
  const clock = run.querySelector("[data-ticking]");
  if (!clock) return;
  elapsed = Math.max(elapsed, Math.floor(Number(clock.dataset.ticking) + (Date.now() - refreshedAt) / 1000));
  if (clock.textContent !== inUnits(elapsed)) clock.textContent = inUnits(elapsed);
}

// On a phone the tabs scroll, and the current one may lie beyond the edge.
const currentTab = document.querySelector("#run-tabs [aria-current]");
if (currentTab) currentTab.parentElement.scrollLeft = currentTab.offsetLeft - innerWidth / 2;

// A double click must not launch twice.
let launching = false;
addEventListener("pageshow", () => (launching = false));
run.addEventListener("submit", (event) => {
  if (event.target.id !== "launch-again") return;
  if (launching) event.preventDefault();
  launching = true;
});

if (!allHaveEnded()) {
  const ticking = setInterval(tick, 250);
  // A hidden tab still asks now and then, because its title shows the state.
  poll(refresh, { hiddenInterval: 30_000 }).then(() => clearInterval(ticking));
}
