// The selected loop or function: its figures, and one of several panes.

const CONTEXT_LINES = 60;
const message = (text) => element("p", { className: "note" }, sentence(text));

/** Pygments wrote these lines, and escaped the source in them. */
const highlighted = (tag, settings, html) => element(tag, { ...settings, innerHTML: html });

async function sourcePane({ region }, pane, reach = CONTEXT_LINES) {
  if (!region.file || !region.line) return pane.replaceChildren(message("Its source is not known."));
  const first = Math.max(region.line - reach, 1);
  const source = await ask("source", region.file, first, region.line + 2 * reach);
  if (!source) {
    const causes = "It had changed or was missing, or the snapshot was made without `--cache-sources`.";
    return pane.replaceChildren(message(`${region.file} is not in this report. ${causes}`));
  }
  const more = () => linkButton("Show more", () => track(sourcePane({ region }, pane, 4 * reach)));
  const markedLines = Map.groupBy(source.marks, (mark) => mark.line);
  const parts = first > 1 ? [more()] : [];
  for (let line = first; line < first + source.lines.length; line++) {
    for (const { link, state, text } of markedLines.get(line) ?? []) {
      parts.push(element("button", { className: `link state ${state}`, onclick: () => follow(link) }, text));
    }
    const className = line >= region.line && line <= region.end_line ? "line within" : "line";
    parts.push(highlighted("div", { className, "data-line": line }, source.lines[line - first]));
  }
  pane.replaceChildren(element("div", { className: "source" }, parts, source.continues && more()));
  pane.scrollTo(0, (pane.querySelector(".within")?.offsetTop ?? 0) - 56);
}

async function treePane({ link }, pane) {
  const [container, rows] = [element("div"), await ask("top_down", link)];
  pane.replaceChildren(container);
  regionView.tree = await topDownTree(container, rows);
}

async function costsPane({ region }, pane) {
  const charts = region.costs.map(barChart).filter(([chart]) => chart);
  const pairs = element("div", { className: "beside" }, charts.map(([chart]) => Object.assign(chart, { className: "" })));
  pane.replaceChildren(charts.length ? pairs : message("No transfers or taxes are modelled for it."));
  for (const [, draw] of charts) await draw();
}

async function objectsPane({ region }, pane) {
  const [chart, draw] = barChart(region.sizes);
  pane.replaceChildren(...[chart, plainTable(region.objects)].filter(Boolean));
  await draw();
}

async function advicePane({ region, port, link }, pane) {
  const parts = region.advice.flatMap(({ text, gain, snippet }) => [
    element("p", {}, sentence(text), " ", gain && element("strong", {}, gain)),
    element("pre", {}, snippet),
  ]);
  if (!parts.length) parts.push(message("No change to it is projected to pay."));
  const [kind, id] = link.split(":");
  if (port) parts.push(heading("The SYCL port"), highlighted("pre", { className: port.length > 1 ? "diff" : "" }, port.join("\n")));
  else if (kind === "loop" && region.advice.length) {
    parts.push(message(`Its port is not in this report. \`offlens --rewrite=sycl --select=${id}\` writes it.`));
  }
  pane.replaceChildren(...parts);
}

const PANES = {
  Source: sourcePane,
  "Top-down": treePane,
  "Transfers and taxes": costsPane,
  "Memory objects": objectsPane,
  Recommendations: advicePane,
};

const regionView = {
  pane: "Source",
  tree: null,

  start() {
    this.mark = tabs(byId("panes"), Object.keys(PANES), (pane) => {
      this.pane = pane;
      refresh();
    });
  },

  async show() {
    const [link, pane] = [state.link, byId("pane")];
    const answer = await ask("region", link);
    const { title, verdict, facts, notes, file, line } = answer.region;
    const place = host && file && line && element("p", {}, linkButton("Open in the editor", () => openSource(answer.region)));
    const paragraphs = (texts) => texts.map((text) => element("p", {}, sentence(text)));
    byId("about").replaceChildren(heading(title), ...paragraphs([verdict]), factList(facts), ...paragraphs(notes), place || "");
    const hadFocus = pane.contains(document.activeElement);
    this.mark(this.pane);
    this.tree?.destroy();
    this.tree = null;
    pane.scrollTo(0, 0);
    await PANES[this.pane]({ ...answer, link }, pane);
    if (hadFocus) (pane.querySelector(".tabulator-tableholder") ?? pane).focus({ preventScroll: true });
  },
};
