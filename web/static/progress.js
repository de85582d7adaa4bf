// Where the project stands: the sections of `bemps status`, in the words that the server gives.

import { $, make, number, percent, theirs } from "./dom.js";
import { ask } from "./session.js";

const HEIGHT = 260;
const MARGIN = { left: 44, right: 16, top: 12, bottom: 42 };
let drawn = "";

export async function drawProgress() {
  const facts = await ask("progress").catch(() => null);
  const width = Math.max(260, $("#progress").clientWidth - 34);
  if (!facts || drawn === (drawn = JSON.stringify([facts, width]))) return;
  const paragraphs = (lines, attributes = {}) => lines.map((line) => make("p", attributes, line));
  const budget = facts.budget && make("progress", { max: facts.budget, value: facts.labelled, "aria-label": "The budget used" });
  $("#progress").replaceChildren(
    ...facts.sections.map(({ name, title, lines, table: rows, notes }) =>
      make(
        "div",
        { class: "panel" },
        make("h2", {}, title || "Progress"),
        ...paragraphs(lines.slice(0, 1), { class: "answer" }),
        name === "progress" && budget,
        ...paragraphs(lines.slice(1)),
        name === "accuracy" && facts.curve.length > 1 && curve(facts.curve, width),
        rows.length > 0 && table(rows, name),
        ...paragraphs(notes, { class: "aside" }),
      ),
    ),
  );
}

function table([header, ...body], name) {
  const line = ([first, ...rest]) => make("tr", {}, make("th", { scope: "row" }, theirs(first)), ...rest.map((cell) => make("td", {}, cell)));
  const head = make("thead", {}, make("tr", {}, ...header.map((title) => make("th", {}, title))));
  return make("div", { class: `wide ${name}`, tabindex: 0 }, make("table", {}, head, make("tbody", {}, ...body.map(line))));
}

function curve(trend, width) {
  const most = Math.max(...trend.map((point) => point.labels));
  const floor = Math.min(0.8, Math.floor(5 * Math.min(...trend.map((point) => point.low))) / 5);
  const x = (labels) => MARGIN.left + (labels / most) * (width - MARGIN.left - MARGIN.right);
  const y = (share) => MARGIN.top + ((1 - share) / (1 - floor)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const points = (name) => trend.map((point) => `${x(point.labels)},${y(point[name])}`);
  const ticks = (from, to, step) => Array.from({ length: Math.floor((to - from) / step + 1e-6) + 1 }, (_, n) => from + n * step);
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(most / 5))).find((size) => most / size <= 6);
  const text = (at, anchor, words) => make("svg:text", { x: at[0], y: at[1], "text-anchor": anchor }, words);
  return make(
    "svg:svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": trend.map((point) => point.words).join(", ") },
    ...ticks(floor, 1, floor < 0.5 ? 0.2 : 0.1).flatMap((share) => [
      make("svg:line", { x1: x(0), x2: x(most), y1: y(share), y2: y(share) }),
      text([x(0) - 8, y(share) + 4], "end", percent(share)),
    ]),
    ...ticks(0, most, Math.max(1, step)).map((labels) => text([x(labels), HEIGHT - 24], "middle", number(labels))),
    text([x(most / 2), HEIGHT - 4], "middle", "Labels"),
    make("svg:polygon", { points: [...points("high"), ...points("low").reverse()].join(" ") }),
    make("svg:polyline", { points: points("accuracy").join(" ") }),
    ...trend.map((point) =>
      make("svg:circle", { cx: x(point.labels), cy: y(point.accuracy), r: 4 }, make("svg:title", {}, point.words)),
    ),
  );
}
