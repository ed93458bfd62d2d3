// Asking for series. What panels ask for at the same moment goes out in as few requests as the API allows.

import { getJson } from "../run/polling.js";

const MAX_KEYS = 50;
const MAX_SERIES = 200; // so that the first panels of many runs are drawn before the last have come
const MAX_KEY_CHARACTERS = 3000; // of an address; proxies refuse long ones

export const addresses = document.querySelector("meta[name=charts]").dataset;
export const addressOfRun = (name, runId) => addresses[name].replace("RUN", encodeURIComponent(runId));

let waiting = [];

/** The series as the API gives it, or null if the run has no such key. */
export function getSeries(run, key, options) {
  if (!waiting.length) setTimeout(sendWaiting);
  return new Promise((resolve, reject) => waiting.push({ run, key, options, resolve, reject }));
}

export const getHistogram = (run, key, options) => getJson(addressOfRun("histogram", run), { key, ...options });

function sendWaiting() {
  const asked = waiting;
  waiting = [];
  for (const alike of Map.groupBy(asked, ({ options }) => JSON.stringify(options)).values()) {
    // The API answers for every key of every run, so keys go together only if the same runs are wanted.
    const byKey = [...Map.groupBy(alike, ({ key }) => key).values()];
    for (const keys of Map.groupBy(byKey, (asks) => distinct(asks, "run").join()).values()) inBatches(keys).forEach(send);
  }
}

const distinct = (asks, name) => [...new Set(asks.map((ask) => ask[name]))];

function inBatches(asksByKey) {
  const most = Math.min(MAX_KEYS, MAX_SERIES / distinct(asksByKey[0], "run").length);
  const batches = [];
  let [keys, characters] = [Infinity, 0];
  for (const asks of asksByKey) {
    const length = encodeURIComponent(asks[0].key).length;
    if (keys + 1 > most || characters + length > MAX_KEY_CHARACTERS) {
      batches.push([]);
      [keys, characters] = [0, 0];
    }
    batches.at(-1).push(...asks);
    [keys, characters] = [keys + 1, characters + length];
  }
  return batches;
}

async function send(asks) {
  try {
    const query = { run: distinct(asks, "run"), key: distinct(asks, "key"), ...asks[0].options };
    const { results } = await getJson(addresses.series, query);
    const found = new Map(results.map((series) => [`${series.run} ${series.key}`, series]));
    for (const { run, key, resolve } of asks) resolve(found.get(`${run} ${key}`) ?? null);
  } catch (error) {
    for (const { reject } of asks) reject(error);
  }
}
