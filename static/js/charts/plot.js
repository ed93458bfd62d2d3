// A panel's Plotly chart, and zooming it by pointer and keyboard.

import { CONFIG, fromScale } from "./frame.js";
import { hideReadout, showReadout } from "./readout.js";
import { addresses } from "./requests.js";

// What a key does to the range in view: how far it moves its middle, and by what it scales its span.
const MOVES = { "+": [0, 0.5], "=": [0, 0.5], "-": [0, 2], ArrowLeft: [-0.25, 1], ArrowRight: [0.25, 1] };

let loading;
export const loadPlotly = () =>
  (loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: addresses.plotly });
    script.addEventListener("load", resolve);
    script.addEventListener("error", () => reject(new Error("Plotly could not be loaded")));
    document.head.append(script);
  }));

export class Plot {
  isDragged = false;
  #figure = null;

  /** `onZoom` gets a range of x, or null for all. `onRelease` is called when a drag has ended. */
  constructor(element, { onZoom, onRelease }) {
    Object.assign(this, { element, onZoom, onRelease });
    element.addEventListener("keydown", (event) => this.#onKey(event));
    element.addEventListener("pointerdown", (event) => this.#onPress(event));
    element.addEventListener("pointermove", (event) => this.#read(event));
    element.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || hideReadout());
  }

  draw(figure) {
    const isNew = !this.#figure;
    if (isNew) this.element.replaceChildren();
    this.#figure = figure;
    const size = { width: this.element.clientWidth, height: this.element.clientHeight };
    window.Plotly.react(this.element, figure.data, { ...figure.layout, ...size }, CONFIG);
    if (!isNew) return;
    this.element.on("plotly_doubleclick", () => this.onZoom(null));
    this.element.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) this.#zoomTo(this.element.layout.xaxis.range);
    });
  }

  free() {
    if (this.#figure) window.Plotly.purge(this.element);
    this.#figure = null;
  }

  /** The range is on the axis's own scale. */
  #zoomTo(range) {
    const ends = range.map((end) => fromScale(end, this.element.layout.xaxis.type === "log"));
    if (ends.every(Number.isFinite) && ends[0] < ends[1]) this.onZoom(ends);
  }

  #onKey(event) {
    if (!this.#figure || this.#figure.layout.xaxis.fixedrange || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") this.onZoom(null);
    if (!Object.hasOwn(MOVES, event.key) || (event.shiftKey && event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    const [shift, scale] = MOVES[event.key];
    const [first, last] = this.element.layout.xaxis.range;
    const [middle, span] = [(first + last) / 2 + shift * (last - first), scale * (last - first)];
    this.#zoomTo([middle - span / 2, middle + span / 2]);
  }

  #read(event) {
    const area = this.#figure && !this.isDragged && this.element.querySelector(".nsewdrag");
    if (area) showReadout(event, area.getBoundingClientRect(), this.#figure.read);
  }

  /** New points would move the axis under the pointer, so drawing waits for the release. */
  #onPress(event) {
    if (event.pointerType === "touch") return this.#read(event);
    if (event.button !== 0) return;
    hideReadout();
    this.isDragged = true;
    const released = new AbortController();
    const release = () => {
      released.abort();
      // After Plotly has handled the same release.
      setTimeout(() => {
        this.isDragged = false;
        this.onRelease();
      });
    };
    addEventListener("pointerup", release, { signal: released.signal });
    addEventListener("pointercancel", release, { signal: released.signal });
  }
}
