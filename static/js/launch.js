// The launch form works without this. htmx fetches the server's checks; this fits them into the page.
(() => {
  "use strict";

  // A screen reader would read the verdict again each time that it was replaced, and a select would close.
  document.addEventListener("htmx:oobBeforeSwap", (event) => {
    const { target, fragment } = event.detail;
    if (target.textContent.trim() === fragment.textContent.trim()) event.preventDefault();
  });

  function markInvalidFields() {
    for (const input of document.querySelectorAll("#launch [aria-describedby]")) {
      input.ariaInvalid = document.getElementById(`${input.id}-error`).hasChildNodes() ? "true" : null;
    }
  }

  // The editor grows with its text, so the numbers beside it never have to scroll.
  function numberLines() {
    const editor = document.querySelector(".editor textarea");
    if (!editor) return;
    const lines = editor.value.split("\n");
    editor.rows = lines.length + 1;
    editor.previousElementSibling.textContent = lines.map((_, index) => index + 1).join("\n");
  }

  document.addEventListener("input", numberLines);
  document.addEventListener("htmx:afterSettle", () => {
    markInvalidFields();
    numberLines();
  });

  // An offer's button is gone once it is applied, and launching is the next step.
  let applying = false;
  document.addEventListener("htmx:beforeSwap", ({ detail }) => (applying = detail.requestConfig.elt.id === "apply-offer"));
  document.addEventListener("htmx:afterSwap", () => applying && document.getElementById("launch-button").focus());

  addEventListener("pageshow", (event) => {
    numberLines();
    // After Back, the browser has put back what was typed, which the verdict does not know of.
    const wentBack = event.persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
    if (wentBack) setTimeout(() => htmx.trigger("#check", "check"));
  });
})();
