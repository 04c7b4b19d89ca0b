// The views that are only read: the summary, and the comparison of two results.

const fact = (name, text, note = "") => ({ name, text, note });
const deviceLabel = () => shown.controls?.label ?? "";

/** The figures for all recommended loops, whoever ports them. */
const inFull = (program) => program.with_ports_by_hand ?? program;

function longRunFact({ long_run_speedup, amdahl_speedup_range, startup_s }) {
  return fact("Long runs", speedupText(long_run_speedup, amdahl_speedup_range), `without the ${estimateText(startup_s)} to start the GPU`);
}

function allCoresFact({ all_cores, all_cores_time_s }) {
  return fact(`On all ${all_cores} cores`, estimateText(all_cores_time_s), "with threads on the same loops");
}

function programFacts() {
  const { program, is_uncertain } = shown.figures.totals;
  const { cautions, ported_regions: regions } = shown.overview;
  const [before, whole, part] = [timeText(program.measured_time_s), program.amdahl_speedup_range, program.accelerated_speedup_range];
  const full = program.with_ports_by_hand;
  const byHand = full?.amdahl_speedup_range
    ? [fact("With ports by hand", speedupText(full.amdahl_speedup, full.amdahl_speedup_range), [rangeText(full.amdahl_speedup_range), ...cautions].join(", "))]
    : [];
  if (!program.accelerated_speedup) {
    const verdict = shown.controls ? dated(`No loop ${full ? "that offlens can port " : ""}gains from offloading`) : "Not projected yet";
    return [fact("Run time", before, program.measured_time_s ? verdict : "Not timed"), ...byHand];
  }
  const doubts = is_uncertain ? ["uncertain", ...cautions] : cautions;
  return [
    fact("Whole program (Amdahl)", speedupText(program.amdahl_speedup, whole), [rangeText(whole), ...cautions].join(", ")),
    fact("Offloaded code", speedupText(program.accelerated_speedup, part), [rangeText(part), ...doubts].join(", ")),
    fact("Accelerated fraction", shareText(program.accelerated_fraction, 0), `in ${countText(regions)} ${regions > 1 ? "regions" : "region"}`),
    fact("Time offloaded", estimateText(program.estimated_time_s), `${before} now, on ${program.baseline}`),
    ...(program.startup_s ? [longRunFact(program)] : []),
    ...(program.all_cores > program.threads ? [allCoresFact(program)] : []),
    ...byHand,
  ];
}

function offloadedTable() {
  const line = (row) => ({
    link: row.link,
    cells: [
      row.name,
      timeText(row.total_s),
      estimateText(row.time_s),
      speedupText(row.speedup, row.range),
      [rangeText(row.range), ...row.qualifiers].join(", "),
      row.limiter,
      sizeText(row.moved),
      row.dependency ?? "",
    ],
  });
  return {
    title: shown.overview.offloaded_title,
    heads: ["Loop", ">CPU", ">GPU", ">Speedup", "Range", "Bounded by", ">Transfer", "Dependency"],
    rows: shown.overview.offloaded_links.map(rowOf).map(line),
    empty: dated("No loop gains from offloading to this device."),
  };
}

/** The bundled devices and the one on show, the fastest first. `cellsOf` gives all but a row's first cell. */
function rankingTable(heads, speedupOf, cellsOf) {
  const { name, label, changes } = shown.controls;
  const isChanged = Object.keys(changes).length > 0;
  const own = { label: isChanged ? `${label} (changed)` : label, regions: shown.overview.regions, totals: shown.figures.totals };
  const ranks = [own, ...settings.modeling.ranking.filter((rank) => isChanged || rank.name !== name)];
  const rows = ranks
    .sort((a, b) => speedupOf(b.totals) - speedupOf(a.totals))
    .map((rank) => ({ cells: [rank.label, ...cellsOf(rank)], link: rank === own ? "" : `device:${rank.name}`, current: rank === own }));
  return { title: "All devices", heads: ["Device", ...heads], rows };
}

function programSummary() {
  const { turned_down, reuse_groups, hottest } = shown.overview;
  const times = shown.figures.totals.program.time_by_limiter; // the last is what is not offloaded
  const ordered = [...times.slice(0, -1).sort((a, b) => b.before_s - a.before_s), ...times.slice(-1)];
  const parts = ordered.filter((part) => part.before_s || part.after_s);
  if (!shown.controls) return { facts: programFacts(), parts, tables: [hottest] };
  const cellsOf = ({ totals, regions }, program = inFull(totals.program)) => [
    estimateText(program.estimated_time_s),
    speedupText(program.amdahl_speedup, program.amdahl_speedup_range),
    rangeText(program.amdahl_speedup_range),
    speedupText(program.long_run_speedup, program.amdahl_speedup_range),
    speedupText(program.accelerated_speedup, program.accelerated_speedup_range),
    shareText(program.accelerated_fraction ?? 0, 0),
    countText(regions),
  ];
  const heads = [">Time", ">Whole program", "Range", ">Long runs", ">Offloaded code", ">Fraction", ">Regions"];
  const ranking = rankingTable(heads, ({ program }) => inFull(program).long_run_speedup, cellsOf);
  if (shown.figures.totals.program.with_ports_by_hand) ranking.title += ", with the loops that need a port by hand";
  const worded = [turned_down, reuse_groups].map((table) => ({ ...table, title: dated(table.title) }));
  const ofLoops = measured.loops.length ? [offloadedTable(), ...worded] : [];
  return { facts: programFacts(), parts, tables: [kernelEstimateTable(), ...ofLoops, ranking] };
}

/** Against the device that ran the kernels, without the host's code. */
function kernelSummary() {
  const [{ launched }, before] = [shown.figures.totals, measured.launched];
  if (!launched) return { facts: before.facts, parts: [], tables: [] };
  const transfers = before.transfer_time_s === null ? "transfers were not measured" : `${estimateText(launched.transfer_tax_s)} in transfers`;
  const times = `${rangeText(launched.speedup_range)}: ${estimateText(launched.kernel_time_s)} in kernels, ${transfers}`;
  const cellsOf = ({ totals: { launched } }) => [
    estimateText(launched.kernel_time_s),
    speedupText(launched.speedup, launched.speedup_range),
    rangeText(launched.speedup_range),
  ];
  return {
    facts: [fact(`Kernels on ${deviceLabel()}`, speedupText(launched.speedup, launched.speedup_range), times), ...before.facts],
    parts: [
      { name: "Kernels", before_s: before.kernel_time_s, after_s: launched.kernel_time_s },
      { name: "Data Transfer", before_s: before.transfer_time_s ?? 0, after_s: launched.transfer_tax_s },
    ],
    tables: [kernelEstimateTable(), rankingTable([">Kernels", ">With transfers", "Range"], ({ launched }) => launched.speedup, cellsOf)],
  };
}

function limiterChart(parts) {
  const bar = (name, field, text) => stackedBar(name, parts.map((part) => [part.name, part[field]]), text);
  return { title: "Time by limiter", segments: [...bar("Now", "before_s", timeText), ...bar("Offloaded", "after_s", estimateText)] };
}

async function showSummary() {
  const { facts, parts, tables } = byId("baseline").value === "kernels" ? kernelSummary() : programSummary();
  const [bars, draw] = barChart(limiterChart(parts));
  const rows = parts.map(({ name, before_s, after_s }) => ({ cells: [name, timeText(before_s), estimateText(after_s)] }));
  const limiters = plainTable({ title: "", heads: ["Limiter", ">Now", ">Offloaded"], rows });
  const children = [
    factList(facts, "figures"),
    ...notices(shown.overview.notices),
    bars && element("div", { className: "beside" }, bars, element("div", { style: "margin-top: 12px" }, limiters)),
    ...tables.map(plainTable),
    heading("What was run"),
    factList(measured.run),
  ];
  byId("Summary").replaceChildren(...children.filter(Boolean));
  await draw();
}

async function showComparison() {
  const { notices: texts, tables } = measured.comparison;
  byId("Comparison").replaceChildren(...notices(texts), ...tables.map(plainTable).filter(Boolean));
}
