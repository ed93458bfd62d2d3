// A layout as sections of panels, and the changes that can be made to one. Nothing here touches the page.
//
// A change is a function from a layout to what it alters, so that it can be made again on a colleague's newer layout.

const TOP = "top";

/** A panel on top goes by its content, which stays the same when others move. */
export function topItems({ panels }) {
  const seen = new Map();
  return panels.map((spec) => {
    const content = JSON.stringify(spec);
    seen.set(content, (seen.get(content) ?? 0) + 1);
    return { id: `${TOP} ${seen.get(content)} ${content}`, spec };
  });
}

export const isOnTop = ({ key }) => key === undefined;

/** `automatic` is what automaticSections gave. A key with a line panel to itself on top needs no second one. */
export function arranged(automatic, layout) {
  const isPlain = ({ kind, keys, x, x_key }) => !kind && keys.length === 1 && !x && !x_key;
  const absent = new Set([...layout.removed, ...layout.panels.filter(isPlain).map(({ keys }) => keys[0])]);
  const edited = new Map(Object.entries(layout.edited));
  const places = new Map(layout.order.map((key, place) => [key, place]));
  const placeOf = ({ key }) => places.get(key) ?? places.size;
  const sections = automatic.map((section) => ({
    ...section,
    items: section.items
      .filter(({ key }) => !absent.has(key))
      .map((item) => (edited.has(item.key) ? { ...item, spec: edited.get(item.key) } : item))
      .sort((one, other) => placeOf(one) - placeOf(other)),
  }));
  return [{ id: TOP, title: "Pinned", items: topItems(layout) }, ...sections];
}

export const placeOnTop = (layout, { id }) => topItems(layout).findIndex((item) => item.id === id);

export const adding = (spec, place = Infinity) => ({ panels }) => ({ panels: panels.toSpliced(place, 0, spec) });

export const restoring = (keys) => ({ removed }) => ({ removed: removed.filter((key) => !keys.includes(key)) });

export const editing = (item, spec) => (layout) => {
  if (!isOnTop(item)) return { edited: { ...layout.edited, [item.key]: spec } };
  const place = placeOnTop(layout, item);
  return place < 0 ? adding(spec)(layout) : { panels: layout.panels.with(place, spec) };
};

export const removing = (item) => (layout) => {
  if (!isOnTop(item)) return { removed: [...layout.removed, item.key] };
  const place = placeOnTop(layout, item);
  return { panels: layout.panels.filter((_, each) => each !== place) };
};

/** Puts `item` where `target` is. `items` are those of their section, in its present order. */
export function moved(layout, items, item, target) {
  const [from, to] = [item, target].map(({ id }) => items.findIndex((each) => each.id === id));
  const reordered = items.toSpliced(from, 1).toSpliced(to, 0, items[from]);
  if (isOnTop(item)) return { panels: reordered.map(({ spec }) => spec) };
  // Only as many keys are listed as have left their automatic order.
  const listed = new Set(layout.order);
  const last = Math.max(from, to, reordered.findLastIndex(({ key }) => listed.has(key)));
  const keys = new Set(reordered.slice(0, last + 1).map(({ key }) => key));
  return { order: [...layout.order.filter((key) => !keys.has(key)), ...keys] };
}
