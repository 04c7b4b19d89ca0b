// Draws Vega charts. Their expressions are interpreted, since the page allows no `eval`.

function chartView(specification, container) {
  const options = { expr: libraries.expressionInterpreter, renderer: "svg", container, hover: true };
  return new libraries.View(libraries.parse(specification, null, { ast: true }), options);
}

/** An element, and a function that draws in it once it is in the page and has a width. */
function barChart({ title, segments }) {
  if (!segments.length) return [null, async () => {}];
  const container = element("div", { className: "chart" });
  const draw = async () => {
    const specification = structuredClone(settings.barChart);
    specification.data[0].values = segments;
    specification.legends[0].columns = Math.max(Math.floor((container.clientWidth - 100) / 104), 1);
    if (!segments.some((segment) => segment.part)) delete specification.legends;
    (await chartView({ ...specification, width: container.clientWidth }, container).runAsync()).finalize();
  };
  return [element("div", { className: "wide" }, heading(title), container), draw];
}

/** Returns the segments of one bar of `barChart`, from pairs of a part's name and its value. */
function stackedBar(bar, parts, text) {
  const total = text(parts.reduce((sum, [, value]) => sum + value, 0));
  return parts.map(([part, value]) => ({ bar, part, value, text: text(value), total }));
}
