// Elements are built with DOM methods, never by parsing markup, so that names and prompts cannot inject HTML.

function populateNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) => populateNode(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  populateNode(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const formatNumber = (value, decimals, unit = "") => (value == null ? "–" : value.toFixed(decimals).replace("-", "−") + unit);

// The first `textColumnCount` columns are left-aligned; the rest are numeric and right-aligned.
function createTable(header, rows, textColumnCount = 1) {
  const createRow = (tag, cells) => html("tr", {}, cells.map((cell, n) => html(tag, n < textColumnCount ? { class: "text" } : {}, cell)));
  return rows.length > 0 && html("div", { class: "scroll" }, html("table", {}, createRow("th", header), rows.map(cells => createRow("td", cells))));
}

// A file:// page cannot call fetch(), so data is loaded as a script that passes it to `document.currentScript.resolve`.
const dataCache = new Map();
function loadData(url) {
  if (!dataCache.has(url)) {
    dataCache.set(url, new Promise((resolve, reject) => {
      const onerror = () => reject(new Error(`${url} is missing: copy the entire report directory`));
      document.head.append(Object.assign(document.createElement("script"), { resolve, onerror, src: url }));
    }));
  }
  return dataCache.get(url);
}
