// The probability of a synthetic voice over a call, against the thresholds.
// The scale is log-odds, or the thresholds would lie on its edges.

import { fill, h, svg } from "./dom.js";
import { duration, probability } from "./format.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [46, 8, 22, 46];
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
const PIXELS_A_TICK = 50;
const TICKS = {
  "0.1%": 0.001,
  "1%": 0.01,
  "10%": 0.1,
  "50%": 0.5,
  "90%": 0.9,
  "99%": 0.99,
  "99.9%": 0.999,
};

export const logOdds = (p) => Math.log(p / (1 - p));

/** Draws again whenever its width changes, so that its text keeps its size on a phone. */
class Chart extends HTMLElement {
  #observer = new ResizeObserver(() => this.#draw());
  #data = null;

  connectedCallback() {
    this.#observer.observe(this);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
  }

  /** `data` has `scores`, `thresholds` and `seconds`, and may have a `mark` with `at` and `text`. */
  show(data) {
    this.#data = data;
    this.setAttribute("aria-label", summary(data));
    this.#draw();
    return this;
  }

  #draw() {
    if (this.#data && this.clientWidth)
      fill(this, drawing(this.#data, this.clientWidth, this.clientHeight));
  }
}
customElements.define("probability-chart", Chart);

export const chart = (data) => h("probability-chart", { role: "img" }).show(data);

function summary({ scores, thresholds }) {
  const known = scores.filter((score) => score.p_spoof !== null);
  const point = (score) => `${probability(score.p_spoof)} at ${duration(score.audio_seconds)}`;
  const course = known.length
    ? `from ${point(known[0])} to ${point(known.at(-1))}`
    : "none could be given";
  const [high, low] = [thresholds.spoof, thresholds.bonafide].map(probability);
  return `Probability of a synthetic voice: ${course}. The thresholds are ${high} for synthetic and ${low} for human.`;
}

function drawing({ scores, thresholds, seconds, mark }, width, height) {
  const [right, bottom] = [width - RIGHT, height - BOTTOM];
  const furthest = Math.max(logOdds(thresholds.spoof), -logOdds(thresholds.bonafide));
  const reach = Math.min(Math.max(7.5, furthest + 2), 16);
  const x = (at) => LEFT + (at / seconds) * (right - LEFT);
  const y = (p) => {
    const share = Math.max(-1, Math.min(1, logOdds(p) / reach));
    return (TOP + bottom - share * (bottom - TOP)) / 2;
  };

  const band = (verdict, from, to) => [
    svg(`rect.${verdict}`, { x: LEFT, width: right - LEFT, y: y(from), height: y(to) - y(from) }),
    svg(`line.threshold.${verdict}`, {
      x1: LEFT,
      x2: right,
      y1: y(thresholds[verdict]),
      y2: y(thresholds[verdict]),
    }),
  ];
  const legend = svg(
    "text.legend",
    { y: height - 5 },
    svg("tspan.spoof", `Synthetic from ${probability(thresholds.spoof)}`),
    svg("tspan.bonafide", { dx: 10 }, `Human up to ${probability(thresholds.bonafide)}`),
  );
  const level = ([label, p]) => [
    svg("line", { x1: LEFT, x2: right, y1: y(p), y2: y(p) }),
    svg("text", { x: LEFT - 6, y: y(p) + 4, "text-anchor": "end" }, label),
  ];
  const step = TIME_STEPS.find((each) => x(each) - LEFT >= PIXELS_A_TICK) ?? seconds;
  const times = Array.from({ length: Math.floor(seconds / step) + 1 }, (_, n) => n * step);
  const time = (at) =>
    x(at) < right - 12 &&
    svg("text", { x: x(at), y: bottom + 17, "text-anchor": "middle" }, clock(at, step));

  // The line breaks at a score that gave no probability.
  const line = scores.map(({ audio_seconds, p_spoof }, n) => {
    const pen = (scores[n - 1]?.p_spoof ?? null) === null ? "M" : "L";
    return p_spoof === null ? "" : `${pen}${x(audio_seconds)} ${y(p_spoof)}`;
  });
  const radius = scores.length * 10 > width ? 1.5 : 3.5;
  const dot = ({ audio_seconds, p_spoof }) =>
    svg(
      p_spoof === null ? "circle.unknown" : "circle",
      { cx: x(audio_seconds), cy: y(p_spoof ?? 0.5), r: radius },
      svg(
        "title",
        `${duration(audio_seconds)}: ${p_spoof === null ? "not trusted" : probability(p_spoof)}`,
      ),
    );
  const marker = ({ at, text }) => [
    svg("line.mark", { x1: x(at), x2: x(at), y1: TOP - 4, y2: bottom }),
    svg(
      "text.mark",
      { x: x(at), y: TOP - 9, "text-anchor": at > seconds / 2 ? "end" : "start" },
      text,
    ),
  ];

  return svg(
    "svg",
    { width, height, "aria-hidden": "true" },
    Object.entries(TICKS).map(level),
    band("spoof", 1, thresholds.spoof),
    band("bonafide", thresholds.bonafide, 0),
    legend,
    times.map(time),
    mark && marker(mark),
    svg("path", { d: line.join("") }),
    scores.map(dot),
  );
}

const clock = (at, step) =>
  step < 30 ? `${at} s` : `${Math.floor(at / 60)}:${String(Math.floor(at % 60)).padStart(2, "0")}`;
