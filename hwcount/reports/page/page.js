"use strict";
// Names come from the user's files: they enter the document only as text nodes.

const byId = (id) => document.getElementById(id);
const digits = (count) => count.toLocaleString("en");
const SINGULARS = { samples: "sample", accesses: "access" };
const withUnit = (count, unit) => `${digits(count)} ${count === 1 ? SINGULARS[unit] : unit}`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => fillElement(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fillElement(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

// Bytes are spelt out here, since 64 threads' worth of elements would swell the file.
function drawBytes(row) {
  const uses = { W: "written", r: "read" };
  const cells = [...row.textContent].map((mark, offset) =>
    uses[mark] ? html("i", { class: uses[mark], title: `byte ${offset}: ${uses[mark]}` }, mark) : html("i", {}),
  );
  row.replaceChildren(...cells);
}

function sortKey(heading, cell) {
  if (cell.querySelector(".missing")) return null;
  const text = cell.textContent.trim();
  return heading.matches(".n, .address") ? BigInt(text.replaceAll(",", "")) : text;
}

function sortBy(table, heading) {
  const collator = new Intl.Collator("en", { numeric: true });
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.matches(".n");
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const rows = [...table.tBodies[0].rows].map((row) => [sortKey(heading, row.cells[heading.cellIndex]), row]);
  rows.sort(([one], [other]) => {
    if (one === null || other === null) return (one === null) - (other === null); // missing goes last
    const order = typeof one === "string" ? collator.compare(one, other) : Number(one - other);
    return descending ? -order : order;
  });
  table.tBodies[0].append(...rows.map(([, row]) => row));
}

function makeSortable(table) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.replaceChildren(html("button", {}, heading.textContent.trim()));
    heading.addEventListener("click", () => sortBy(table, heading));
  }
}

// Inside a frame's srcdoc, the browser would resolve the link against the outer page.
function followLink(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const target = byId(link.getAttribute("href").slice(1));
  target.closest("details")?.setAttribute("open", "");
  location.hash = target.id;
  target.scrollIntoView();
}

const PLOT = { left: 58, right: 806, top: 42, bottom: 246 };
const STRIP = { top: 4, bottom: 26 };
const FIRST_WRITE_SHARED = 4; // of the access classes
const MIN_DRAG_PIXELS = 4;
const MAX_NAMED_ROWS = 100;

const sharing = ([, falsely, truly]) => falsely + truly;

// Returns round numbers from 0 up to `highest`, in at most `most` steps.
function ticks(highest, most) {
  const power = 10 ** Math.floor(Math.log10(highest / most));
  const step = power * [1, 2, 5, 10].find((factor) => highest / (power * factor) <= most);
  return Array.from({ length: Math.floor(highest / step + 1e-9) + 1 }, (_, index) => index * step);
}

function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

// See chart.py for the form of the data.
class TimelineChart {
  constructor(data) {
    this.data = data;
    this.columns = data.edges.length - 1;
    this.bands = data.bands.map(([number, lines, ...counts]) => ({ ...this.locate(number), lines, counts }));
    this.buildLegend();
    this.drawContention();
    this.draw();
    this.listen();
    this.choose(null, 0, this.columns);
  }

  locate(band) {
    const classes = this.data.classes.length;
    return { column: Math.floor(band / classes), kind: band % classes };
  }

  x(seconds) {
    return PLOT.left + ((PLOT.right - PLOT.left) * seconds) / this.data.edges.at(-1);
  }

  columnAt(event) {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("chart").getScreenCTM().inverse());
    const after = this.data.edges.findIndex((edge) => this.x(edge) > x);
    return after < 0 ? this.columns - 1 : Math.max(after - 1, 0);
  }

  spanText(from, to) {
    return `${this.timeText(from)} to ${this.timeText(to)}`;
  }

  timeText(edge) {
    const decimals = Math.max(1 - Math.floor(Math.log10(this.data.edges.at(-1) / this.columns)), 0);
    return `${this.data.edges[edge].toFixed(decimals)} s`;
  }

  buildLegend() {
    const total = sum(this.bands.map((band) => band.counts[0]));
    this.data.classes.forEach((title, kind) => {
      const own = this.bands.filter((band) => band.kind === kind);
      const share = own.length ? percent(sum(own.map((band) => band.counts[0])) / (total || 1)) : "not seen";
      const swatch = html("i", { class: `c${kind} ${kind >= FIRST_WRITE_SHARED ? "hatched" : ""}` });
      const button = html("button", {}, swatch, title, html("span", {}, share));
      button.disabled = !own.length;
      button.addEventListener("click", () => this.choose(kind === this.kind ? null : kind, this.from, this.to));
      byId("legend").append(button);
    });
  }

  // A contended phase makes few accesses, so by the bands alone it can look harmless.
  drawContention() {
    const { edges } = this.data;
    const rates = new Array(this.columns).fill(0);
    for (const { column, counts } of this.bands) rates[column] += sharing(counts) / (edges[column + 1] - edges[column]);
    const scale = (STRIP.bottom - STRIP.top) / (Math.max(...rates) || 1);
    const steps = rates.map((rate, column) => `V${STRIP.bottom - rate * scale}H${this.x(edges[column + 1])}`);
    byId("contention").append(
      svg("text", { x: PLOT.left - 6, y: STRIP.bottom - 4, "text-anchor": "end" }, "sharing"),
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: STRIP.bottom, y2: STRIP.bottom }),
      svg("path", { d: `M${PLOT.left} ${STRIP.bottom}${steps.join("")}V${STRIP.bottom}Z` }),
    );
  }

  draw() {
    const { edges, classes, unit } = this.data;
    const shares = byId("measure").value === "share";
    const totals = new Array(this.columns).fill(0);
    for (const { column, counts } of this.bands) totals[column] += counts[0];
    // Slots can differ in length, so a height is never a plain count.
    const divisors = totals.map((total, column) => (shares ? total || 1 : edges[column + 1] - edges[column]));
    const highest = Math.max(...totals.map((total, column) => total / divisors[column])) || 1;
    const y = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * value) / highest;
    this.drawAxes(highest, y, shares ? { style: "percent" } : { notation: "compact", maximumSignificantDigits: 3 });

    const layers = classes.map((_, kind) => svg("g", { class: `c${kind}`, "data-kind": kind }));
    const outlines = classes.map(() => "");
    const stacked = new Array(this.columns).fill(0);
    for (const { column, kind, lines, counts } of this.bands) {
      const bottom = y(stacked[column]);
      stacked[column] += counts[0] / divisors[column];
      const top = y(stacked[column]);
      const [left, right] = [this.x(edges[column]), this.x(edges[column + 1])];
      const facts = `${withUnit(counts[0], unit)}; cache lines in a slot: up to ${digits(lines)}`;
      const tip = svg("title", {}, `${classes[kind]}\n${this.spanText(column, column + 1)}\n${facts}`);
      layers[kind].append(svg("rect", { x: left, y: top, width: right - left, height: bottom - top }, tip));
      outlines[kind] += `M${left} ${top}H${right}V${bottom}H${left}Z`;
    }
    for (let kind = FIRST_WRITE_SHARED; kind < classes.length; kind++) {
      layers[kind].append(svg("path", { d: outlines[kind] }));
    }
    byId("bands").replaceChildren(...layers);
  }

  drawAxes(highest, y, format) {
    const levels = ticks(highest, 5).flatMap((value) => [
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) }),
      svg("text", { x: PLOT.left - 6, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString("en", format)),
    ]);
    const times = ticks(this.data.edges.at(-1), 10).map((time) =>
      svg("text", { x: this.x(time), y: PLOT.bottom + 17, "text-anchor": "middle" }, `${+time.toPrecision(6)} s`),
    );
    byId("axes").replaceChildren(...levels, ...times);
  }

  listen() {
    const chart = byId("chart");
    let press = null;
    chart.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      const kind = event.target.closest("[data-kind]")?.dataset.kind;
      press = { x: event.clientX, column: this.columnAt(event), kind: kind ? Number(kind) : null, dragged: false };
      chart.setPointerCapture(event.pointerId);
    });
    chart.addEventListener("pointermove", (event) => {
      if (!press) return;
      press.dragged ||= Math.abs(event.clientX - press.x) >= MIN_DRAG_PIXELS;
      if (!press.dragged) return;
      const ends = [press.column, this.columnAt(event)];
      this.choose(null, Math.min(...ends), Math.max(...ends) + 1);
    });
    chart.addEventListener("pointerup", () => {
      if (press && !press.dragged) this.choose(press.kind, 0, this.columns);
    });
    chart.addEventListener("lostpointercapture", () => (press = null));
    byId("from").addEventListener("input", ({ target: { valueAsNumber: from } }) =>
      this.choose(this.kind, from, Math.max(this.to, from + 1)),
    );
    byId("to").addEventListener("input", ({ target: { valueAsNumber: to } }) =>
      this.choose(this.kind, Math.min(this.from, to - 1), to),
    );
    byId("everything").addEventListener("click", () => this.choose(null, 0, this.columns));
    byId("measure").addEventListener("change", () => {
      this.draw();
      this.markChoice();
    });
  }

  isChosen({ column, kind }) {
    return column >= this.from && column < this.to && (this.kind === null || kind === this.kind);
  }

  choose(kind, from, to) {
    Object.assign(this, { kind, from, to });
    this.markChoice();
    const chosen = this.bands.filter((band) => this.isChosen(band));
    const totals = [0, 1, 2].map((index) => sum(chosen.map((band) => band.counts[index])));
    const title = this.data.classes[kind] ?? "All classes";
    byId("choice").textContent = `${title}, from ${this.spanText(from, to)}: ${withUnit(totals[0], this.data.unit)}`;
    const complete = ["objects", "places"].map((id) => this.fillTable(id, totals));
    byId("partial").hidden = complete.every(Boolean);
  }

  markChoice() {
    [...byId("legend").children].forEach((button, kind) => button.setAttribute("aria-pressed", kind === this.kind));
    [...byId("bands").children].forEach((layer, kind) =>
      layer.classList.toggle("dimmed", this.kind !== null && kind !== this.kind),
    );
    for (const end of ["from", "to"]) {
      byId(end).value = this[end];
      byId(end).setAttribute("aria-valuetext", this.timeText(this[end]));
    }
    const [left, right] = [this.from, this.to].map((edge) => this.x(this.data.edges[edge]));
    const veil = (x, end) => svg("rect", { x, y: 0, width: Math.max(end - x, 0), height: PLOT.bottom });
    const bound = (x) => svg("line", { x1: x, x2: x, y1: 0, y2: PLOT.bottom });
    const whole = this.to - this.from === this.columns;
    byId("span").replaceChildren(
      ...(whole ? [] : [veil(PLOT.left, left), veil(right, PLOT.right), bound(left), bound(right)]),
    );
  }

  // Returns whether the table names everything chosen.
  fillTable(id, totals) {
    const { names, rows, cut } = this.data[id];
    const byName = new Map();
    for (const [band, name, ...counts] of rows) {
      if (!this.isChosen(this.locate(band))) continue;
      const before = byName.get(name) ?? [0, 0, 0];
      byName.set(name, counts.map((count, index) => count + before[index]));
    }
    const named = [...byName]
      .sort(([, one], [, other]) => sharing(other) - sharing(one) || other[0] - one[0])
      .slice(0, MAX_NAMED_ROWS);
    const row = (label, counts) =>
      html("tr", {}, html("td", { class: "name" }, ...label), ...counts.map((n) => html("td", { class: "n" }, digits(n))));
    const listed = named.map(([name, counts]) => {
      const [title, detail, anchor] = names[name];
      return row([anchor ? html("a", { href: `#${anchor}` }, title) : title, html("small", {}, detail)], counts);
    });
    const complete = named.length === byName.size && !cut.some((band) => this.isChosen(this.locate(band)));
    if (!complete) {
      const rest = totals.map((total, index) => Math.max(total - sum(named.map(([, counts]) => counts[index])), 0));
      listed.push(row([html("span", { class: "missing" }, "the rest")], rest));
    }
    byId(id).tBodies[0].replaceChildren(...listed);
    return complete;
  }
}

document.querySelectorAll(".bytes").forEach(drawBytes);
document.querySelectorAll(".sortable").forEach(makeSortable);
document.addEventListener("click", followLink);
if (byId("chart-data")) new TimelineChart(JSON.parse(byId("chart-data").textContent));
