// Colours of curves. Each has a contrast of 3:1 with the surfaces of both themes.

const FIRST = "#6366f1 #e8590c #0d9488 #db2777 #65900d #0b86d0 #a855f7 #b7791f #e03e3e #7b8494".split(" ");
const GOLDEN_ANGLE = 137.508;
const LUMINANCE_SHARES = [0.2126, 0.7152, 0.0722];

export function colourAt(index) {
  if (index < FIRST.length) return FIRST[index];
  const wave = (offset) => 1.25 + Math.cos(((index * GOLDEN_ANGLE - offset) * Math.PI) / 180);
  const linear = [0, 120, 240].map((offset) => wave(offset) ** 2);
  const luminance = linear.reduce((sum, channel, at) => sum + channel * LUMINANCE_SHARES[at], 0);
  const wanted = index % 2 ? 0.18 : 0.26;
  const byte = (channel) => Math.round(255 * Math.min(1, (channel * wanted) / luminance) ** (1 / 2.2));
  return `#${linear.map((channel) => byte(channel).toString(16).padStart(2, "0")).join("")}`;
}
