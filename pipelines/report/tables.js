// Tables: sorting, their other columns, their numbers as a file, and their parts for a printed page.
const PRINTED_LETTERS = 128, PROSE_LETTERS = 36; // Across a page, and across a column of sentences.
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

// A wide table as several that fit on paper, each of which repeats the columns that tell the rows apart.
function splitForPrint(figure) {
  const cells = [...figure.querySelector("table").rows].map(row => [...row.cells]), [heads, ...rows] = cells.map(row => row.map(cell => cell.textContent));
  const longest = texts => texts.reduce((most, text) => Math.max(most, text.length), 0);
  const widths = heads.map((head, i) => 3 + Math.min(PROSE_LETTERS, longest([...head.split(" "), ...rows.map(row => row[i])])));
  const keys = new Set(rows.map(([first]) => first)).size < rows.length && heads.length > 1 ? [0, 1] : [0], parts = [[...keys]];
  for (let column = keys.length; column < heads.length; column++) {
    if ([...parts.at(-1), column].reduce((sum, i) => sum + widths[i], 0) > PRINTED_LETTERS) parts.push([...keys]);
    parts.at(-1).push(column);
  }
  const copy = cell => make(cell.tagName, { className: cell.classList.contains("number") ? "number" : "" }, cell.textContent);
  const tables = parts.map(columns => {
    const [head, ...body] = cells.map(row => make("tr", {}, ...columns.map(i => copy(row[i]))));
    return make("table", {}, make("thead", {}, head), make("tbody", {}, ...body));
  });
  figure.querySelector(".scroll").after(make("div", { className: "on-paper" }, ...tables));
}
