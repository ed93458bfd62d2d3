// Compare's Code tab. The server draws the diff.

import { watchComparison } from "./comparison.js";
import { Legend } from "./legend.js";

watchComparison(new Legend());

document.getElementById("pair")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (!["run", "tab", "old", "new"].includes(name)) formData.append(name, value);
  }
});
