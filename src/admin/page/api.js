// The admin API. The token is this tab's alone, and travels as a header.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

const PATIENCE_MS = 45_000;

// An error has the `status`, if there was an answer.
export async function api(path, { method = "GET", body, query = {} } = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    method,
    headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("the gateway does not answer");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const why = answer?.error_description ?? `the gateway answered ${response.status}`;
  throw Object.assign(new Error(why), { status: response.status });
}
