// Starts the page, and makes it ready for paper.
let printing = false;

document.querySelectorAll("article[data-case]").forEach(mountCard);
mountContactSheet(document.getElementById("cohort"));
document.querySelectorAll("main .grid").forEach(figure => mountTable(figure));
document.querySelectorAll("[data-view]").forEach(figure => whenSeen(figure, () => {
  mountViewer(figure.querySelector(".viewer"), embedded(`view-${figure.dataset.view}`));
  figure.dataset.drawn = "";
}));
showDecisions();
addEventListener("hashchange", followAddress);

// Plotly is large, so it comes last, and the rest of the page works while it loads.
addEventListener("DOMContentLoaded", async () => {
  const charts = [...document.querySelectorAll("main [data-chart]")];
  charts.forEach(figure => whenSeen(figure, () => mountChart(figure)));
  followAddress();
  for (const figure of [...document.querySelectorAll("[data-view]"), ...charts]) {
    await new Promise(resolve => setTimeout(resolve, 50));
    drawNow(figure);
  }
});

// A print of an open case is that case's page. Any other has every picture and column, and each pair's page.
function beforePrint() {
  if (printing) return;
  printing = true;
  document.body.classList.toggle("one-case", openPlace !== null);
  if (openPlace !== null) return sheetOf(openPlace);
  [...waiting.keys()].forEach(drawNow);
  document.querySelectorAll("main .grid").forEach(splitForPrint);
  document.querySelectorAll("[data-view]").forEach(figure => {
    const view = embedded(`view-${figure.dataset.view}`), size = { width: 350, height: 330 };
    const ends = scene => (scene.modes ?? []).slice(0, 2).flatMap((_, mode) => [-2, 2].map(weight =>
      still(view, scene, { ...size, weights: Object.assign([], { [mode]: weight }) })));
    const pictures = view.scenes.flatMap(scene => (scene.modes ? ends(scene) : [still(view, scene, size)]));
    figure.querySelector(".viewer").after(make("div", { className: "on-paper pictures" }, ...pictures));
  });
  if (data.sheets) data.cases.forEach((_, place) => sheetOf(place));
}

function afterPrint() {
  printing = false;
  document.querySelectorAll(".on-paper, .sheet").forEach(part => part.remove());
}

addEventListener("beforeprint", beforePrint);
addEventListener("afterprint", afterPrint);
matchMedia("print").onchange = ({ matches }) => (matches ? beforePrint() : afterPrint());
