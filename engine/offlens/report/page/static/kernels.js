// Kernels that ran: beside the CPU's loops, and each in detail.

const kernelNumber = (link) => (link.startsWith("kernel:") ? Number(link.slice("kernel:".length)) : null);

/** An element, and a function that draws in it once it is in the page. */
function previewChart(data) {
  const container = element("div", { className: "chart preview", onclick: () => showView("Roofline") });
  const draw = async () => {
    const view = chartView(settings.rooflineChart, container);
    for (const [name, values] of Object.entries(data)) view.data(name, values);
    const { left, right } = view.padding();
    (await view.width(container.clientWidth - left - right).height(200).runAsync()).finalize();
  };
  return [container, draw];
}

async function showKernels() {
  const { notices: texts, sides, tables, platform } = await ask("kernels");
  const previews = sides.map(({ chart, lack }) => (chart ? previewChart(chart) : [element("p", { className: "note" }, sentence(lack))]));
  const column = ({ title, facts, table }, at) =>
    element("section", { "aria-label": title }, heading(title), factList(facts), previews[at][0], plainTable(table));
  const parts = [...notices(texts), element("div", { className: "sides" }, sides.map(column)), ...tables.map(plainTable)];
  byId("Kernels").replaceChildren(...parts.filter(Boolean), heading("Platform"), factList(platform));
  for (const [, draw] of previews) await draw?.();
}

async function showKernel(number) {
  const { title, facts, levels, mix, advice } = await ask("kernel", number);
  const [bars, draw] = barChart(mix);
  const list = advice.length && element("ul", {}, advice.map((text) => element("li", {}, sentence(text))));
  byId("kernel").replaceChildren(
    element("div", {}, heading(title), factList(facts), list && heading("Recommendations"), list),
    element("div", {}, plainTable(levels), bars),
  );
  await draw();
}
