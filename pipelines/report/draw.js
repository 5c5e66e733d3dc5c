// Draws a scene of `views.py` on a canvas. A picture depends on nothing but the scene and the camera, and
// needs no graphics card: so none is stale or lost, any number fit on a page, and all of them print.
const NO_VALUE = [134, 139, 146];
const LINE_COLORS = ["#b0003a", "#00614a", "#3b2f9e", "#8a4b00", "#005a8c"];

function decode(text, width) {
  const bytes = atob(text), codes = [];
  for (let i = 0, value = 0, shift = 0; i < bytes.length; i++) {
    const byte = bytes.charCodeAt(i);
    value |= (byte & 127) << shift;
    shift += 7;
    if (byte > 127) continue;
    codes.push((codes.length < width ? 0 : codes[codes.length - width]) + ((value >>> 1) ^ -(value & 1)));
    value = shift = 0;
  }
  return Int32Array.from(codes);
}

const unpack = ({ low, step, width, codes }) => Float64Array.from(decode(codes, width), code => (code < 0 ? NaN : low + step * code));
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = a => a.map(part => part / Math.hypot(...a));

const lent = new Map();
function meshOf(view, place) {
  if (typeof place === "string") {
    if (!lent.has(place)) lent.set(place, embedded(`view-${place}`));
    return meshOf(lent.get(place), 0);
  }
  const geometry = view.geometries[place];
  return (geometry.mesh ??= { vertices: unpack(geometry.vertices), faces: decode(geometry.faces, 3) });
}

// The camera's axes are its rows: to the right, up, and toward the reader.
function firstCamera(view) {
  const toward = unit(view.eye), right = unit(cross([0, 0, 1], toward));
  return { axes: [right, cross(toward, right), toward], zoom: 1, pan: [0, 0] };
}

function turned(axes, across, down) {
  const spin = (a, b, angle) => [
    a.map((part, i) => Math.cos(angle) * part + Math.sin(angle) * b[i]),
    b.map((part, i) => Math.cos(angle) * part - Math.sin(angle) * a[i]),
  ];
  const [right, toward] = spin(axes[0], axes[2], across), [front, up] = spin(toward, axes[1], down);
  return [right, up, front];
}

// A surface's vertices along the camera's axes, with so many standard deviations of each mode.
function seen(view, scene, surface, axes, weights = []) {
  const { vertices } = meshOf(view, surface.geometry), points = vertices.slice();
  weights.forEach((weight, mode) => {
    if (weight) (scene.modes[mode].field ??= unpack(scene.modes[mode].offsets)).forEach((step, i) => { points[i] += weight * step; });
  });
  const m = surface.matrix ?? [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];
  const [a, b, c] = axes.map(axis => [0, 1, 2, 3].map(k => dot(axis, [m[k], m[4 + k], m[8 + k]])));
  for (let i = 0; i < points.length; i += 3) {
    const x = points[i], y = points[i + 1], z = points[i + 2];
    points[i] = a[0] * x + a[1] * y + a[2] * z + a[3];
    points[i + 1] = b[0] * x + b[1] * y + b[2] * z + b[3];
    points[i + 2] = c[0] * x + c[1] * y + c[2] * z + c[3];
  }
  return { points, mirrored: dot(a, cross(b, c)) < 0 };
}

// The scene's centre, and its width and height as first seen. Modes get room, so a change of size shows as one.
function extentOf(view, scene) {
  const { axes } = firstCamera(view), low = [Infinity, Infinity, Infinity], high = low.map(value => -value);
  for (const surface of scene.surfaces) {
    const { points } = seen(view, scene, surface, axes);
    for (let i = 0; i < points.length; i++) {
      if (points[i] < low[i % 3]) low[i % 3] = points[i];
      if (points[i] > high[i % 3]) high[i % 3] = points[i];
    }
  }
  const middle = low.map((value, k) => (value + high[k]) / 2), sizes = low.map((value, k) => high[k] - value || 1e-9);
  const room = scene.modes ? 1.3 : 1.08;
  return {
    centre: [0, 1, 2].map(k => dot(middle, axes.map(axis => axis[k]))),
    width: room * Math.max(sizes[0], sizes[2]),
    height: room * sizes[1],
  };
}

// The light of each vertex, from near the eye. The inside of a surface is darker, which shows its holes.
function lightOf(points, faces, mirrored, ambient) {
  const normals = new Float64Array(points.length), light = new Float32Array(points.length / 3).fill(0.7);
  for (let f = 0; f < faces.length; f += 3) {
    const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
    const ux = points[b] - points[a], uy = points[b + 1] - points[a + 1], uz = points[b + 2] - points[a + 2];
    const vx = points[c] - points[a], vy = points[c + 1] - points[a + 1], vz = points[c + 2] - points[a + 2];
    for (let k = 0; k < 3; k++) {
      const at = 3 * faces[f + k];
      normals[at] += uy * vz - uz * vy;
      normals[at + 1] += uz * vx - ux * vz;
      normals[at + 2] += ux * vy - uy * vx;
    }
  }
  for (let v = 0; v < light.length; v++) {
    const x = normals[3 * v], y = normals[3 * v + 1], z = normals[3 * v + 2], length = Math.sqrt(x * x + y * y + z * z);
    if (length) light[v] = ambient + (1 - ambient) * Math.abs(-0.25 * x + 0.3 * y + 0.92 * z) / length;
  }
  return { light, inside: mirrored ? -1 : 1 };
}

function scaleOf(map, whole) {
  const limit = whole && map.range ? Math.max(...map.range.map(Math.abs)) || 1 : map.limit;
  return { low: map.signed ? -limit : map.floor, high: limit, stops: data.scales[map.signed ? "diverging" : "sequential"] };
}

// 256 colours and then grey, and each vertex's place among them.
function paintOf(surface, count, whole) {
  if (!surface.map) {
    const rgb = [1, 3, 5].map(at => parseInt(surface.color.slice(at, at + 2), 16));
    return { palette: Uint8Array.from(rgb), places: new Float32Array(count) };
  }
  const { low, high, stops } = scaleOf(surface.map, whole), palette = new Uint8Array(3 * 257);
  for (let i = 0; i < 3 * 256; i++) {
    const at = (Math.floor(i / 3) / 256) * (stops.length - 1), below = Math.floor(at);
    palette[i] = stops[below][i % 3] + (at - below) * (stops[below + 1][i % 3] - stops[below][i % 3]);
  }
  palette.set(NO_VALUE, 3 * 256);
  return { palette, places: (surface.map.known ??= unpack(surface.map.values)).map(value => (255 * (value - low)) / (high - low)) };
}

// Fills triangles into a frame's pixels, keeping at each the nearest. Points are in pixels; z is toward the eye.
function fill({ width, height, pixels, depths }, points, faces, { light, inside }, { palette, places }) {
  const put = (at, z, place, shade) => {
    const color = 3 * (place === place ? Math.max(0, Math.min(255, place)) | 0 : 256);
    depths[at] = z;
    pixels[at] = 0xff000000 | (palette[color + 2] * shade) << 16 | (palette[color + 1] * shade) << 8 | (palette[color] * shade);
  };
  for (let v = 0; !faces.length && v < light.length; v++) {
    const x = points[3 * v] | 0, y = points[3 * v + 1] | 0, z = points[3 * v + 2];
    if (x < 0 || y < 0 || x > width - 3 || y > height - 3) continue;
    for (let k = 0; k < 9; k++) {
      const at = (y + (k / 3 | 0)) * width + x + (k % 3);
      if (z > depths[at]) put(at, z, places[v], light[v]);
    }
  }
  for (let f = 0; f < faces.length; f += 3) {
    const a = faces[f], b = faces[f + 1], c = faces[f + 2];
    const ax = points[3 * a], ay = points[3 * a + 1], bx = points[3 * b], by = points[3 * b + 1], cx = points[3 * c], cy = points[3 * c + 1];
    const area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax), dim = area * inside > 0 ? 0.72 : 1;
    const left = Math.max(0, Math.ceil(Math.min(ax, bx, cx))), right = Math.min(width - 1, Math.max(ax, bx, cx));
    const top = Math.max(0, Math.ceil(Math.min(ay, by, cy))), bottom = Math.min(height - 1, Math.max(ay, by, cy));
    for (let y = top; area && y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area, v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area, w = 1 - u - v;
        if (u < -1e-6 || v < -1e-6 || w < -1e-6) continue;
        const z = u * points[3 * a + 2] + v * points[3 * b + 2] + w * points[3 * c + 2], at = y * width + x;
        if (z > depths[at]) put(at, z, u * places[a] + v * places[b] + w * places[c], dim * (u * light[a] + v * light[b] + w * light[c]));
      }
    }
  }
}

// Lays a frame over another, wherever it is clearly the nearer.
function blend(frame, over, opacity, margin) {
  const below = new Uint8Array(frame.pixels.buffer), above = new Uint8Array(over.pixels.buffer);
  for (let at = 0; at < over.depths.length; at++) {
    if (!(over.depths[at] > frame.depths[at] + margin)) continue;
    for (let i = 4 * at; i < 4 * at + 3; i++) below[i] += opacity * (above[i] - below[i]);
  }
}

function write(pen, text, x, y, align = "left", color = INK) {
  Object.assign(pen, { textAlign: align, lineWidth: 3, lineJoin: "round", strokeStyle: "#ffffffd9", fillStyle: color });
  const width = pen.canvas.width / pen.getTransform().a, room = { left: width - x, center: width, right: x }[align] - 2;
  pen.strokeText(text, x, y, room); // A line that is too long for a phone is narrowed, not cut.
  pen.fillText(text, x, y, room);
}

function stroke(pen, path, color, lineWidth) {
  pen.beginPath();
  path.forEach(([x, y]) => pen.lineTo(x, y));
  Object.assign(pen, { strokeStyle: color, lineWidth, lineJoin: "round" }).stroke();
}

// Lines and points show through the surface. Each label takes the first free place about its point.
function drawMarks(pen, scene, points, project, width) {
  const names = [...new Set(scene.lines?.map(line => line.name))], labels = [], taken = [];
  const colorOf = name => LINE_COLORS[names.indexOf(name) % LINE_COLORS.length];
  for (const line of scene.lines ?? []) {
    const path = line.points.map(project), [a, b] = [path[(path.length - 1) >> 1], path[path.length >> 1]];
    stroke(pen, path, colorOf(line.name), 2);
    if (line.labelled) labels.push([line.name, (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, colorOf(line.name), true]);
  }
  for (const { name, at } of points) {
    const [x, y] = project(at);
    pen.beginPath();
    pen.arc(x, y, 3.5, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: INK, strokeStyle: "#fff", lineWidth: 2 }).stroke();
    pen.fill();
    labels.push([name, x, y, INK]);
  }
  for (const [text, x, y, color, centred] of labels) {
    const wide = pen.measureText(text).width, sides = centred ? [x - wide / 2] : x < width / 2 ? [x - wide - 7, x + 7] : [x + 7, x - wide - 7];
    const places = [-8, 8, -22, 22, -36].flatMap(up => sides.map(left => [Math.max(2, Math.min(left, width - wide - 2)), y + up]));
    const [left, middle] = places.find(([l, m]) => taken.every(([l2, m2, w2]) => Math.abs(m - m2) > 13 || l > l2 + w2 + 3 || l2 > l + wide + 3)) ?? places[0];
    taken.push([left, middle, wide]);
    write(pen, text, left, middle, "left", color);
  }
  return names.filter(name => !scene.lines.find(line => line.name === name).labelled).map(name => [name, colorOf(name)]);
}

// The words of a colour bar. An end that values go beyond says so, and their true range is always given.
function legendOf(map, whole) {
  const { low, high } = scaleOf(map, whole), [least, most] = map.range ?? [low, high];
  const plus = map.signed ? "+" : "", rounded = value => short(Math.abs(value) < 1e-3 * high ? 0 : value);
  return {
    title: map.title,
    low: `${least < low ? "≤ " : ""}${short(low)} ${map.signed ? map.ends[0] : ""}`.trim(),
    high: `${map.signed ? map.ends[1] : ""} ${most > high ? "≥ " : ""}${plus}${short(high)}`.trim(),
    range: map.range ? `Values from ${rounded(least)} to ${rounded(most)}.` : "",
    grey: map.grey && `Grey: ${map.grey}.`,
  };
}

function drawColorBar(pen, map, whole, width, height) {
  const words = legendOf(map, whole), { stops } = scaleOf(map, whole), wide = Math.min(320, width - 24), left = (width - wide) / 2;
  write(pen, map.range ? words.title : "", width / 2, height - 60, "center");
  write(pen, `${words.range} ${words.grey}`.trim(), width / 2, height - 10, "center");
  if (!map.range) return;
  const gradient = pen.createLinearGradient(left, 0, left + wide, 0);
  stops.forEach((rgb, place) => gradient.addColorStop(place / (stops.length - 1), `rgb(${rgb})`));
  Object.assign(pen, { fillStyle: gradient }).fillRect(left, height - 50, wide, 12);
  write(pen, words.low, left, height - 28);
  write(pen, words.high, left + wide, height - 28, "right");
  if (map.signed) write(pen, "0", width / 2, height - 28, "center");
}

function drawScaleBar(pen, name, perUnit, width, y) {
  const power = 10 ** Math.floor(Math.log10(80 / perUnit)), length = [5, 2, 1].map(k => k * power).find(size => size * perUnit <= 80);
  stroke(pen, [[width - 10 - length * perUnit, y], [width - 10, y]], INK, 2);
  write(pen, `${short(length)} ${name}`, width - 10, y - 10, "right");
}

// `width` and `height` are in the page's pixels, each of which has `sharpness` of the canvas. A `bare`
// picture has no words. Returns what finds the point of the input, in its file's coordinates, under a pixel.
function drawScene(canvas, view, scene, options) {
  const { width, height, sharpness = 2, camera = firstCamera(view), hidden = new Set(), weights, whole, bare, title, labels = true, picked = [] } = options;
  const [w, h] = [canvas.width, canvas.height] = [width, height].map(size => Math.max(1, Math.round(size * sharpness)));
  const surfaces = scene.surfaces.filter(surface => !hidden.has(surface.name)), map = surfaces.find(surface => surface.map)?.map;
  const [top, bottom] = bare ? [0, 0] : [34, map ? 72 : 22], extent = (scene.extent ??= extentOf(view, scene));
  const perUnit = camera.zoom * Math.min(width / extent.width, (height - top - bottom) / extent.height);
  const centre = camera.axes.map(axis => dot(axis, extent.centre));
  const origin = [width / 2 + camera.pan[0] * camera.zoom, (height + top - bottom) / 2 + camera.pan[1] * camera.zoom];
  const project = point => [0, 1].map(k => origin[k] + (k ? -perUnit : perUnit) * (dot(camera.axes[k], point) - centre[k]));

  const newFrame = () => ({ width: w, height: h, pixels: new Uint32Array(w * h).fill(0xffffffff), depths: new Float32Array(w * h).fill(-Infinity) });
  const frame = newFrame(), scale = perUnit * sharpness;
  let pick = null;
  for (const surface of [...surfaces].sort((a, b) => !!a.opacity - !!b.opacity)) {
    const { vertices, faces } = meshOf(view, surface.geometry), { points, mirrored } = seen(view, scene, surface, camera.axes, weights);
    const light = lightOf(points, faces, mirrored, surface.map ? 0.62 : 0.36), own = surface.opacity && surfaces.length > 1 ? newFrame() : frame;
    for (let i = 0; i < points.length; i += 3) {
      points[i] = origin[0] * sharpness + scale * (points[i] - centre[0]);
      points[i + 1] = origin[1] * sharpness - scale * (points[i + 1] - centre[1]);
      points[i + 2] = scale * (points[i + 2] - centre[2]);
    }
    fill(own, points, faces, light, paintOf(surface, points.length / 3, whole));
    if (own !== frame) blend(frame, own, surface.opacity, 0.004 * scale * extent.height);
    if (surface.pick) pick = (x, y) => nearestVertex(own, points, vertices, Math.round(x * sharpness), Math.round(y * sharpness));
  }
  const pen = canvas.getContext("2d");
  pen.putImageData(new ImageData(new Uint8ClampedArray(frame.pixels.buffer), w, h), 0, 0);
  if (bare) return pick;

  pen.scale(sharpness, sharpness);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const keys = surfaces.filter(surface => surface.name && scene.surfaces.length > 1).map(({ name, color }) => [name, color]);
  if (labels) keys.push(...drawMarks(pen, scene, [...(scene.points ?? []), ...picked], project, width));
  keys.forEach(([name, color], place) => {
    stroke(pen, [[8, 46 + 16 * place], [22, 46 + 16 * place]], color, 6);
    write(pen, name, 28, 46 + 16 * place);
  });
  const moved = (weights ?? []).flatMap((weight, mode) => (weight ? [`mode ${mode + 1} at ${short(weight)} SD`] : []));
  write(pen, scene.note || moved.join(", "), 8, 27);
  if (map) drawColorBar(pen, map, whole, width, height);
  if (view.unit) drawScaleBar(pen, view.unit, perUnit, width, height - bottom + (map ? -4 : 12));
  const heading = [title, scene.name].filter(Boolean).join(": ");
  write(Object.assign(pen, { font: "600 13px system-ui, sans-serif" }), heading, 8, 11);
  const words = [heading, scene.note, ...(map ? Object.values(legendOf(map, whole)) : []), ...keys.map(([name]) => name)];
  const marked = labels ? [...(scene.points ?? []), ...picked, ...(scene.lines ?? []).filter(line => line.labelled)] : [];
  Object.assign(canvas, { role: "img", ariaLabel: [...words, ...marked.map(mark => mark.name)].filter(Boolean).join("; ") });
  return pick;
}

function nearestVertex({ width, depths }, points, vertices, x, y) {
  const z = depths[y * width + x];
  let best = -1, least = Infinity;
  for (let i = 0; z > -Infinity && i < points.length; i += 3) {
    const gap = Math.hypot(points[i] - x, points[i + 1] - y, points[i + 2] - z);
    if (gap < least) [best, least] = [i, gap];
  }
  return best < 0 ? null : [...vertices.subarray(best, best + 3)];
}

function still(view, scene, options) {
  const canvas = make("canvas");
  drawScene(canvas, view, scene, options);
  return canvas;
}
