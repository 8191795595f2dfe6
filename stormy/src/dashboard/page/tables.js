// Tasks, schemas, components, errors and the components' own metrics.
/* exported drawDetail, drawComponents, drawIncidents, drawCustom */

/** @typedef {Figures & { is_spout: boolean }} Measured */

/** @type {<Row>(columns: Column<Row>[], rows: Row[], sortedBy?: string) => HTMLElement} */
const table = (columns, rows, sortedBy) => {
  const rank = columns.find(({ title }) => title === sortedBy)?.rank;
  const heads = columns.map((column) => {
    const isButton = sortedBy !== undefined && column.rank;
    const title = isButton ? html("button", { type: "button" }, column.title) : column.title;
    return html("th", { class: column.kind ?? null, "aria-sort": column.title === sortedBy ? "descending" : null }, title);
  });
  const lines = (rank ? rows.toSorted((a, b) => rank(b) - rank(a)) : rows).map((row) =>
    html("tr", {}, ...columns.map(({ kind, cell }) => html("td", { class: kind ?? null }, ...[cell(row)].flat()))),
  );
  return html("table", { class: "figures" }, html("thead", {}, html("tr", {}, ...heads)), html("tbody", {}, ...lines));
};

/** @type {(title: string, rank: (row: Measured) => number, write: (value: number) => string) => Column<Measured>} */
const figure = (title, rank, write) => ({
  title,
  rank,
  cell: (row) => (rank(row) === 0 ? html("span", { class: "quiet" }, "–") : write(rank(row))),
});

/** @type {(title: string, rank: (row: Measured) => number, tone: (row: Measured) => string) => Column<Measured>} */
const gauge = (title, rank, tone) => ({ title, rank, cell: (row) => [percent(rank(row)), bar(rank(row), tone(row))] });

/** @param {Measured} row */
const throughput = ({ is_spout, load }) => (is_spout ? load.emitted : load.executed);

/** @param {{ load: Load }[]} tasks How many times the mean the busiest one handles. */
function skew(tasks) {
  const rates = tasks.map(({ load }) => load.executed || load.emitted);
  return (Math.max(...rates) * rates.length) / sum(rates) || 1;
}

const CAPACITY = gauge("Capacity", (it) => it.load.capacity, (it) => capacityTone(it.load.capacity, it.is_spout));
const LOAD_COLUMNS = [
  CAPACITY,
  gauge("Held back", (it) => it.load.back_pressure, () => "amber"),
  gauge("Queue", (it) => it.queue_fill, () => "amber"),
  figure("p99", (it) => it.load.p99 ?? 0, latency),
];

/** @type {(name: keyof Figures["counts"]) => Column<Measured>} */
const count = (name) => figure(name[0].toUpperCase() + name.slice(1), (it) => it.counts[name], exact);

/**
 * Leaves out the columns that have nothing to show.
 * @type {(columns: Column<Measured>[], rows: Measured[]) => Column<Measured>[]}
 */
const inUse = (columns, rows) => columns.filter(({ rank }) => rows.some((row) => rank?.(row)));

const bottleneckPill = () => html("span", { class: "pill red" }, "bottleneck");

/** @type {(tag: string, title: string, note: string) => HTMLElement} */
const heading = (tag, title, note) => html(tag, {}, `${title} `, html("span", { class: "quiet" }, note));

/** @param {Scene} scene */
function drawDetail(scene) {
  const { name, is_spout, type_name } = scene.outline.components[scene.selected];
  const tasks = scene.state.components[scene.selected].tasks.map((task, index) => ({ ...task, is_spout, index }));
  patch(byId("selected"), [
    name,
    html("span", { class: "quiet" }, `${is_spout ? "spout" : "bolt"} · ${type_name} · ${plural(tasks.length, "task")}`),
    name === scene.state.bottleneck ? bottleneckPill() : null,
  ]);
  const most = Math.max(...tasks.map(throughput)) || 1;
  const totals = [count(is_spout ? "emitted" : "executed"), figure("Pending", (it) => it.pending, exact), figure("Keys", (it) => it.keys, exact)];
  /** @type {Column<(typeof tasks)[number]>[]} */
  const columns = [
    { title: "Task", kind: "text", cell: ({ index }) => String(index) },
    { title: "Throughput", cell: (row) => [perSecond(throughput(row)), bar(throughput(row) / most, "green", 96)] },
    ...LOAD_COLUMNS,
    ...inUse(totals, tasks),
  ];
  const note = tasks.length > 1 ? `skew: the busiest has ${skew(tasks).toFixed(1)}× the mean` : "";
  patch(byId("tasks"), [heading("h3", "Tasks", note), table(columns, tasks)]);
  patch(byId("schemas"), [html("h3", {}, "Schemas"), ...schemas(scene)]);
}

/** @type {(scene: Scene) => HTMLElement[]} */
function schemas({ outline, selected }) {
  /** @type {(words: string, other: number, edge: Outline["edges"][number], fields: Field[]) => HTMLElement} */
  const entry = (words, other, edge, fields) => {
    const list = fields.flatMap(([name, type], at) => [at > 0 ? `, ${name}` : name, html("span", { class: "quiet" }, `: ${type}`)]);
    const route = html("span", { class: "quiet" }, ` ${routeOf(edge)}`);
    const title = html("p", {}, `${words} `, link(outline.components[other].name), route);
    return html("div", { class: "schema" }, title, html("code", {}, ...list));
  };
  return [
    ...outline.edges.filter(({ to }) => to === selected).map((edge) => entry("Reads from", edge.from, edge, edge.carries)),
    ...outline.edges.filter(({ from }) => from === selected).map((edge) => entry("Emits to", edge.to, edge, edge.emits)),
  ];
}

/** @type {(id: string, title: string, note: string, content: HTMLElement | null) => void} */
const fillCard = (id, title, note, content) =>
  patch(byId(id), [heading("h2", title, note), content && html("div", { class: "scroll" }, content)]);

/** @type {(scene: Scene, sortedBy: string) => void} */
function drawComponents({ outline, state }, sortedBy) {
  const rows = outline.components.map((component, at) => {
    const { total, tasks } = state.components[at];
    return { ...component, ...total, skew: skew(tasks) };
  });
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Component", kind: "text", rank: () => 0, cell: ({ name }) => [link(name), name === state.bottleneck ? bottleneckPill() : null] },
    { title: "Tasks", rank: (it) => it.tasks, cell: (it) => String(it.tasks) },
    { title: "Skew", rank: (it) => it.skew, cell: (it) => html("span", { class: it.skew >= 1.5 ? "amber" : "quiet" }, `${it.skew.toFixed(1)}×`) },
    figure("Throughput", throughput, perSecond),
    ...LOAD_COLUMNS,
    ...inUse([count("executed"), count("emitted"), count("acked"), count("failed"), count("errors"), count("late")], rows),
  ];
  fillCard("components", "Components", "rates over the last five seconds, counts since the start", table(columns, rows, sortedBy));
}

/** @param {Scene} scene */
function drawIncidents({ state: { incidents } }) {
  /** @type {Column<State["incidents"][number]>[]} */
  const columns = [
    { title: "Time", kind: "text", cell: ({ time }) => timeOfDay(time) },
    { title: "Task", kind: "text", cell: ({ component, task }) => [link(component), `[${task}]`] },
    { title: "Error", kind: "wraps", cell: ({ message }) => message },
    { title: "Tuple", kind: "wraps", cell: ({ tuple }) => html("code", { class: "quiet" }, tuple) },
  ];
  const isEmpty = incidents.length === 0;
  fillCard("errors", "Recent errors", isEmpty ? "none" : "the last few of each task", isEmpty ? null : table(columns, incidents));
}

/** @param {Scene} scene */
function drawCustom({ state: { custom } }) {
  /** @type {Column<State["custom"][number]>[]} */
  const columns = [
    { title: "Metric", kind: "text", cell: ({ name }) => html("code", {}, name) },
    { title: "From", kind: "text", cell: ({ component, task }) => [link(component), task === null ? null : `[${task}]`] },
    { title: "Labels", kind: "wraps", cell: ({ labels }) => Object.entries(labels).map((pair) => pair.join("=")).join(", ") },
    { title: "Meaning", kind: "wraps", cell: ({ help }) => html("span", { class: "quiet" }, help) },
    { title: "Value", cell: ({ value }) => (value === null ? "not finite" : exact(value)) },
  ];
  if (custom.length === 0) patch(byId("custom"), []);
  else fillCard("custom", "Own metrics", "", table(columns, custom));
}
