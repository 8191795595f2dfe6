// The graph: laid out once by dagre, and redrawn with each second's figures.
/* exported Graph */

/** @typedef {{ x: number, y: number }} Spot */
/** @typedef {Spot & { width: number, height: number }} Box */
/** @typedef {{ width: number, height: number, nodes: Box[], edges: (Box & { points: Spot[] })[] }} Layout */

/** With more components than this, the graph leaves types and groupings to the details. */
const MOST_IN_FULL = 10;
const LONGEST_LABEL = 28;
/** Less back-pressure than this is not marked. */
const HELD_BACK = 0.1;

/** @param {string} text */
const clipped = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);

const RULER = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));

/** @type {(text: string, size: string) => number} */
function widthOf(text, size) {
  RULER.font = `${size} ${getComputedStyle(document.body).fontFamily}`;
  return RULER.measureText(text).width;
}

/** @param {Outline["edges"][number]} edge */
const routeOf = ({ stream, grouping }) => (stream === null ? grouping : `.${stream} · ${grouping}`);

/** @type {(outline: Outline, isFull: boolean, rankdir: "LR" | "TB") => Layout} */
function layOut(outline, isFull, rankdir) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  const gaps = isFull ? { nodesep: 30, ranksep: 90 } : { nodesep: 24, ranksep: 36, edgesep: 8 };
  graph.setGraph({ rankdir, marginx: 20, marginy: 22, ...gaps });
  outline.components.forEach(({ name, type_name, tasks }, at) => {
    const title = widthOf(clipped(name), "600 14px") + widthOf(`×${tasks}`, "11px") + 28;
    const width = Math.max(title, isFull ? Math.max(190, widthOf(`spout · ${clipped(type_name)}`, "11px") + 24) : 100);
    graph.setNode(String(at), { width, height: isFull ? 80 : 38 });
  });
  outline.edges.forEach((edge, at) => {
    const width = isFull ? Math.max(52, widthOf(clipped(routeOf(edge)), "11px")) : 40;
    graph.setEdge(String(edge.from), String(edge.to), { width, height: isFull ? 34 : 22, labelpos: "c" }, String(at));
  });
  dagre.layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: outline.components.map((_, at) => graph.node(String(at))),
    edges: outline.edges.map(({ from, to }, at) => graph.edge(String(from), String(to), String(at))),
  };
}

/**
 * A curve from the middle of one box's side to the next, which passes each of dagre's waypoints
 * in the direction of the flow.
 * @type {(from: Box, waypoints: Spot[], to: Box, isAcross: boolean) => { line: string, head: string }}
 */
function curve(from, waypoints, to, isAcross) {
  /** @type {(box: Box, sign: number, gap: number) => Spot} */
  const side = ({ x, y, width, height }, sign, gap) =>
    isAcross ? { x: x + sign * (width / 2 + gap), y } : { x, y: y + sign * (height / 2 + gap) };
  const spots = [side(from, 1, 0), ...waypoints, side(to, -1, 7)];
  const bends = spots.slice(1).map(({ x, y }, at) => {
    const last = spots[at];
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return isAcross ? `C${midX},${last.y} ${midX},${y} ${x},${y}` : `C${last.x},${midY} ${x},${midY} ${x},${y}`;
  });
  const tip = side(to, -1, 0);
  return {
    line: `M${spots[0].x},${spots[0].y} ${bends.join(" ")}`,
    head: `M${tip.x},${tip.y} ${isAcross ? "l-8,-4.5 v9" : "l-4.5,-8 h9"} z`,
  };
}

class Graph {
  /** @param {Outline} outline */
  constructor(outline) {
    this.canvas = byId("graph");
    this.isFull = outline.components.length <= MOST_IN_FULL;
    const [across, down] = [layOut(outline, this.isFull, "LR"), layOut(outline, this.isFull, "TB")];
    this.isAcross = this.fittingScale(across) >= 0.85 * this.fittingScale(down);
    this.layout = this.isAcross ? across : down;
    this.view = { x: 0, y: 0, scale: 1 };
    this.fit();
    this.listen();
  }

  /** @param {Layout} layout */
  fittingScale({ width, height }) {
    return Math.min(1.1, this.canvas.clientWidth / width, (0.72 * innerHeight) / height);
  }

  fit() {
    const scale = this.fittingScale(this.layout);
    this.canvas.style.height = `${Math.max(150, Math.ceil(scale * this.layout.height))}px`;
    this.look({ x: this.layout.width / 2, y: this.layout.height / 2, scale });
  }

  /** @param {Spot & { scale: number }} view The point of the layout that is in the middle. */
  look(view) {
    this.view = view;
    const [width, height] = [this.canvas.clientWidth / view.scale, this.canvas.clientHeight / view.scale];
    this.canvas.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
  }

  /** @param {number} factor */
  zoom(factor) {
    this.look({ ...this.view, scale: Math.min(3, Math.max(0.1, this.view.scale * factor)) });
  }

  /** Handlers are assigned rather than added, so that the graph of a later run replaces them. */
  listen() {
    byId("zoom-in").onclick = () => this.zoom(1.3);
    byId("zoom-out").onclick = () => this.zoom(1 / 1.3);
    byId("fit").onclick = window.onresize = () => this.fit();
    this.canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 300));
    };
    this.canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      const { x, y, scale } = this.view;
      if (buttons === 1) this.look({ x: x - movementX / scale, y: y - movementY / scale, scale });
    };
  }

  /** @param {Scene} scene */
  draw(scene) {
    const fastest = Math.max(1, ...scene.state.edges.map(({ rate }) => rate));
    patch(this.canvas, [
      ...scene.outline.edges.map((_, at) => this.edge(scene, at, fastest)),
      ...scene.outline.components.map((_, at) => this.node(scene, at)),
    ]);
  }

  /** @type {(scene: Scene, at: number, fastest: number) => SVGElement} */
  edge({ outline, state, selected }, at, fastest) {
    const [edge, { rate, queue_fill }, { x, y, width, points }] = [outline.edges[at], state.edges[at], this.layout.edges[at]];
    const [from, to] = [this.layout.nodes[edge.from], this.layout.nodes[edge.to]];
    // The line runs straight past its label.
    const past = this.isAcross ? [{ x: x - width / 2, y }, { x: x + width / 2, y }] : [{ x, y }];
    const waypoints = points.slice(1, -1).flatMap((point) => (point.x === x && point.y === y ? past : [point]));
    const { line, head } = curve(from, waypoints, to, this.isAcross);
    const full = queue_fill >= 0.5 && state.components[edge.from].total.load.back_pressure >= HELD_BACK;
    const marks = { full, still: rate === 0, selected: [edge.from, edge.to].includes(selected) };
    const classes = Object.entries(marks).flatMap(([name, holds]) => (holds ? [name] : []));
    return svg(
      "g",
      { class: ["edge", ...classes].join(" ") },
      svg("title", {}, `${routeOf(edge)}\n${perSecond(rate)}, queue ${percent(queue_fill)} full`),
      svg("path", { class: "line", d: line, "stroke-width": (1.2 + 2 * Math.sqrt(rate / fastest)).toFixed(1) }),
      svg("path", { class: "head", d: head }),
      svg("text", { class: "rate", x, y: y - 6 }, perSecond(rate)),
      this.isFull ? svg("text", { x, y: y + 16 }, clipped(routeOf(edge))) : null,
    );
  }

  /** @type {(scene: Scene, at: number) => SVGElement} */
  node({ outline, state, selected }, at) {
    const { name, is_spout, type_name, tasks } = outline.components[at];
    const { x, y, width, height } = this.layout.nodes[at];
    const { load } = state.components[at].total;
    const isBottleneck = name === state.bottleneck;
    const [left, right] = this.isFull ? [12, width - 12] : [10, width - 10];
    const faults = load.faults > 0 ? `${perSecond(load.faults)} failing` : null;
    const held = load.back_pressure >= HELD_BACK ? `held back ${percent(load.back_pressure)}` : "";
    const lines = this.isFull && [
      svg("text", { class: "quiet", x: left, y: 38 }, `${is_spout ? "spout" : "bolt"} · ${clipped(type_name)}`),
      svg("text", { class: "quiet", x: left, y: 58 }, `${percent(load.capacity)} busy`),
      svg("text", { class: `end ${faults ? "red" : "amber"}`, x: right, y: 58 }, faults ?? held),
    ];
    const flag = svg(
      "g",
      { class: "flag", transform: `translate(${width / 2},-5)` },
      svg("rect", { x: -46, y: -8, width: 92, height: 16, rx: 8 }),
      svg("text", { y: 3.5 }, "BOTTLENECK"),
    );
    const top = this.isFull ? 22 : 19;
    return svg(
      "a",
      {
        href: `#${name}`,
        class: `node${isBottleneck ? " bottleneck" : ""}${at === selected ? " selected" : ""}`,
        transform: `translate(${x - width / 2},${y - height / 2})`,
      },
      svg("title", {}, [`${name}: ${percent(load.capacity)} busy`, held, faults].filter(Boolean).join(", ")),
      svg("rect", { class: "box", width, height, rx: is_spout ? 16 : 6 }),
      svg("text", { class: `name${faults && !this.isFull ? " red" : ""}`, x: left, y: top }, clipped(name)),
      svg("text", { class: "quiet end", x: right, y: top }, `×${tasks}`),
      bar(load.capacity, capacityTone(load.capacity, is_spout), right - left, { x: left, y: height - (this.isFull ? 16 : 12) }),
      ...(lines || []),
      isBottleneck ? flag : null,
    );
  }
}
