// Panels in titled groups. Only so many exist as the reader has scrolled to, so thousands open as fast as ten.
//
// A section is { id, title, items }, and an item { id, spec }. Items keep their panels from one `show` to the next.

import { element } from "../run/dom.js";
import { whole } from "./format.js";

const OF_A_SECTION = 12; // at first, so that a large section does not bury the next
const AT_A_TIME = 48;

// What says most about learning comes first: training before evaluation, and losses before the rest.
const collator = new Intl.Collator("en", { numeric: true });
function sorted(names, patterns) {
  const ranked = names.map((name) => [[...patterns, /^/].findIndex((pattern) => pattern.test(name)), name]);
  return ranked.sort((one, other) => one[0] - other[0] || collator.compare(one[1], other[1])).map(([, name]) => name);
}

/** A line panel for each key, in a section for each prefix. */
export function automaticSections(keys) {
  const byPrefix = Map.groupBy(keys, (key) => key.slice(0, Math.max(0, key.indexOf("/"))));
  return sorted([...byPrefix.keys()], [/^train/i, /^loss/i, /^$/, /^(val|eval|test)/i]).map((prefix) => ({
    id: `prefix ${prefix}`,
    title: prefix || "Metrics",
    items: sorted(byPrefix.get(prefix), [/loss/i, /acc/i]).map((key) => ({ id: `key ${key}`, key, spec: { keys: [key] } })),
  }));
}

/** The panels whose title or keys have every word of `text`. */
export function filtered(sections, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = ({ spec }) => {
    const names = [spec.title, ...spec.keys].join("\n").toLowerCase();
    return words.every((word) => names.includes(word));
  };
  return sections.map((section) => ({ ...section, items: section.items.filter(matches) })).filter(({ items }) => items.length);
}

/** Leaves in place the children that are in order, since moving one would drop its focus. */
function arrange(parent, children) {
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

export class Sections {
  #sections = [];
  #groups = new Map(); // by section id
  #panels = new Map(); // by item id
  #limits = new Map(); // by section id; 0 while it is folded
  #budget = AT_A_TIME;
  #end = element("div", "panel-groups-end");
  #ends = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.#extend(), { rootMargin: "600px" });

  /** `actions(id)` gives more items for the menu of an item's panel. */
  constructor(container, board, actions = () => []) {
    Object.assign(this, { container, board, actions });
    container.classList.add("panel-groups");
    container.after(this.#end);
  }

  show(sections) {
    this.#sections = sections;
    this.#render();
  }

  /** The item's panel, made now if it lay beyond those shown. */
  reveal(id) {
    let before = 0;
    for (const section of this.#sections) {
      const position = section.items.findIndex((item) => item.id === id);
      if (position >= this.#limitOf(section)) this.#limits.set(section.id, Math.max(position + 1, OF_A_SECTION));
      before += Math.max(1, Math.min(section.items.length, this.#limitOf(section)));
      if (position < 0) continue;
      this.#budget = Math.max(this.#budget, before);
      this.#render();
      return this.#panels.get(id);
    }
  }

  #limitOf({ id }) {
    return this.#limits.get(id) ?? (this.#sections.length === 1 ? Infinity : OF_A_SECTION);
  }

  #extend() {
    this.#budget += AT_A_TIME;
    this.#render();
  }

  #render() {
    const shown = [];
    let [left, isAll] = [this.#budget, true];
    for (const section of this.#sections) {
      const wanted = Math.min(section.items.length, this.#limitOf(section));
      isAll &&= left >= Math.max(1, wanted);
      if (left <= 0) break;
      shown.push([section, section.items.slice(0, Math.min(wanted, left)), section.items.length - wanted]);
      left -= Math.max(1, wanted);
    }
    keepOnly(this.#panels, shown.flatMap(([, items]) => items));
    keepOnly(this.#groups, shown.map(([section]) => section));
    arrange(this.container, shown.map((each) => this.#filled(...each)));
    this.#ends.unobserve(this.#end); // observing anew tells whether the end is still in view
    if (!isAll) this.#ends.observe(this.#end);
  }

  #filled(section, items, more) {
    if (!this.#groups.has(section.id)) this.#groups.set(section.id, this.#newGroup(section.id));
    const group = this.#groups.get(section.id);
    const [heading, grid, moreButton] = group.children;
    const isOpen = this.#limitOf(section) > 0;
    heading.firstElementChild.ariaExpanded = isOpen;
    heading.querySelector(".truncate").textContent = section.title;
    heading.querySelector(".count").textContent = whole(section.items.length);
    Object.assign(moreButton, { hidden: !isOpen || !more, textContent: `Show more (${whole(more)} left)` });
    group.style.setProperty("--panels", isOpen ? items.length : 100); // a folded one takes a row
    arrange(grid, items.map((item) => this.#panelOf(item).element));
    return group;
  }

  #panelOf({ id, spec }) {
    if (!this.#panels.has(id)) this.#panels.set(id, this.board.panel(spec, () => this.actions(id)));
    const panel = this.#panels.get(id);
    panel.element.dataset.item = id;
    panel.setSpec(spec);
    return panel;
  }

  #newGroup(id) {
    const group = document.getElementById("panel-group").content.firstElementChild.cloneNode(true);
    const [heading, grid, moreButton] = group.children;
    heading.firstElementChild.addEventListener("click", () => {
      if (this.#limitOf({ id })) this.#limits.set(id, 0);
      else this.#limits.delete(id);
      this.#render();
    });
    moreButton.addEventListener("click", () => {
      const had = grid.children.length;
      this.#limits.set(id, this.#limitOf({ id }) + AT_A_TIME);
      this.#extend();
      grid.children[had]?.querySelector(".panel-plot").focus();
    });
    return group;
  }
}

function keepOnly(parts, wanted) {
  const ids = new Set(wanted.map(({ id }) => id));
  for (const [id, part] of parts) {
    if (ids.has(id)) continue;
    part.remove();
    parts.delete(id);
  }
}
