// Episodes are identified by their index in worst-first order. Each column of `index` is { names, codes }.
const { index, batches, batchSize } = reportData;
const episodeIndices = [...index.case.codes.keys()];

const resolveData = async source => (typeof source === "string" ? loadData(source) : source);
const getField = (name, episodeIndex) => index[name].names[index[name].codes[episodeIndex]];
const normalizeText = text => text.normalize().toLowerCase().replaceAll("_", " ");

async function loadEpisode(episodeIndex) {
  return (await resolveData(batches[Math.floor(episodeIndex / batchSize)]))[episodeIndex % batchSize];
}

// Returns the indices of the episodes that have all of `fields`, such as { model: "sim" }. An empty value matches any.
function filterEpisodes(fields) {
  const selections = Object.keys(index).filter(name => fields[name]).map(name => [index[name].codes, index[name].names.indexOf(fields[name])]);
  return episodeIndices.filter(n => selections.every(([codes, code]) => codes[n] === code));
}

// Returns those of `candidates` in whose card every word of `query` occurs.
async function searchEpisodes(candidates, query) {
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  if (!words.length) return candidates;
  const columns = [...Object.values(index), ...(await resolveData(reportData.searchColumns))];
  for (const column of columns) column.normalizedNames ??= column.names.map(normalizeText);
  return words.reduce(
    (remaining, word) => remaining.filter(n => columns.some(({ normalizedNames, codes }) => normalizedNames[codes[n]].includes(word))),
    candidates);
}

function createEpisodeLink(episodeIndex, text) {
  const view = Object.fromEntries(["model", "case", "seed"].map(name => [name, getField(name, episodeIndex)]));
  return html("a", { href: formatViewUrl(view, "episodes"), "data-view": "" }, text);
}

// The name of an episode among those of its case: the model, with the seed if the model has several.
function getPaneName(episodeIndex, siblings) {
  const model = getField("model", episodeIndex);
  return siblings.some(n => n !== episodeIndex && getField("model", n) === model) ? `${model}, seed ${getField("seed", episodeIndex)}` : model;
}

// Links to the episode beside the best other episode of its case; null if there is none.
function createComparisonLink(episodeIndex) {
  const pair = getField("case", episodeIndex), siblings = filterEpisodes({ case: pair });
  const best = siblings.findLast(n => n !== episodeIndex);
  if (best === undefined || !reportData.defaultPair) return null;
  const view = { pair, left: getPaneName(episodeIndex, siblings), right: getPaneName(best, siblings) };
  return html("a", { href: formatViewUrl({ ...readView(), ...view }, "side-by-side"), "data-view": "" }, "Compare");
}
