// A 3D view that can be turned, with its controls. All that it shows is in `state`, and is drawn from that.
const HINT = "Drag, or use the arrow keys, to turn it; with Shift, to move it. Ctrl and the wheel, or + and −, zoom.";

function modeSliders(scene, state, redraw) {
  return (scene.modes ?? []).map(({ share }, mode) => {
    const output = make("output", { value: "0.0 SD" });
    const slider = make("input", { type: "range", min: -3, max: 3, step: 0.1, value: 0, autocomplete: "off" });
    slider.oninput = () => {
      state.weights[mode] = slider.valueAsNumber;
      output.value = `${slider.valueAsNumber.toFixed(1)} SD`;
      redraw();
    };
    return make("label", { className: "slider" }, `Mode ${mode + 1} (${(100 * share).toFixed(1)}%)`, output, slider);
  });
}

function steer(canvas, { move, zoom, reset, click }) {
  let last = null, travelled = 0;
  canvas.onpointerdown = event => {
    canvas.setPointerCapture(event.pointerId);
    [last, travelled] = [event, 0];
  };
  canvas.onpointermove = event => {
    if (last?.pointerId !== event.pointerId) return;
    const [across, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
    [last, travelled] = [event, travelled + Math.hypot(across, down)];
    move(across, down, event.shiftKey);
  };
  canvas.onpointerup = event => {
    if (last && travelled < 4) click(event.offsetX, event.offsetY);
    last = null;
  };
  canvas.onpointercancel = () => { last = null; };
  canvas.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey) return; // The wheel alone scrolls the page.
    event.preventDefault();
    zoom(Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100));
  }, { passive: false });
  canvas.onkeydown = event => {
    const step = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
    const act = step ? () => move(...step, event.shiftKey) : { "+": () => zoom(1.25), "=": () => zoom(1.25), "-": () => zoom(0.8), 0: reset }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
}

// `scene` names the one to start with. `picked` gives more points for a scene, and `onPick` gets a clicked one.
function mountViewer(box, view, { title = view.title, scene: wanted, picked = () => [], onPick, onScene } = {}) {
  const canvas = make("canvas", { tabIndex: 0, title: HINT }), options = make("div", { className: "options" });
  const state = { camera: firstCamera(view), labels: true, whole: false };
  let scene, pick, frame, settling;

  const draw = (target, sharpness, width = canvas.clientWidth, height = canvas.clientHeight) =>
    drawScene(target, view, scene, { ...state, width, height, sharpness, title: title === scene.name ? "" : title, picked: picked(scene) });
  const sharply = () => {
    if (canvas.clientWidth) pick = draw(canvas, 2);
  };
  const redraw = () => {
    cancelAnimationFrame(frame);
    clearTimeout(settling);
    frame = requestAnimationFrame(() => {
      pick = draw(canvas, 1);
      settling = setTimeout(sharply, 150);
    });
  };
  const change = changes => {
    Object.assign(state, changes);
    sharply();
  };
  const show = place => {
    scene = view.scenes[place];
    Object.assign(state, { hidden: new Set(), weights: [] });
    tabs.forEach((tab, i) => { tab.ariaPressed = i === place; });
    const named = scene.surfaces.length > 1 ? scene.surfaces.filter(surface => surface.name) : [];
    options.replaceChildren(
      ...named.map(({ name }) => checkbox(name, true, on => change(state.hidden[on ? "delete" : "add"](name) && {}))),
      ...(scene.lines?.length || scene.points?.length ? [checkbox("Lines and labels", state.labels, labels => change({ labels }))] : []),
      ...(scene.surfaces.some(surface => surface.map) ? [checkbox("Colour over its full range", state.whole, whole => change({ whole }))] : []),
      ...modeSliders(scene, state, redraw),
    );
    onScene?.(scene.name);
    sharply();
  };
  const actions = {
    move(across, down, shifted) {
      const { axes, pan, zoom } = state.camera;
      Object.assign(state.camera, shifted ? { pan: [pan[0] + across / zoom, pan[1] + down / zoom] } : { axes: turned(axes, across / 120, down / 120) });
      redraw();
    },
    zoom(factor) {
      state.camera.zoom = Math.max(0.25, Math.min(30, state.camera.zoom * factor));
      redraw();
    },
    reset() {
      state.camera = firstCamera(view);
      show(view.scenes.indexOf(scene));
    },
    click(x, y) {
      const point = pick?.(x, y);
      if (point) onPick?.(point);
    },
  };
  const save = () => {
    const copy = make("canvas");
    draw(copy, 3);
    copy.toBlob(blob => download(blob, `${fileName(title === scene.name ? "" : title, scene.name)}.png`));
  };

  const tabs = view.scenes.map(({ name }, place) => button(name, () => show(place)));
  const png = button("PNG", save);
  png.dataset.format = "png";
  const tools = [button("+", () => actions.zoom(1.25), "Zoom in"), button("−", () => actions.zoom(0.8), "Zoom out"), button("Reset", actions.reset), png];
  box.replaceChildren(canvas, make("div", { className: "controls" },
    make("div", { className: "scenes", role: "group", ariaLabel: "What to show" }, ...(tabs.length > 1 ? tabs : [])),
    options, make("div", { className: "tools" }, ...tools), make("p", { className: "caption" }, HINT)));
  steer(canvas, actions);
  show(Math.max(0, view.scenes.findIndex(({ name }) => name === wanted)));
  let width = canvas.clientWidth;
  new ResizeObserver(() => width !== (width = canvas.clientWidth) && sharply()).observe(canvas);
  return { redraw: sharply, show };
}
