"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const view = { metric: null, focus: null, hidden: new Set() };
const INK = "#1c2330";
const RULE = "#c9ced6";
const STAGE_COLOURS = ["#27415f", "#5c86b3", "#e0a100", "#c5cfdb"];
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
// Plotly reads tags, entities and %{fields} in its labels.
const plain = (text) => text.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);
const nameOf = (id) => plain(data.series[id].name);
const metricOf = (panel, chosen) => (chosen in data.metrics ? chosen : panel.metric);
const spread = (margin) => (margin === null ? "" : ` ± ${margin.toFixed(3)}`);

function layout(xaxis, yaxis, rest = {}) {
  const axis = { gridcolor: "#eceef2", zeroline: false, automargin: true };
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5d6675" },
    margin: { l: 10, r: 10, t: 8, b: 10 },
    showlegend: false,
    hovermode: "closest",
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ticklabelstandoff: 6, ...yaxis },
    ...rest,
  };
}

const axisTitle = (text) => ({ text, standoff: 8, font: { size: 12 } });

function rowAxis(ids) {
  const short = (letters) => (letters.length > 32 ? [...letters.slice(0, 31), "…"] : letters).join("");
  return {
    tickvals: ids.map((_, row) => row),
    ticktext: ids.map((id) => plain(short([...data.series[id].name]))),
    tickfont: { color: INK, size: 13 },
    range: [ids.length - 0.5, -0.5],
    showgrid: false,
    fixedrange: true,
  };
}

function band({ id, labels, low, high }, opacity) {
  return {
    x: [...labels, ...[...labels].reverse()],
    y: [...high, ...[...low].reverse()],
    mode: "none",
    fill: "toself",
    fillcolor: data.series[id].line.color,
    opacity,
    hoverinfo: "skip",
  };
}

function meanLine({ id, labels, mean, low, high }, faded, roomy) {
  return {
    x: labels,
    y: mean,
    text: low.map((value, i) => (value === high[i] ? "" : ` (${value.toFixed(3)} to ${high[i].toFixed(3)})`)),
    mode: labels.length === 1 || (roomy && labels.length <= 25) ? "lines+markers" : "lines",
    line: { ...data.series[id].line, width: (roomy ? 2 : 1.5) * (data.series[id].name === "random" ? 1.5 : 1) },
    marker: { size: labels.length === 1 ? 9 : 5 },
    error_y: { visible: labels.length === 1, array: [high[0] - mean[0]], arrayminus: [mean[0] - low[0]], width: 0 },
    opacity: faded ? 0.15 : 1,
    hovertemplate: `${nameOf(id)}<br>%{y:.3f}%{text} at %{x:,} labels<extra></extra>`,
  };
}

// The settings of an ablation can each have their own model trained on all labels.
function allLabelsLines(curves) {
  const known = curves.filter((curve) => curve.allLabels !== null);
  const shared = new Set(known.map((curve) => curve.allLabels)).size === 1;
  const counts = [...new Set(curves.flatMap((curve) => curve.labels))].sort((a, b) => a - b);
  const x = counts.length > 1 ? counts : [counts[0] - 1, counts[0] + 1];
  return (shared ? known.slice(0, 1) : known).map(({ id, allLabels }) => ({
    x,
    y: x.map(() => allLabels),
    mode: "lines",
    line: { color: shared ? INK : data.series[id].line.color, width: 1.25, dash: "6px,5px" },
    hovertemplate: `${shared ? "" : `${nameOf(id)}<br>`}%{y:.3f} ${data.allLabels}<extra></extra>`,
  }));
}

function curves(element) {
  const panel = data.panels[element.dataset.panel];
  const { fixed } = element.dataset;
  const metric = metricOf(panel, fixed ?? view.metric);
  const shown = panel.curves
    .filter(({ id, metrics }) => metric in metrics && (fixed || !view.hidden.has(id)))
    .map(({ id, labels, metrics }) => ({ id, labels, ...metrics[metric] }));
  const focused = !fixed && shown.some(({ id }) => id === view.focus);
  const faded = ({ id }) => focused && id !== view.focus;
  // Many bands blur into one, so they thin out as they multiply.
  const opacity = focused ? 0.22 : Math.min(0.16, 0.7 / shown.length);
  const traces = [
    ...shown
      .filter((curve) => !curve.low.includes(null))
      .map((curve) => band(curve, faded(curve) ? 0 : opacity)),
    ...allLabelsLines(shown),
    ...shown.map((curve) => meanLine(curve, faded(curve), !element.closest(".many"))),
  ];
  const missing = { text: "Not measured", xref: "paper", yref: "paper", x: 0.5, y: 0.5, showarrow: false };
  return [
    traces,
    layout(
      { title: axisTitle("labels"), showgrid: false, linecolor: RULE, ticks: "outside", tickcolor: RULE },
      { title: axisTitle(fixed ? "" : data.metrics[metric]) },
      { annotations: panel.curves.some(({ metrics }) => metric in metrics) ? [] : [missing] },
    ),
  ];
}

function gains(element) {
  const count = data.panels.length;
  const pointsOf = (id) =>
    data.panels.flatMap(({ figures, title, reference }, index) => {
      const gain = figures.find((figure) => figure.id === id)?.gain;
      return gain ? [{ ...gain, title, reference, offset: (0.5 * (index - (count - 1) / 2)) / count }] : [];
    });
  const ids = [...data.series.keys()].filter((id) => pointsOf(id).length);
  const marks = (id, points, color, size) => ({
    x: points.map(({ mean }) => mean),
    y: points.map(({ offset }) => ids.indexOf(id) + offset),
    text: points.map((point) => `${spread(point.margin)} against ${plain(point.reference)}<br>${plain(point.title)}`),
    mode: "markers",
    cliponaxis: false,
    marker: { color, size },
    error_x: { array: points.map(({ margin }) => margin), color, width: 0, thickness: size / 4 },
    hovertemplate: `${nameOf(id)}<br>%{x:+.3f}%{text}<extra></extra>`,
  });
  const traces = [
    ...ids.map((id) => marks(id, pointsOf(id), data.series[id].line.color, count > 1 ? 5 : 8)),
    ...data.averages.map((gain) => marks(gain.id, [{ ...gain, title: "all panels", offset: -0.36 }], INK, 9)),
  ];
  element.style.height = `${70 + ids.length * (count > 1 ? 60 : 36)}px`;
  const key = count > 1 ? `; a mark for each panel${data.averages.length ? ", their average in black" : ""}` : "";
  const title = axisTitle(`difference in area${key}`);
  const xaxis = { title, zeroline: true, zerolinecolor: INK, rangemode: "tozero" };
  return [traces, layout(xaxis, rowAxis(ids))];
}

function seconds(element) {
  const { figures } = data.panels[element.dataset.panel];
  const traces = data.stages.map((stage, index) => ({
    type: "bar",
    orientation: "h",
    name: stage,
    x: figures.map((figure) => figure.seconds[index]),
    y: figures.map((_, row) => row),
    marker: { color: STAGE_COLOURS[index] },
    hovertemplate: `${stage}: %{x:.3~r} s<extra></extra>`,
  }));
  element.style.height = `${80 + 26 * figures.length}px`;
  const legend = { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" };
  const rest = { barmode: "stack", bargap: 0.35, showlegend: true, legend };
  return [traces, layout({ ticksuffix: " s" }, rowAxis(figures.map(({ id }) => id)), rest)];
}

// A plot in a folded panel waits until it is opened.
function draw(selector, root = document) {
  for (const element of all(selector, root).filter((one) => !one.closest("details:not([open])"))) {
    const [traces, options] = { curves, gains, seconds }[element.dataset.plot](element);
    const displayModeBar = element.closest(".curves:not(.many)") ? "hover" : false;
    Plotly.react(element, traces, options, { ...CONFIG, displayModeBar });
  }
}

let frame;
function update(change) {
  Object.assign(view, change);
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => draw('[data-plot="curves"]:not([data-fixed])'));
}

for (const button of all("[data-metric]")) {
  button.addEventListener("click", () => {
    for (const other of all("[data-metric]")) other.setAttribute("aria-pressed", other === button);
    update({ metric: button.dataset.metric });
  });
}
for (const button of all("[data-series]")) {
  const id = Number(button.dataset.series);
  button.addEventListener("mouseenter", () => update({ focus: id }));
  button.addEventListener("mouseleave", () => update({ focus: null }));
  button.addEventListener("click", () => {
    if (!view.hidden.delete(id)) view.hidden.add(id);
    button.setAttribute("aria-pressed", !view.hidden.has(id));
    update({ focus: null });
  });
}
for (const link of all('a[href^="#panel-"]')) {
  link.addEventListener("click", () => (document.querySelector(link.hash).closest("details").open = true));
}
for (const panel of all("details.panel")) {
  panel.addEventListener("toggle", () => draw("[data-plot]:empty", panel));
}
draw("[data-plot]");
