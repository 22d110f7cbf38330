// Requests to the service, under the token that was given to this tab.

const TOKEN = "streamproc-token";
const PATIENCE_MS = 10_000;

/** A reply other than 200. Status 0 means that none came. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** The parameters that have a value, as a query. */
export const queryOf = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));

/** Paths are relative, so that a proxy may serve the page under any prefix. */
export async function get(path, parameters = {}) {
  const headers = hasToken() ? { Authorization: `Bearer ${encodeToken(sessionStorage.getItem(TOKEN))}` } : {};
  let reply, body;
  try {
    reply = await fetch(`v1/${path}?${queryOf(parameters)}`, {
      headers,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    body = await reply.json();
  } catch {
    throw new Refusal(0, "the service does not answer");
  }
  if (!reply.ok) throw new Refusal(reply.status, body.error);
  return body;
}

/** A token is printable ASCII. Anything else would make `fetch` throw, which would look like a lost service. */
const encodeToken = (token) => token.replace(/[^!-~]/g, " ");
