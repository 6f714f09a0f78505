// The frame around the views: who is here, which view is open, and keeping it current.
//
// A view has a `title`, a `render(app)`, and perhaps a `load(app)` whose result is `app.data`.

import { api, token } from "./api.js";
import { h, patch } from "./dom.js";
import { empty, notify } from "./parts.js";
import { arrive, renew, signInView, signOut } from "./session.js";
import { access } from "./views/access.js";
import { activity, refusals } from "./views/activity.js";
import { approvals } from "./views/approvals.js";
import { running } from "./views/running.js";
import { servers } from "./views/servers.js";
import { subjects } from "./views/subjects.js";
import { sentence } from "./words.js";

const VIEWS = { running, approvals, activity, refusals, access, servers, subjects };
const POLL_MS = 2000;
const POLL_UNSEEN_MS = 10_000;

const root = document.getElementById("app");
let timer;
// Each refresh has a number, so that a slow answer cannot replace a later one.
let turn = 0;

const app = {
  me: null,
  overview: null,
  data: null,
  problem: null,
  tenant: "",
  // The view's name, and what follows it in the address.
  place: { name: "", rest: "", query: {} },
  refresh,
  render,
  get: (path, query) => api(path, { query: { tenant: app.tenant, ...query } }),
  tenants: () => app.me.tenants.filter(({ name }) => !app.tenant || name === app.tenant),
  controls: (tenant) => app.me.tenants.some(({ name, operate }) => name === tenant && operate === "control"),
  roleOf: ({ tenant, role }) => (app.me.has_tenants && app.tenants().length > 1 ? `${tenant}/${role}` : role),
  async act(path, request, done) {
    await api(path, request).then(() => notify(done), ({ message }) => notify(message, "bad"));
    await refresh();
  },
};

function offered() {
  const sees = app.tenants().some(({ operate }) => operate !== "none");
  const names = sees ? Object.keys(VIEWS) : ["approvals"];
  return names.filter((name) => name !== "subjects" || app.me.takes_tokens);
}

function locate() {
  const [path, query] = location.hash.slice(1).split("?");
  const [asked, rest = ""] = path.split("/");
  const name = offered().includes(asked) ? asked : offered()[0];
  if (name !== app.place.name) app.data = null;
  app.place = { name, rest, query: Object.fromEntries(new URLSearchParams(query)) };
}

async function refresh() {
  clearTimeout(timer);
  const own = ++turn;
  if (!token.get()) return showSignIn();
  try {
    const me = await api("me");
    if (own !== turn) return;
    app.me = me;
    locate();
    render();
    const [overview, data] = await Promise.allSettled([app.get("overview"), VIEWS[app.place.name].load?.(app)]);
    if (own !== turn) return;
    if (overview.reason) throw overview.reason;
    const gaps = [...overview.value.gaps, ...(data.value?.gaps ?? [])];
    Object.assign(app, { overview: overview.value, data: data.value ?? app.data, problem: data.reason?.message ?? gaps[0] });
  } catch (error) {
    if (own !== turn) return;
    if ([401, 403].includes(error.status)) {
      await renew().catch(() => {});
      return showSignIn(error.message);
    }
    app.problem = `${error.message}, so this page may be out of date`;
  }
  render();
  timer = setTimeout(refresh, document.hidden ? POLL_UNSEEN_MS : POLL_MS);
}

async function showSignIn(problem) {
  Object.assign(app, { me: null, overview: null, data: null, problem: null, tenant: "" });
  document.title = "Sign in · rappmcp";
  const ways = await api("sign-in").catch(({ message }) => ((problem = message), { issuers: [] }));
  patch(root, signInView(ways, problem, { done: refresh, fail: ({ message }) => showSignIn(message) }));
}

function render() {
  const banner = app.problem && h("p.problem", { role: "alert" }, sentence(app.problem));
  if (!app.me) return patch(root, h("main.sign-in", {}, banner));
  const view = VIEWS[app.place.name];
  const waiting = app.overview?.approvals.filter((call) => !call.cannot_decide).length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${view.title} · rappmcp`;
  patch(root,
    h("button.skip", { onclick: () => root.querySelector("main").focus() }, "Skip to the content"),
    sidebar(),
    h("main.view", { key: app.place.name, tabindex: -1 },
      h("h1", {}, view.title),
      banner,
      app.overview ? view.render(app) : !banner && empty("Loading…", "")));
}

function sidebar() {
  const { me, overview } = app;
  const counts = {
    running: [overview?.calls.length, "plain"],
    approvals: [overview?.approvals.length, "warn"],
    servers: [overview?.servers.filter(({ state }) => state === "down").length, "bad"],
  };
  const link = (name, at) => {
    const [count, tone] = counts[name] ?? [];
    const attributes = { key: name, href: `#${name}`, "aria-current": name === app.place.name && "page", "aria-keyshortcuts": at + 1 };
    return h("a", attributes, VIEWS[name].title, count > 0 && h(`span.count.${tone}`, {}, count), h("kbd", { "aria-hidden": "true" }, at + 1));
  };
  const choose = ({ target }) => (Object.assign(app, { tenant: target.value, data: null }), refresh());
  const tenants = me.tenants.map(({ name }) => name);
  return h("header.sidebar", {},
    h("div.brand", {}, h("img", { src: "page/icon.svg", alt: "", width: 26, height: 26 }), "rappmcp",
      h(`span.pulse.${app.problem ? "bad" : "good"}`, {}, app.problem ? "stale" : "live")),
    h("nav", { "aria-label": "Views" }, offered().map(link)),
    h("div.account", {},
      !me.is_local && tenants.length > 1 &&
        h("select", { "aria-label": "Tenant", onchange: choose }, h("option", { value: "" }, "All your tenants"), tenants.map((name) => h("option", {}, name))),
      h("span.who", {}, me.is_local ? "This machine" : me.subject,
        me.has_tenants && tenants.length === 1 && h("small", {}, tenants[0])),
      h("button.link", { onclick: () => (signOut(), refresh()) }, "Sign out")));
}

async function start() {
  try {
    await arrive();
  } catch ({ message }) {
    if (!token.get()) return showSignIn(message);
  }
  refresh();
}

addEventListener("hashchange", start);
document.addEventListener("visibilitychange", () => document.hidden || !app.me || refresh());
addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, select, dialog");
  if (!app.me || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const name = offered()[event.key - 1];
  if (name) location.hash = name;
  if (event.key === "/") {
    event.preventDefault();
    root.querySelector("main input")?.focus();
  }
});
start();
