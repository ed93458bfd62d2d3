// One key's panel. It holds a chart, and asks for points, only while it is in view.

import { figure } from "./figure.js";
import { getJson, persist } from "./polling.js";

const POINTS = 600;
const STEP_LIMIT = 9e18; // steps are 64-bit
const { seriesUrl, plotly: plotlyUrl } = document.getElementById("metrics").dataset;
// What a key does to the steps in view: how far it moves their middle, and by what it scales their span.
const MOVES = { "+": [0, 0.5], "=": [0, 0.5], "-": [0, 2], ArrowLeft: [-0.25, 1], ArrowRight: [0.25, 1] };

const plotly = new Promise((resolve, reject) => {
  const script = Object.assign(document.createElement("script"), { src: plotlyUrl });
  script.addEventListener("load", () => resolve(window.Plotly));
  script.addEventListener("error", () => reject(new Error("Plotly could not be loaded")));
  document.head.append(script);
});

function short(value) {
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return value.toLocaleString("en");
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e6) return value.toExponential(3).replace(/\.?0+e/, "e");
  return size >= 1000 ? Math.round(value).toLocaleString("en") : value.toPrecision(4);
}

const wholeStep = (position) => BigInt(Math.round(Math.max(-STEP_LIMIT, Math.min(position, STEP_LIMIT))));

/** The whole curve, with the zoomed part in finer detail. */
function spliced(whole, detail) {
  if (!detail.step.length) return whole;
  const column = (name) => [
    ...whole[name].filter((_, index) => whole.step[index] < detail.step[0]),
    ...detail[name],
    ...whole[name].filter((_, index) => whole.step[index] > detail.step.at(-1)),
  ];
  return { step: column("step"), value: column("value") };
}

export class Panel {
  #summary = {};
  #inView = false;
  #zoom = null;
  #revision = 1;
  #whole = null;
  #series = null;
  #loaded = {}; // the count and the zoom that #series answers to
  #loading = false;
  #drawn = false;
  #dragging = false;

  constructor(key) {
    this.key = key;
    this.element = document.getElementById("panel").content.firstElementChild.cloneNode(true);
    this.plot = this.element.querySelector(".panel-plot");
    this.reset = this.element.querySelector("button");
    Object.assign(this.element.querySelector("h3"), { textContent: key, title: key });
    this.plot.setAttribute("aria-label", `${key} by step`);

    this.reset.addEventListener("click", () => {
      this.plot.focus();
      this.#zoomTo(null);
    });
    this.plot.addEventListener("keydown", (event) => this.#onKey(event));
    this.plot.addEventListener("pointerdown", (event) => event.button === 0 && this.#holdWhileDragged());
  }

  update(summary) {
    if (summary.count === this.#summary.count) return;
    this.#summary = summary;
    this.#showLatest();
    this.#load();
  }

  async setInView(inView) {
    this.#inView = inView;
    if (inView) {
      this.#load();
      await this.draw();
    } else if (this.#drawn) {
      this.#drawn = false;
      window.Plotly.purge(this.plot);
    }
  }

  async draw() {
    const Plotly = await plotly;
    if (!this.#inView || !this.#series || this.#dragging || !this.plot.clientWidth) return;
    const { data, layout, config } = figure(this.#series, this.#zoom, this.#revision);
    const size = { width: this.plot.clientWidth, height: this.plot.clientHeight };
    const drawing = Plotly.react(this.plot, data, { ...layout, ...size }, config);
    if (!this.#drawn) this.plot.on("plotly_relayout", (change) => this.#onRelayout(change));
    this.#drawn = true;
    await drawing;
  }

  #showLatest() {
    const { last_value: value, last_step: step } = this.#summary;
    const shown = this.element.querySelector(".panel-value");
    // The summary says only that the value was not finite. The series says what it was.
    const named = this.#whole?.value[this.#whole.step.lastIndexOf(step)];
    shown.textContent = value === null ? (typeof named === "string" ? named : "Not finite") : short(value);
    shown.title = value ?? "";
    shown.classList.toggle("not-finite", value === null);
    this.element.querySelector(".panel-step").textContent = `step ${step.toLocaleString("en")}`;
  }

  get #stale() {
    return this.#inView && (this.#loaded.count !== this.#summary.count || this.#loaded.zoom !== this.#zoom);
  }

  async #load() {
    if (this.#loading) return;
    this.#loading = true;
    while (this.#stale) await persist(() => this.#fetch());
    this.#loading = false;
  }

  async #fetch() {
    const [{ count }, zoom] = [this.#summary, this.#zoom];
    const get = (steps) => getJson(seriesUrl, { key: this.key, points: POINTS, ...steps });
    const whole = count === this.#loaded.count ? this.#whole : await get();
    let series = whole;
    if (zoom && whole.count > whole.step.length) {
      const [first_step, last_step] = zoom.map(wholeStep);
      series = spliced(whole, await get({ first_step, last_step }));
    }
    [this.#whole, this.#series, this.#loaded] = [whole, series, { count, zoom }];
    this.#showLatest();
    this.draw();
  }

  #zoomTo(zoom) {
    this.#zoom = zoom;
    this.#revision += 1;
    this.reset.hidden = !zoom;
    this.draw();
    this.#load();
  }

  #onRelayout(change) {
    if (change["xaxis.autorange"]) this.#zoomTo(null);
    else if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) {
      this.#zoomTo([...this.plot.layout.xaxis.range]);
    }
  }

  #onKey(event) {
    if (!this.#drawn || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") this.#zoomTo(null);
    if (!Object.hasOwn(MOVES, event.key)) return;
    event.preventDefault();
    const [shift, scale] = MOVES[event.key];
    const [first, last] = this.#zoom ?? this.plot.layout.xaxis.range;
    const [middle, span] = [(first + last) / 2 + shift * (last - first), Math.max(2, scale * (last - first))];
    this.#zoomTo([middle - span / 2, middle + span / 2]);
  }

  /** New points would move the axis under the pointer. */
  #holdWhileDragged() {
    this.#dragging = true;
    const released = new AbortController();
    const release = () => {
      released.abort();
      // After Plotly has handled the same release.
      setTimeout(() => {
        this.#dragging = false;
        this.draw();
      });
    };
    addEventListener("pointerup", release, { signal: released.signal });
    addEventListener("pointercancel", release, { signal: released.signal });
  }
}
