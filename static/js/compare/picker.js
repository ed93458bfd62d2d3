// Choosing among metrics and parameters, of which there may be thousands: the server searches them.

import { element } from "../run/dom.js";

const SEARCH_DELAY = 150;

/** "metric:val/loss" is ["metric", "val/loss"]. */
export const kindAndName = (column) => column.split(/:(.*)/s, 2);

/** Gives `show` what `find` finds for the text in `input`, or null if that failed. The latest text wins. */
export function searchAsTyped(input, find, show) {
  let latest = 0;
  let timer;
  async function search() {
    const turn = ++latest;
    const found = await find(input.value.trim()).catch(() => null);
    if (turn === latest) show(found);
  }
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, SEARCH_DELAY);
  });
  return search;
}

/** `find(text)` resolves to columns such as "metric:loss", and `chosen()` gives those ticked now. */
export function picker(menu, { find, chosen, choose, limit }) {
  const input = menu.querySelector("[type=search]");
  const options = menu.querySelector(".picker-options");
  const status = menu.querySelector("[role=status]");
  let ticked;

  function option(column) {
    const [kind, name] = kindAndName(column);
    const box = Object.assign(element("input", ""), { type: "checkbox", value: column, checked: ticked.has(column) });
    const label = Object.assign(element("label", ""), { title: name });
    label.append(box, element("bdi", "truncate", name), " ", element("small", "", kind));
    return label;
  }

  const search = searchAsTyped(input, find, (found) => {
    if (!found) return void (status.textContent = "The server did not answer.");
    const listed = new Set([...(input.value.trim() ? [] : ticked), ...found]);
    options.replaceChildren(...[...listed].map(option));
    status.textContent = !listed.size ? "Nothing found." : found.length >= 30 ? "Search to find more." : "";
  });

  menu.addEventListener("toggle", () => {
    if (!menu.open) return;
    ticked = new Set(chosen());
    input.focus();
    search();
  });
  options.addEventListener("change", ({ target: box }) => {
    if (box.checked && ticked.size >= limit) {
      box.checked = false;
      status.textContent = `Up to ${limit} can be shown. Untick one first.`;
      return;
    }
    if (box.checked) ticked.add(box.value);
    else ticked.delete(box.value);
    choose([...ticked]);
  });
}

/** A test of whether a name holds every word of `text`. */
export function matching(text) {
  const words = text.toLowerCase().split(/\s+/);
  return (name) => words.every((word) => name.toLowerCase().includes(word));
}
