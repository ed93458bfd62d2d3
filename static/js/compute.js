// The Compute page. The address holds the filters, and each refresh is patched in, so that focus,
// selection, typing and open nodes stay as they are.
(() => {
  "use strict";

  function patch(old, fresh) {
    if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if (old.matches("input")) return;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
  }

  function patchChildren(old, fresh) {
    const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
    freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.append(child)));
    for (const child of olds.slice(freshes.length)) child.remove();
  }

  document.addEventListener("htmx:configRequest", ({ target, detail }) => {
    if (target.matches("[data-live]")) detail.path = detail.path.split("?")[0] + location.search;
  });

  document.addEventListener("htmx:beforeSwap", (event) => {
    const { target, serverResponse, shouldSwap } = event.detail;
    if (!target.matches("[data-live]") || !shouldSwap || event.defaultPrevented) return;
    event.preventDefault();
    const fresh = Object.assign(document.createElement("template"), { innerHTML: serverResponse });
    const opened = [...target.querySelectorAll("details[open]")].map((node) => node.id);
    patchChildren(target, fresh.content);
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  });

  function show(address, element) {
    history.replaceState(null, "", address);
    htmx.trigger(element.closest("[data-live]"), "refresh");
  }

  function filter(event) {
    const form = event.target.closest("form[data-filter]");
    if (!form) return;
    event.preventDefault();
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    show(Object.assign(new URL(form.action), { search: query }), form);
  }

  document.addEventListener("input", filter);
  document.addEventListener("submit", filter);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-filter]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    show(link.href, link);
  });
  // A tab that opened in the background has not loaded yet.
  document.addEventListener("visibilitychange", () => {
    for (const part of document.querySelectorAll("[data-live]")) htmx.trigger(part, "refresh");
  });
})();
