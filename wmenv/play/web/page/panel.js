// One model's picture, status, map and score. All text is set as text, never as markup.

const FRAME_RATE_WINDOW = 60;
const MAP_SIZE = 76;
const MIN_MAP_SPAN = 2;

export class Panel {
  state = {};
  element = cloneTemplate("panel-template");
  #frameTimes = [];

  applyChanges(changes, isLive) {
    const state = Object.assign(this.state, changes);
    for (const name of ["status", "step_count", "busy_status", "notification"]) {
      if (!(name in changes)) continue;
      const element = this.#find(`.${name.replace("_", "-")}`);
      element.textContent = state[name];
      element.hidden = !state[name];
    }
    if ("title" in changes) this.#showTitle();
    if ("has_frame" in changes) this.#find(".frame canvas").style.visibility = state.has_frame ? "" : "hidden";
    if ("positions" in changes || "heading" in changes) this.#drawMap();
    if ("summary" in changes || "is_in_review" in changes) this.#showSummary(isLive);
    if (changes.is_streaming === false) {
      this.#frameTimes = [];
      this.#find(".frame-rate").textContent = "";
    }
  }

  drawImage(name, bitmap) {
    const canvas = this.#find(`.${name.replace("_", "-")} canvas`);
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    }
    canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
    bitmap.close();
    if (name === "frame" && this.state.is_streaming) this.#updateFrameRate();
  }

  downloadFrame() {
    const link = document.createElement("a");
    link.download = `${this.state.title} ${this.state.step_count}.png`.replace(/\s+/g, "-");
    link.href = this.#find(".frame canvas").toDataURL();
    link.click();
  }

  #find(selector) {
    return this.element.querySelector(selector);
  }

  #showTitle() {
    const [model, ...caseId] = this.state.title.split("  ");
    const caseElement = Object.assign(document.createElement("span"), { textContent: caseId.join("  ") });
    this.#find(".title").replaceChildren(`${model} `, caseElement);
  }

  #updateFrameRate() {
    const times = (this.#frameTimes = [...this.#frameTimes.slice(1 - FRAME_RATE_WINDOW), performance.now()]);
    const rate = (1000 * (times.length - 1)) / (times.at(-1) - times[0]);
    if (times.length > 1) this.#find(".frame-rate").textContent = ` · ${rate.toFixed(rate < 10 ? 1 : 0)} fps`;
  }

  #drawMap() {
    const { positions, heading } = this.state;
    const [[left, right], [near, far]] = [0, 1].map((axis) => {
      const values = positions.map((position) => position[axis]);
      return [Math.min(...values), Math.max(...values)];
    });
    const scale = MAP_SIZE / Math.max(right - left, far - near, MIN_MAP_SPAN);
    const points = positions.map(([x, z]) => [(x - (left + right) / 2) * scale, ((near + far) / 2 - z) * scale]);
    this.#find("polyline").setAttribute("points", points.join(" "));
    this.#find("circle").setAttribute("transform", `translate(${points[0]})`);
    this.#find("polygon").setAttribute("transform", `translate(${points.at(-1)}) rotate(${heading})`);
  }

  #showSummary(isLive) {
    const { summary, is_in_review: isInReview } = this.state;
    const scope = isInReview ? "whole episode" : `live, frames ${summary?.frame_range?.join("–") ?? "–"}`;
    const placeholder = isInReview ? "scoring the episode…" : isLive ? "move to get a live score" : "";
    this.element.classList.toggle("in-review", isInReview);
    this.#find(".score").textContent = summary?.score?.toFixed(1) ?? "–";
    this.#find(".score-label").textContent = summary ? `${summary.label}\n${scope}` : placeholder;
    this.#find(".breakdown").textContent = summary?.breakdown ?? "";
    this.#find(".explanation").textContent = summary?.explanation ?? "";
    this.#find(".metrics").replaceChildren(...(summary?.metrics ?? []).map(createMetricElement));
  }
}

function createMetricElement({ label, description, value, fraction }) {
  const element = cloneTemplate("metric-template");
  const [name, output, bar] = element.children;
  element.title = description;
  name.textContent = bar.ariaLabel = label;
  output.textContent = value.toFixed(2);
  bar.value = fraction ?? 0;
  bar.hidden = fraction === null;
  return element;
}

function cloneTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}
