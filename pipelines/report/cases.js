// Cases: the cards of those that need attention, the contact sheet, and each one's own page.
// The address says which case is open, and its page is made anew from that, so Back cannot mix two of them.
const dialog = document.querySelector("dialog");
const rowOf = [...document.querySelector("#cases tbody").rows];
const viewOf = place => embedded(`view-case-${place}`);
let lastScene, openPlace = null;

function openCase(place) {
  location.hash = `case-${place}`;
}

function figuresOf(place) {
  const heads = [...document.querySelectorAll("#cases .scroll th")], cells = [...rowOf[place].cells];
  const found = heads.map((head, i) => ({ key: head.dataset.key, label: head.textContent, text: cells[i].textContent, more: head.classList.contains("more") }));
  const list = more => make("dl", {}, ...found.filter(f => f.text && f.more === more && !["name", "status", "reason"].includes(f.key))
    .map(({ label, text }) => make("div", {}, make("dt", {}, label), make("dd", {}, text))));
  return { reason: found.find(({ key }) => key === "reason")?.text ?? "", leading: list(false), others: list(true) };
}

function headingOf(place, id = "") {
  const { name, status } = data.cases[place];
  return make("h2", { id }, make("span", { className: `badge ${status}` }, status), ` ${name}`);
}

// Adds the tables and charts that the sections have for one case.
function addMore(box, place, width) {
  const owner = data.cases[place].name, more = make("div", { className: "parts" }, document.getElementById(`more-${place}`)?.content.cloneNode(true) ?? "");
  box.append(more);
  more.querySelectorAll(".grid").forEach(figure => (width ? splitForPrint(figure) : mountTable(figure, owner)));
  more.querySelectorAll("[data-chart]").forEach(figure => window.Plotly && mountChart(figure, { owner, width }));
}

const placed = (m, point) => [0, 4, 8].map(row => dot(m.slice(row, row + 3), point) + m[row + 3]);
function unplaced(m, point) {
  const rows = [0, 4, 8].map(row => m.slice(row, row + 3)), moved = point.map((part, k) => part - m[4 * k + 3]);
  const inverse = [0, 1, 2].map(k => cross(rows[(k + 1) % 3], rows[(k + 2) % 3]));
  return [0, 1, 2].map(k => dot(inverse.map(column => column[k]), moved) / dot(rows[0], inverse[0]));
}

// Picking the inlet: by a click on the input or, without a mouse, from the marked points.
function inletPicker(place, view) {
  const [scene] = view.scenes, input = scene.surfaces.find(surface => surface.pick), marks = scene.points ?? [];
  const said = make("span", { className: "caption", ariaLive: "polite" }), picker = { viewer: null };
  const say = () => { said.textContent = start.ariaPressed === "true" ? "Click on the inlet." : inletOf(place) && `Inlet at ${inletOf(place)}`; };
  const set = point => {
    decide(place, { inlet: point.map(part => Number(part.toPrecision(6))).join(" ") });
    start.ariaPressed = false;
    say();
    picker.viewer.redraw();
  };
  const start = Object.assign(button("Pick the inlet", () => {
    start.ariaPressed = start.ariaPressed !== "true";
    say();
    picker.viewer.show(0);
  }), { ariaPressed: false });
  const named = menu("or take", ["none", ...marks.map(({ name }) => `the end marked “${name}”`)], 0, i => set(i ? unplaced(input.matrix, marks[i - 1].at) : []));
  say();
  return Object.assign(picker, {
    controls: make("div", { className: "decide" }, start, named, said),
    onPick: point => start.ariaPressed === "true" && set(point),
    picked(shown) {
      const point = inletOf(place).split(/\s+/).map(Number);
      return shown === scene && point.length === 3 && point.every(isFinite) ? [{ name: "your inlet", at: placed(input.matrix, point) }] : [];
    },
  });
}

function showCase(place) {
  const view = viewOf(place), { reason, leading, others } = figuresOf(place), box = make("div", { className: "viewer" });
  const step = (text, by) => Object.assign(button(text, () => openCase(place + by)), { disabled: !data.cases[place + by] });
  const focused = dialog.open && document.activeElement.closest(".steps") && document.activeElement.textContent;
  const steps = [step("Previous", -1), step("Next", 1), button("Print", () => print()), button("Close", () => dialog.close())];
  const picker = data.inlet && view.scenes[0]?.surfaces.some(surface => surface.pick) && inletPicker(place, view);
  dialog.replaceChildren(
    make("header", {}, headingOf(place, "case-name"), make("div", { className: "steps" }, ...steps)),
    reason && make("p", { className: "alert" }, reason),
    view.scenes.length ? box : make("p", {}, "There is no surface to show."),
    decisionButtons(place), picker ? picker.controls : "", leading,
  );
  if (!dialog.open) dialog.showModal();
  if (view.scenes.length) {
    const viewer = mountViewer(box, view, { title: data.cases[place].name, scene: lastScene, onScene: name => { lastScene = name; }, ...picker });
    if (picker) picker.viewer = viewer;
  }
  addMore(dialog, place);
  dialog.append(others.children.length ? make("details", {}, make("summary", {}, "All figures"), others) : "", bar);
  (steps.find(control => control.textContent === focused && !control.disabled) ?? steps[3]).focus();
}

function followAddress() {
  const [, digits] = location.hash.match(/^#case-(\d+)$/) ?? [];
  openPlace = data.cases[digits] ? Number(digits) : null;
  document.body.append(bar);
  if (openPlace !== null) return showCase(openPlace);
  dialog.close();
  dialog.replaceChildren();
}

dialog.onclose = () => {
  if (dialog.open || openPlace === null) return;
  history.pushState(null, "", location.pathname + location.search);
  followAddress();
};

// Each scene as a picture, with all figures: a case's page on paper.
function sheetOf(place) {
  const view = viewOf(place), { reason, leading, others } = figuresOf(place), title = data.cases[place].name;
  const pictures = view.scenes.map(scene => still(view, scene, { width: 340, height: 290, title }));
  const sheet = make("section", { className: "sheet" }, headingOf(place), reason && make("p", { className: "alert" }, reason), make("div", { className: "pictures" }, ...pictures), leading);
  document.getElementById("printed").append(sheet);
  addMore(sheet, place, 700);
  if (!data.sheets || openPlace !== null) sheet.append(others);
}

function mountCard(card) {
  const place = Number(card.dataset.case), link = make("a", { href: `#case-${place}`, className: "pictures", tabIndex: -1 });
  card.append(link, decisionButtons(place));
  whenSeen(link, () => {
    const view = viewOf(place), [first] = view.scenes, size = { width: 420, height: 400, title: data.cases[place].name };
    if (!first) return link.remove();
    // Beside the first scene stands what tells most about the doubt: the poses that were weighed, or the side.
    const compared = view.scenes.filter(scene => scene.surfaces.some(surface => surface.geometry === "reference"));
    const inputs = view.scenes.filter(scene => /^Input \d/.test(scene.name) && scene !== first);
    const camera = firstCamera(view), side = () => still(view, { ...first, name: "from the side" }, { ...size, camera: { ...camera, axes: turned(camera.axes, -Math.PI / 2, 0) } });
    const others = [...compared, ...inputs].slice(0, 2).map(scene => still(view, scene, size));
    link.append(still(view, first, size), ...(others.length ? others : [side()]));
  });
}

function mountContactSheet(section) {
  const tiles = [...section.querySelectorAll(".contact a")], usual = viewOf(Math.max(0, data.cases.findIndex(({ status }) => status === "ok")));
  const legend = make("canvas", { className: "legend", hidden: true });
  const show = wanted => {
    const map = usual.scenes.find(({ name }) => name === wanted)?.surfaces[0].map;
    legend.hidden = !map;
    if (map) drawSharedLegend(legend, map);
    tiles.forEach((tile, place) => {
      tile.querySelector("canvas")?.remove();
      whenSeen(tile, () => {
        const view = viewOf(place), scene = wanted === usual.scenes[0]?.name ? view.scenes[0] : view.scenes.find(({ name }) => name === wanted);
        if (scene) tile.prepend(still(view, scene, { width: 140, height: 140, sharpness: tiles.length > 300 ? 1 : 2, bare: true }));
      });
    });
  };
  const names = usual.scenes.map(({ name }) => name);
  section.querySelector(".choices").append(names.length > 1 ? menu("Show", names, 0, place => show(names[place])) : "", legend);
  show(names[0]);
}

// All cases have one scale, and any of them may go beyond it.
function drawSharedLegend(canvas, map) {
  [canvas.width, canvas.height] = [688, 112];
  const pen = Object.assign(canvas.getContext("2d"), { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  pen.scale(2, 2);
  drawColorBar(pen, { ...map, range: [map.signed ? -Infinity : map.floor, Infinity] }, false, 344, 72);
  Object.assign(canvas, { role: "img", ariaLabel: `${map.title}, to ${short(map.limit)}` });
}
