// What waits or runs now, and who is connected.

import { h } from "../dom.js";
import { badge, code, confirm, empty, section, table, tiles } from "../parts.js";
import { moment, seconds } from "../words.js";
import { shutOut } from "./subjects.js";

const STATES = { running: ["running", "good"], waiting: ["waiting", "info"], awaiting_approval: ["needs approval", "warn"] };
const MAX_ROWS = 300;

export const running = {
  title: "Running",
  render(app) {
    const { calls, approvals, sessions, servers } = app.overview;
    const count = (list, state) => list.filter((item) => item.state === state).length;
    const down = count(servers, "down");
    const who = ["Subject", ({ subject }) => h("a", { href: `#activity?${new URLSearchParams({ subject })}` }, subject)];
    const mayShutOut = (item) => app.controls(item.tenant) && item.issuer && !app.me.is_local &&
      h("button.small", { onclick: () => shutOut(app, item), "aria-label": `Shut out ${item.subject}` }, "Shut out");
    return [
      tiles(
        ["Running", count(calls, "running")],
        ["Waiting", count(calls, "waiting")],
        ["Need approval", approvals.length, approvals.length ? "warn" : "plain", "#approvals"],
        servers.length > 0 && ["Servers down", down, down ? "bad" : "plain", "#servers"]),
      section("Calls", calls.length
        ? table(calls.slice(0, MAX_ROWS), [
            ["Tool", ({ tool }) => code(tool)],
            ["State", ({ state }) => badge(...(STATES[state] ?? [state, "info"]))],
            who,
            ["Role", app.roleOf],
            calls.some(({ task_id }) => task_id) && ["Task", ({ task_id }) => task_id],
            ["For", (call) => seconds(call.seconds)],
            ["", (call) => app.controls(call.tenant) && h("div.actions", {},
              h("button.small", { onclick: () => cancel(app, call), "aria-label": `Cancel ${call.tool} of ${call.subject}` }, "Cancel"),
              mayShutOut(call))],
          ])
        : empty("Nothing is running", "A call shows here while it waits or runs. Those that have ended are under Activity."),
        calls.length > MAX_ROWS && h("p.quiet", {}, `These are the ${MAX_ROWS} oldest.`)),
      sessions.length > 0 && section("Sessions", table(sessions.slice(-MAX_ROWS), [
        who,
        ["Role", app.roleOf],
        ["Opened", ({ since }) => moment(since)],
        ["Idle", ({ idle_seconds }) => (idle_seconds ? seconds(idle_seconds) : "in use")],
        ["", (session) => h("div.actions", {}, mayShutOut(session))],
      ])),
    ];
  },
};

async function cancel(app, { id, tool, subject }) {
  const text = ["This stops ", code(tool), ` for ${subject}. It may have done part of its work.`];
  if ((await confirm({ title: "Cancel this call?", text, action: "Cancel the call" })) === null) return;
  await app.act(`calls/${id}`, { method: "DELETE" }, `cancelled ${tool}`);
}
