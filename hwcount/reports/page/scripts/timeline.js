// Choosing a class and a span of the timeline, and listing what is in them.

const MIN_DRAG_PIXELS = 4;
const MAX_NAMED_ROWS = 100;
// A phase lasts while its class keeps this part of the share that it has where it was clicked.
const MIN_PHASE_PART = 1 / 3;

function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

function nameCell({ title, detail, anchor, findings = [] }) {
  const tags = findings.map((number) => html("a", { class: "tag", href: `#finding-${number}` }, `finding ${number}`));
  return [anchor ? html("a", { href: `#${anchor}` }, title) : title, html("small", {}, detail), ...tags];
}

// See chart.py for the form of the data.
class Timeline {
  constructor(data) {
    this.data = data;
    this.columns = data.edges.length - 1;
    this.bands = data.bands.map(([number, lines, ...counts]) => ({ ...this.locate(number), lines, counts }));
    this.plot = new TimelinePlot(data, this.bands);
    this.buildLegend();
    this.draw();
    this.choose(null, 0, this.columns);
    this.listenToChart();
    this.listenToControls();
  }

  locate(band) {
    const classes = this.data.classes.length;
    return { column: Math.floor(band / classes), kind: band % classes };
  }

  draw() {
    this.plot.draw(byId("measure").value === "share");
  }

  buildLegend() {
    const total = sum(this.plot.totals);
    this.data.classes.forEach((title, kind) => {
      const own = this.bands.filter((band) => band.kind === kind);
      const count = sum(own.map((band) => band.counts[0]));
      const swatch = html("i", { class: `c${kind} ${kind >= FIRST_WRITE_SHARED ? "hatched" : ""}` });
      const share = own.length ? percent(count / (total || 1)) : "not seen";
      const button = html("button", {}, swatch, title, html("span", {}, share));
      button.disabled = !own.some((band) => band.counts.some(Boolean));
      button.addEventListener("click", () => this.choose(kind === this.kind ? null : kind, this.from, this.to));
      byId("legend").append(button);
    });
  }

  listenToChart() {
    const chart = byId("chart");
    let press = null;
    chart.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      const kind = event.target.closest("[data-kind]")?.dataset.kind;
      press = { x: event.clientX, column: this.plot.columnAt(event), kind: kind ? Number(kind) : null, dragged: false };
      chart.setPointerCapture(event.pointerId);
    });
    chart.addEventListener("pointermove", (event) => {
      if (!press) return;
      press.dragged ||= Math.abs(event.clientX - press.x) >= MIN_DRAG_PIXELS;
      if (!press.dragged) return;
      const ends = [press.column, this.plot.columnAt(event)];
      this.choose(null, Math.min(...ends), Math.max(...ends) + 1);
    });
    chart.addEventListener("pointerup", () => {
      if (press && !press.dragged) this.choose(press.kind, ...this.phaseAround(press.column, press.kind));
    });
    chart.addEventListener("lostpointercapture", () => (press = null));
  }

  listenToControls() {
    const redraw = () => {
      this.draw();
      this.markChoice();
    };
    byId("from").addEventListener("input", ({ target: { valueAsNumber: from } }) =>
      this.choose(this.kind, from, Math.max(this.to, from + 1)),
    );
    byId("to").addEventListener("input", ({ target: { valueAsNumber: to } }) =>
      this.choose(this.kind, Math.min(this.from, to - 1), to),
    );
    byId("everything").addEventListener("click", () => this.choose(null, 0, this.columns));
    byId("measure").addEventListener("change", redraw);
    addEventListener("resize", redraw);
  }

  // Returns the span of the phase that a column is in. With no class given, its largest decides.
  phaseAround(clicked, kind) {
    const here = this.bands.filter(({ column }) => column === clicked);
    const phaseKind = kind ?? here.sort((one, other) => other.counts[0] - one.counts[0])[0]?.kind;
    const shares = new Array(this.columns).fill(0);
    for (const band of this.bands) {
      if (band.kind === phaseKind) shares[band.column] = band.counts[0] / (this.plot.totals[band.column] || 1);
    }
    const belongs = (column) => shares[column] > MIN_PHASE_PART * shares[clicked];
    let [from, to] = [clicked, clicked + 1];
    while (belongs(from - 1)) from--;
    while (belongs(to)) to++;
    return [from, to];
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
    const span = this.plot.spanText(from, to);
    byId("choice").textContent = `${title}, from ${span}: ${withUnit(totals[0], this.data.unit)}`;
    const complete = ["objects", "places"].map((id) => this.fillTable(id, totals));
    byId("partial").hidden = complete.every(Boolean);
  }

  markChoice() {
    [...byId("legend").children].forEach((button, kind) => button.setAttribute("aria-pressed", kind === this.kind));
    for (const end of ["from", "to"]) {
      byId(end).value = this[end];
      byId(end).setAttribute("aria-valuetext", this.plot.timeText(this[end]));
    }
    this.plot.mark(this.kind, this.from, this.to);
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
    const listed = named.map(([name, counts]) => row(nameCell(names[name]), counts));
    const complete = named.length === byName.size && !cut.some((band) => this.isChosen(this.locate(band)));
    if (!complete) {
      const rest = totals.map((total, index) => Math.max(total - sum(named.map(([, counts]) => counts[index])), 0));
      if (rest.some(Boolean)) listed.push(row([html("span", { class: "missing" }, "the rest")], rest));
    }
    byId(id).tBodies[0].replaceChildren(...listed);
    byId(id).closest(".scroll").scrollTop = 0;
    return complete;
  }
}
