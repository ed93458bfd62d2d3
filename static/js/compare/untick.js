// A run that is gone has no box left to untick.

import { loadTicks, saveTicks } from "./ticks.js";

const { project } = document.getElementById("left-out").dataset;
const missing = JSON.parse(document.getElementById("missing-runs").textContent);
saveTicks(project, [...loadTicks(project)].filter((id) => !missing.includes(id)));
