// Polls the server, and redraws the page.

const POLL_MILLIS = 1000;
const MOST_POINTS = 600;

/** @param {string} path */
async function fetchJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(10 * POLL_MILLIS) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

class Dashboard {
  charts = new Charts();
  sortedBy = "Component";
  /** @type {{ outline: Outline, state: State, graph: Graph, points: Point[], began: number } | null} */
  run = null;
  /** What is shown in detail until someone chooses: the latest bottleneck. */
  suggested = "";

  async poll() {
    /** @type {State} */
    const state = await fetchJson(`api/state?after=${this.run?.points.at(-1)?.at ?? 0}`);
    drawHealth(state.health, !state.sound ? "red" : state.health === "live" ? "green" : "amber");
    if (state.components.length === 0) return;
    if (this.run?.outline.run !== state.run) {
      /** @type {Outline} */
      const outline = await fetchJson("api/outline");
      if (outline.run !== state.run) return;
      this.run = { outline, state, graph: new Graph(outline), points: [], began: Date.now() - state.uptime };
      document.title = `${outline.name} · stormy`;
      patch(byId("name"), [outline.name]);
    }
    this.run.state = state;
    this.run.points = [...this.run.points, ...state.points].slice(-MOST_POINTS);
    this.suggested = state.bottleneck ?? this.suggested;
  }

  draw() {
    if (this.run === null) return;
    const { outline, state, graph, points, began } = this.run;
    const chosen = outline.components.findIndex(({ name }) => location.hash === `#${encodeURIComponent(name)}`);
    const suggested = outline.components.findIndex(({ name }) => name === this.suggested);
    const scene = { outline, state, selected: chosen >= 0 ? chosen : Math.max(0, suggested) };
    drawSummary(scene);
    graph.draw(scene);
    drawDetail(scene);
    drawIncidents(scene);
    drawComponents(scene, this.sortedBy);
    drawCustom(scene);
    this.charts.draw(scene, points, began, Number(/** @type {HTMLSelectElement} */ (byId("range")).value));
  }

  /** The last figures stay up when the run has gone, and a new run at the address takes their place. */
  async keepPolling() {
    const isOnline = await this.poll().then(() => true, () => false);
    setTimeout(() => this.keepPolling(), POLL_MILLIS);
    document.body.classList.toggle("offline", !isOnline);
    if (!isOnline) drawHealth("disconnected", "red");
    this.draw();
  }

  listen() {
    byId("range").addEventListener("change", () => this.draw());
    addEventListener("hashchange", () => {
      this.draw();
      byId("selected").scrollIntoView({ block: "nearest", behavior: "smooth" });
    });
    byId("components").addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement) this.sortedBy = target.textContent;
      this.draw();
    });
    const { dataset } = document.documentElement;
    dataset.theme = localStorage.getItem("theme") ?? "";
    byId("theme").addEventListener("click", () => {
      const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
      dataset.theme = isDark ? "light" : "dark";
      localStorage.setItem("theme", dataset.theme);
      this.draw();
    });
  }
}

const dashboard = new Dashboard();
dashboard.listen();
dashboard.keepPolling();
