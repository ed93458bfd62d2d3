// What a member can do to the layout: add, edit, move, pin and remove panels, and reset it all.

import { counted } from "../charts/format.js";
import { titleOf } from "../charts/panel.js";
import { adding, editing, isOnTop, moved, placeOnTop, removing, restoring, topItems } from "./arrangement.js";
import { Editor } from "./editor.js";
import { NotSaved } from "./store.js";

const byId = (id) => document.getElementById(id);
const sectionOf = (sections, id) => sections.find(({ items }) => items.some((item) => item.id === id))?.items ?? [];

export class Arranging {
  #notice = byId("layout-notice");
  #undo = null;
  #dragged = null;

  /** `tab` has the `board`, `store`, `sections` and `keys`, `all` sections and those `shown`, and `clearFilter()`. */
  constructor(tab) {
    this.tab = tab;
    this.editor = new Editor(tab.board);
    byId("add-panel").addEventListener("click", () => this.#add({ keys: [] }));
    byId("restore-panels").addEventListener("click", () => this.#fromMenu(() => tab.store.change(() => ({ removed: [] }))));
    byId("reset-layout").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#fromMenu(() => tab.store.reset());
    });
    const [undo, dismiss] = this.#notice.querySelectorAll("button");
    undo.addEventListener("click", () => this.#attempt(this.#undo));
    dismiss.addEventListener("click", () => this.#tell(""));
    this.#listenForMoves(tab.sections.container);
  }

  showState() {
    const { removed, is_saved } = this.tab.store.layout;
    byId("layout-menu").hidden = !is_saved;
    Object.assign(byId("restore-panels"), { hidden: !removed.length, textContent: `Restore ${counted(removed.length, "removed panel")}` });
  }

  actionsFor(id) {
    const items = sectionOf(this.tab.shown, id);
    const place = items.findIndex((item) => item.id === id);
    const item = items[place];
    return [
      { label: "Edit", act: () => this.#edit(item) },
      isOnTop(item) ? { label: "Duplicate", act: () => this.#add(item.spec) } : { label: "Pin to top", act: () => this.#pin(item) },
      place > 0 && { label: "Move earlier", shortcut: "Shift+←", act: () => this.#move(id, -1) },
      place < items.length - 1 && { label: "Move later", shortcut: "Shift+→", act: () => this.#move(id, 1) },
      { label: "Remove", act: () => this.#remove(item, items[place + 1] ?? items[place - 1]) },
    ].filter(Boolean);
  }

  #add(spec) {
    const save = async (made) => {
      await this.tab.store.change(adding(made));
      return () => this.#focus(topItems(this.tab.store.layout).at(-1));
    };
    this.editor.open({ heading: "Add Panel", spec, keys: this.tab.keys, save });
  }

  #edit(item) {
    const { store, keys } = this.tab;
    const save = async (made) => {
      let place;
      await store.change((layout) => {
        place = placeOnTop(layout, item);
        return editing(item, made)(layout);
      });
      return () => this.#focus(isOnTop(item) ? topItems(store.layout).at(place) : item);
    };
    this.editor.open({ heading: "Edit Panel", spec: item.spec, keys, save });
  }

  #pin(item) {
    this.#attempt(async () => {
      await this.tab.store.change(adding(item.spec));
      this.#focus(topItems(this.tab.store.layout).at(-1));
    });
  }

  #remove(item, neighbour) {
    const { store } = this.tab;
    const place = placeOnTop(store.layout, item);
    this.#attempt(async () => {
      await store.change(removing(item));
      this.#tell(`Removed ${titleOf(item.spec)}.`, async () => {
        await store.change(isOnTop(item) ? adding(item.spec, place) : restoring([item.key]));
        this.#focus(item);
      });
      if (neighbour) this.#focus(neighbour);
      else this.#notice.querySelector("button").focus();
    });
  }

  /** `to` is the id of the panel whose place it takes, or by how many of those shown it moves. */
  #move(id, to) {
    const { tab } = this;
    this.#attempt(async () => {
      await tab.store.change((layout) => {
        const shown = sectionOf(tab.shown, id);
        const place = shown.findIndex((item) => item.id === id);
        const target = typeof to === "number" ? shown[place + to] : shown.find((item) => item.id === to);
        return target ? moved(layout, sectionOf(tab.all, id), shown[place], target) : {};
      });
      const items = sectionOf(tab.shown, id);
      this.#focus({ id });
      byId("announcer").textContent = `Place ${items.findIndex((item) => item.id === id) + 1} of ${items.length}`;
    });
  }

  #listenForMoves(container) {
    const panelAt = ({ target }) => target.closest?.(".panel");
    container.addEventListener("keydown", (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!by || !event.shiftKey || event.altKey || event.ctrlKey || event.metaKey || !panelAt(event)) return;
      event.preventDefault();
      this.#move(panelAt(event).dataset.item, by);
    });

    const mayDrop = (event) => this.#dragged && panelAt(event) !== this.#dragged && panelAt(event)?.parentNode === this.#dragged.parentNode;
    const mark = (panel) => {
      container.querySelector(".panel-target")?.classList.remove("panel-target");
      panel?.classList.add("panel-target");
    };
    container.addEventListener("pointerover", ({ target }) => target.matches(".panel-title") && (target.draggable = true));
    container.addEventListener("dragstart", (event) => {
      if (!event.target.matches?.(".panel-title")) return;
      this.#dragged = panelAt(event);
      event.dataTransfer.effectAllowed = "move";
      event.dataTransfer.setData("text/plain", event.target.textContent);
      const { left, top } = this.#dragged.getBoundingClientRect();
      event.dataTransfer.setDragImage(this.#dragged, event.clientX - left, event.clientY - top);
    });
    container.addEventListener("dragover", (event) => {
      mark(mayDrop(event) ? panelAt(event) : null);
      if (mayDrop(event)) event.preventDefault();
    });
    container.addEventListener("drop", (event) => {
      event.preventDefault();
      if (mayDrop(event)) this.#move(this.#dragged.dataset.item, panelAt(event).dataset.item);
    });
    container.addEventListener("dragend", () => {
      this.#dragged = null;
      mark(null);
    });
  }

  #fromMenu(act) {
    byId("layout-menu").open = false;
    byId("add-panel").focus();
    this.#attempt(act);
  }

  #focus({ id }) {
    const { tab } = this;
    if (!sectionOf(tab.shown, id).length && sectionOf(tab.all, id).length) tab.clearFilter();
    const panel = tab.sections.reveal(id)?.element;
    panel?.querySelector(".panel-plot").focus({ preventScroll: true });
    panel?.scrollIntoView({ block: "nearest" });
  }

  async #attempt(act) {
    this.#tell("");
    try {
      await act();
    } catch (error) {
      if (!(error instanceof NotSaved)) throw error;
      this.#tell(`The layout was not saved. ${error.message}`);
    }
  }

  #tell(text, undo = null) {
    this.#undo = undo;
    this.#notice.hidden = !text;
    this.#notice.classList.toggle("notice-error", !undo);
    this.#notice.querySelector("p").textContent = byId("announcer").textContent = text;
    this.#notice.querySelector("button").hidden = !undo;
  }
}
