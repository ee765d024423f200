// Sorting and filtering of tables, and the choice of theme.
for (const table of document.querySelectorAll(".table table")) {
  const body = table.tBodies[0];
  for (const heading of table.tHead.querySelectorAll("th")) {
    heading.querySelector("button").onclick = () => {
      const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
      const numeric = cells.some((cell) => cell.dataset.value);
      const rising = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
      const order = (one, other) =>
        numeric
          ? one.dataset.value - other.dataset.value
          : one.textContent.localeCompare(other.textContent, "en", { numeric: true });
      const known = cells.filter((cell) => !numeric || cell.dataset.value);
      body.prepend(...known.sort((one, other) => order(one, other) * (rising ? 1 : -1)).map((cell) => cell.parentNode));
      for (const other of heading.parentNode.cells) other.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
    };
  }
  const filter = table.closest(".table").querySelector("input");
  filter?.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}

const dark = document.getElementById("dark");
dark.checked = matchMedia("(prefers-color-scheme: dark)").matches;
dark.onchange = () => (document.body.style.colorScheme = dark.checked ? "dark" : "light");
