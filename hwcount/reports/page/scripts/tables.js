// Sorting tables, and filtering them by text.

function sortKey(heading, cell) {
  if (cell.querySelector(".missing")) return null;
  const text = cell.textContent.trim();
  if (heading.matches(".address")) return BigInt(text);
  return heading.matches(".n") ? parseFloat(text.replaceAll(",", "")) : text;
}

function sortBy(table, heading) {
  const collator = new Intl.Collator("en", { numeric: true });
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.matches(".n:not(.ascending)");
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const rows = [...table.tBodies[0].rows].map((row) => [sortKey(heading, row.cells[heading.cellIndex]), row]);
  rows.sort(([one], [other]) => {
    if (one === null || other === null) return (one === null) - (other === null); // missing goes last
    const order = typeof one === "string" ? collator.compare(one, other) : Number(one - other);
    return descending ? -order : order;
  });
  table.tBodies[0].append(...rows.map(([, row]) => row));
  table.closest(".scroll").scrollTop = 0;
}

function makeSortable(table) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.replaceChildren(html("button", {}, heading.textContent.trim()));
    heading.addEventListener("click", () => sortBy(table, heading));
  }
}

// Counts are left out, or a line number or a rank would match nearly every row.
function searchableText(item) {
  const parts = item.querySelectorAll(item.matches("tr") ? "td:first-child, td:not(.n)" : "summary .name, .file, .text");
  return [...parts].map((part) => part.textContent.toLowerCase()).join("\n");
}

function applyFilter(input) {
  const section = input.closest("section");
  const items = [...section.querySelectorAll(".sortable tbody tr, details")];
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of items) {
    const text = searchableText(item);
    item.hidden = !words.every((word) => text.includes(word));
  }
  const shown = items.filter((item) => !item.hidden).length;
  section.querySelector(".filter output").value = words.length ? `Showing ${digits(shown)} of ${digits(items.length)}.` : "";
  section.querySelector(".tall")?.scrollTo({ top: 0 });
}

function clearFilter(section) {
  const input = section.querySelector(".filter input");
  input.value = "";
  applyFilter(input);
}
