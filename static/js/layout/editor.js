// The dialog in which a panel is made or edited, beside a live preview.

import { whole } from "../charts/format.js";
import { element } from "../run/dom.js";
import { NotSaved } from "./store.js";

const MAX_KEYS = 20;
const MOST_CHOICES = 100;
const SETTINGS = ["x", "x_key", "log_x", "log_y", "y_min", "y_max", "smoothing", "bins"];

function matching(keys, text) {
  const words = text.toLowerCase().split(/\s+/);
  return keys.filter((key) => words.every((word) => key.toLowerCase().includes(word)));
}

function valueOf(field) {
  if (field.type === "checkbox") return field.checked || undefined;
  if (field.value === "") return undefined;
  return field.type === "number" ? field.valueAsNumber : field.value;
}

export class Editor {
  #dialog = document.getElementById("panel-editor");
  #form = this.#dialog.querySelector("form");
  #fields = this.#form.elements;
  #choices = this.#form.querySelector(".key-choices");
  #board;
  #known = [];
  #chosen = new Set();
  #preview = null;
  #save;

  constructor(board) {
    this.#board = board;
    const { keys, x_key, cancel } = this.#fields;
    keys.addEventListener("input", () => this.#listKeys());
    keys.addEventListener("keydown", (event) => this.#onKeyInSearch(event));
    this.#choices.addEventListener("keydown", (event) => this.#onKeyInChoices(event));
    x_key.addEventListener("input", () => this.#listAxes());
    cancel.addEventListener("click", () => this.#dialog.close());
    this.#form.addEventListener("input", () => this.#refresh());
    this.#form.addEventListener("submit", (event) => this.#submit(event));
    this.#dialog.addEventListener("close", () => this.#dialog.open || this.#showPreview(null));
  }

  /** `save(spec)` may throw NotSaved, which keeps the dialog open. It gives what to do once that has closed. */
  open({ heading, spec, keys, save }) {
    [this.#known, this.#chosen, this.#save] = [keys, new Set(spec.keys), save];
    this.#form.reset();
    this.#form.querySelector("h2").textContent = heading;
    for (const [name, value] of Object.entries({ ...spec, keys: "", ...(spec.x_key && { x: "metric" }) })) {
      this.#fields[name][value === true ? "checked" : "value"] = value;
    }
    this.#listKeys();
    this.#listAxes();
    this.#showProblems([]);
    this.#dialog.showModal();
    this.#refresh();
  }

  #spec() {
    const { kind, title } = this.#fields;
    const inUse = SETTINGS.map((name) => this.#fields[name]).filter((field) => !field.disabled && field.validity.valid);
    const spec = {
      title: title.value.trim() || undefined,
      kind: kind.value,
      keys: [...this.#chosen],
      ...Object.fromEntries(inUse.map((field) => [field.name, valueOf(field)])),
      ...(this.#fields.x.value === "metric" && { x: undefined }),
    };
    return Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== undefined));
  }

  #refresh() {
    const { kind, x, title } = this.#fields;
    const isOff = { x_key: x.value !== "metric", log_x: x.value === "clock" };
    for (const name of SETTINGS) {
      const holder = this.#fields[name].closest("[data-kinds]");
      holder.hidden = this.#fields[name].disabled = !holder.dataset.kinds.split(" ").includes(kind.value) || Boolean(isOff[name]);
    }
    const isFull = this.#chosen.size >= MAX_KEYS;
    for (const box of this.#choices.querySelectorAll("input")) box.disabled = isFull && !box.checked;
    const unlisted = Number(this.#choices.dataset.unlisted);
    this.#form.querySelector(".key-count").textContent = [
      `${this.#chosen.size} chosen${isFull ? ", the most that a panel holds" : ""}.`,
      unlisted ? ` Type to find ${whole(unlisted)} more.` : "",
    ].join("");
    title.placeholder = [...this.#chosen].join(", ");
    this.#showPreview(this.#chosen.size ? this.#spec() : null);
  }

  #showPreview(spec) {
    if (!spec) {
      this.#preview?.remove();
      this.#preview = null;
    } else if (this.#preview) this.#preview.setSpec(spec);
    else {
      this.#preview = this.#board.panel(spec);
      this.#form.querySelector(".panel-preview").append(this.#preview.element);
    }
  }

  /** The chosen keys stay listed. One that nothing matches is offered too: the run may yet log it. */
  #listKeys() {
    const typed = this.#fields.keys.value.trim();
    const found = matching(this.#known, typed);
    const others = found.filter((key) => !this.#chosen.has(key));
    const unknown = typed && !found.length && !this.#chosen.has(typed) ? [typed] : [];
    const known = new Set(this.#known);
    const choice = (key) => {
      const box = Object.assign(element("input", ""), { type: "checkbox", checked: this.#chosen.has(key), tabIndex: -1 });
      box.addEventListener("input", () => this.#chosen[box.checked ? "add" : "delete"](key));
      const label = Object.assign(element("label", ""), { title: key });
      label.append(box, element("span", "truncate", key), known.has(key) ? "" : element("span", "muted nowrap", "not logged yet"));
      return label;
    };
    this.#choices.replaceChildren(...[...this.#chosen, ...others.slice(0, MOST_CHOICES), ...unknown].map(choice));
    this.#choices.dataset.unlisted = Math.max(0, others.length - MOST_CHOICES);
    this.#choices.querySelector("input")?.removeAttribute("tabindex"); // one stop for Tab; arrows do the rest
  }

  #listAxes() {
    const { value, list } = this.#fields.x_key;
    list.replaceChildren(...matching(this.#known, value).slice(0, MOST_CHOICES).map((key) => new Option(key, key)));
  }

  #onKeyInSearch(event) {
    const search = event.target;
    if (event.key === "ArrowDown") this.#choices.querySelector("input")?.focus();
    if (event.key !== "Enter" || !search.value.trim() || event.isComposing) return;
    event.preventDefault();
    const free = [...this.#choices.querySelectorAll("input:not(:checked)")];
    (free.find((box) => box.parentElement.title === search.value.trim()) ?? free[0])?.click();
    search.value = "";
    this.#listKeys();
    this.#refresh();
  }

  #onKeyInChoices(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const stops = [this.#fields.keys, ...this.#choices.querySelectorAll("input:enabled")];
    stops[stops.indexOf(event.target) + by]?.focus();
  }

  async #submit(event) {
    event.preventDefault();
    const { save } = this.#fields;
    if (save.ariaDisabled) return;
    if (!this.#chosen.size) return this.#showProblems([{ field: "keys", message: "Tick at least one key." }]);
    save.ariaDisabled = true;
    try {
      const afterwards = await this.#save(this.#spec());
      this.#dialog.close();
      afterwards();
    } catch (error) {
      if (!(error instanceof NotSaved)) throw error;
      this.#showProblems(error.problems);
    } finally {
      save.ariaDisabled = null;
    }
  }

  #showProblems(problems) {
    for (const old of this.#form.querySelectorAll(".field-error")) old.remove();
    for (const field of this.#fields) field.ariaInvalid = null;
    for (const { field: path, message, cure } of problems) {
      const name = path?.replace(/\.\d+$/, "").split(".").at(-1);
      const field = ["keys", "title", ...SETTINGS].includes(name) ? this.#fields[name] : null;
      const text = Object.assign(element("p", "field-error", cure ? `${message} ${cure}` : message), { role: "alert" });
      if (!field) this.#form.querySelector(".actions").before(text);
      else {
        field.closest(".field").append(text);
        field.ariaInvalid = true;
      }
    }
    this.#form.querySelector("[aria-invalid]")?.focus();
  }
}
