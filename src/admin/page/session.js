// Signing in: through an issuer, with a token, or by the link that `rappmcp console` prints.

import { api, token } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./words.js";

const RENEW_AT_MOST_EVERY_MS = 30_000;

// Finishes what the page's address has brought, and takes the secret out of it.
export async function arrive() {
  const answer = new URLSearchParams(location.search);
  const [, link] = location.hash.match(/^#link\/(.+)/) ?? [];
  if (link) {
    history.replaceState(null, "", location.pathname);
    token.set((await api("sign-in/link", { method: "POST", body: { link } })).token);
  } else if (answer.has("state")) {
    const attempt = JSON.parse(sessionStorage.getItem("attempt"));
    sessionStorage.removeItem("attempt");
    history.replaceState(null, "", location.pathname + (attempt?.hash ?? ""));
    if (attempt?.state !== answer.get("state") || (answer.get("iss") ?? attempt.issuer) !== attempt.issuer) {
      throw new Error("that sign-in was not begun in this tab");
    }
    if (answer.has("error")) throw new Error(`the issuer refused: ${answer.get("error_description") ?? answer.get("error")}`);
    const body = { ...attempt, code: answer.get("code") ?? "" };
    token.set((await api("sign-in/finish", { method: "POST", body })).token);
    sessionStorage.setItem("renewal", JSON.stringify({ issuer: attempt.issuer, at: Date.now() }));
  }
}

async function signInAt(issuer) {
  const { url, ...attempt } = await api("sign-in/start", { method: "POST", body: { issuer } });
  sessionStorage.setItem("attempt", JSON.stringify({ ...attempt, issuer, hash: location.hash }));
  location.assign(url);
}

// An issuer that still knows the person sends them straight back, so no refresh token is kept.
export async function renew() {
  const last = JSON.parse(sessionStorage.getItem("renewal"));
  signOut();
  if (last && Date.now() - last.at > RENEW_AT_MOST_EVERY_MS) await signInAt(last.issuer);
}

export function signOut() {
  token.forget();
  sessionStorage.removeItem("renewal");
}

export function signInView({ issuers, is_local }, problem, { done, fail }) {
  const withToken = (event) => {
    event.preventDefault();
    const typed = event.target.elements.token.value.trim().replace(/^Bearer /, "");
    if (!/^[!-~]+$/.test(typed)) return fail(new Error("that is not a token; paste it whole, on one line"));
    token.set(typed);
    done();
  };
  const button = (issuer) => {
    const { host, pathname } = new URL(issuer);
    const name = issuers.length > 1 ? host + pathname.replace(/\/$/, "") : host;
    return h("button.primary", { onclick: () => signInAt(issuer).catch(fail) }, `Sign in at ${name}`);
  };
  return h("main.sign-in", {},
    h("img", { src: "page/icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", {}, "rappmcp console"),
    problem && h("p.problem", { role: "alert" }, sentence(problem)),
    is_local
      ? h("p.quiet", {}, "Open the link that ", h("code", {}, "rappmcp console"), " prints. Each link works once.")
      : [
          issuers.map(button),
          h("form", { onsubmit: withToken },
            h("label", { for: "token" }, issuers.length ? "Or paste a token" : "Paste a token"),
            h("input", { id: "token", type: "password", autocomplete: "off", required: true }),
            h("button", {}, "Use the token")),
        ]);
}
