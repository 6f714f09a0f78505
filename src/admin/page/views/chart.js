// Calls over time, by how they went, and beneath them how long they took.

import { h } from "../dom.js";
import { counted, milliseconds, moment, number } from "../words.js";

const NOTHING = { calls: 0, refused: 0, failed: 0, ran: 0, total_ms: 0, slowest_ms: 0 };
const HEIGHT = 100;

export function chart({ steps, step_seconds: step }, period) {
  const known = new Map(steps);
  const now = Date.now() / 1000;
  const slots = [];
  for (let begins = Math.floor((now - period) / step) * step; begins <= now; begins += step) {
    const tally = known.get(begins) ?? NOTHING;
    slots.push({ ...tally, when: moment(begins * 1000, { exact: false }), mean: tally.ran && tally.total_ms / tally.ran });
  }
  const calls = plot(slots, "tall", number, ({ calls, refused, failed }) => ({ good: calls - refused - failed, warn: failed, bad: refused }));
  const time = plot(slots, "short", milliseconds, ({ mean }) => ({ info: mean }));
  const key = (tone, word) => h(`span.key.${tone}`, {}, word);
  const marks = [0, 1, 2, 3].map((quarter) => slots[Math.round((quarter * slots.length) / 4)].when);
  return h("figure.chart", {},
    h("figcaption", {}, h("strong", {}, "Calls"), key("good", "answered"), key("warn", "failed"), key("bad", "refused")),
    calls,
    h("p.caption", {}, h("strong", {}, "Mean time")),
    time,
    h("div.axis", {}, [...marks, "now"].map((mark) => h("span", {}, mark))));
}

function plot(slots, size, written, parts) {
  const total = (slot) => Object.values(parts(slot)).reduce((sum, part) => sum + part);
  const most = roundedUp(Math.max(...slots.map(total)));
  const column = (slot, at) => {
    let top = HEIGHT;
    // The least that is not nothing can still be seen.
    const bars = Object.entries(parts(slot)).filter(([, value]) => value > 0).map(([tone, value]) => {
      const height = Math.max((value / most) * HEIGHT, 1.5);
      top -= height;
      return h(`rect.${tone}`, { x: at + 0.12, width: 0.76, y: top, height });
    });
    return h("g", {}, h("title", {}, describe(slot)), h("rect.column", { x: at, width: 1, height: HEIGHT }), bars);
  };
  const shape = { viewBox: `0 0 ${slots.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" };
  return h(`div.plot.${size}`, { key: size },
    h("div.scale", {}, h("span", {}, written(most)), h("span", {}, 0)),
    h("svg", { ...shape, "aria-label": `A bar chart, up to ${written(most)}` }, slots.map(column)));
}

function describe({ when, calls, refused, failed, ran, mean, slowest_ms }) {
  const time = ran ? `; mean ${milliseconds(mean)}, slowest ${milliseconds(slowest_ms)}` : "";
  return `${when}: ${counted(calls, "call")}, ${number(refused)} refused, ${number(failed)} failed${time}`;
}

function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return Math.ceil([1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * power >= value) * power);
}
