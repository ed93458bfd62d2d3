// The values under the pointer. One box serves every panel.

import { element } from "../run/dom.js";

const MOST_ROWS = 8;
const GAP = 14;

const box = element("div", "chart-readout");
const rule = element("div", "chart-rule");
const dot = element("div", "chart-dot");

export function swatch(colour, dash = "solid") {
  const mark = element("span", "chart-swatch");
  Object.assign(mark.style, { color: colour, borderTopStyle: { solid: "solid", dot: "dotted" }[dash] ?? "dashed" });
  return mark;
}

export const hideReadout = () => [box, rule, dot].forEach((part) => part.remove());

function row({ label, colour, value, aside, where }, nearest) {
  const line = element("div", "chart-reading");
  const asides = [aside, where !== nearest.where && where].filter(Boolean).join(" · ");
  line.append(swatch(colour), element("span", "truncate", label), element("strong", "", value), element("span", "muted", asides));
  return line;
}

/** `area` is the plot's rectangle, and `read` the figure's. */
export function showReadout({ clientX, clientY }, area, read) {
  const pointer = { x: (clientX - area.left) / area.width, y: (area.bottom - clientY) / area.height };
  const isInside = (share) => share >= 0 && share <= 1;
  const readings = isInside(pointer.x) && isInside(pointer.y) ? read(pointer).filter(({ x }) => isInside(x)) : [];
  if (!readings.length) return hideReadout();
  const away = ({ x, y = pointer.y }) => Math.hypot((x - pointer.x) * area.width, (y - pointer.y) * area.height);
  const shown = readings.toSorted((one, other) => away(one) - away(other)).slice(0, MOST_ROWS);
  const [nearest] = shown;
  const rows = shown.toSorted((one, other) => other.y - one.y).map((reading) => {
    const line = row(reading, nearest);
    line.classList.toggle("chart-nearest", reading === nearest && shown.length > 1);
    return line;
  });
  const more = readings.length - shown.length;
  box.replaceChildren(element("p", "muted", nearest.where), ...rows, ...(more ? [element("p", "muted", `and ${more} more`)] : []));

  const left = `${area.left + nearest.x * area.width}px`;
  Object.assign(rule.style, { left, top: `${area.top}px`, height: `${area.height}px` });
  Object.assign(dot.style, { left, top: `${area.bottom - nearest.y * area.height}px`, background: nearest.colour });
  dot.hidden = !isInside(nearest.y);
  document.body.append(rule, dot, box);
  const { offsetWidth: width, offsetHeight: height } = box;
  const fitsRight = clientX + GAP + width < document.documentElement.clientWidth;
  box.style.left = `${Math.max(4, fitsRight ? clientX + GAP : clientX - GAP - width)}px`;
  box.style.top = `${Math.max(4, Math.min(clientY + GAP, innerHeight - height - 4))}px`;
}

addEventListener("scroll", hideReadout, { passive: true });
addEventListener("keydown", ({ key }) => key === "Escape" && hideReadout());
