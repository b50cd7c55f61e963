// The side-by-side player. A position is a fraction of a video's duration, and the longer video is the clock.
const SIDES = ["left", "right"];
const MAX_DRIFT_SECONDS = 0.25;  // a larger drift is corrected by seeking, and a smaller one through the playback rate
const DRIFT_GAIN = 2;  // relative change of the playback rate per second of drift
const [pairForm, playButton, positionInput, speedSelect, overlayOption] =
  ["pair-form", "play", "position", "speed", "overlay-option"].map(id => document.getElementById(id));
const paneVideos = SIDES.map(side => document.getElementById(`${side}-video`));
let pairKey = null, isPlaying = false, animationId = 0;

const getLoadedVideos = () => paneVideos.filter(video => video.duration > 0).sort((a, b) => b.duration - a.duration);
// Browsers reject playback rates outside [1/16, 16].
const setRate = (video, rate) => { video.playbackRate = Math.min(16, Math.max(1 / 16, rate)); };

function seekVideos(position) {
  positionInput.value = position;
  for (const video of getLoadedVideos()) video.currentTime = position * video.duration;
}

function synchronizeVideos() {
  animationId = requestAnimationFrame(synchronizeVideos);
  const videos = getLoadedVideos(), [leader, follower] = videos;
  if (!leader || videos.some(video => video.seeking)) return;
  if (leader.ended) return seekVideos(0);
  for (const video of videos) if (video.paused && !video.ended) video.play().catch(() => {});  // rejects if a pause follows
  const position = leader.currentTime / leader.duration;
  positionInput.value = position;
  setRate(leader, +speedSelect.value);
  if (!follower) return;
  const drift = position * follower.duration - follower.currentTime;
  if (Math.abs(drift) > MAX_DRIFT_SECONDS) seekVideos(position);
  else setRate(follower, (leader.playbackRate * follower.duration / leader.duration) * (1 + DRIFT_GAIN * drift));
}

function setPlaying(value) {
  isPlaying = value;
  playButton.textContent = value ? "Pause" : "Play";
  cancelAnimationFrame(animationId);
  if (value) return synchronizeVideos();
  for (const video of paneVideos) video.pause();
  seekVideos(+positionInput.value);
}

function showPane(side, episodeIndex, episode, showsOverlay) {
  const video = document.getElementById(`${side}-video`), summary = document.getElementById(`${side}-summary`);
  const url = (showsOverlay && episode?.overlay) || episode?.video;
  if (!url) {
    video.removeAttribute("src");
    video.load();
  } else if (video.getAttribute("src") !== url) {
    video.src = url;
  }
  if (!episode) return summary.replaceChildren(html("p", { class: "muted" }, "This model has no episode of this case."));
  summary.replaceChildren(...[
    html("p", {}, html("strong", {}, formatCriterion(episode.result)), " ", createEpisodeLink(episodeIndex, "Details")),
    ...explainResult(episode),
    !url && html("p", { class: "muted" }, "This episode has no video."),
    url && showsOverlay && !episode.overlay && html("p", { class: "muted" }, "This episode has no overlay; wmenv report --overlays all writes one for each."),
  ].filter(Boolean));
}

async function renderPlayer(view) {
  const { pair, left, right, overlay } = { ...reportData.defaultPair, ...view };
  const key = JSON.stringify([pair, left, right, overlay]);
  if (key === pairKey) return;
  pairKey = key;
  if (pairForm.elements.pair.value !== pair) positionInput.value = 0;
  selectValue(pairForm.elements.pair, pair);
  pairForm.elements.overlay.checked = Boolean(overlay);
  const siblings = filterEpisodes({ case: pair }).reverse();
  const names = siblings.map(n => getPaneName(n, siblings));
  const selected = [left, right].map((name, paneIndex) => {
    const episodeIndex = siblings[names.indexOf(name)] ?? siblings.find(n => getField("model", n) === name);
    const select = pairForm.elements[SIDES[paneIndex]];
    select.replaceChildren(...names.map(text => new Option(text, text)));
    selectValue(select, names[siblings.indexOf(episodeIndex)] ?? name);
    return episodeIndex;
  });
  const programLine = document.getElementById("pair-program");
  try {
    const episodes = await Promise.all(selected.map(n => (n === undefined ? null : loadEpisode(n))));
    if (key !== pairKey) return;
    SIDES.forEach((side, n) => showPane(side, selected[n], episodes[n], overlay));
    overlayOption.hidden = !overlay && !episodes.some(episode => episode?.overlay);
    programLine.textContent = episodes.find(Boolean)?.program ?? "";
  } catch (error) {
    programLine.textContent = error.message;
  }
}

function applyPairControls() {
  const { pair, left, right, overlay } = pairForm.elements;
  const changes = { pair: pair.value, left: left.value, right: right.value, overlay: overlay.checked ? "1" : "" };
  if (changes.pair !== JSON.parse(pairKey)[0]) positionInput.value = 0;
  updateView(changes, "side-by-side");
}

pairForm.elements.pair.append(...index.case.names.map(text => new Option(text, text)));
for (const control of pairForm.elements) control.onchange = applyPairControls;
for (const video of paneVideos) {
  video.onloadedmetadata = () => seekVideos(+positionInput.value);  // keeps the position when a source changes
  video.onclick = () => setPlaying(!isPlaying);
}
playButton.onclick = () => setPlaying(!isPlaying);
positionInput.oninput = () => setPlaying(false);
viewRenderers.push(renderPlayer);
