// What several views are made of.

import { h } from "./dom.js";
import { sentence } from "./words.js";

const NOTICE_MS = 6000;

export const badge = (word, tone) => h(`span.badge.${tone}`, {}, word);

export const code = (text) => h("code", {}, text);

// The gateway's own messages put names in backticks.
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? code(part) : part));

export const empty = (title, help) => h("div.empty", {}, h("strong", {}, title), h("p", {}, withCode(help)));

export const section = (title, ...content) => h("section", { key: title }, h("h2", {}, title), content);

export const tiles = (...all) =>
  h("dl.tiles", {}, all.filter(Boolean).map(([label, value, tone = "plain", href]) =>
    h(`div.tile.${tone}`, { key: label }, h("dt", {}, href ? h("a", { href }, label) : label), h("dd", {}, value))));

// Pairs without a value are left out.
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.filter(([, value]) => value).map(([label, value]) =>
    h("div", { key: label }, h("dt", {}, label), h("dd", {}, value))));

// A column is a title and a function of the item. On a phone, each row becomes a card.
export function table(items, columns) {
  const shown = columns.filter(Boolean);
  return h("table.list", {},
    h("thead", {}, h("tr", {}, shown.map(([title]) => h("th", { scope: "col" }, title || h("span.unseen", {}, "Actions"))))),
    h("tbody", {}, items.map((item) =>
      h("tr", { key: item.id }, shown.map(([title, cell]) => h("td", { "data-title": title }, h("div", {}, cell(item))))))));
}

export function notify(text, tone = "good") {
  const notice = h(`p.notice.${tone}`, {}, sentence(text));
  document.getElementById("notices").append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

// Resolves to what was typed in the `field`, if it has one, or to null if the person backs out.
export function confirm({ title, text, action, field }) {
  const input = field && h("input", { id: "answer", maxlength: 250, autocomplete: "off" });
  const dialog = h("dialog", { "aria-labelledby": "question" },
    h("form", { onsubmit: (event) => (event.preventDefault(), dialog.close("yes")) },
      h("h2", { id: "question" }, title),
      h("p", {}, text),
      field && [h("label", { for: "answer" }, field), input],
      h("div.actions", {},
        h("button", { type: "button", onclick: () => dialog.close() }, "Back"),
        h("button.danger", {}, action))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? input?.value ?? "" : null);
    };
  });
}
