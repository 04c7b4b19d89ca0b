// Builds the page's elements. Strings become text nodes, so nothing from the analysed program is read as markup.

const byId = (id) => document.getElementById(id);

/** A key with a dash, and `role`, are attributes. Others are properties. */
function element(tag, settings = {}, ...children) {
  const made = document.createElement(tag);
  for (const [key, value] of Object.entries(settings)) {
    if (key.includes("-") || key === "role") made.setAttribute(key, value);
    else made[key] = value;
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** The model's sentences put names in backticks. */
const sentence = (text) => text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));
const notices = (texts) => texts.map((text) => element("p", { className: "notice" }, sentence(text)));
const heading = (text) => text && element("h2", {}, text);
const note = (text) => element("span", { className: "note" }, text);
const linkButton = (text, onclick) => element("button", { className: "link", onclick }, text);

function factList(facts, className = "facts") {
  const entry = (fact) =>
    element("div", {}, element("dt", {}, fact.name), element("dd", {}, fact.text, " ", fact.note && note(fact.note)));
  return element("dl", { className }, facts.map(entry));
}

function plainTable({ title, heads, rows, empty }) {
  if (!rows.length) return empty && element("div", {}, heading(title), element("p", { className: "note" }, empty));
  const aligned = (at) => ({ className: heads[at]?.startsWith(">") ? "number" : "" });
  const line = ({ cells, link, current }) =>
    element(
      "tr",
      current ? { "aria-current": true } : {},
      cells.map((text, at) =>
        element("td", aligned(at), link && !at ? linkButton(text, () => follow(link)) : sentence(text)),
      ),
    );
  const head = element("tr", {}, heads.map((text, at) => element("th", aligned(at), text.replace(">", ""))));
  const table = element("table", { "aria-label": title }, element("thead", {}, head), element("tbody", {}, rows.map(line)));
  return element("div", {}, heading(title), table);
}

/** Fills a tab list, and returns a function that marks one of its tabs. */
function tabs(list, names, choose) {
  const buttons = names.map((name) => element("button", { role: "tab", onclick: () => choose(name) }, name));
  list.replaceChildren(...buttons);
  list.onkeydown = ({ key, target }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = buttons.at((buttons.indexOf(target) + step) % buttons.length);
    next.focus();
    next.click();
  };
  return (chosen) =>
    buttons.forEach((button, at) => {
      button.setAttribute("aria-selected", names[at] === chosen);
      button.tabIndex = names[at] === chosen ? 0 : -1;
    });
}

function download(name, text, type) {
  element("a", { download: name, href: `data:${type};charset=utf-8,${encodeURIComponent(text)}` }).click();
}
