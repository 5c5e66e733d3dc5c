// What the page's other scripts share. A user's text only ever enters the page as text.
const embedded = id => JSON.parse(document.getElementById(id).textContent);
const data = embedded("data");
const placeOf = new Map(data.cases.map(({ name }, place) => [name, place]));
// The palette of Okabe and Ito, which the colour-blind can tell apart.
const COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#f0e442"];
const INK = "#1f2933";

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const button = (text, onclick, ariaLabel = null) => make("button", { type: "button", onclick, ariaLabel }, text);

// Controls are made here and never restored by the browser, so after Back they still say what is drawn.
function checkbox(text, checked, change) {
  const box = make("input", { type: "checkbox", checked, autocomplete: "off", onchange: () => change(box.checked) });
  return make("label", {}, box, ` ${text}`);
}

function menu(text, names, chosen, change) {
  const select = make("select", { autocomplete: "off", ariaLabel: text }, ...names.map(name => new Option(name)));
  select.selectedIndex = chosen;
  select.onchange = () => change(select.selectedIndex);
  return make("label", {}, `${text} `, select);
}

const short = value => String(Number(value.toPrecision(3))).replace("-", "−");

const fileName = (...parts) =>
  [data.stem, ...parts].filter(Boolean).join("_").replace(/[^\p{L}\p{N}_-]+/gu, "_").replace(/^_|_$/g, "").slice(0, 150);

function download(blob, name) {
  make("a", { href: URL.createObjectURL(blob), download: name }).click();
}

// As in the run's own tables, an apostrophe keeps a spreadsheet from running text as a formula.
function downloadTable(rows, name) {
  const cell = value => {
    const text = String(value ?? "");
    const safe = /^[=+\-@\t\r]/.test(text) && isNaN(text.replace(",", ".")) ? `'${text}` : text;
    return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const text = rows.map(row => `${row.map(cell).join(",")}\r\n`).join("");
  download(new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" }), `${name}.csv`);
}

// Drawing waits until its place is nearly in view, so that a page of any length answers at once.
const waiting = new Map();
const watcher = new IntersectionObserver(
  entries => entries.forEach(({ target, isIntersecting }) => isIntersecting && setTimeout(() => drawNow(target))),
  { rootMargin: "400px" },
);

function whenSeen(element, draw) {
  waiting.set(element, draw);
  watcher.unobserve(element);
  watcher.observe(element);
}

function drawNow(element) {
  const draw = waiting.get(element);
  waiting.delete(element);
  watcher.unobserve(element);
  draw?.();
}
