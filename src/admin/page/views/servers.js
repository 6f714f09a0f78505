// How each role's upstream servers are.

import { h } from "../dom.js";
import { badge, code, empty, table } from "../parts.js";

const TONES = { up: "good", down: "bad", signed_out: "warn", starting: "info", idle: "plain" };

export const servers = {
  title: "Servers",
  render({ overview: { servers }, roleOf }) {
    if (!servers.length) return empty("No role has a server", "Add one under `[servers]`, or bring a client's list with `rappmcp import`.");
    const isDown = ({ state }) => state === "down";
    return [
      table(servers.toSorted((one, other) => isDown(other) - isDown(one)), [
        ["Server", ({ name }) => code(name)],
        ["State", ({ state }) => badge(state.replace("_", " "), TONES[state] ?? "plain")],
        ["Role", roleOf],
        ["Kind", ({ kind }) => kind],
        ["Tools", ({ tools }) => tools ?? "–"],
        ["Failures", ({ failures }) => failures],
        ["Error", ({ error }) => error && h("span.error", {}, error)],
      ]),
      h("p.quiet", {}, "An idle server starts when its role is next used."),
    ];
  },
};
