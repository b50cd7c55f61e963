const POLL_INTERVAL_MS = 2000, REQUEST_TIMEOUT_MS = 15000;
const [heading, progress, main, video, form] = ["h1", "progress", "main", "video", "form"].map(tag => document.querySelector(tag));
const [statusLine, connectionLine, segments, saveButton, skipButton, undoButton, finishButton] =
  ["status", "connection", "segments", "save", "skip", "undo", "finish"].map(id => document.getElementById(id));
let state = null;  // the server's latest response to an action; see RatingSession.get_state
let isBusy = false, isReplacing = false, isFinished = false, isVideoLoaded = false;

// Resolves to the server's state. Rejects with an Error whose `status` is undefined if there was no response.
async function requestState(route, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  let response, data;
  try {
    response = await fetch(route, { ...options, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    data = await response.json();
  } catch {
    connectionLine.hidden = isFinished;
    throw new Error("the server did not respond");
  }
  connectionLine.hidden = true;
  if (!response.ok) throw Object.assign(new Error(data.error), { status: response.status });
  return data;
}

const showStatus = (text, className = "") => Object.assign(statusLine, { textContent: text, className });
const describeRemaining = ({ remaining }) => (remaining === 1 ? "1 video remains." : `${remaining || "No"} videos remain.`);

function showState(newState) {
  const { total, remaining, episode } = newState;
  const isNewEpisode = episode?.id !== state?.episode?.id;
  state = newState;
  heading.textContent = episode ? `Video ${total - remaining + 1} of ${total}` : `All ${total} ratings are saved`;
  Object.assign(progress, { max: total, value: total - remaining });
  main.hidden = !episode;
  finishButton.classList.toggle("primary", !episode);
  undoButton.disabled = !state.lastRatedId;
  if (isNewEpisode) showEpisode(episode);
  skipButton.disabled = remaining < 2;
}

function showEpisode(episode) {
  form.reset();
  setReplacing(false);
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
  isVideoLoaded = false;
  if (!episode) return;
  for (const fieldset of form.querySelectorAll("fieldset")) fieldset.hidden = fieldset.disabled = !episode.aspects.includes(fieldset.id);
  document.getElementById("prompt").textContent = episode.prompt;
  document.getElementById("keys").hidden = !episode.segments.length;
  segments.replaceChildren(...episode.segments.map(([keys, fraction]) => html("span", { style: `flex: ${fraction} 0 0` }, keys)));
  loadVideo(episode.id);
}

// The video is a blob, so that it keeps playing while the server is down.
async function loadVideo(episodeId) {
  isVideoLoaded = true;
  const blob = await fetch(`video/${episodeId}`).then(response => response.ok && response.blob()).catch(() => null);
  if (episodeId !== state.episode?.id) return;
  if (blob) video.src = URL.createObjectURL(blob);
  else if (blob === null) isVideoLoaded = false;  // the next poll retries
  else showStatus("This video could not be read. Skip it.", "bad");
}

function setReplacing(value) {
  isReplacing = value;
  saveButton.textContent = value ? "Replace rating" : "Save";
  skipButton.textContent = value ? "Keep the saved rating" : "Skip";
}

// Returns whether the action succeeded. On failure, the episode and the selected answers stay on the page.
async function performAction(route, body, successText, failureText) {
  if (isBusy || !state) return false;
  isBusy = true;
  showStatus("Waiting for the server…", "muted");
  try {
    showState(await requestState(route, body));
    showStatus(`${successText} ${describeRemaining(state)}`, route === "save" ? "good" : "");
    window.scrollTo(0, 0);
    return true;
  } catch (error) {
    showStatus(`${failureText}: ${error.message}.`, "bad");
    if (error.status === 409) {
      setReplacing(true);
      skipButton.disabled = false;
    }
    return false;
  } finally {
    isBusy = false;
  }
}

form.onsubmit = event => {
  event.preventDefault();
  if (!video.src) return showStatus("Not saved: the video has not loaded.", "bad");
  const values = Object.fromEntries([...new FormData(form)].map(([aspect, value]) => [aspect, +value]));
  performAction("save", { id: state.episode.id, values, replace: isReplacing }, "Saved.", "Not saved");
};
skipButton.onclick = () =>
  performAction("skip", { id: state.episode.id }, isReplacing ? "The saved rating was kept." : "Skipped until the end.", "Not skipped");
undoButton.onclick = () => performAction("undo", { id: state.lastRatedId }, "The last rating was deleted.", "Not undone");
finishButton.onclick = async () => {
  if (!(await performAction("finish", {}, "You can close this tab.", "Not finished"))) return;
  isFinished = main.hidden = undoButton.hidden = finishButton.hidden = true;
  heading.textContent = `${state.total - state.remaining} of ${state.total} ratings are saved`;
  video.pause();
};

video.ontimeupdate = () => {
  let end = 0;
  const activeIndex = state.episode?.segments.findIndex(([, fraction]) => (end += fraction) >= video.currentTime / video.duration);
  [...segments.children].forEach((segment, n) => segment.classList.toggle("active", n === activeIndex));
};

document.onkeydown = event => {
  if (main.hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const fieldsets = [...form.querySelectorAll("fieldset:enabled")];
  const fieldset = fieldsets.find(candidate => !candidate.querySelector(":checked")) ?? fieldsets.at(-1);
  const choice = [...fieldset.elements].find(input => input.value === event.key);
  if (!choice) return;
  choice.checked = true;
  choice.focus();  // Enter on a focused input submits the form
};

// A poll never replaces the displayed episode, because a rating in progress would then apply to another video.
async function pollServer() {
  if (isFinished) return;
  try {
    const latest = await requestState("state");
    if (!state) {
      showState(latest);
      showStatus(describeRemaining(latest));
    } else if (state.episode && !isVideoLoaded) {
      loadVideo(state.episode.id);
    }
  } catch (error) {
    if (!state) showStatus(`The session could not be loaded: ${error.message}.`, "bad");
  }
  setTimeout(pollServer, POLL_INTERVAL_MS);
}
pollServer();
