// Search and sorting for long tables. The page is whole without it.
const NUMBER = /^[<>+ ]*(-?\d[\d,]*\.?\d*(?:e[+-]?\d+)?)%?(?: \(.*\))?$/;
const collator = new Intl.Collator("en", { numeric: true });
const isBlank = (text) => text === "" || text === "–";
const numberIn = (text) => Number(NUMBER.exec(text.replaceAll("−", "-"))?.[1].replaceAll(",", ""));
const plain = (text) => text.toLowerCase().replaceAll("_", " ").replaceAll("−", "-");

// A search for the score 776 should not find a p of 0.776.
function wordsIn(row) {
  const [name, ...others] = [...row.cells].map((cell) => cell.textContent);
  return plain([name, ...others.filter((text) => Number.isNaN(numberIn(text)))].join(" "));
}

function sortRows(rows, column, direction) {
  const textOf = (row) => row.cells[column].textContent;
  const filled = rows.filter((row) => !isBlank(textOf(row)));
  const areNumbers = filled.every((row) => !Number.isNaN(numberIn(textOf(row))));
  const compare = areNumbers ? (a, b) => numberIn(a) - numberIn(b) : collator.compare;
  filled.sort((a, b) => direction * compare(textOf(a), textOf(b)));
  return [...filled, ...rows.filter((row) => isBlank(textOf(row)))];
}

for (const figure of document.querySelectorAll("figure.long")) {
  const body = figure.querySelector("tbody");
  const headings = [...figure.querySelectorAll("th")];
  const original = [...body.rows];
  const texts = new Map(original.map((row) => [row, wordsIn(row)]));

  const bar = Object.assign(document.createElement("div"), { className: "search" });
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search" });
  const count = document.createElement("output");
  box.setAttribute("aria-label", "Search this table");
  bar.append(box, count);
  figure.querySelector(".scroll").before(bar);

  const filter = () => {
    const words = plain(box.value).split(" ");
    let found = 0;
    for (const row of body.rows) {
      const matches = words.every((word) => texts.get(row).includes(word));
      found += matches;
      row.classList.toggle("unmatched", !matches);
      row.classList.toggle("more", found > Number(figure.dataset.shown));
    }
    count.textContent = found === original.length ? `${found} rows` : `${found} of ${original.length} rows`;
  };
  box.addEventListener("input", filter);
  filter();

  headings.forEach((heading, column) => {
    const sort = () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      body.append(...sortRows(original, column, direction));
      filter();
    };
    heading.tabIndex = 0;
    heading.addEventListener("click", sort);
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
  });
}
