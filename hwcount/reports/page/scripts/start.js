document.querySelectorAll("table.line").forEach((table) => new ByteMap(table));
document.querySelectorAll(".sortable").forEach(makeSortable);
document.querySelectorAll(".filter input").forEach((input) => input.addEventListener("input", () => applyFilter(input)));
if (byId("chart-data")) new Timeline(JSON.parse(byId("chart-data").textContent));
startNavigation();
