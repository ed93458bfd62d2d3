// Where an axis of the parallel coordinates puts each run's value: from 0 at its foot to 1 at its head.

import { valueText } from "../charts/format.js";

export const APART = -0.12; // below the axis, for values that have no place on it
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const LOG_FROM_RATIO = 50;
const FEW_VALUES = 8;
const MOST_LABELS = 16;
const LABEL_ROOM = 0.045;

const collator = new Intl.Collator("en", { numeric: true });
const asNumber = (value) => (NUMBER.test(value ?? "") && Number.isFinite(Number(value)) ? Number(value) : null);

/** { places, ticks: [{ place, text }], isLog }. A value is text, a number, or null where a run lacks it. */
export function scaleOf(values, isMetric) {
  const numbers = values.map(asNumber);
  const isText = !isMetric && values.some((value, at) => value !== null && (numbers[at] === null || /\d{16}/.test(value.split(".")[0])));
  const scale = isText ? ofTexts(values) : ofNumbers(numbers, isMetric);
  const apart = new Set(values.filter((_, at) => scale.places[at] === APART).map((value) => value ?? "none"));
  if (apart.size) scale.ticks.push({ place: APART, text: apart.size > 1 ? "no value" : [...apart][0] });
  return scale;
}

function ofTexts(values) {
  const texts = [...new Set(values.filter((value) => value !== null))].sort(collator.compare);
  const placeOf = (text) => (texts.length > 1 ? 1 - texts.indexOf(text) / (texts.length - 1) : 0.5);
  const every = Math.ceil(texts.length / MOST_LABELS);
  return {
    places: values.map((value) => (value === null ? APART : placeOf(value))),
    ticks: texts.filter((_, at) => at % every === 0).map((text) => ({ place: placeOf(text), text })),
  };
}

function ofNumbers(numbers, isMetric) {
  const distinct = [...new Set(numbers.filter((number) => number !== null))].sort((one, other) => one - other);
  const [low, high] = [distinct[0], distinct.at(-1)];
  const isLog = low > 0 && high / low >= LOG_FROM_RATIO && !isEvenlySpread(distinct);
  // Halved, so that the span of the largest numbers is finite.
  const [to, from] = isLog ? [Math.log10, (power) => 10 ** power] : [(number) => number / 2, (half) => half * 2];
  const placeOf = (number) => (to(high) > to(low) ? (to(number) - to(low)) / (to(high) - to(low)) : 0.5);
  const isListed = distinct.length < 2 || (!isMetric && distinct.length <= FEW_VALUES);
  const between = () => roundSteps(to(low), to(high), isLog).map(from);
  const ticks = [];
  for (const number of isListed ? distinct : [low, high, ...between()]) {
    const place = placeOf(number);
    if (ticks.every((tick) => Math.abs(tick.place - place) >= LABEL_ROOM)) ticks.push({ place, text: valueText(number) });
  }
  return { places: numbers.map((number) => (number === null ? APART : placeOf(number))), ticks, isLog };
}

/** Such as 1 to 100, which a logarithmic axis would crowd at its head. */
function isEvenlySpread(sorted) {
  const [low, high] = [sorted[0], sorted.at(-1)];
  return sorted[Math.floor((sorted.length - 1) / 2)] - low > (high - low) / 4;
}

function roundSteps(low, high, areWhole) {
  const rough = (high - low) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = areWhole ? Math.ceil(rough) : [1, 2.5, 5, 10].find((times) => times * power >= rough) * power;
  const first = Math.ceil(low / step);
  return Array.from({ length: 7 }, (_, index) => (first + index) * step).filter((value) => value <= high);
}
