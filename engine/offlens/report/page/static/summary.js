// The views that are only read: the summary, and the comparison of two results.

async function showSummary() {
  const { figures, notices: texts, chart, limiters, tables } = await ask("overview", byId("baseline").value);
  const [bars, draw] = barChart(chart);
  const parts = [
    factList(figures, "figures"),
    ...notices(texts),
    bars && element("div", { className: "beside" }, bars, element("div", { style: "margin-top: 12px" }, plainTable(limiters))),
    ...tables.map(plainTable),
    heading("What was run"),
    factList(settings.run),
  ];
  byId("Summary").replaceChildren(...parts.filter(Boolean));
  await draw();
}

async function showComparison() {
  const { notices: texts, tables } = settings.comparison;
  byId("Comparison").replaceChildren(...notices(texts), ...tables.map(plainTable).filter(Boolean));
}
