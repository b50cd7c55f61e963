// The URL's query is the only state of the filters and the side-by-side player, so a reload, Back and a shared link
// all show the same view. Controls write the query, and `renderView` draws the page from it.
const viewRenderers = [];

const readView = () => Object.fromEntries(new URLSearchParams(location.search));

function formatViewUrl(view, hash) {
  const query = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  return Object.assign(new URL(location), { search: query, hash }).href;
}

function renderView() {
  for (const render of viewRenderers) render(readView());
}

// With `replace`, the change adds no history entry.
function updateView(changes, hash, replace = false) {
  const url = formatViewUrl({ ...readView(), ...changes }, hash);
  if (url !== location.href) history[replace ? "replaceState" : "pushState"](null, "", url);
  renderView();
}

// Sets a <select>, adding an option if the URL has a value that this report lacks.
function selectValue(select, value) {
  if (![...select.options].some(option => option.value === value)) select.add(new Option(value, value));
  select.value = value;
}

// A link with `data-view` holds a complete view, and is followed without reloading the page.
document.addEventListener("click", event => {
  const link = event.target.closest("a[data-view]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.href !== location.href) history.pushState(null, "", link.href);
  renderView();
  document.querySelector(link.hash).scrollIntoView();
});
window.addEventListener("popstate", renderView);
