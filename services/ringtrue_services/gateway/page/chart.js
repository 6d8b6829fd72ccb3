// P(spoof) over a call. The scale is log-odds, or the thresholds would lie on its edges.

const [LEFT, RIGHT, TOP, BOTTOM] = [48, 850, 10, 250];
const FLOOR = 0.001;

const logOdds = (p) => Math.log(p / (1 - p));

function y(p) {
  const share = logOdds(Math.min(Math.max(p, FLOOR), 1 - FLOOR)) / logOdds(1 - FLOOR);
  return (TOP + BOTTOM - share * (BOTTOM - TOP)) / 2;
}

export function draw(svg, events, seconds, playedSeconds) {
  const x = (at) => LEFT + (at / seconds) * (RIGHT - LEFT);
  const add = (tag, attributes, text = "") => {
    const shape = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    shape.textContent = text;
    svg.append(shape);
  };
  const band = (verdict, from, to, label) => {
    add("rect", { class: verdict, x: LEFT, width: RIGHT - LEFT, y: y(from), height: y(to) - y(from) });
    add("text", { class: verdict, x: LEFT + 8, y: (y(from) + y(to)) / 2 + 4 }, label);
  };

  svg.replaceChildren();
  for (const p of [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999]) {
    add("line", { x1: LEFT, x2: RIGHT, y1: y(p), y2: y(p) });
    add("text", { x: LEFT - 6, y: y(p) + 4, "text-anchor": "end" }, p);
  }
  for (let at = 0; at < seconds; at += Math.ceil(seconds / 12)) {
    add("text", { x: x(at), y: BOTTOM + 20, "text-anchor": "middle" }, `${at} s`);
  }
  add("line", { x1: x(playedSeconds), x2: x(playedSeconds), y1: TOP, y2: BOTTOM });

  const rule = events.at(-1)?.rule;
  if (rule) {
    const [high, low] = [rule.theta_spoof, 1 - rule.theta_bonafide];
    band("spoof", 1, high, `spoof from ${high.toFixed(3)}`);
    band("bonafide", low, 0, `bonafide up to ${low.toFixed(3)}`);
  }
  const scored = events.filter((event) => event.p_spoof !== null);
  const points = scored.map((event) => [x(event.audio_seconds), y(event.p_spoof)]);
  add("polyline", { points: points.join(" ") });
  points.forEach(([cx, cy], at) => add("circle", { class: scored[at].verdict, cx, cy, r: 4.5 }));
}
