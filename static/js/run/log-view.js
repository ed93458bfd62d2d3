// A window on a run's log: consecutive lines, never more than a few pages of them.

import { appendColoured } from "./ansi.js";
import { element, morph } from "./dom.js";
import { mark } from "./log-marks.js";
import { getJson, persist, poll } from "./polling.js";

const PAGES_KEPT = 4;
const LARGE_REPLY = 2 ** 20; // characters; the API may cut a reply this large short
const NUMBERED = Boolean(document.querySelector(".log-page")); // not in the tail under the panels
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export class LogView {
  #filters = {};
  #cursor = null; // the number of the last line read, or null before the first reply
  #styles = new Map(); // a colour lasts past the end of a line, in each replica's own stream
  #atStart = true;
  #atEnd = true; // whether the user has left the view at its bottom
  #behind = false; // later lines exist, and there is no room for them
  #ended = false;
  #turn = Promise.resolve();
  #scrolledTo = 0;
  #chosen = null; // the line that the address names
  #pattern = null;
  #expired = 0; // lines
  #length = 0;

  constructor(root, { pageSize, filters = {}, line = null }) {
    this.root = root;
    this.#chosen = line;
    this.url = root.dataset.url;
    this.pageSize = pageSize;
    this.#filters = filters;
    for (const name of ["scroller", "lines", "live", "earlier", "later", "latest", "expired", "nothing"]) {
      this[name] = root.querySelector(`.log-${name}`);
    }

    this.earlier.addEventListener("click", () => this.#pressed(() => this.#loadEarlier()));
    this.later.addEventListener("click", () => this.#pressed(() => this.#loadLater()));
    this.latest.addEventListener("click", () => this.#pressed(() => this.#jumpToLatest()));
    this.scroller.addEventListener("scroll", () => this.#noteScroll());
    this.lines.addEventListener("pointerover", ({ target }) => {
      if (target.matches("time")) target.title = EXACT.format(new Date(target.dateTime));
    });
    this.lines.addEventListener("click", ({ target }) => {
      if (target.matches(".log-number")) this.#choose(Number(target.dataset.number));
    });
    const resizes = new ResizeObserver(() => this.#settle());
    for (const each of [this.scroller, this.lines]) resizes.observe(each);
    poll(() => this.#inTurn(() => this.#follow()));
  }

  filter(filters) {
    persist(() =>
      this.#inTurn(async () => {
        this.#filters = filters;
        this.#cursor = null;
        await this.#jumpToLatest();
      }),
    );
  }

  /** Brings a line into view among those around it, and stops following the end. */
  show(number) {
    this.#choose(number);
    persist(() => this.#inTurn(() => number === this.#chosen && this.#showChosen()));
  }

  mark(pattern) {
    this.#pattern = pattern;
    for (const words of this.lines.querySelectorAll(".log-text")) mark(words, pattern);
  }

  #choose(number) {
    this.#chosen = number;
    for (const each of this.lines.querySelectorAll("[aria-current]")) each.ariaCurrent = null;
    this.#rowOf(number)?.setAttribute("aria-current", "true");
    this.root.dispatchEvent(new CustomEvent("linechosen", { detail: number }));
  }

  #rowOf(number) {
    return this.lines.querySelector(`:scope > [data-number="${number}"]`);
  }

  /** One request at a time, so that no two add the same lines. */
  #inTurn(work) {
    const done = this.#turn.then(work).finally(() => this.#settle());
    this.#turn = done.catch(() => {}); // the caller gets the failure
    return done;
  }

  #pressed(work) {
    this.scroller.focus({ preventScroll: true }); // the button may be about to go
    persist(() => this.#inTurn(work));
  }

  async #get(parameters) {
    const reply = await getJson(this.url, { ...this.#filters, ...parameters });
    [this.#expired, this.#length] = [reply.expired_lines, reply.lines];
    this.root.style.setProperty("--digits", String(reply.lines).length);
    return reply;
  }

  get #following() {
    const selection = getSelection();
    const selecting = !selection.isCollapsed && this.scroller.contains(selection.anchorNode);
    return this.#atEnd && !this.#behind && !selecting;
  }

  get #surplus() {
    return this.lines.childElementCount - PAGES_KEPT * this.pageSize;
  }

  async #follow() {
    if (this.#cursor === null) await (this.#chosen ? this.#showChosen() : this.#showTail());
    else if (!this.#behind) {
      const reply = await this.#get({ after: this.#cursor, limit: this.pageSize });
      this.#noteScroll();
      if (this.#following && reply.next) await this.#showTail();
      else if (this.#following || this.#surplus + reply.results.length <= 0) this.#append(reply);
      else this.#behind = true;
    }
    return this.#ended;
  }

  async #showTail() {
    const reply = await this.#get({ tail: this.pageSize });
    this.lines.replaceChildren();
    this.#styles.clear();
    this.#atStart = this.#reachesStart(reply.results);
    this.#behind = false;
    this.#atEnd = true;
    this.#append(reply);
  }

  async #showChosen() {
    const [number, half] = [this.#chosen, 100];
    const near = this.#rowOf(number);
    if (!(near && this.#rowOf(number - 20) && (!this.#behind || this.#rowOf(number + 20)))) {
      const reply = await this.#get({ around: number, limit: 2 * half });
      this.lines.replaceChildren();
      this.#styles.clear();
      this.#atStart = this.#reachesStart(reply.results.filter((line) => line.number < number), half);
      this.#behind = Boolean(reply.next);
      this.#append(reply);
    }
    this.#atEnd = false;
    this.#settle();
    // A line that has expired, or that the filters hide, gives way to the next.
    const rows = [...this.lines.children];
    const shown = rows.find((each) => Number(each.dataset.number) >= number) ?? rows.at(-1);
    if (shown) this.#scrollTo(shown.offsetTop - this.scroller.clientHeight / 3);
  }

  async #jumpToLatest() {
    this.#choose(null);
    if (this.scroller.contains(getSelection().anchorNode)) getSelection().removeAllRanges();
    if (this.#behind || this.#cursor === null) await this.#showTail();
    this.#atEnd = true;
  }

  async #loadLater() {
    const reply = await this.#get({ after: this.#cursor, limit: this.pageSize });
    this.#keepingInPlace(this.lines.lastElementChild, () => this.#append(reply));
    this.#behind = Boolean(reply.next);
    this.#atEnd = false;
  }

  async #loadEarlier() {
    const first = this.lines.firstElementChild;
    const { results } = await this.#get({ tail: this.pageSize, before: first.dataset.number });
    this.#atStart = this.#reachesStart(results);
    this.#atEnd = false;
    this.#keepingInPlace(first, () => {
      const styles = new Map();
      this.lines.prepend(...results.map((line) => this.#lineRow(line, styles)));
      this.#markAttempts();
    });
    for (let surplus = this.#surplus; surplus > 0; surplus--) {
      this.lines.lastElementChild.remove();
      this.#cursor = Number(this.lines.lastElementChild.dataset.number);
      this.#behind = true;
    }
  }

  #lineRow(line, styles) {
    const made = lineRow(line, styles);
    if (line.number === this.#chosen) made.ariaCurrent = "true";
    if (this.#pattern) mark(made.lastChild, this.#pattern);
    return made;
  }

  #reachesStart(lines, asked = this.pageSize) {
    const size = lines.reduce((sum, line) => sum + line.text.length, 0);
    return lines[0]?.number === this.#expired + 1 || (lines.length < asked && size < LARGE_REPLY);
  }

  #append({ results, cursor, live, ended }) {
    this.lines.append(...results.map((line) => this.#lineRow(line, this.#styles)));
    if (results.length) this.#markAttempts();
    for (let surplus = this.#surplus; surplus > 0; surplus--) {
      this.lines.firstElementChild.remove();
      this.#atStart = false;
    }
    const unfinished = element("div", this.live.className);
    unfinished.append(...live.map((line) => row(line, new Map())));
    morph(this.live, unfinished);
    this.#cursor = cursor;
    this.#ended = ended;
  }

  #markAttempts() {
    for (const each of this.lines.children) {
      const before = each.previousElementSibling;
      if (before && before.dataset.attempt !== each.dataset.attempt) each.classList.add("log-new-attempt");
    }
  }

  #keepingInPlace(anchor, change) {
    const before = anchor.getBoundingClientRect().bottom;
    change();
    this.#scrollTo(this.scroller.scrollTop + anchor.getBoundingClientRect().bottom - before);
  }

  #scrollTo(top) {
    this.scroller.scrollTop = top;
    this.#scrolledTo = this.scroller.scrollTop;
  }

  /** Only a move upwards leaves the end: lines that arrive or rewrap do not. */
  #noteScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    const holding = this.#chosen !== null && scrollTop === this.#scrolledTo; // a line near the end stays in view
    if (scrollHeight - scrollTop - clientHeight < 4 && !holding) this.#atEnd = true;
    else if (scrollTop < this.#scrolledTo) this.#atEnd = false;
    this.#scrolledTo = scrollTop;
    this.latest.hidden = this.#atEnd && !this.#behind;
  }

  #settle() {
    this.earlier.hidden = this.#atStart;
    this.later.hidden = !this.#behind;
    this.live.hidden = this.#behind;
    this.latest.hidden = this.#atEnd && !this.#behind;
    this.expired.hidden = !(this.#expired && this.#atStart);
    this.expired.textContent =
      this.#expired < this.#length ? `Lines 1 to ${this.#expired.toLocaleString("en")} have expired.` : "The log has expired.";
    const hasLines = this.lines.hasChildNodes() || this.live.hasChildNodes();
    this.nothing.hidden = this.#cursor === null || hasLines || !this.expired.hidden;
    if ("external" in this.root.dataset) this.nothing.textContent = "This run was launched elsewhere, so what it prints is not kept.";
    else this.nothing.textContent = this.#ended ? "Nothing was printed." : "Nothing has been printed yet.";
    if (this.#following) this.#scrollTo(this.scroller.scrollHeight);
  }
}

function row({ replica, attempt, text }, styles) {
  const [line, words] = [element("div", "log-line"), element("span", "log-text")];
  const stream = `${attempt} ${replica}`;
  styles.set(stream, appendColoured(words, text, styles.get(stream)));
  if (NUMBERED) line.append(element("span", "log-number"));
  line.append(element("time", "log-time"), element("span", "log-replica", replica), words);
  return line;
}

function lineRow(line, styles) {
  const made = row(line, styles);
  Object.assign(made.dataset, { number: line.number, attempt: line.attempt });
  if (NUMBERED) made.firstChild.dataset.number = line.number;
  const time = new Date(line.time); // by the replica's clock, which may say anything
  if (!isNaN(time)) {
    Object.assign(made.querySelector("time"), { dateTime: time.toISOString(), textContent: CLOCK.format(time) });
  }
  return made;
}
