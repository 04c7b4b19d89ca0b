// The table of regions and the top-down tree. Tabulator draws only the rows in view.

const SAMPLES = { text: "Data Transfer", label: "Dependency: Assumed", sentence: "n".repeat(90), range: "0.000–0,000×", count: "00,000,000" };
const STATES = { offloaded: "Offloaded", inside: "Inside an offloaded loop", host: "Stays on the host", function: "Function" };
const isText = (format) => ["text", "label", "sentence"].includes(format);
const titleButton = (cell) => element("button", {}, cell.getValue());

/** In the table's font, which differs between systems. */
function textWidth(text, weight = "normal") {
  const context = new OffscreenCanvas(0, 0).getContext("2d");
  context.font = `${weight} 12px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(context.measureText(text).width);
}

function sorter(format) {
  if (isText(format)) return (a, b) => ((a ?? "") < (b ?? "") ? -1 : (a ?? "") > (b ?? "") ? 1 : 0);
  const rank = format === "range" ? (value) => value?.[0] ?? -1 : (value) => value ?? -1;
  return (a, b) => rank(a) - rank(b);
}

function column({ field, title, format }) {
  return {
    field,
    title,
    titleFormatter: titleButton,
    formatter(cell) {
      const value = cell.getValue() ?? null;
      const text = value === null ? UNKNOWN : (FORMATS[format] ?? String)(value);
      return element("span", { title: text }, sentence(text));
    },
    sorter: sorter(format),
    headerSortStartingDir: isText(format) ? "asc" : "desc",
    hozAlign: isText(format) ? "left" : "right",
    headerHozAlign: isText(format) ? "left" : "right",
    width: Math.max(textWidth(SAMPLES[format] ?? "000.0 MB") + 10, textWidth(title) + 26),
  };
}

const nameColumn = (title) => ({
  ...column({ field: "name", title, format: "text" }),
  formatter(cell) {
    const { state, name } = cell.getData();
    return element("span", { className: `state ${state}`, title: `${STATES[state]}: ${name}` }, name);
  },
});

/** Resolves once it is drawn. Up and down call `move` with a row, and a click or Enter `open`. */
function dataTable(container, options, move, open) {
  const table = new libraries.Tabulator(container, { rowHeight: 26, selectableRows: "highlight", ...options });
  table.on("rowClick", (_, row) => open(row));
  container.onkeydown = (event) => {
    if (!event.target.matches(".tabulator-tableholder")) return;
    const [current] = table.getSelectedRows();
    const others = { ArrowDown: () => current.getNextRow(), ArrowUp: () => current.getPrevRow() };
    if (event.key === "Enter" && current) open(current);
    if (!others[event.key]) return;
    event.preventDefault();
    const row = current ? others[event.key]() : table.getRows("active")[0];
    if (row) move(row);
  };
  return new Promise((resolve) => table.on("tableBuilt", () => resolve(table)));
}

async function markRow(table, row) {
  table.deselectRow();
  if (!row) return;
  row.select();
  if (!row.getPosition()) return;
  const [own, view] = [row.getElement(), table.element.querySelector(".tabulator-tableholder")].map((part) =>
    part.getBoundingClientRect(),
  );
  if (!own.height || own.top < view.top || own.bottom > view.bottom) await table.scrollToRow(row, "center", true);
}

const regionTable = {
  table: null,
  version: -1, // of the figures that it holds
  groups: [],
  unfolded: new Set(),

  columns() {
    const group = ({ title, columns }) => {
      const unfolded = this.unfolded.has(title);
      const onclick = () => track(this.fold(title));
      const visible = columns.filter(({ brief }) => unfolded || brief).map(column);
      visible[0].width = Math.max(visible[0].width, visible.length > 1 ? 0 : textWidth(`${title} ▸`, "600") + 12);
      return {
        title,
        titleFormatter: () => element("button", { "aria-expanded": unfolded, "data-group": title, onclick }, title),
        columns: visible,
      };
    };
    const groups = this.groups.map(group);
    const spare = groups.flatMap(({ columns }) => columns).reduce((rest, { width }) => rest - width, byId("table").clientWidth - 20);
    return [{ ...nameColumn("Loop or function"), width: Math.max(spare, 230), frozen: true }, ...groups];
  },

  /** Sorting by a column that is gone falls back to time. */
  setColumns() {
    const sorted = this.table.getSorters().map(({ field, dir }) => ({ column: field, dir }));
    const holder = byId("table").querySelector(".tabulator-tableholder");
    const { scrollLeft } = holder;
    this.table.setColumns(this.columns());
    const fields = this.table.getColumns().map((column) => column.getField());
    this.table.setSort(fields.includes(sorted[0]?.column) ? sorted : [{ column: "total_s", dir: "desc" }]);
    holder.scrollLeft = scrollLeft;
  },

  async fold(title) {
    if (!this.unfolded.delete(title)) this.unfolded.add(title);
    this.setColumns();
    byId("table").querySelector(`[data-group="${title}"]`).focus();
  },

  matcher() {
    const [words, kinds] = [byId("filter").value.toLowerCase().split(/\s+/), byId("kinds").value];
    return (row) => {
      const text = [row.name, row.limiter, row.dependency, row.variables].join(" ").toLowerCase();
      return (!kinds || kinds.includes(row.state)) && words.every((word) => text.includes(word));
    };
  },

  count() {
    const [listed, all] = ["active", "all"].map((rows) => this.table.getDataCount(rows).toLocaleString("en"));
    byId("listed").textContent = `${listed} of ${all} · ● offloaded, ↳ inside one, ○ on the host, ƒ function`;
  },

  async create(rows) {
    const options = {
      data: rows,
      index: "link",
      columns: this.columns(),
      initialSort: [{ column: "total_s", dir: "desc" }],
      initialFilter: [{ field: this.matcher() }],
      height: "40vh",
      placeholder: "No region matches.",
    };
    const [move, open] = [select, follow].map((action) => (row) => action(row.getIndex()));
    this.table = await dataTable(byId("table"), options, move, open);
    byId("filter").oninput = byId("kinds").onchange = () => {
      this.table.setFilter(this.matcher());
      this.count();
    };
  },

  async show() {
    if (this.version !== state.version) {
      this.version = state.version;
      const [before, groups, rows] = [JSON.stringify(this.groups), shown.column_groups, allRows()];
      this.groups = groups;
      if (!this.table) await this.create(rows);
      else {
        await this.table.replaceData(rows);
        if (before !== JSON.stringify(groups)) this.setColumns();
      }
      this.count();
    }
    await markRow(this.table, state.link && this.table.getRow(state.link));
  },
};

const QUIET_SHARE = 0.001; // of the region's time

/** Returns the nodes that lead to a region, and those below it that take time. */
function topDownRows(link) {
  const { nodes } = measured;
  const least = QUIET_SHARE * nodes.reduce((total, node) => total + (node.link === link ? node.total_s : 0), 0);
  const listed = new Set();
  nodes.forEach((node, at) => (node.link === link || (listed.has(node.parent) && node.total_s >= least)) && listed.add(at));
  for (const at of listed) if (nodes[nodes[at].parent]) listed.add(nodes[at].parent);
  return [...listed].map((at) => {
    const node = nodes[at];
    const { state, speedup } = node.link ? rowOf(node.link) : { state: "function" };
    const name = regions.get(node.link)?.region.short_name ?? "code without figures";
    return { ...node, node: at, name: name + node.suffix, state, speedup };
  });
}

async function topDownTree(container, rows) {
  const nodes = new Map(rows.map((row) => [row.node, row]));
  const roots = [];
  for (const row of rows.toSorted((a, b) => b.total_s - a.total_s)) {
    (nodes.has(row.parent) ? (nodes.get(row.parent)._children ??= []) : roots).push(row);
  }
  const figures = [
    { field: "total_s", title: "Time", format: "time" },
    { field: "share", title: "Share", format: "share" },
    { field: "self_s", title: "Self time", format: "time" },
    { field: "speedup", title: "Speedup", format: "speedup" },
  ];
  const options = {
    data: roots,
    index: "node",
    height: "100%",
    layout: "fitColumns",
    dataTree: true,
    dataTreeStartExpanded: true,
    dataTreeCollapseElement: element("span", { className: "twist" }, "▾"),
    dataTreeExpandElement: element("span", { className: "twist" }, "▸"),
    placeholder: "No sample fell in it.",
    columns: [{ ...nameColumn("Function or loop"), width: undefined }, ...figures.map(column)],
  };
  const open = (row) => row.getData().link && follow(row.getData().link);
  const table = await dataTable(container, options, (row) => track(markRow(table, row)), open);
  const flattened = (members) => members.flatMap((row) => [row, ...flattened(row.getTreeChildren())]);
  await markRow(table, flattened(table.getRows()).find((row) => row.getData().link === state.link));
  return table;
}
