// Tables: sorting, their other columns, their numbers as a file, and their parts for a printed page.
const PRINTED_COLUMNS = 7;
const textsOf = row => [...row.cells].map(cell => cell.textContent);

function mountTable(figure, owner = "") {
  const table = figure.querySelector("table"), heads = [...table.tHead.rows[0].cells], [body] = table.tBodies;
  heads.forEach((head, column) => {
    const sort = () => {
      const rising = head.ariaSort !== "ascending", numeric = head.classList.contains("number");
      const order = new Intl.Collator(undefined, { numeric: true }).compare, text = row => row.cells[column].textContent;
      heads.forEach(other => { other.ariaSort = other !== head ? null : rising ? "ascending" : "descending"; });
      body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || (rising ? 1 : -1) * (numeric ? text(a) - text(b) : order(text(a), text(b)))));
    };
    head.replaceChildren(button(head.textContent, sort));
  });
  const title = (figure.querySelector("h3") ?? figure.closest("section")?.querySelector("h2"))?.textContent;
  const save = button("CSV", () => downloadTable([...table.rows].map(textsOf), fileName(owner, title)));
  const more = table.querySelector(".more") ? [checkbox("All figures", false, on => table.classList.toggle("whole", on))] : [];
  figure.querySelector(".tools").append(...more, " ", save);
}

// A wide table as several that fit on paper, each of which repeats the column that tells the rows apart.
function splitForPrint(figure) {
  const rows = [...figure.querySelector("table").rows].map(row => [...row.cells]), parts = [];
  for (let from = 1; from < Math.max(2, rows[0].length); from += PRINTED_COLUMNS) {
    const [head, ...body] = rows.map(cells => make("tr", {}, ...[cells[0], ...cells.slice(from, from + PRINTED_COLUMNS)].map(cell =>
      make(cell.tagName, { className: cell.classList.contains("number") ? "number" : "" }, cell.textContent))));
    parts.push(make("table", {}, make("thead", {}, head), make("tbody", {}, ...body)));
  }
  figure.querySelector(".scroll").after(make("div", { className: "on-paper" }, ...parts));
}
