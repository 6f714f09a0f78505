// Calls that wait for a decision, each with all of its arguments.

import { h } from "../dom.js";
import { badge, code, confirm, empty, facts } from "../parts.js";
import { seconds } from "../words.js";

// When a card goes, the next takes its place, and must not get the click that was meant for it.
const SETTLE_MS = 800;
let shown = [];
let settledAt = 0;

export const approvals = {
  title: "Approvals",
  render(app) {
    const linked = app.place.rest;
    const all = app.overview.approvals;
    const calls = linked ? all.filter(({ id }) => id === linked) : all;
    if (shown.some((id, at) => calls[at] && calls[at].id !== id)) {
      settledAt = performance.now() + SETTLE_MS;
      setTimeout(app.render, SETTLE_MS + 20);
    }
    shown = calls.map(({ id }) => id);
    const none = linked
      ? empty("That call no longer waits", "Someone has decided on it, or its caller has given up.")
      : empty("Nothing waits for approval", "A call to a tool in a role's `approve` shows here, if the role has `approvers`.");
    return [
      calls.length ? calls.map((call) => card(app, call)) : none,
      linked && all.length > calls.length && h("p", {}, h("a", { href: "#approvals" }, "Show all that wait")),
    ];
  },
};

function card(app, call) {
  const argument = ({ name, text, is_text }) =>
    h("div.argument", { key: name },
      h("dt", {}, name, !is_text && h("small", {}, "JSON")),
      h("dd", {}, h("pre", {}, text === "" ? h("em.quiet", {}, "empty text") : text)));
  const claims = Object.entries(call.claims).map(([name, value]) => [`${name} claim`, [value].flat().map(asText).join(", ")]);
  const disabled = performance.now() < settledAt;
  return h("article.approval", { key: call.id, "aria-label": `${call.tool} for ${call.subject}` },
    h("header", {},
      h("h2", {}, code(call.tool)),
      badge(`lapses in ${seconds(call.seconds_left)}`, call.seconds_left < 60 ? "bad" : "warn")),
    facts([
      ["Subject", call.subject],
      ["Role", app.roleOf(call)],
      ["Delegated by", call.delegated_by.join(", ")],
      ["Task", call.task_id],
      ...claims,
      ["Worktree", call.worktree],
    ]),
    call.arguments.length ? h("dl.arguments", {}, call.arguments.map(argument)) : h("p.quiet", {}, "It has no arguments."),
    call.cannot_decide
      ? h("p.quiet", {}, `You can only look: ${call.cannot_decide}.`)
      : h("div.actions", {},
          h("button", { disabled, onclick: () => deny(app, call) }, "Deny"),
          h("button.primary", { disabled, onclick: () => decide(app, call, { approve: true }) }, "Approve")));
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

async function deny(app, call) {
  const text = [code(call.tool), ` will not run for ${call.subject}.`];
  const reason = await confirm({ title: "Deny this call?", text, action: "Deny the call", field: "Tell the caller why (optional)" });
  if (reason !== null) await decide(app, call, { approve: false, reason });
}

const decide = (app, { id, tool }, body) =>
  app.act(`approvals/${id}`, { method: "POST", body }, `${body.approve ? "approved" : "denied"} ${tool}`);
