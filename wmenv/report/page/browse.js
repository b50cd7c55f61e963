const PAGE_SIZE = 10;
const CONTROL_NAMES = ["search", "model", "task", "status", "order"];
const FILTER_NAMES = ["search", "model", "task", "status", "case", "seed"];
const [filters, cards, moreButton, clearButton, countOutput, noMatch] =
  ["filters", "cards", "more", "clear", "count", "no-match"].map(id => document.getElementById(id));
let listedKey = null, matching = Promise.resolve([]), isTyping = false;

// Placeholders are appended synchronously, so that a batch that loads late cannot change the order.
function appendCard(episodeIndex) {
  const placeholder = cards.appendChild(html("div"));
  loadEpisode(episodeIndex)
    .then(episode => createCard(episode, [episode.video && createComparisonLink(episodeIndex), createEpisodeLink(episodeIndex, "Link")]))
    .then(card => placeholder.append(card), error => placeholder.append(html("p", { class: "bad" }, error.message)));
}

async function findMatchingEpisodes(view) {
  const found = await searchEpisodes(filterEpisodes(view), view.search ?? "");
  return view.order === "best" ? [...found].reverse() : found;
}

async function renderEpisodes(view) {
  for (const name of ["model", "task", "status"]) selectValue(filters.elements[name], view[name] ?? "");
  filters.elements.order.value = view.order === "best" ? "best" : "";
  filters.elements.search.value = view.search ?? "";
  clearButton.hidden = !FILTER_NAMES.some(name => view[name]);

  const key = JSON.stringify([...FILTER_NAMES, "order"].map(name => view[name]));
  if (key !== listedKey) {
    [listedKey, matching] = [key, findMatchingEpisodes(view)];
    cards.replaceChildren();
  }
  const found = await matching.catch(error => cards.replaceChildren(html("p", { class: "bad" }, error.message)));
  if (!found || key !== listedKey) return;  // the view changed while the search data loaded
  found.slice(cards.children.length, Math.max(+view.shown || 0, PAGE_SIZE)).forEach(appendCard);
  const scope = [view.case && `case ${view.case}`, view.seed && `seed ${view.seed}`];
  countOutput.value = [`${found.length.toLocaleString("en")} of ${episodeIndices.length.toLocaleString("en")}`, ...scope].filter(Boolean).join(" · ");
  moreButton.hidden = cards.children.length >= found.length;
  noMatch.hidden = found.length > 0;
}

// Changing a control leaves a single episode's link, and returns to the first page.
function applyControls(replace) {
  const values = Object.fromEntries(CONTROL_NAMES.map(name => [name, filters.elements[name].value]));
  updateView({ ...values, case: "", seed: "", shown: "" }, "episodes", replace);
}

for (const name of ["model", "task", "status"]) filters.elements[name].append(...index[name].names.map(text => new Option(text, text)));
for (const select of filters.querySelectorAll("select")) select.onchange = () => applyControls(false);
// One history entry covers the keystrokes of one search.
filters.elements.search.oninput = event => {
  if (event.isComposing) return;
  applyControls(isTyping);
  isTyping = true;
};
filters.elements.search.addEventListener("compositionend", () => applyControls(isTyping));
filters.elements.search.onblur = window.onpopstate = () => { isTyping = false; };
filters.onsubmit = event => event.preventDefault();
clearButton.onclick = () => updateView(Object.fromEntries([...FILTER_NAMES, "shown"].map(name => [name, ""])), "episodes");
moreButton.onclick = () => updateView({ shown: cards.children.length + PAGE_SIZE }, "episodes", true);
viewRenderers.push(renderEpisodes);
