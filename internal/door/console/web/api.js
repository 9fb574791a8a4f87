// Talks to the hub, and keeps the state that it sends.

const keyName = "vantage-key";
const retryAfter = 1000;
const unreachable = "The hub is not running, or cannot be reached. Start it with “vantage-mcp console”, and try again.";

/** The latest state of the hub. */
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
    throw error instanceof TypeError ? new Error(unreachable) : error;
  });
  if (response.ok) return response;
  if (response.status === 401) fire("signed-out");
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(refusal.error);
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
  if (news === "offline" && state) take({ ...state, pending: [] }); // no call outlives its hub
  if (typeof news === "string") return fire(news);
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
