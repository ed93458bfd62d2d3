// Bar and single-value panels, which show where each series stands now. They are plain text, and need no Plotly.

import { element } from "../run/dom.js";
import { valueText, whole } from "./format.js";

const lastOf = ({ curve }) => curve.series.value.at(-1);

function valueElement(tag, value, unit) {
  const shown = element(tag, typeof value === "number" ? "" : "not-finite", valueText(value, unit));
  shown.title = value;
  return shown;
}

export function barsOf(entries, { unit }) {
  const finite = entries.map(lastOf).filter((value) => typeof value === "number");
  const size = Math.max(...finite.map(Math.abs)) || 1;
  const [low, high] = [Math.min(0, ...finite) / size, Math.max(0, ...finite) / size];
  const percent = (length) => `${(100 * length) / (high - low || 1)}%`;
  const list = element("dl", "panel-bars");
  for (const entry of entries) {
    const [value, name, track, bar] = [lastOf(entry), element("dt", "truncate", entry.label), element("dd", "panel-track"), element("span", "")];
    const share = typeof value === "number" ? value / size : 0;
    name.title = entry.label;
    Object.assign(bar.style, { background: entry.colour, opacity: entry.opacity });
    Object.assign(bar.style, { marginLeft: percent(Math.min(0, share) - low), width: percent(Math.abs(share)) });
    track.ariaHidden = true;
    track.append(bar);
    list.append(name, track, valueElement("dd", value, unit));
  }
  return list;
}

export function valuesOf(entries, { unit, title }, system) {
  const list = element("dl", "panel-values");
  for (const entry of entries) {
    const { step, value } = entry.curve.series;
    const finite = value.filter((each) => typeof each === "number");
    const facts = system ? [] : [`step ${whole(step.at(-1))}`];
    if (finite.length > 1) facts.push(`min ${valueText(Math.min(...finite), unit)}`, `max ${valueText(Math.max(...finite), unit)}`);
    const item = element("div", "");
    item.append(element("dt", title || entries.length > 1 ? "truncate" : "visually-hidden", entry.label), valueElement("dd", lastOf(entry), unit), element("dd", "panel-facts", facts.join(" · ")));
    list.append(item);
  }
  return list;
}
