// One key's samples, with a slider over the steps that have any. At its end it follows the newest.

import { element, keepInAddress } from "./dom.js";
import { getJson, getText, persist } from "./polling.js";

const ADDRESS_DELAY = 250; // browsers limit how often the address may change, and a drag would pass that
const ENLARGED_BELOW = 128; // pixels; a smaller image keeps its pixels sharp

/** The place of the step that is nearest to `wanted`. Steps are BigInts, in order. */
function nearest(steps, wanted) {
  const after = steps.findIndex((step) => step >= wanted);
  if (after <= 0) return after < 0 ? steps.length - 1 : 0;
  return wanted - steps[after - 1] <= steps[after] - wanted ? after - 1 : after;
}

function typedStep(text) {
  const digits = (text ?? "").replace(/[\s,_]/g, "");
  return /^-?\d+$/.test(digits) ? BigInt(digits) : null;
}

async function picture(sample, name) {
  const image = Object.assign(new Image(), { src: sample.image, alt: name });
  const link = Object.assign(element("a", "sample-image"), { href: sample.image, target: "_blank" });
  try {
    await image.decode();
  } catch {
    return Object.assign(link, { className: "small", textContent: "This file could not be shown. Download it" });
  }
  image.classList.toggle("enlarged", Math.max(image.naturalWidth, image.naturalHeight) < ENLARGED_BELOW);
  link.append(image);
  return link;
}

async function figure(sample, name) {
  const shown = element("figure", sample.image ? "" : "sample-text");
  shown.append(sample.image ? await picture(sample, name) : element("pre", "", sample.text));
  const caption = [sample.replica, sample.caption].filter(Boolean).join(": ");
  if (caption) shown[sample.image ? "append" : "prepend"](element("figcaption", "", caption));
  for (const part of shown.children) part.dir = "auto";
  return shown;
}

export class SampleCard {
  #steps = [];
  #chosen; // null while it follows the newest
  #revision;
  #stepsRevision;
  #drawn; // the step and revision that are shown
  #drawnSamples;
  #inView = false;
  #loading = false;
  #addressTimer;

  constructor(key, urls) {
    this.key = key;
    this.urls = urls;
    this.element = document.getElementById("sample-card").content.firstElementChild.cloneNode(true);
    const part = (selector) => this.element.querySelector(selector);
    [this.slider, this.box, this.newest] = [part("[type=range]"), part(".sample-step"), part("button")];
    [this.items, this.count] = [part(".sample-items"), part(".sample-count")];
    Object.assign(part("h2"), { textContent: key, title: key });
    this.slider.ariaLabel = `Steps of ${key}`;
    this.box.ariaLabel = `Step of ${key}`;
    this.newest.ariaLabel = `Newest step of ${key}`;
    this.#chosen = typedStep(new URL(location.href).searchParams.get(`step.${key}`));

    this.slider.addEventListener("input", () => this.#choose(this.slider.valueAsNumber));
    this.newest.addEventListener("click", () => this.#choose(this.#steps.length - 1));
    this.box.addEventListener("change", () => {
      const typed = typedStep(this.box.value);
      if (typed !== null) this.#choose(nearest(this.#steps, typed));
      this.box.value = this.#step ?? "";
    });
    this.box.addEventListener("blur", () => this.#showControls());
  }

  setInView(inView) {
    this.#inView = inView;
    this.#load();
  }

  /** `revision` changes whenever the key's samples do. */
  setRevision(revision) {
    this.#revision = revision;
    this.#load();
  }

  get #place() {
    return this.#chosen === null ? this.#steps.length - 1 : nearest(this.#steps, this.#chosen);
  }

  get #step() {
    return this.#steps[this.#place];
  }

  #choose(place) {
    this.#chosen = place >= this.#steps.length - 1 ? null : this.#steps[place];
    clearTimeout(this.#addressTimer);
    const keep = () => keepInAddress({ [`step.${this.key}`]: this.#chosen?.toString() });
    this.#addressTimer = setTimeout(keep, ADDRESS_DELAY);
    this.#showControls();
    this.#load();
  }

  #showControls() {
    const last = this.#steps.length - 1;
    Object.assign(this.slider, { max: Math.max(0, last), value: this.#place, ariaValueText: `Step ${this.#step}` });
    if (document.activeElement !== this.box) this.box.value = this.#step ?? "";
    this.newest.ariaPressed = String(this.#chosen === null);
    this.count.textContent = `${(last + 1).toLocaleString("en")} ${last ? "steps" : "step"}`;
  }

  /** One request at a time, so that a drag over thousands of steps asks only for those it rests on. */
  async #load() {
    if (this.#loading) return;
    this.#loading = true;
    while (this.#inView && this.#drawn !== `${this.#step} ${this.#revision}`) {
      await persist(() => this.#catchUp());
    }
    this.#loading = false;
  }

  async #catchUp() {
    const { key } = this;
    const revision = this.#revision;
    if (this.#stepsRevision !== revision) {
      // Read as text, since a step may be too large for a JavaScript number.
      const reply = await getText(this.urls.steps, { key });
      this.#steps = (reply.slice(reply.lastIndexOf("[")).match(/-?\d+/g) ?? []).map(BigInt);
      this.#stepsRevision = revision;
      this.#showControls();
    }
    const step = this.#step;
    if (step !== undefined) await this.#draw(step, await getJson(this.urls.at, { key, step }));
    this.#drawn = `${step} ${revision}`;
  }

  async #draw(step, { samples, count }) {
    const described = `${step} ${count} ${JSON.stringify(samples)}`;
    if (described === this.#drawnSamples) return; // which keeps scroll and selection
    const name = `${this.key} at step ${step}`;
    const named = (place) => (samples.length > 1 ? `${name}, ${place + 1} of ${count}` : name);
    const figures = await Promise.all(samples.map((sample, place) => figure(sample, named(place))));
    if (count > samples.length) figures.push(element("p", "muted small", `The first ${samples.length} of ${count}.`));
    const hadFocus = this.items.contains(document.activeElement);
    this.items.replaceChildren(...figures);
    if (hadFocus) this.items.focus({ preventScroll: true });
    this.items.ariaLabel = name;
    this.items.dataset.count = samples.length;
    this.#drawnSamples = described;
  }
}
