// What the API says of the runs that are shown, kept fresh while any of them is live.

import { getJson, poll } from "../run/polling.js";

const { url, keysUrl } = document.getElementById("comparison").dataset;
const idsOf = (runs) => runs.map(({ id }) => id);

export const getKeys = async (runs) => (await getJson(keysUrl, { run: idsOf(runs) })).results;

/** Calls `show` with each reply. Returns a function that asks anew, for when `query()` has changed. */
export function watchComparison(legend, show = () => {}, query = () => ({})) {
  let latest = 0;
  function askAnew() {
    const turn = ++latest;
    poll(async () => {
      if (turn !== latest || !legend.shown.length) return true;
      const comparison = await getJson(url, { run: idsOf(legend.shown), ...query() });
      if (turn !== latest) return true;
      legend.describe(comparison);
      await show(comparison);
      return comparison.runs.every((run) => run.has_ended);
    });
  }
  legend.addEventListener("change", askAnew);
  askAnew();
  return askAnew;
}
