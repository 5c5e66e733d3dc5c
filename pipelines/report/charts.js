// The charts of `parts.py`, drawn by Plotly. Plotly reads tags in text, so the user's is escaped here.
const plain = value => (typeof value === "string" ? value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;") : value);
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down"];
const LEFT_OUT = "#e0a400";
const STYLES = {
  points: { mode: "markers", marker: { size: 9, opacity: 0.85 } },
  lines: { mode: "lines+markers", marker: { size: 5 } },
  curves: { mode: "lines", line: { width: 1.5 } },
  steps: { mode: "lines", line: { shape: "hvh" }, fill: "tozeroy" },
  bars: { type: "bar", textposition: "none" },
  boxes: { type: "box", boxpoints: "all", hoveron: "points", jitter: 0.4, pointpos: 0, marker: { size: 5 } },
};

function traceOf(chart, { name, x, y, labels, low, high }, place) {
  const trace = { name: plain(name), x: x.map(plain), y, text: labels.map(plain), ...structuredClone(STYLES[chart.kind]) };
  trace.customdata = x.map((at, i) => placeOf.get(labels[i] ?? { bars: at, curves: name, lines: name }[chart.kind]) ?? -1);
  if (chart.kind === "points") trace.marker.symbol = SYMBOLS[place % SYMBOLS.length];
  if (trace.mode?.startsWith("lines") && chart.series.length > COLORS.length) {
    Object.assign(trace, { line: { width: 1, color: COLORS[0] }, opacity: 0.5, showlegend: false });
  }
  if (low?.length) {
    const reach = ends => ends.map((end, i) => (end === null ? null : Math.abs(end - y[i])));
    trace.error_y = { array: reach(high), arrayminus: reach(low), thickness: 1.2, width: 3, color: INK };
  }
  return trace;
}

// The bars of cases that do not count are set apart, and the legend says so.
function barTraces(chart) {
  const [bars] = chart.series.map((series, place) => traceOf(chart, series, place));
  const apart = bars.customdata.map(place => data.cases[place]?.included === false);
  Object.assign(bars, { showlegend: false, marker: { color: apart.map(out => (out ? LEFT_OUT : COLORS[0])) } });
  const key = { type: "scatter", mode: "markers", x: [null], y: [null], name: "not in the analysis", showlegend: true };
  return apart.includes(true) ? [bars, { ...key, marker: { color: LEFT_OUT, symbol: "square", size: 12 } }] : [bars];
}

// The 95% confidence region of a group's mean, by Hotelling's T², which in a plane has a closed form.
function ellipseOf({ x, y }, color) {
  const n = x.length, mean = values => values.reduce((sum, value) => sum + value) / n, [cx, cy] = [x, y].map(mean);
  const spread = (a, ca, b, cb) => (n / (n - 1)) * mean(a.map((value, i) => (value - ca) * (b[i] - cb)));
  const sx = Math.sqrt(spread(x, cx, x, cx)), shear = spread(x, cx, y, cy) / sx, sy = Math.sqrt(Math.max(0, spread(y, cy, y, cy) - shear ** 2));
  const radius = Math.sqrt(((n - 1) / n) * (0.05 ** (-2 / (n - 2)) - 1)), angles = Array.from({ length: 73 }, (_, i) => (i * Math.PI) / 36);
  return {
    x: angles.map(t => cx + radius * sx * Math.cos(t)), y: angles.map(t => cy + radius * (shear * Math.cos(t) + sy * Math.sin(t))),
    mode: "lines", line: { color, width: 1 }, hoverinfo: "skip", showlegend: false,
  };
}

// The chart that the reader's choice of axes and colour makes of an ordination.
function chosenChart(chart, choice) {
  const { names, axes, colors } = chart.choices, [x, y] = [axes[choice.x], axes[choice.y]], color = colors[choice.color];
  const all = [...names.keys()], having = value => all.filter(i => color.values[i] === value);
  const parts = !color ? [["cases", all]]
    : color.levels ? [...color.levels.map((level, place) => [level, having(place)]), ["no group", having(null)]]
    : [[color.title, all.filter(i => color.values[i] !== null), true], ["no value", having(null)]];
  const series = parts.filter(([, rows]) => rows.length).map(([name, rows, scaled]) => {
    const some = values => rows.map(i => values[i]);
    return { name, x: some(x.values), y: some(y.values), labels: some(names), shades: scaled && some(color.values) };
  });
  return { ...chart, x_title: x.title, y_title: y.title, series, legend: color?.levels && color.title };
}

function exploredTraces(chart, choice) {
  const colorscale = data.scales.sequential.map((rgb, place, stops) => [place / (stops.length - 1), `rgb(${rgb})`]);
  return chart.series.flatMap((series, place) => {
    const trace = traceOf(chart, series, place), color = /^no (group|value)$/.test(series.name) ? "#9aa5b1" : COLORS[place % COLORS.length];
    Object.assign(trace, { legendgroup: place }, choice.named && { mode: "markers+text", textposition: "top center" });
    Object.assign(trace.marker, { color }, series.shades && { color: series.shades, colorscale, colorbar: { title: { text: trace.name, side: "right" }, thickness: 12, len: 0.8 } });
    if (series.shades) trace.showlegend = false;
    return choice.ellipses && series.x.length > 2 ? [trace, { ...ellipseOf(series, color), legendgroup: place }] : [trace];
  });
}

function numbersOf({ series, x_title, y_title }) {
  const [named, bounded, shaded] = ["labels", "low", "shades"].map(key => series.some(one => one[key]?.length));
  const row = (name, label, x, y, low, high, shade) => [name, ...(named ? [label] : []), x, y, ...(bounded ? [low, high] : []), ...(shaded ? [shade] : [])];
  const rows = series.flatMap(s => s.x.map((x, i) => row(s.name, s.labels[i], x, s.y[i], s.low?.[i], s.high?.[i], s.shades?.[i])));
  return [row("series", "name", x_title, y_title, "low", "high", series[0]?.name), ...rows];
}

function mountChart(figure, { owner = "", width: fixedWidth } = {}) {
  const source = figure.dataset.numbers ? JSON.parse(figure.dataset.numbers) : data.charts[figure.dataset.chart];
  const plot = figure.querySelector(".plot"), choice = { x: 0, y: 1, color: source.choices?.colors[0]?.levels ? 0 : -1 };
  let chart, width;

  const draw = () => {
    chart = source.choices ? chosenChart(source, choice) : source;
    width = fixedWidth ?? (plot.clientWidth || 700);
    const traces = source.choices ? exploredTraces(chart, choice)
      : chart.kind === "bars" ? barTraces(chart)
      : chart.series.map((series, place) => traceOf(chart, series, place));
    const axis = (text, type) => ({ title: { text: plain(text), standoff: 8 }, type, automargin: true, zeroline: false, gridcolor: "#eceff2", showline: true, linecolor: "#9aa5b1" });
    const layout = {
      width, height: chart.wide ? 440 : 280, margin: { t: 8, r: 8, b: 56, l: 56 },
      font: { family: "system-ui, sans-serif", size: 12, color: INK }, colorway: COLORS, boxmode: "group", hovermode: "closest",
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger scrolls the page.
      legend: { orientation: "h", y: 1.02, yanchor: "bottom", title: { text: plain(chart.legend || "") } },
      xaxis: axis(chart.x_title, typeof chart.series[0]?.x[0] === "string" ? "category" : "linear"),
      yaxis: { ...axis(chart.y_title, chart.log ? "log" : "linear"), tickformat: chart.log ? "~g" : "", ...(source.choices && { scaleanchor: "x" }) },
    };
    Plotly.newPlot(plot, traces, layout, { displayModeBar: false, scrollZoom: false, showTips: false });
    plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata >= 0 && openCase(customdata));
    // A box to scale by lets a print shrink the chart to its page.
    plot.querySelectorAll(".main-svg").forEach(svg => svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`));
    plot.style.setProperty("--ratio", layout.width / layout.height);
    figure.dataset.drawn = "";
  };
  const choose = key => value => {
    choice[key] = value;
    draw();
  };
  if (source.choices) {
    const [axes, colors] = ["axes", "colors"].map(key => source.choices[key].map(({ title }) => title));
    figure.querySelector(".choices").append(
      menu("Across", axes, 0, choose("x")), menu("Up", axes, 1, choose("y")),
      menu("Colour", ["nothing", ...colors], choice.color + 1, place => choose("color")(place - 1)),
      checkbox("Names", false, choose("named")), checkbox("95% region of each mean", false, choose("ellipses")),
    );
  }
  const name = () => fileName(owner, source.title, ...(source.choices ? [`modes_${choice.x + 1}_${choice.y + 1}`, source.choices.colors[choice.color]?.title] : []));
  const saves = ["svg", "png", "csv"].map(format => {
    const size = () => ({ width, height: plot.layout.height, scale: format === "png" ? 4 : 1 });
    const save = () => (format === "csv" ? downloadTable(numbersOf(chart), name()) : Plotly.downloadImage(plot, { format, filename: name(), ...size() }));
    const saving = button(format.toUpperCase(), save);
    saving.dataset.format = format;
    return saving;
  });
  figure.querySelector(".tools").append(button("Reset", draw), ...saves);
  draw();
  if (!fixedWidth) new ResizeObserver(() => plot.clientWidth && plot.clientWidth !== width && !printing && draw()).observe(plot);
}
