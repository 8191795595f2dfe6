// What the server sends, from view.rs and topology/outline.rs, and the vendored libraries.

declare const dagre: typeof import("@dagrejs/dagre");
declare const uPlot: typeof import("uplot");

type Field = [name: string, type: string];

interface Outline {
  name: string;
  run: number;
  components: { name: string; is_spout: boolean; type_name: string; tasks: number }[];
  edges: { from: number; stream: string | null; to: number; grouping: string; emits: Field[]; carries: Field[] }[];
}

interface Load {
  executed: number;
  emitted: number;
  faults: number;
  capacity: number;
  back_pressure: number;
  p50: number | null;
  p99: number | null;
}

interface Figures {
  counts: { emitted: number; executed: number; acked: number; failed: number; errors: number; late: number };
  load: Load;
  queued: number;
  queue_fill: number;
  pending: number;
  keys: number;
  watermark: number | null;
}

interface Point {
  at: number;
  components: Load[];
}

interface State {
  run: number;
  uptime: number;
  health: string;
  sound: boolean;
  bottleneck: string | null;
  components: { total: Figures; tasks: Figures[] }[];
  edges: { rate: number; queue_fill: number }[];
  checkpoint: { number: number; bytes: number; took: number; age: number } | null;
  lag: number | null;
  custom: {
    name: string;
    help: string;
    component: string;
    task: number | null;
    labels: Record<string, string>;
    value: number | null;
  }[];
  incidents: { time: number; component: string; task: number; message: string; tuple: string | null }[];
  points: Point[];
}

/** All that one drawing of the page goes by. */
interface Scene {
  outline: Outline;
  state: State;
  /** The position of the component that is shown in detail. */
  selected: number;
}

type Child = Node | string | null;
type Attributes = Record<string, string | number | null>;

interface Column<Row> {
  title: string;
  cell: (row: Row) => Child | Child[];
  kind?: "text" | "wraps";
  /** What the column sorts by, if it can. */
  rank?: (row: Row) => number;
}
