const COLORS = [
  "#2f7bdc", "#dd7a1c", "#c9478c", "#1f9d62", "#77818d", "#8fae2a", "#1aa3b0",
  "#d6483a", "#8a63d2", "#b99410", "#3d55b8", "#8c5a3c", "#5c7f6d",
];
const PLOT = { width: 240, height: 150, left: 34, bottom: 18, top: 6 };

const makeScale = (low, high, from, to) => value => from + ((value - low) / (high - low || 1)) * (to - from);
const toPathData = points => points.map((point, n) => (point ? (points[n - 1] ? "L" : `M${point}L`) + point : "")).join("");
const createLegendEntry = (name, color) => html("span", { class: "key", style: `--key: ${COLORS[color % COLORS.length]}` }, name);

// `legend` lists [name, color index] pairs.
function createFigure(caption, legend, ...shapes) {
  const image = svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": caption }, ...shapes);
  return html("figure", {}, image, html("figcaption", {}, html("b", {}, caption), " ", legend.flatMap(([name, color]) => [createLegendEntry(name, color), " "])));
}

// Each line is { values, color, commanded }. A null value leaves a gap.
function plotTimeSeries(caption, legend, frames, lines, [low, high], unit = "") {
  const x = makeScale(0, frames.at(-1), PLOT.left, PLOT.width);
  const y = makeScale(low, high, PLOT.height - PLOT.bottom, PLOT.top);
  const grid = [low, (low + high) / 2, high].flatMap(tick => [
    svg("path", { class: "grid", d: `M${PLOT.left} ${y(tick)}H${PLOT.width}` }),
    svg("text", { x: PLOT.left - 5, y: y(tick) + 4, "text-anchor": "end" }, `${+tick.toFixed(2)}${unit}`),
  ]);
  const paths = lines.map(({ values, color, commanded }) => svg("path", {
    class: commanded ? "line commanded" : "line",
    color: COLORS[color % COLORS.length],
    d: toPathData(values.map((value, n) => value != null && [x(frames[n]), y(value)])),
  }));
  const start = svg("text", { x: PLOT.left, y: PLOT.height - 3 }, "0");
  const end = svg("text", { x: PLOT.width, y: PLOT.height - 3, "text-anchor": "end" }, `frame ${frames.at(-1)}`);
  return createFigure(caption, legend, grid, paths, start, end);
}

// Metrics share a plot if they have the same category, range and direction. An unbounded axis follows the data.
function plotMetricCurves({ frames, metrics: curves }) {
  const groups = new Map();
  for (const [name, info] of Object.entries(reportData.metrics)) {
    const key = JSON.stringify([info.category, info.value_range, info.higher_is_better]);
    groups.set(key, [...(groups.get(key) ?? []), { ...info, values: curves[name], color: groups.get(key)?.length ?? 0 }]);
  }
  return [...groups.values()].map(group => {
    const lines = group.filter(line => line.values?.some(value => value != null));
    if (!lines.length) return null;
    const { category, value_range: [low, high], higher_is_better: higherIsBetter } = lines[0];
    const values = lines.flatMap(line => line.values).filter(value => value != null);
    const range = [low ?? Math.floor(Math.min(...values)), high ?? Math.ceil(Math.max(...values))];
    const caption = `${category[0].toUpperCase()}${category.slice(1)} metrics${higherIsBetter === false ? ", lower is better" : ""}`;
    return plotTimeSeries(caption, lines.map(({ label, color }) => [label, color]), frames, lines, range);
  }).filter(Boolean);
}

function plotAgainstCommand(caption, plotData, components, step, unit) {
  const lines = components.flatMap((component, color) => [
    { values: plotData.commanded[component], color, commanded: true },
    { values: plotData.estimated[component], color },
  ]);
  const values = lines.flatMap(line => line.values);
  const low = step * Math.floor(Math.min(...values) / step + 0.1);
  const high = Math.max(low + step, step * Math.ceil(Math.max(...values) / step - 0.1));
  return plotTimeSeries(caption, components.map((name, color) => [name, color]), plotData.frames, lines, [low, high], unit);
}

function plotTopView({ commanded, estimated, target }) {
  const [xs, ys] = ["right", "forward"].map(component => [...commanded[component], ...estimated[component]]);
  const getMidpoint = values => (Math.max(...values) + Math.min(...values)) / 2;
  const getRange = values => Math.max(...values) - Math.min(...values);
  // The zoom is capped, so that estimation noise of a stationary camera does not look like motion.
  const zoom = (PLOT.height - 50) / Math.max(getRange(xs) / 1.5, getRange(ys), 0.25);
  const shapes = [commanded, estimated].flatMap(trajectory => {
    const points = trajectory.right.map((right, n) => [
      PLOT.width / 2 + (right - getMidpoint(xs)) * zoom,
      PLOT.height / 2 - (trajectory.forward[n] - getMidpoint(ys)) * zoom,
    ]);
    const headings = [0, 1, 2, 3, 4].map(quarter => Math.round((quarter * (points.length - 1)) / 4)).map(n => {
      const angle = (trajectory.pan[n] * Math.PI) / 180;
      return `M${points[n]}l${18 * Math.sin(angle)} ${-18 * Math.cos(angle)}`;
    });
    const kind = trajectory === commanded ? " commanded" : "";
    return [
      svg("path", { class: `heading${kind}`, color: COLORS[1], d: headings.join("") }),
      svg("path", { class: `line${kind}`, color: COLORS[0], d: toPathData(points) }),
      svg("circle", { cx: points[0][0], cy: points[0][1], r: 3.5, fill: COLORS[0] }),
    ];
  });
  const frame = svg("path", { class: "grid", d: `M0 0H${PLOT.width}V${PLOT.height}H0Z` });
  return createFigure(`The ${target} from above`, [["trajectory", 0], ["heading", 1]], frame, shapes);
}

function plotTrajectories(plotData) {
  const changesHeight = [...plotData.commanded.up, ...plotData.estimated.up].some(height => Math.abs(height) > 0.1);
  return [
    plotTopView(plotData),
    plotAgainstCommand("Rotation", plotData, ["pan", "tilt"], 10, "°"),
    changesHeight && plotAgainstCommand("Height, in scene depths", plotData, ["up"], 0.1),
  ].filter(Boolean);
}
