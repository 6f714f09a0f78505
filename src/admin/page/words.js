// Numbers, times and the trail's terms, as people read them.

export const number = (count) => count.toLocaleString();

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/[^.]$/, "$&.");

export function seconds(count) {
  if (count < 60) return `${count} s`;
  if (count < 3600) return `${Math.floor(count / 60)} min ${count % 60} s`;
  return `${Math.floor(count / 3600)} h ${Math.floor(count / 60) % 60} min`;
}

export function milliseconds(count) {
  if (count < 1000) return `${Math.max(Math.round(count), 1)} ms`;
  return count < 10_000 ? `${(count / 1000).toFixed(1)} s` : seconds(Math.round(count / 1000));
}

// In the reader's own zone, with the day unless it is today.
export function moment(time, { exact = true } = {}) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  const clock = { hour: "2-digit", minute: "2-digit", second: exact ? "2-digit" : undefined, hourCycle: "h23" };
  return date.toLocaleString(undefined, { ...day, ...clock });
}

const ACTS = {
  "admin/approve": "Approved",
  "admin/deny": "Denied",
  "admin/cancel": "Cancelled",
  "admin/revoke": "Shut out",
  "admin/restore": "Restored",
  "admin/revoke_token": "Revoked a token of",
};

export function what({ event, method, tool, target }) {
  if (event === "admin") return [ACTS[method] ?? method, tool && `${tool} of`, target?.subject].filter(Boolean).join(" ");
  return method === "authenticate" ? "Showed a token" : tool;
}

// A word, and the tone that it is shown in.
export function outcome({ event, outcome, refusal }) {
  if (event === "admin") return ["operator", "info"];
  if (refusal && event === "end" && ["ok", "error"].includes(outcome)) return ["blocked", "bad"];
  const tone = refusal ? "bad" : { ok: "good", approval_asked: "info" }[outcome] ?? "warn";
  return [String(outcome).replaceAll("_", " "), tone];
}
