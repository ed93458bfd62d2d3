// Numbers, durations and times as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

export const whole = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function rounded(value, digits) {
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return whole(value);
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e6) return value.toExponential(digits - 1).replace(/\.?0+e/, "e");
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

/** What to divide values of about `size` by, and what to write after them. */
export function scaleOf(unit, size) {
  if (unit === "bytes" || unit === "bytes/s") {
    const power = Math.min(Math.floor(Math.log2(Math.max(1, Math.abs(size))) / 10), BYTE_UNITS.length - 1);
    return { divisor: 1024 ** power, suffix: ` ${BYTE_UNITS[power]}${unit.slice("bytes".length)}` };
  }
  return { divisor: 1, suffix: unit === "percent" ? "%" : unit ? ` ${unit}` : "" };
}

/** A value that is not finite comes as its name. */
export function valueText(value, unit, digits = 4) {
  if (typeof value === "string") return value;
  const { divisor, suffix } = scaleOf(unit, value);
  return rounded(value / divisor, unit ? 3 : digits) + suffix;
}

export function durationText(seconds) {
  const milliseconds = Math.round(Math.abs(seconds) * 1000);
  const parts = {
    d: Math.floor(milliseconds / 86_400_000),
    h: Math.floor(milliseconds / 3_600_000) % 24,
    m: Math.floor(milliseconds / 60_000) % 60,
    s: (milliseconds % 60_000) / 1000,
  };
  const words = Object.entries(parts).flatMap(([unit, count]) => (count ? [count + unit] : []));
  return (seconds < 0 ? "−" : "") + (words.join(" ") || "0s");
}

/** Local time, as finely as ticks that are `seconds` apart need. */
export function clockText(milliseconds, seconds, withDay = false) {
  const day = (withDay || seconds >= 3 * 3600) && { month: "short", day: "numeric" };
  const time = seconds < 86_400 && { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const finer = seconds < 60 && { second: "2-digit", ...(seconds < 1 && { fractionalSecondDigits: 3 }) };
  return new Date(milliseconds).toLocaleString("en", { ...day, ...time, ...finer });
}
