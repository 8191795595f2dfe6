// The selected component's charts, drawn by uPlot.
/* exported Charts */

/** @typedef {{ label: string, tone: string, key: keyof Load }} Line */
/** @typedef {{ title: string, write: (value: number) => string, top?: number, lines: Line[] }} Chart */

const CHART_HEIGHT = 140;

/** @type {(isSpout: boolean) => Chart[]} */
const chartsFor = (isSpout) => [
  {
    title: "Throughput",
    write: perSecond,
    lines: [
      ...(isSpout ? [] : [/** @type {Line} */ ({ label: "executed", tone: "blue", key: "executed" })]),
      { label: "emitted", tone: "green", key: "emitted" },
      { label: "failing", tone: "red", key: "faults" },
    ],
  },
  {
    title: isSpout ? "Latency from emit to ack" : "Latency per tuple",
    write: latency,
    lines: [
      { label: "median", tone: "blue", key: "p50" },
      { label: "p99", tone: "amber", key: "p99" },
    ],
  },
  {
    title: "Share of the time",
    write: percent,
    top: 1,
    lines: [
      { label: "busy", tone: "blue", key: "capacity" },
      { label: "held back", tone: "amber", key: "back_pressure" },
    ],
  },
];

/**
 * A canvas cannot read the style sheet's colours by itself.
 * @type {(tone: string, opacity?: number) => string}
 */
function colour(tone, opacity = 1) {
  const probe = document.body.appendChild(html("i", { class: tone }));
  const solid = getComputedStyle(probe).color;
  probe.remove();
  return solid.replace(")", `, ${opacity})`);
}

/** @type {(chart: Chart, frame: HTMLElement) => import("uplot")} */
function plot({ write, top, lines }, frame) {
  const axis = { stroke: colour("quiet"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const grid = { stroke: colour("quiet", 0.16), width: 1 };
  /** @type {import("uplot").Series[]} */
  const series = lines.map(({ label, tone }, at) => ({
    label,
    stroke: colour(tone),
    fill: at === 0 ? colour(tone, 0.1) : undefined,
    width: 1.6,
    points: { show: false },
    // Away from the pointer, the legend has the latest value.
    value: (self, pointed, line, index) => {
      const value = index === null ? self.data[line]?.at(-1) : pointed;
      return typeof value === "number" ? write(value) : "–";
    },
  }));
  return new uPlot(
    {
      width: frame.clientWidth,
      height: CHART_HEIGHT,
      padding: [10, 22, 0, 0],
      cursor: { y: false, drag: { x: false }, sync: { key: "charts" } },
      legend: { markers: { width: 0, fill: (_, line) => (line === 0 ? "" : colour(lines[line - 1].tone)) } },
      scales: { y: { range: (_, __, most) => [0, top ?? (most > 0 ? 1.15 * most : 1)] } },
      axes: [
        { ...axis, grid: { show: false }, size: 22, space: 80, values: (_, ticks) => ticks.map((it) => timeOfDay(1000 * it)) },
        { ...axis, grid, size: 54, space: 26, values: (_, ticks) => ticks.map((it) => (it === 0 ? "0" : write(it))) },
      ],
      series: [{}, ...series],
    },
    [[], ...lines.map(() => [])],
    frame,
  );
}

class Charts {
  /** @type {{ chart: Chart, frame: HTMLElement, drawing: import("uplot") }[]} */
  shown = [];
  /** The kind of component and the theme that they were made for. */
  madeFor = "";

  /** @type {(scene: Scene, points: Point[], began: number, seconds: number) => void} */
  draw({ outline, state, selected }, points, began, seconds) {
    this.prepare(outline.components[selected].is_spout);
    const now = (began + state.uptime) / 1000;
    const recent = points.filter(({ at }) => at >= state.uptime - 1000 * (seconds + 1));
    for (const { chart, frame, drawing } of this.shown) {
      const lines = chart.lines.map(({ key }) => recent.map(({ components }) => components[selected][key]));
      drawing.batch(() => {
        if (drawing.width !== frame.clientWidth) drawing.setSize({ width: frame.clientWidth, height: CHART_HEIGHT });
        drawing.setData([recent.map(({ at }) => (began + at) / 1000), ...lines]);
        drawing.setScale("x", { min: now - seconds, max: now });
      });
    }
  }

  /** @param {boolean} isSpout */
  prepare(isSpout) {
    const madeFor = `${isSpout} ${colour("quiet")}`;
    if (madeFor === this.madeFor) return;
    this.madeFor = madeFor;
    this.shown.forEach(({ drawing }) => drawing.destroy());
    const framed = chartsFor(isSpout).map((chart) => ({ chart, frame: html("div", {}, html("h3", {}, chart.title)) }));
    byId("charts").replaceChildren(...framed.map(({ frame }) => frame));
    this.shown = framed.map(({ chart, frame }) => ({ chart, frame, drawing: plot(chart, frame) }));
  }
}
