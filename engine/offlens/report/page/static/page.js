// Starts the page, and keeps what it shows in step with the user's choices. All figures come from the worker.

const VIEWS = {
  Comparison: showComparison,
  Summary: showSummary,
  Regions: () => regionTable.show(),
  Kernels: showKernels,
  Roofline: () => roofline.show(),
};
const state = { view: "", link: "", version: 0, remodel: false, stale: false };
const host = window.acquireVsCodeApi?.() ?? (parent === window ? null : parent);
const waiting = [];
let settings, worker, markView, drawing, modelLoaded;
let tasks = 0;

async function unpacked(name) {
  const text = atob(byId(`packed-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}

function ask(question, ...values) {
  worker.postMessage({ question, values });
  return new Promise((resolve, reject) => waiting.push({ resolve, reject }));
}

const modelReady = () => (modelLoaded ??= unpacked("model").then((text) => ask("hold", "model", text)));

/** The page is marked busy while any work that the user asked for goes on. */
async function track(work) {
  document.body.ariaBusy = ++tasks > 0;
  try {
    await work;
  } catch (error) {
    byId("failure").hidden = false;
    byId("failure").textContent = `This report cannot be shown in full. It needs a browser from 2024 or later. (${error})`;
    console.error(error);
  } finally {
    document.body.ariaBusy = --tasks > 0;
  }
}

/** Choices that are made while it draws are taken together in the next round. */
async function drawUntilCurrent() {
  while (state.stale) {
    state.stale = false;
    if (state.remodel) {
      state.remodel = false;
      await parameters.remodel();
      state.version++;
    }
    const { view, link } = state;
    markView(view);
    for (const name of Object.keys(VIEWS)) byId(name).hidden = name !== view;
    const kernel = kernelNumber(link) ?? (view === "Kernels" ? 0 : null);
    byId("region").hidden = !link || kernel !== null || !["Regions", "Roofline"].includes(view);
    byId("kernel").hidden = kernel === null || !["Kernels", "Roofline"].includes(view);
    byId("baseline").parentElement.hidden = view !== "Summary" || settings.baselines.length < 2;
    await VIEWS[view]();
    if (!byId("region").hidden) await regionView.show();
    if (!byId("kernel").hidden) await showKernel(kernel);
  }
}

function refresh({ remodel = false } = {}) {
  state.stale = true;
  state.remodel ||= remodel;
  drawing ??= drawUntilCurrent().finally(() => {
    drawing = null;
    if (state.stale) return refresh();
  });
  return track(drawing);
}

function showView(view) {
  state.view = view;
  refresh();
}

function select(link) {
  state.link = link;
  return refresh();
}

function openSource({ file, line }) {
  if (file && line) host?.postMessage({ type: "openSource", file, line }, ...(host === parent ? ["*"] : []));
}

function follow(link) {
  if (link.startsWith("device:")) return parameters.choose(link.slice("device:".length));
  const kernel = kernelNumber(link);
  if (state.view !== "Roofline") state.view = kernel === null && settings.views.includes("Regions") ? "Regions" : kernel === null ? "Roofline" : "Kernels";
  if (host) track((kernel === null ? ask("region", link).then(({ region }) => region) : ask("kernel", kernel)).then(openSource));
  return select(link);
}

async function start() {
  const [workerText, settingsText, sessionText] = await Promise.all(["worker", "settings", "session"].map(unpacked));
  settings = JSON.parse(settingsText);
  const script = new Blob([byId("script-translated").textContent, workerText], { type: "text/javascript" });
  worker = new Worker(URL.createObjectURL(script));
  worker.onmessage = ({ data }) => (data.failure ? waiting.shift().reject(data.failure) : waiting.shift().resolve(JSON.parse(data.answer)));
  worker.onerror = (event) => waiting.splice(0).forEach(({ reject }) => reject(event.message ?? "no worker may run"));
  await ask("hold", "session", sessionText);
  Object.assign(state, { view: settings.views[0], link: await ask("first_link") });
  markView = tabs(byId("views"), settings.views, showView);
  byId("baseline").append(...settings.baselines.map(([value, label]) => element("option", { value }, label)));
  byId("baseline").onchange = () => refresh();
  byId("theme").onchange = ({ target }) => (document.documentElement.style.colorScheme = target.value);
  regionView.start();
  await parameters.start();
  await refresh();
  onresize = () => refresh();
}

track(start());
