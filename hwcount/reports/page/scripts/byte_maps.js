// The map of a cache line. Its bytes are spelt out here, since 64 threads' worth of elements would
// swell the file, and since how many fit across depends on the window.

const BYTE_USES = { W: "written", r: "read" };
const BYTES_PER_TICK = 8;
const MIN_BYTE_PIXELS = 12;
const LABEL_CHARACTER_PIXELS = 8;
const MAX_LABEL_PART = 0.35; // of the map's width

class ByteMap {
  constructor(table) {
    this.table = table;
    this.threads = [...table.rows].map((row) => {
      const bytes = row.querySelector(".bytes");
      return { label: row.cells[0].textContent, classes: bytes.className, marks: bytes.textContent };
    });
    this.lineSize = this.threads[0].marks.length;
    this.fit();
    addEventListener("resize", () => this.fit());
  }

  fit() {
    // The summary has the map's width even while the finding is closed.
    const width = this.table.closest("details").querySelector("summary").clientWidth;
    const longestLabel = Math.max(...this.threads.map(({ label }) => label.length));
    const labelWidth = Math.min(LABEL_CHARACTER_PIXELS * (longestLabel + 1), MAX_LABEL_PART * width);
    this.table.style.setProperty("--label-width", `${labelWidth}px`);
    let across = this.lineSize;
    while (across > BYTES_PER_TICK && across * MIN_BYTE_PIXELS > width - labelWidth) across /= 2;
    if (across === this.across) return;
    this.across = across;
    const starts = Array.from({ length: this.lineSize / across }, (_, index) => index * across);
    this.table.replaceChildren(...starts.map((start) => this.stretch(start)));
  }

  // Returns the rows for the bytes from `start`: a ruler, and the threads that used any of them.
  stretch(start) {
    const row = (label, classes, cells) =>
      html("tr", {}, html("th", { title: label }, label), html("td", {}, html("div", { class: classes }, ...cells)));
    const ticks = Array.from({ length: this.across / BYTES_PER_TICK }, (_, index) =>
      html("span", {}, String(start + index * BYTES_PER_TICK)),
    );
    const cell = (mark, index) => {
      const use = BYTE_USES[mark];
      return use ? html("i", { class: use, title: `byte ${start + index}: ${use}` }, mark) : html("i", {});
    };
    const users = this.threads
      .map((thread) => ({ ...thread, marks: [...thread.marks.slice(start, start + this.across)] }))
      .filter(({ marks }) => marks.some((mark) => mark in BYTE_USES));
    if (!users.length) users.push({ label: "none seen", classes: "bytes", marks: [...".".repeat(this.across)] });
    const rows = users.map(({ label, classes, marks }) => row(label, classes, marks.map(cell)));
    return html("tbody", {}, row("byte", "ruler", ticks), ...rows);
  }
}
