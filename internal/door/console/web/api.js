// Talks to the hub, and keeps the state that it sends.

const keyName = "vantage-key";
const retryAfter = 1000;
const unreachable = () => (state?.viewer ? "The hub cannot be reached. Try again in a moment."
  : "The hub is not running, or cannot be reached. Start it with “vantage-mcp console”, and try again.");

/** The latest state of the hub. It has a viewer only on a team's hub. */
export let state;

/** Fires "state", "offline" and "signed-out". */
export const hub = new EventTarget();
const fire = (name) => hub.dispatchEvent(new Event(name));

/** Returns the response of a route, or throws the hub's reason. With a body it posts. */
export async function ask(route, body, signal) {
  const response = await fetch("/api/" + route, {
    method: body === undefined ? "GET" : "POST",
    headers: { "X-Console-Key": localStorage.getItem(keyName) ?? "", "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw error instanceof TypeError ? new Error(unreachable()) : error;
  });
  if (response.ok) return response;
  if (response.status === 401) fire("signed-out");
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const get = async (route, query = {}, signal) => (await ask(`${route}?${new URLSearchParams(query)}`, undefined, signal)).json();
export const post = async (route, body = null) => (await ask(route, body)).json();

export async function signIn(form) {
  localStorage.setItem(keyName, (await post("sign-in", form)).key);
}

export async function signOut() {
  await post("sign-out");
  localStorage.removeItem(keyName);
  fire("signed-out");
}

export const hasKey = () => localStorage.getItem(keyName) !== null;

function take(news) {
  // No call outlives one person's hub. On a team's, the replica that has gone may not be the one that has the calls.
  if (news === "offline" && state && !state.viewer) take({ ...state, pending: [] });
  if (typeof news === "string") return fire(news);
  if (state && JSON.stringify(news.viewer) !== JSON.stringify(state.viewer)) return location.reload(); // they may have other pages now
  state = news;
  fire("state");
}

/** Loads the state and keeps it current. Browsers allow a host only six connections, so one tab listens for all. */
export async function follow() {
  const tabs = new BroadcastChannel("vantage");
  let heard = false;
  tabs.onmessage = ({ data }) => {
    heard = true;
    take(data);
  };
  const first = await get("state");
  if (!heard || !state) take(first);
  const share = (news) => {
    tabs.postMessage(news);
    take(news);
  };
  hub.addEventListener("signed-out", () => tabs.postMessage("signed-out"), { once: true });
  navigator.locks.request("vantage-events", async () => {
    for (;;) {
      await listen(share).catch(() => share("offline"));
      await new Promise((resolve) => setTimeout(resolve, retryAfter));
    }
  });
}

async function listen(share) {
  const reader = (await ask("events")).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    if (lines.length) share(JSON.parse(lines.at(-1)));
  }
}
