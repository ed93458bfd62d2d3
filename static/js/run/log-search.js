// The matches of a search. The server searches a piece at a time, and this follows its cursor.

import { withoutColours } from "./ansi.js";
import { element } from "./dom.js";
import { mark, patternFor } from "./log-marks.js";
import { getJson, poll } from "./polling.js";

const AT_A_TIME = 200;
const LEAD = 24; // characters shown before a match that lies far into its line
const COUNT = new Intl.NumberFormat("en");

export class LogSearch {
  #search = null; // a reply for any other is dropped

  /** `open` is called with a line's number, and `close` when the user is done. */
  constructor(root, url, { open, close }) {
    Object.assign(this, { root, url, open });
    [this.status, this.progress, this.list] = ["p", "progress", "ol"].map((tag) => root.querySelector(tag));
    this.buttons = Object.fromEntries([...root.querySelectorAll("button")].map((each) => [each.name, each]));

    this.buttons.close.addEventListener("click", close);
    this.buttons.previous.addEventListener("click", () => this.step(-1));
    this.buttons.next.addEventListener("click", () => this.step(1));
    this.buttons.more.addEventListener("click", () => {
      this.buttons.next.focus(); // this one is about to go
      this.#find(this.#search);
    });
    this.list.addEventListener("click", (event) => {
      const link = event.target.closest("a");
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#choose(link);
    });
    this.list.addEventListener("keydown", async (event) => {
      const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!by) return;
      event.preventDefault();
      await this.step(by);
      this.#chosen?.focus();
    });
  }

  /** `query` has the API's parameters. Null ends the search. */
  start(query, { openFirst = false } = {}) {
    this.list.replaceChildren();
    this.root.hidden = !query;
    const pattern = patternFor(query?.q, query?.match_case);
    this.#search = query && { query, pattern, openFirst, cursor: 0, part: 0, more: true, busy: false };
    if (query) this.#find(this.#search);
  }

  /** Opens the next match or the one before, and goes round at the ends. */
  async step(by) {
    const search = this.#search;
    const index = this.#links.indexOf(this.#chosen) + by;
    if (search.busy && index >= this.#links.length) return void (search.openFirst = true);
    if (index === this.#links.length) await this.#find(search); // a live run may have printed more, too
    const links = this.#links;
    if (search === this.#search && links.length) this.#choose(index < 0 ? links.at(-1) : (links[index] ?? links[0]));
  }

  get #links() {
    return [...this.list.querySelectorAll("a")];
  }

  get #chosen() {
    return this.list.querySelector("[aria-current]");
  }

  #choose(link) {
    for (const each of this.#links) {
      each.tabIndex = each === link ? 0 : -1; // the list is one stop, and arrows move within it
      each.ariaCurrent = each === link ? "true" : null;
    }
    link.scrollIntoView({ block: "nearest" });
    this.open(Number(link.firstChild.dataset.number));
    this.#tell(this.#search);
  }

  async #find(search) {
    const wanted = this.list.childElementCount + AT_A_TIME;
    search.busy = true;
    this.#tell(search);
    await poll(async () => {
      while (search === this.#search && search.busy) {
        const limit = wanted - this.list.childElementCount;
        const reply = await getJson(this.url, { ...search.query, after: search.cursor, limit });
        if (search === this.#search) this.#add(search, reply, reply.results.length < limit);
      }
      return true;
    });
  }

  #add(search, { results, cursor, next, lines, expired_lines: expired }, hasRoom) {
    const before = this.list.childElementCount;
    this.list.append(...results.map((line) => entry(line, search.pattern)));
    this.list.style.setProperty("--digits", String(lines).length);
    const part = Math.max(0, cursor - expired) / Math.max(1, lines - expired);
    Object.assign(search, { cursor, part, expired, more: Boolean(next), busy: Boolean(next) && hasRoom });
    if (results.length && !before) this.#links[0].tabIndex = 0;
    if (results.length && search.openFirst) {
      search.openFirst = false;
      this.#choose(this.#links[before]);
    }
    this.#tell(search);
  }

  #tell({ query, busy, more, part, expired }) {
    const [count, place] = [this.list.childElementCount, this.#links.indexOf(this.#chosen) + 1];
    const [one, many] = query.errors ? ["error", "errors"] : ["match", "matches"];
    const found = `${place ? `${place} of ` : ""}${count ? COUNT.format(count) : "No"} ${count === 1 ? one : many}`;
    const where = more ? ` in the first ${Math.floor(100 * part)}% of the log` : expired ? " in the lines kept" : "";
    this.status.textContent = busy ? `Searching… ${count ? `${found} so far` : ""}` : `${found}${where}`;
    Object.assign(this.progress, { hidden: !busy, value: part });
    this.buttons.more.hidden = busy || !more;
    this.buttons.previous.disabled = this.buttons.next.disabled = !count;
  }
}

function entry({ number, replica, text }, pattern) {
  const plain = withoutColours(text);
  const from = Math.max(0, (pattern ? plain.search(pattern) : 0) - LEAD);
  const words = element("span", "log-match", from > LEAD ? `…${plain.slice(from, from + 1100)}` : plain.slice(0, 1100));
  mark(words, pattern);
  const [item, link, gutter] = [element("li", ""), element("a", "log-line"), element("span", "log-number")];
  const address = new URL(location.href);
  address.searchParams.set("line", number);
  Object.assign(link, { href: address, tabIndex: -1 });
  gutter.dataset.number = number;
  link.append(gutter, element("span", "log-replica", replica), words);
  item.append(link);
  return item;
}
