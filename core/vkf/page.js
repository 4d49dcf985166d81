"use strict";
const byId = (id) => document.getElementById(id);
const { nodes, edges } = JSON.parse(byId("data").textContent);
const canvas = byId("graph"), pen = canvas.getContext("2d"), detail = byId("detail"), search = byId("search");
const FILLS = { fresh: "#2e9e5b", unknown: "#4a7fd0", stale: "#cf8a12", "out of use": "#8a8f98" };
const RINGS = { public: "#2e9e5b", internal: "#8886", confidential: "#cf8a12", restricted: "#d1453b", private: "#9b59d0" };
const ARROWS = {
  depends_on: ["#8a8f98", []], evidenced_by: ["#2e9e5b", [2, 3]], derived_from: ["#9b59d0", []],
  conflicts_with: ["#d1453b", [7, 4]], supersedes: ["#cf8a12", []], superseded_by: ["#cf8a12", [7, 4]],
  links_to: ["#8886", [2, 5]],
};
const RADIUS = 11, REACH = 190;
const hidden = new Set(["transaction"]), view = { x: 0, y: 0, zoom: 1, moved: false };
let shown = [], links = [], chosen = null, heat = 0, drag = null;

function add(parent, tag, text, style = {}) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  Object.assign(element.style, style);
  return element;
}

function matches(node) {
  return `${node.id} ${node.title} ${node.body}`.toLowerCase().includes(search.value.trim().toLowerCase());
}

function filter() {
  shown = nodes.filter((node) => !hidden.has(node.type));
  links = edges.filter(([from, to]) => !hidden.has(nodes[from].type) && !hidden.has(nodes[to].type));
  shown.forEach((node, n) => {
    node.x ??= 40 * Math.sqrt(n) * Math.cos(2.4 * n);
    node.y ??= 40 * Math.sqrt(n) * Math.sin(2.4 * n);
  });
  if (heat <= 0) requestAnimationFrame(settle);
  heat = 1;
}

function push(one, other, force) {
  const dx = other.x - one.x || 0.1, dy = other.y - one.y, distance = Math.hypot(dx, dy);
  const step = heat * force(distance) / distance;
  one.x -= dx * step; one.y -= dy * step; other.x += dx * step; other.y += dy * step;
}

// Nodes repel only within neighbouring cells, so that a step takes linear time.
function step() {
  const cells = new Map();
  for (const node of shown) {
    const column = Math.floor(node.x / REACH), row = Math.floor(node.y / REACH);
    for (let near = 0; near < 9; near++)
      for (const other of cells.get(`${column + (near % 3) - 1},${row + Math.floor(near / 3) - 1}`) ?? [])
        push(node, other, (distance) => Math.max(0, REACH - distance) * 0.06);
    const key = `${column},${row}`;
    (cells.get(key) ?? cells.set(key, []).get(key)).push(node);
  }
  for (const [from, to] of links) push(nodes[from], nodes[to], (distance) => (90 - distance) * 0.07);
  const pull = 1 - heat * 0.03 / Math.sqrt(shown.length + 9);
  for (const node of shown) { node.x *= pull; node.y *= pull; }
  heat -= 0.004;
}

function settle() {
  for (const end = performance.now() + 25; heat > 0 && performance.now() < end;) step();
  const extent = (axis) => shown.reduce((most, node) => Math.max(most, Math.abs(node[axis])), 0) + 70;
  if (!view.moved) view.zoom = Math.min(1.5, canvas.clientWidth / 2 / extent("x"), canvas.clientHeight / 2 / extent("y"));
  draw();
  if (heat > 0) requestAnimationFrame(settle);
}

function drawArrow(from, to, relation) {
  const angle = Math.atan2(to.y - from.y, to.x - from.x), [colour, dashes] = ARROWS[relation];
  const back = (by, turn) => [to.x - by * Math.cos(angle + turn), to.y - by * Math.sin(angle + turn)];
  pen.strokeStyle = pen.fillStyle = colour;
  pen.setLineDash(dashes);
  pen.beginPath(); pen.moveTo(from.x, from.y); pen.lineTo(to.x, to.y); pen.stroke();
  pen.beginPath(); pen.moveTo(...back(RADIUS + 2, 0)); pen.lineTo(...back(22, 0.2)); pen.lineTo(...back(22, -0.2)); pen.fill();
}

function drawNode(node, ink) {
  pen.globalAlpha = !search.value || matches(node) ? 1 : 0.15;
  pen.beginPath(); pen.arc(node.x, node.y, node === chosen ? RADIUS + 4 : RADIUS, 0, 2 * Math.PI);
  pen.fillStyle = FILLS[node.freshness] ?? FILLS["out of use"];
  pen.strokeStyle = Object.hasOwn(RINGS, node.visibility) ? RINGS[node.visibility] : RINGS.internal;
  pen.stroke(); pen.fill();
  pen.fillStyle = "#fff";
  pen.fillText(node.type[0].toUpperCase(), node.x, node.y + 4);
  pen.fillStyle = ink;
  if (view.zoom > 0.55) pen.fillText(node.title.length > 22 ? `${node.title.slice(0, 21)}…` : node.title, node.x, node.y + 27);
}

function draw() {
  const scale = devicePixelRatio, ink = getComputedStyle(document.body).color;
  canvas.width = canvas.clientWidth * scale; canvas.height = canvas.clientHeight * scale;
  pen.translate(canvas.width / 2 + view.x * scale, canvas.height / 2 + view.y * scale);
  pen.scale(view.zoom * scale, view.zoom * scale);
  for (const [from, to, relation] of links) drawArrow(nodes[from], nodes[to], relation);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", lineWidth: 5 }).setLineDash([]);
  for (const node of shown) drawNode(node, ink);
}

function showOverview() {
  if (search.value) {
    const found = shown.filter(matches);
    add(detail, "h2", `Found: ${found.length}`);
    for (const node of found.slice(0, 200)) add(detail, "button", node.title).onclick = () => choose(node);
    return;
  }
  add(detail, "h2", `Cards: ${nodes.length}`);
  add(detail, "p", "Click a card for its details. Drag to pan, scroll to zoom.");
  for (const [heading, sign, colours] of [["Fill: freshness", "●", FILLS], ["Ring: visibility", "◯", RINGS], ["Arrows", "→", ARROWS]]) {
    add(detail, "h3", heading);
    for (const [name, colour] of Object.entries(colours)) {
      const row = add(detail, "div", "");
      add(row, "b", `${sign} `, { color: [colour].flat()[0] });
      row.append(name);
    }
  }
}

function choose(node) {
  chosen = node;
  detail.replaceChildren();
  draw();
  if (!node) return showOverview();
  add(detail, "h2", node.title);
  add(detail, "pre", [node.id, node.path, `freshness: ${node.freshness}`, ...node.facts].join("\n"));
  for (const problem of node.problems) add(detail, "p", problem).className = "bad";
  for (const [from, to, relation] of edges) {
    const other = nodes[from] === node ? nodes[to] : nodes[to] === node ? nodes[from] : null;
    if (other) add(detail, "button", `${nodes[from] === node ? "→" : "←"} ${relation}: ${other.title}`).onclick = () => choose(other);
  }
  add(detail, "pre", node.body);
}

const fromCentre = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  drag = { x: event.clientX - view.x, y: event.clientY - view.y, start: [event.clientX, event.clientY] };
};
canvas.onpointermove = (event) => {
  if (!drag) return;
  Object.assign(view, { x: event.clientX - drag.x, y: event.clientY - drag.y, moved: true });
  draw();
};
canvas.onpointerup = (event) => {
  const [x, y] = fromCentre(event);
  const isHit = (node) => Math.hypot(node.x - (x - view.x) / view.zoom, node.y - (y - view.y) / view.zoom) < RADIUS + 5;
  if (drag && Math.hypot(event.clientX - drag.start[0], event.clientY - drag.start[1]) < 4) choose(shown.find(isHit));
  drag = null;
};
canvas.onwheel = (event) => {
  event.preventDefault();
  const [x, y] = fromCentre(event), factor = Math.exp(-event.deltaY / 500);
  Object.assign(view, { x: x - (x - view.x) * factor, y: y - (y - view.y) * factor, zoom: view.zoom * factor, moved: true });
  draw();
};
search.oninput = () => choose(null);
window.onresize = draw;

for (const type of new Set(nodes.map((node) => node.type))) {
  const label = add(byId("types"), "label", ""), box = add(label, "input", "");
  Object.assign(box, { type: "checkbox", checked: !hidden.has(type) });
  box.onchange = () => { box.checked ? hidden.delete(type) : hidden.add(type); filter(); };
  label.append(` ${type}`);
}
filter();
choose(null);
