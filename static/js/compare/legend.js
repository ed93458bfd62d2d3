// The runs of the Compare page: their colours, which are hidden, and the one that is pointed at.

import { colourAt } from "../charts/colours.js";
import { addressWith } from "../run/polling.js";

const MOST_IN_A_CAPTION = 6;

/** Without a new history entry. The tabs' links follow, so that each view opens with the same choices. */
export function keepInAddresses(parameters) {
  history.replaceState(null, "", addressWith(location.href, parameters));
  for (const link of document.getElementById("compare-tabs").children) {
    link.href = addressWith(location.href, { tab: link.dataset.tab });
  }
}

/** Fires "change" when other runs are shown, and "point" when `pointed` changes. */
export class Legend extends EventTarget {
  pointed = null;
  #list = document.querySelector("#legend ul");
  #all = document.querySelector(".legend-all input");

  constructor() {
    super();
    // By position among all, so that hiding one changes no other's colour.
    this.runs = [...this.#list.children].map((item, index) => {
      const { run: id, label, started, live } = item.dataset;
      item.style.setProperty("--run", colourAt(index));
      return { id, label, started, item, box: item.querySelector("input"), colour: colourAt(index), isLive: live === "" };
    });
    this.#list.addEventListener("change", () => this.#changed());
    this.#all.addEventListener("change", () => this.showOnly(this.#all.checked ? this.runs : []));
    for (const type of ["pointerover", "focusin"]) {
      this.#list.addEventListener(type, ({ target }) => this.point(target.closest("li")?.dataset.run));
    }
    for (const type of ["pointerleave", "focusout"]) this.#list.addEventListener(type, () => this.point(null));
    this.#count();
  }

  get shown() {
    return this.runs.filter(({ box }) => box.checked);
  }

  runOf(id) {
    return this.runs.find((run) => run.id === id);
  }

  showOnly(runs) {
    for (const run of this.runs) run.box.checked = runs.includes(run);
    this.#changed();
  }

  point(id) {
    const pointed = this.runOf(id)?.box.checked ? id : null;
    if (pointed === this.pointed) return;
    this.pointed = pointed;
    for (const run of this.runs) run.item.classList.toggle("pointed", run.id === pointed);
    this.dispatchEvent(new Event("point"));
  }

  /** With each run's state, and under its name what tells it from the others. */
  describe({ runs, parameters, settings }) {
    const telling = [...parameters, ...settings].slice(0, MOST_IN_A_CAPTION);
    runs.forEach(({ id, state, has_ended }, index) => {
      const run = Object.assign(this.runOf(id), { isLive: !has_ended });
      const pairs = telling.flatMap(({ name, values }) => (values[index] === null ? [] : `${name}=${values[index]}`));
      const [badge, caption] = run.item.querySelectorAll(".state, p");
      const text = pairs.join("  ");
      if (caption.title !== text) caption.textContent = caption.title = text;
      if (badge.classList.contains(`state-${state}`)) return;
      badge.className = `state state-${state}`;
      badge.textContent = state[0].toUpperCase() + state.slice(1);
    });
  }

  #changed() {
    keepInAddresses({ hide: this.runs.filter(({ box }) => !box.checked).map(({ id }) => id) });
    this.#count();
    this.point(null);
    this.dispatchEvent(new Event("change"));
  }

  #count() {
    const [shown, all] = [this.shown.length, this.runs.length];
    Object.assign(this.#all, { checked: shown === all, indeterminate: shown > 0 && shown < all });
    document.querySelector(".legend-all [role=status]").textContent = shown < all ? `${shown} of ${all} shown` : "";
    const isNeeded = document.querySelector("#compare-tabs [aria-current]").dataset.tab !== "code";
    document.getElementById("none-shown").hidden = shown > 0 || !isNeeded;
    document.getElementById("view").hidden = !shown && isNeeded;
  }
}
