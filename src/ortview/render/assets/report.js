for (const place of document.querySelectorAll(".figure")) {
  Plotly.newPlot(place, JSON.parse(place.nextElementSibling.textContent));
}

function sortBy(title) {
  const body = title.closest("table").tBodies[0];
  const cell = (row) => row.cells[title.cellIndex];
  const isNumeric = "v" in cell(body.rows[0]).dataset;
  const before = title.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : isNumeric;
  const ascending = isNumeric
    ? (a, b) => cell(a).dataset.v - cell(b).dataset.v || 0
    : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => (descending ? ascending(b, a) : ascending(a, b))));
  for (const other of title.parentElement.cells) other.removeAttribute("aria-sort");
  title.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const title of document.querySelectorAll("th")) {
  title.addEventListener("click", () => sortBy(title));
  title.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(title));
}

document.querySelector("nav input").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of document.querySelectorAll("tbody tr")) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
});
