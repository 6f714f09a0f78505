// Who is shut out, and the way to add and lift that.

import { h } from "../dom.js";
import { confirm, empty, table } from "../parts.js";
import { moment } from "../words.js";

export const subjects = {
  title: "Shut out",
  load: ({ get }) => get("revocations"),
  render(app) {
    const tenants = app.tenants().map(({ name }) => name).filter(app.controls);
    const onsubmit = async (event) => {
      event.preventDefault();
      if (await shutOut(app, { tenant: tenants[0], ...Object.fromEntries(new FormData(event.target)) })) event.target.reset();
    };
    const restore = ({ id, subject }) => app.act(`revocations/${id}`, { method: "DELETE" }, `restored ${subject}`);
    return [
      tenants.length > 0 && h("form.filters", { onsubmit },
        h("label", {}, "Subject, as in their token", h("input", { name: "subject", required: true, autocomplete: "off" })),
        tenants.length > 1 && h("label", {}, "Tenant", h("select", { name: "tenant" }, tenants.map((name) => h("option", {}, name)))),
        h("button", {}, "Shut out")),
      app.data && (app.data.length
        ? table(app.data, [
            ["Subject", ({ subject }) => subject],
            app.me.has_tenants && ["Tenant", ({ tenant }) => tenant ?? "all"],
            ["Issuer", ({ issuer }) => issuer ?? "any"],
            ["Since", ({ since }) => moment(since)],
            ["By", ({ by }) => by],
            ["", (item) => (!item.tenant ? tenants.length > 0 : app.controls(item.tenant)) &&
              h("div.actions", {}, h("button.small", { onclick: () => restore(item), "aria-label": `Restore ${item.subject}` }, "Restore"))],
          ])
        : empty("Nobody is shut out", "Shutting a subject out ends their calls, and refuses every token that they hold or get.")),
    ];
  },
};

// Says whether the person went on with it.
export async function shutOut(app, { subject, tenant }) {
  const text = `This ends their calls${app.me.has_tenants ? ` in ${tenant}` : ""}, and refuses their tokens until someone restores them.`;
  if ((await confirm({ title: `Shut out ${subject}?`, text, action: "Shut them out" })) === null) return false;
  await app.act("revocations", { method: "POST", body: { subject, tenant } }, `shut out ${subject}`);
  return true;
}
