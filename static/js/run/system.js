// The System tab: one replica's machine and GPUs by clock time, beside what it reserved.

import { Board } from "../charts/board.js";
import { valueText } from "../charts/format.js";
import { Sections } from "../charts/sections.js";
import { element, keepInAddress, morph, runHasEnded } from "./dom.js";
import { getJson, persist, poll } from "./polling.js";

// `lines` has each measure's name. `reserves` is the field of the reservation that the panel is held against.
const MACHINE = [
  { title: "CPU", unit: "cores", lines: { cpu: "CPU" }, reserves: "cpus" },
  { title: "Memory", unit: "bytes", lines: { memory: "Memory" }, reserves: "memory" },
  { title: "Disk used", unit: "bytes", lines: { disk_used: "Used" } },
  { title: "Disk traffic", unit: "bytes/s", lines: { disk_read: "Read", disk_write: "Written" } },
  { title: "Network", unit: "bytes/s", lines: { network_in: "In", network_out: "Out" } },
];
const OF_A_GPU = {
  use: { title: "GPU use", unit: "percent", y_min: 0, y_max: 104 },
  memory: { title: "GPU memory", unit: "bytes", y_min: 0 },
  power: { title: "GPU power", unit: "W", y_min: 0 },
  temperature: { title: "GPU temperature", unit: "°C" },
};

const root = document.getElementById("system");
const picker = document.getElementById("replica-picker");
const select = picker.querySelector("select");
const board = new Board({ runs: [{ id: root.dataset.run, label: root.dataset.label }], system: true });
const sections = new Sections(document.getElementById("system-panels"), board);

const amountText = (amount, unit) => valueText(amount, unit === "cores" && amount === 1 ? "core" : unit);
const itemOf = (id, labels, spec) => ({ id, spec: { ...spec, keys: Object.keys(labels), labels } });
const withKeys = (items) => items.filter(({ spec }) => spec.keys.length);

function machineItems({ replica, keys, reserved, peaks, shares_network }) {
  return MACHINE.map(({ title, unit, lines, reserves }) => {
    const named = Object.entries(lines).map(([measure, name]) => [`${replica}/${measure}`, name]);
    const [amount, peak] = [reserved?.[reserves], peaks[Object.keys(lines)[0]]];
    const whose = title === "Network" && shares_network ? ", of the whole machine" : "";
    return itemOf(title, Object.fromEntries(named.filter(([key]) => keys.includes(key))), {
      title: amount ? `${title}, of ${amountText(amount, unit)} reserved` : title + whose,
      unit,
      y_min: 0,
      ...(peak < amount && { y_max: amount }), // so that the gap above the curve is what lies idle
    });
  });
}

function gpuItems({ replica, keys }) {
  const found = keys.map((key) => [key, /^gpu(\d+)\/(\w+)$/.exec(key.slice(replica.length + 1))]).filter(([, parts]) => parts);
  found.sort(([, one], [, other]) => one[1] - other[1]);
  return Object.entries(OF_A_GPU).map(([measure, spec]) => {
    const named = found.filter(([, parts]) => parts[2] === measure).map(([key, parts]) => [key, `GPU ${parts[1]}`]);
    return itemOf(spec.title, Object.fromEntries(named), spec);
  });
}

function factsOf({ node, reserved, peaks }) {
  const against = (peak, amount, unit) => {
    if (peak === undefined) return amount ? `${amountText(amount, unit)} reserved` : "";
    const share = amount ? `${Math.round((100 * peak) / amount)}% of ${amountText(amount, unit)} reserved` : "none reserved";
    return `peak ${amountText(peak, unit)}${reserved ? `, ${share}` : ""}`;
  };
  return {
    Node: node,
    CPU: against(peaks.cpu, reserved?.cpus, "cores"),
    Memory: against(peaks.memory, reserved?.memory, "bytes"),
    GPUs: reserved?.gpus && [reserved.gpus, reserved.gpu_type, "reserved"].filter(Boolean).join(" "),
  };
}

function notesOn({ reserved }, machine, gpus) {
  const hasGpus = withKeys(gpus).length > 0;
  const absent = [...machine, ...(hasGpus ? gpus : [])].filter(({ spec }) => !spec.keys.length).map(({ id }) => id);
  return [
    absent.length && `Not reported: ${absent.join(", ")}.`,
    reserved?.gpus && !hasGpus && "This replica reserved GPUs, but has reported no readings of them.",
    reserved?.gpus % 1 && hasGpus && "It has a share of a GPU, so the card’s readings may include other jobs.",
  ].filter(Boolean);
}

function show(system) {
  const [machine, gpus] = [machineItems(system), gpuItems(system)];
  const filled = [
    { id: "gpus", title: "GPUs", items: withKeys(gpus) },
    { id: "machine", title: "Machine", items: withKeys(machine) },
  ].filter(({ items }) => items.length);
  sections.show(filled);
  document.getElementById("no-system").hidden = filled.length > 0;

  const [facts, notes] = ["system-facts", "system-notes"].map((id) => document.getElementById(id));
  const [freshFacts, freshNotes] = [facts.cloneNode(), notes.cloneNode()];
  for (const [name, text] of Object.entries(factsOf(system)).filter(([, text]) => text)) {
    freshFacts.appendChild(element("div", "")).append(element("dt", "", name), element("dd", "", text));
  }
  if (filled.length) freshNotes.textContent = notesOn(system, machine, gpus).join(" ");
  morph(facts, freshFacts);
  morph(notes, freshNotes);
}

async function refresh() {
  const ended = runHasEnded(); // asked first, so that the last answer has everything
  const system = await getJson(root.dataset.url, { replica: select.value });
  if (system.replica !== select.value) return false;
  show(system);
  return ended;
}

function choose(place) {
  if (place < 0) return;
  select.selectedIndex = place;
  keepInAddress({ replica: place ? select.value : "" });
  persist(refresh);
}

select.addEventListener("change", () => choose(select.selectedIndex));
for (const button of picker.querySelectorAll("[data-move]")) {
  const moved = () => (select.selectedIndex + Number(button.dataset.move) + select.length) % select.length;
  button.addEventListener("click", () => choose(moved()));
}
picker.querySelector("input").addEventListener("input", ({ target }) => {
  const [typed, names] = [target.value.trim().toLowerCase(), [...select.options].map(({ value }) => value)];
  const exact = names.findIndex((name) => name === typed || name.endsWith(`-${typed}`));
  const place = exact < 0 ? names.findIndex((name) => name.includes(typed)) : exact;
  target.ariaInvalid = String(place < 0);
  if (typed) choose(place);
});

poll(refresh);
board.follow(() => !runHasEnded());
