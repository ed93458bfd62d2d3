// Line numbers beside the text, and a question before unsaved text is left behind.
(() => {
  "use strict";

  const form = document.getElementById("job-editor");
  const text = form.querySelector("textarea");
  const numbers = text.previousElementSibling;
  const follow = () => (numbers.scrollTop = text.scrollTop);
  let isUnsaved = "unsaved" in form.dataset;

  function number() {
    numbers.textContent = text.value.split("\n").map((_, index) => index + 1).join("\n");
    follow();
  }

  number();
  text.addEventListener("input", number);
  text.addEventListener("scroll", follow);
  form.addEventListener("input", () => (isUnsaved = true));
  form.addEventListener("submit", () => (isUnsaved = false));
  addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
})();
