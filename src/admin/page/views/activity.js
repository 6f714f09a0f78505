// The audit trail: all of it, or only what was refused. The filters are in the address.

import { h } from "../dom.js";
import { badge, code, empty, facts, tiles, withCode } from "../parts.js";
import { counted, milliseconds, moment, number, outcome, sentence, what } from "../words.js";
import { chart } from "./chart.js";

const PERIODS = { "1h": ["Last hour", 3600], "1d": ["Last day", 86_400], "7d": ["Last week", 604_800], "30d": ["Last 30 days", 2_592_000] };
const FIELDS = { subject: "Subject", role: "Role", tool: "Tool" };
const TYPING_MS = 300;
let typing;

export const activity = view("Activity", false);
export const refusals = view("Refusals", true);

function view(title, refused) {
  return {
    title,
    async load({ me, place: { query }, get }) {
      const names = Object.keys(FIELDS).map((name) => [name, containing(query[name])]);
      const since = period(query);
      return me.has_trail && { ...(await get("activity", { ...Object.fromEntries(names), since, refused, before: query.before })), since };
    },
    render(app) {
      if (!app.me.has_trail) return empty("There is no audit trail", "Set `path` under `[audit]` in the config, and calls show here.");
      const { data } = app;
      if (!data) return [filters(app), empty("Reading the trail…", "")];
      return [filters(app), !refused && [totals(data, app.place.query), chart(data, PERIODS[data.since][1])], entries(app, refused)];
    },
  };
}

const period = ({ since }) => (Object.hasOwn(PERIODS, since) ? since : "1d");

// What is typed is no glob.
const containing = (text) => text && `*${text.replace(/[*?[\]{}\\]/g, "[$&]")}*`;

const address = (name, query) => `#${name}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

function filters(app) {
  const { name, query } = app.place;
  const apply = (form) => {
    history.replaceState(null, "", address(name, Object.fromEntries(new FormData(form))));
    app.refresh();
  };
  const oninput = ({ currentTarget: form }) => {
    clearTimeout(typing);
    typing = setTimeout(() => form.isConnected && apply(form), TYPING_MS);
  };
  return h("form.filters", { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
    Object.entries(FIELDS).map(([field, label]) =>
      h("label", { key: field }, label, h("input", { name: field, type: "search", value: query[field], placeholder: "any", autocomplete: "off" }))),
    h("label", {}, "Period", h("select", { name: "since" },
      Object.entries(PERIODS).map(([value, [label]]) => h("option", { value, selected: value === period(query) }, label)))));
}

function totals({ steps }, query) {
  const sum = (name) => steps.reduce((total, [, tally]) => total + tally[name], 0);
  return tiles(
    ["Calls", number(sum("calls"))],
    ["Refused", number(sum("refused")), sum("refused") ? "bad" : "plain", address("refusals", query)],
    ["Failed", number(sum("failed")), sum("failed") ? "warn" : "plain"],
    ["Mean time", sum("ran") ? milliseconds(sum("total_ms") / sum("ran")) : "–"]);
}

function entries(app, refused) {
  const { entries, has_more, damaged } = app.data;
  const { name, query } = app.place;
  const isNarrowed = Object.keys(FIELDS).some((field) => query[field]);
  const none = isNarrowed
    ? empty("Nothing matches", "Try a longer period, or fewer filters.")
    : refused
      ? empty("Nothing was refused", "A call that a role turns away shows here, with the reason and the setting behind it.")
      : empty("No calls in this period", "Each call shows here when it ends.");
  return [
    entries.length ? h("div.entries", {}, entries.map((entry) => row(app, entry))) : none,
    h("p.paging", {},
      query.before && h("a", { key: "newest", href: address(name, { ...query, before: "" }) }, "Newest"),
      has_more && h("a", { key: "older", href: address(name, { ...query, before: entries.at(-1).time }) }, "Older"),
      damaged > 0 && h("span.quiet", {}, `Skipped ${counted(damaged, "damaged line")}.`)),
  ];
}

function row(app, entry) {
  const { setting, reason } = entry;
  const isCall = entry.event !== "admin" && entry.method !== "authenticate";
  const place = setting?.line ? `${app.me.config}, line ${setting.line}` : `the role ${entry.role}`;
  return h("details.entry", { key: `${entry.call_id} ${entry.event}` },
    h("summary", {},
      h("time", { datetime: entry.time }, moment(entry.time)),
      h("span.outcome", {}, badge(...outcome(entry))),
      h("span.what", {}, isCall ? code(what(entry)) : what(entry)),
      h("span.whose", {}, entry.subject, entry.role && h("span.quiet", {}, ` as ${app.roleOf(entry)}`)),
      h("span.took", {}, Number.isFinite(entry.duration_ms) && milliseconds(entry.duration_ms)),
      reason && h("span.why", {}, withCode(sentence(reason)), setting && h("span.setting", {}, code(setting.key), ` in ${place}`))),
    facts([
      ["Time", entry.time],
      ["Call", entry.target?.call_id ?? (isCall && entry.call_id)],
      ["Method", isCall && entry.method],
      ["Issuer", entry.issuer],
      ["Claims", entry.claims && JSON.stringify(entry.claims)],
      ["Approved by", entry.approved_by],
      ["Delegated by", entry.delegated_by?.map?.(({ role }) => role).join(", ")],
      ["Task", entry.task_id],
      ["Worktree", entry.worktree],
      ["Reached", entry.hosts?.join?.(", ")],
      ["Blocked", entry.blocked?.join(", ")],
      ["Trace", entry.trace_id],
    ]),
    entry.arguments && h("pre", {}, JSON.stringify(entry.arguments, null, 2)));
}
