// Kernels that ran: beside the CPU's loops, and each in detail.

const kernelNumber = (link) => (link.startsWith("kernel:") ? Number(link.slice("kernel:".length)) : null);

/** An element, and a function that draws in it once it is in the page. */
function previewChart({ kind, panels }) {
  const container = element("div", { className: "chart preview", onclick: () => showView("Roofline") });
  const draw = async () => {
    const view = chartView(settings.rooflineChart, container);
    view.signal("kind", kind).data("given", structuredClone(panels));
    const { left, right } = view.padding();
    (await view.width(container.clientWidth - left - right).height(200).runAsync()).finalize();
  };
  return [container, draw];
}

async function showKernels() {
  const { sides, tables, platform } = measured.launched;
  const previews = sides.map(({ chart, lack }) => (chart ? previewChart(chart) : [element("p", { className: "note" }, sentence(lack))]));
  const column = ({ title, facts, table }, at) =>
    element("section", { "aria-label": title }, heading(title), factList(facts), previews[at][0], plainTable(table));
  const parts = [...notices(shown.overview.warnings), element("div", { className: "sides" }, sides.map(column)), ...tables.map(plainTable)];
  byId("Kernels").replaceChildren(...parts.filter(Boolean), heading("Platform"), factList(platform));
  for (const [, draw] of previews) await draw?.();
}

const largestLimiter = ({ limiters_s }) => Object.entries(limiters_s).sort(([, a], [, b]) => b - a)[0][0];

function kernelEstimateTable() {
  const rows = shown.figures.kernels.flatMap((estimate, number) => {
    if (!estimate) return [];
    const [{ title, time_s }, { speedup, speedup_range: range }] = [measured.launched.kernels[number], estimate];
    const figures = [timeText(time_s), estimateText(estimate.time_s), speedupText(speedup, range), rangeText(range)];
    return { cells: [title, ...figures, largestLimiter(estimate)], link: `kernel:${number}` };
  });
  return { title: `Kernels on ${deviceLabel()}`, heads: ["Kernel", ">Measured", ">Modelled", ">Speedup", "Range", "Bounded by"], rows };
}

function kernelEstimateFact(estimate) {
  const gain = `${speedupText(estimate.speedup, estimate.speedup_range)} (${rangeText(estimate.speedup_range)})`;
  const text = `${estimateText(estimate.time_s)}, ${gain}, ${largestLimiter(estimate)} bound`;
  return fact(`On ${deviceLabel()}`, text, estimate.anchored ? "modelled, anchored on the measured time" : "modelled");
}

async function showKernel(number) {
  const { title, facts: measuredFacts, levels, mix, advice } = measured.launched.kernels[number];
  const estimate = shown.figures.kernels[number];
  const facts = estimate ? [...measuredFacts, kernelEstimateFact(estimate)] : measuredFacts;
  const [bars, draw] = barChart(mix);
  const list = advice.length && element("ul", {}, advice.map((text) => element("li", {}, sentence(text))));
  byId("kernel").replaceChildren(
    element("div", {}, heading(title), factList(facts), list && heading("Recommendations"), list),
    element("div", {}, plainTable(levels), bars),
  );
  await draw();
}
