const MAX_SEGMENTS = 16;

// Each loaded video allocates a decoder, so videos load only near the viewport.
const viewportObserver = new IntersectionObserver(changes => {
  for (const { target } of changes.filter(change => change.isIntersecting)) {
    Object.assign(target, { controls: true, preload: "metadata" });
    viewportObserver.unobserve(target);
  }
}, { rootMargin: "100%" });

function createVideo(url) {
  // Safari shows no first frame unless the URL has a time fragment.
  const video = html("video", { preload: "none", src: `${url}#t=0.001`, loop: "", playsinline: "" });
  viewportObserver.observe(video);
  return video;
}

const formatCriterion = result => {
  const name = reportData.rankingMetric;
  return name ? formatNumber(result.metrics[name], reportData.metrics[name].decimals) : formatNumber(result.score, 1);
};

function formatStatus({ status, gates }) {
  const failedGates = Object.keys(gates).filter(name => !gates[name]).join(", ").replaceAll("_", " ");
  return failedGates ? `${status}: ${failedGates}` : status;
}

// Returns the paragraphs that say why an episode has its score.
function explainResult({ result, reasons }) {
  const { task_score: taskScore, score, metrics, explanation } = result;
  const factors = taskScore != null && metrics.world_quality != null && result.status === "scored" && [
    `Task score ${formatNumber(taskScore, 1)}`,
    // The world quality is a factor of the score only in some tasks.
    Math.abs(taskScore * metrics.world_quality - score) < 0.1 ? " × " : " · ",
    `world quality ${formatNumber(metrics.world_quality, 3)}`,
  ];
  // A reason is a status note, or a gate's note after its name.
  const isExplained = reason => explanation?.toLowerCase().includes(reason.replace(/^\w+: /, "").toLowerCase());
  return [
    explanation && html("p", { class: "explanation" }, explanation),
    factors && html("p", { class: "muted" }, factors),
    ...reasons.filter(reason => !isExplained(reason)).map(reason => html("p", { class: "bad" }, reason)),
  ].filter(Boolean);
}

// `links` are the anchors to the episode's own URL and to its side-by-side view.
function createCard(episode, links) {
  const { model, result, program, prompt, labels, video, plotUrl } = episode;
  const subtitle = [result.group || result.task, program, `seed ${result.seed}`, ...labels].filter(Boolean).join(" · ");
  const title = html("h3", {},
    html("strong", {}, formatCriterion(result)), html("span", {}, model), html("span", {}, result.case),
    html("span", { class: `badge ${result.status === "scored" ? "good" : "bad"}` }, formatStatus(result)), html("small", {}, subtitle),
    html("span", { class: "links" }, links));
  const { collapse, timeline } = result;
  const after = collapse?.seconds == null ? "" : `, after ${collapse.seconds} s`;
  const mediaRow = html("div", { class: "media" },
    video && createVideo(video),
    timeline?.frames.length > 1 && plotMetricCurves(timeline));
  const pairsRow = html("div", { class: "row" });
  const notice = html("p", { class: "description" });
  if (plotUrl) {
    loadData(plotUrl).then(plotData => addPlots(plotData, result, mediaRow, pairsRow, notice), error => notice.append(error.message));
  } else if (video && result.status !== "failed") {
    notice.append("No trajectory plot. Run wmenv report --details all to plot every episode.");
  }
  return html("article", { class: "card" }, title,
    prompt && html("p", { class: "description" }, prompt),
    explainResult(episode),
    collapse && html("p", { class: "bad" }, `The image collapsed at frame ${collapse.frame}${after}.`),
    mediaRow, pairsRow, createMetricList(result),
    html("div", { class: "row" }, createAnswersTable(result), createSegmentsTable(result)), notice);
}

function addPlots(plotData, result, mediaRow, pairsRow, notice) {
  if (plotData.trajectory_error) return notice.append(`No trajectory: ${plotData.trajectory_error}.`);
  mediaRow.firstChild.after(...plotTrajectories(plotData));
  for (const part of ["estimator", "tracker"].filter(part => result[part] && result[part] !== plotData[part])) {
    notice.append(`The plot uses the ${part} ${plotData[part]}; the score used ${result[part]}. `);
  }
  for (const [[earlier, before], [later, after]] of plotData.pairs ?? []) {
    const caption = plotData.pairs_error
      ? `The first and last frames: ${plotData.pairs_error}`
      : `Frame ${earlier}, revisited at frame ${later}`;
    pairsRow.append(html("figure", { class: "pair" },
      html("img", { src: before, alt: `Frame ${earlier}` }), html("img", { src: after, alt: `Frame ${later}` }),
      html("figcaption", {}, caption)));
  }
}

function createAnswersTable({ answers, judge }) {
  const rows = answers.map(({ question, kind, satisfied, reason }) =>
    [question, kind, html("b", satisfied ? {} : { class: "bad" }, satisfied ? "yes" : "no"), reason]);
  return createTable([`Question to ${judge}`, "Kind", "Answer", "Reason"], rows, 4);
}

function createMetricList({ metrics, notes, fidelity }) {
  const names = Object.keys(reportData.metrics).filter(name => name in metrics);
  const items = names.filter(name => metrics[name] != null).map(name => {
    const { label, description, decimals } = reportData.metrics[name];
    const note = notes[name] ?? fidelity[name];
    return html("li", {},
      html("a", { href: `#metric-${name}`, title: description }, label), html("b", {}, formatNumber(metrics[name], decimals)),
      note && html("small", {}, note));
  });
  const unmeasured = names.filter(name => metrics[name] == null && notes[name]);
  const missingNotes = unmeasured.map(name => html("div", {}, `${reportData.metrics[name].label}: ${notes[name]}`));
  return html("div", {}, html("ul", { class: "metric-list" }, items),
    unmeasured.length > 0 && html("details", {}, html("summary", {}, `${unmeasured.length} not measured`), missingNotes));
}

function createSegmentsTable({ segments }) {
  const rows = segments.slice(0, MAX_SEGMENTS).map(segment => [
    segment.keys, segment.frames.join("–"),
    ...[segment.turn_asked, segment.turn_made, segment.direction_error].map(angle => formatNumber(angle, 1, "°")), formatNumber(segment.lag_frames, 0),
  ]);
  if (segments.length > MAX_SEGMENTS) rows.push([`and ${segments.length - MAX_SEGMENTS} more`]);
  return createTable(["Keys", "Frames", "Commanded rotation", "Estimated rotation", "Direction error", "Lag"], rows);
}
