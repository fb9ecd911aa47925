// Draws the timeline's chart. One unit is one pixel, so that its text keeps its size in any window.

const PLOT = { left: 54, rightMargin: 16, top: 42, bottom: 246 };
const STRIP = { top: 4, bottom: 26 };
const FIRST_WRITE_SHARED = 4; // of the access classes
const TIME_LABEL_PIXELS = 70;
const SLIVER_PART = 0.2; // of the column before
const SINGULARS = { samples: "sample", accesses: "access" };

const withUnit = (count, unit) => `${digits(count)} ${count === 1 ? SINGULARS[unit] : unit}`;
const sharing = ([, falsely, truly]) => falsely + truly;

// Returns round numbers from 0 up to `highest`, in at most `most` steps.
function ticks(highest, most) {
  const power = 10 ** Math.floor(Math.log10(highest / most));
  const step = power * [1, 2, 5, 10].find((factor) => highest / (power * factor) <= most);
  return Array.from({ length: Math.floor(highest / step + 1e-9) + 1 }, (_, index) => index * step);
}

class TimelinePlot {
  constructor(data, bands) {
    Object.assign(this, { data, bands, columns: data.edges.length - 1 });
    this.totals = new Array(this.columns).fill(0);
    for (const { column, counts } of bands) this.totals[column] += counts[0];
  }

  x(seconds) {
    return PLOT.left + ((this.right - PLOT.left) * seconds) / this.data.edges.at(-1);
  }

  columnAt(event) {
    const x = event.clientX - byId("chart").getBoundingClientRect().left;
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

  // The last column can be a sliver, whose few samples give a rate that would flatten the rest.
  topOfScale(heights) {
    const { edges } = this.data;
    const endsInSliver = edges.at(-1) - edges.at(-2) < SLIVER_PART * (edges.at(-2) - edges.at(-3));
    return Math.max(...(endsInSliver ? heights.slice(0, -1) : heights)) || heights.at(-1) || 1;
  }

  draw(asShares) {
    // A hidden frame has no width, and is drawn again when it gets one.
    this.right = Math.max(byId("chart").clientWidth - PLOT.rightMargin, PLOT.left + TIME_LABEL_PIXELS);
    const { edges } = this.data;
    // Slots can differ in length, so a height is never a plain count.
    const divisors = this.totals.map((total, column) => (asShares ? total || 1 : edges[column + 1] - edges[column]));
    const highest = this.topOfScale(this.totals.map((total, column) => total / divisors[column]));
    const y = (value) => PLOT.bottom - (PLOT.bottom - PLOT.top) * Math.min(value / highest, 1);
    this.drawAxes(highest, y, asShares ? { style: "percent" } : { notation: "compact", maximumSignificantDigits: 3 });
    this.drawBands(divisors, y);
    this.drawContention();
  }

  drawAxes(highest, y, format) {
    const levels = ticks(highest, 5).flatMap((value) => [
      svg("line", { x1: PLOT.left, x2: this.right, y1: y(value), y2: y(value) }),
      svg("text", { x: PLOT.left - 6, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString("en", format)),
    ]);
    const times = ticks(this.data.edges.at(-1), (this.right - PLOT.left) / TIME_LABEL_PIXELS).map((time) =>
      svg("text", { x: this.x(time), y: PLOT.bottom + 17, "text-anchor": "middle" }, `${+time.toPrecision(6)} s`),
    );
    byId("axes").replaceChildren(...levels, ...times);
  }

  drawBands(divisors, y) {
    const { edges, classes, unit } = this.data;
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

  // A contended phase makes few accesses, so by the bands alone it can look harmless.
  drawContention() {
    const { edges } = this.data;
    const rates = new Array(this.columns).fill(0);
    for (const { column, counts } of this.bands) rates[column] += sharing(counts) / (edges[column + 1] - edges[column]);
    const highest = this.topOfScale(rates);
    const y = (rate) => STRIP.bottom - (STRIP.bottom - STRIP.top) * Math.min(rate / highest, 1);
    const steps = rates.map((rate, column) => `V${y(rate)}H${this.x(edges[column + 1])}`);
    byId("contention").replaceChildren(
      svg("text", { x: PLOT.left - 6, y: STRIP.bottom - 4, "text-anchor": "end" }, "sharing"),
      svg("line", { x1: PLOT.left, x2: this.right, y1: STRIP.bottom, y2: STRIP.bottom }),
      svg("path", { d: `M${PLOT.left} ${STRIP.bottom}${steps.join("")}V${STRIP.bottom}Z` }),
    );
  }

  // Dims all but one class, unless `chosenKind` is null, and veils the columns outside a span.
  mark(chosenKind, from, to) {
    [...byId("bands").children].forEach((layer, kind) =>
      layer.classList.toggle("dimmed", chosenKind !== null && kind !== chosenKind),
    );
    const [left, right] = [from, to].map((edge) => this.x(this.data.edges[edge]));
    const veil = (x, end) => svg("rect", { x, y: 0, width: Math.max(end - x, 0), height: PLOT.bottom });
    const bound = (x) => svg("line", { x1: x, x2: x, y1: 0, y2: PLOT.bottom });
    const whole = to - from === this.columns;
    byId("span").replaceChildren(
      ...(whole ? [] : [veil(PLOT.left, left), veil(right, this.right), bound(left), bound(right)]),
    );
  }
}
