// Who can call what, and reach which hosts.

import { h } from "../dom.js";
import { badge, code, empty, facts, section } from "../parts.js";

// It takes every role's scan, and changes seldom.
const FRESH_MS = 15_000;
let search = "";

export const access = {
  title: "Access",
  async load({ data, get }) {
    return data && Date.now() - data.at < FRESH_MS ? data : { ...(await get("access")), at: Date.now() };
  },
  render(app) {
    if (!app.data) return empty("Loading each role's tools…", "");
    const oninput = ({ target }) => ((search = target.value), app.render());
    const tenants = Object.entries(app.data.tenants);
    const of = (tenant) => (tenants.length > 1 ? ` of ${tenant}` : "");
    return [
      h("div.filters", { role: "search" }, h("label", {}, "Tool", h("input", { type: "search", value: search, placeholder: "any", oninput }))),
      tenants.map(([tenant, roles]) => [
        section(`Tools${of(tenant)}`, matrix(Object.entries(roles).filter(([, role]) => offers(role).size))),
        section(`Roles${of(tenant)}`, h("div.cards", {}, Object.entries(roles).map(card))),
      ]),
    ];
  },
};

const offers = ({ tools, prompts = {} }) =>
  new Map([...Object.entries(tools), ...Object.entries(prompts).map(([name, it]) => [`prompt:${name}`, it])]);

function matrix(roles) {
  const held = roles.map(([, role]) => offers(role));
  const names = [...new Set(held.flatMap((tools) => [...tools.keys()]))].sort();
  const shown = names.filter((name) => name.toLowerCase().includes(search.toLowerCase()));
  if (!shown.length) return empty(names.length ? "No tool has that name" : "No role has a tool", "`rappmcp check` says what was skipped.");
  return h("div.scroller", { tabindex: 0, role: "region", "aria-label": "Tools by role" }, h("table.matrix", {},
    h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "Tool"), roles.map(([name]) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, shown.map((name) =>
      h("tr", { key: name }, h("th", { scope: "row" }, code(name)), held.map((tools) => h("td", {}, mark(tools.get(name)))))))));
}

function mark(tool) {
  if (!tool) return h("span.quiet", { role: "img", "aria-label": "no" }, "–");
  const guards = [tool.rules && badge("rules", "info"), tool.approval && badge("approval", "warn")];
  return guards.some(Boolean) ? guards : badge(tool.needs_orchestrator ? "with orchestrator" : "yes", "good");
}

function card([name, { rights, tools, resources, approvers, operate, delegates }]) {
  const codes = (items = []) => items.length > 0 && items.map((item) => [code(item), " "]);
  const { network } = rights;
  const hosts = Array.isArray(network)
    ? codes(network.map((place) => (Number.isInteger(place) ? `any host, port ${place}` : place))) || "none"
    : network ? badge("any host", "warn") : "none";
  const secrets = Object.entries(rights.secrets ?? {}).map(([secret, it]) => h("div", {}, code(secret), ` to ${it.hosts.join(", ")}`));
  return h("article.card", { key: name }, h("h3", {}, name), facts([
    ["Hosts", hosts],
    ["Secrets", secrets.length > 0 && secrets],
    ["Files", rights.level],
    ["Also reads", codes(rights.read)],
    ["Also writes", codes(rights.write)],
    ["Hidden", codes(rights.hide?.flat())],
    ["Resources", codes(resources?.patterns)],
    ["Rules", codes([...new Set(Object.values(tools).flatMap(({ rules = [] }) => rules))])],
    ["Approvers", approvers?.join(", ")],
    ["Operates", operate],
    ["Delegates to", delegates.join(", ")],
  ]));
}
