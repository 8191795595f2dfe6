// The header and the row of tiles.
/* exported drawHealth, drawSummary */

/** @type {(text: string, tone: string) => void} */
function drawHealth(text, tone) {
  byId("health").className = `pill ${tone}`;
  patch(byId("health"), [text]);
}

/** @type {(title: string, figure: Child, note: string, tone?: string) => HTMLElement} */
const tile = (title, figure, note, tone = "") =>
  html(
    "div",
    { class: "tile" },
    html("span", { class: "quiet" }, title),
    html("strong", { class: tone }, figure),
    html("span", { class: "quiet", title: note }, note),
  );

/** @param {Scene} scene */
function drawSummary({ outline, state }) {
  const all = outline.components.map((component, at) => ({ ...component, ...state.components[at].total }));
  const [spouts, bolts] = [true, false].map((kind) => all.filter(({ is_spout }) => is_spout === kind));
  const tasks = sum(all.map((it) => it.tasks));
  patch(byId("facts"), [`up ${span(state.uptime)} · ${plural(all.length, "component")} · ${plural(tasks, "task")}`]);

  const limit = all.find(({ name }) => name === state.bottleneck);
  const busiest = Math.max(0, ...bolts.map(({ load }) => load.capacity));
  const slowest = spouts.toSorted((a, b) => (b.load.p99 ?? 0) - (a.load.p99 ?? 0))[0].load;
  // A tuple that a bolt fails is a failed message for its spout too.
  const failing = sum(bolts.map(({ load }) => load.faults)) || sum(spouts.map(({ load }) => load.faults));
  const [failed, errors] = [sum(spouts.map((it) => it.counts.failed)), sum(bolts.map((it) => it.counts.errors))];
  const watermark = Math.min(...all.map((it) => it.watermark ?? Infinity));
  const { checkpoint, lag } = state;
  patch(byId("tiles"), [
    tile("Input", perSecond(sum(spouts.map((it) => it.load.emitted))), `${plural(sum(spouts.map((it) => it.counts.emitted)), "tuple")} so far`),
    limit
      ? tile("Bottleneck", link(limit.name), `${percent(limit.load.capacity)} busy, ${plural(limit.tasks, "task")}`, "red")
      : tile("Bottleneck", "None", `the busiest bolt is at ${percent(busiest)}`),
    tile("Emit to ack, p99", latency(slowest.p99), slowest.p99 === null ? "no acks lately" : `median ${latency(slowest.p50)}`),
    tile("Failing", perSecond(failing), `${exact(failed)} failed, ${plural(errors, "error")}`, failing > 0 ? "red" : ""),
    lag === null ? null : tile("Kafka lag", compact(lag), "records not yet acked"),
    Number.isFinite(watermark) ? tile("Watermark", timeOfDay(watermark), new Date(watermark).toDateString()) : null,
    checkpoint &&
      tile("Checkpoint", `${span(checkpoint.age)} ago`, `no. ${checkpoint.number}, ${bytes(checkpoint.bytes)} in ${checkpoint.took} ms`),
  ]);
}
