// The toolbar's part that sets a board's view: the x axis, smoothing and scales. The address holds them.
//
//   {% include "runs/chart_controls.html" %}
//   const controls = new Controls(board);
//   controls.offer(keys);                // the metrics that can be the x axis

import { keepInAddress } from "../run/dom.js";

const MOST_CHOICES = 300;
const SWITCHES = ["log_x", "log_y", "superseded"];
const KEY = "key:";

export class Controls {
  #form = document.getElementById("chart-controls");
  #fields = this.#form.elements;
  #metrics = this.#form.querySelector("optgroup");
  #offered = new Set();

  constructor(board) {
    const [address, fields, usualAxis] = [new URLSearchParams(location.search), this.#fields, board.view.x];
    const key = address.get("x_key")?.slice(0, 250);
    if (key) this.offer([key]);
    fields.x.value = key ? KEY + key : address.get("x");
    fields.x.value ||= usualAxis;
    fields.smoothing.value = Number(address.get("smoothing")) || 0;
    for (const name of SWITCHES) fields[name].checked = address.has(name);
    if (fields.superseded.checked) this.offerSuperseded();
    document.addEventListener("restartseen", () => this.offerSuperseded(), { once: true });

    const apply = () => {
      const view = this.#view();
      fields.log_x.disabled = view.x === "clock";
      this.#form.querySelector("output").textContent = view.smoothing.toFixed(2);
      board.setView(view);
    };
    this.#form.addEventListener("input", apply);
    this.#form.addEventListener("change", () => {
      const view = this.#view();
      keepInAddress({ ...view, x: !view.x_key && view.x !== usualAxis && view.x });
    });
    apply();
  }

  offer(keys) {
    // Counters make the likeliest axes, and must not be crowded out.
    const isLikely = (key) => /epoch|step|iter|token|sample|episode/i.test(key);
    for (const key of [...keys.filter(isLikely).slice(0, MOST_CHOICES / 2), ...keys]) {
      if (this.#offered.has(key) || this.#offered.size >= MOST_CHOICES) continue;
      this.#offered.add(key);
      this.#metrics.append(new Option(key, KEY + key));
    }
    this.#metrics.hidden = !this.#offered.size;
  }

  offerSuperseded() {
    this.#fields.superseded.closest("label").hidden = false;
  }

  #view() {
    const { x, smoothing } = this.#fields;
    const axis = x.value.startsWith(KEY) ? { x: "step", x_key: x.value.slice(KEY.length) } : { x: x.value, x_key: undefined };
    const switches = Object.fromEntries(SWITCHES.map((name) => [name, this.#fields[name].checked]));
    return { ...axis, ...switches, smoothing: smoothing.valueAsNumber };
  }
}
