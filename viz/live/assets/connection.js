// The connection to the server, and why there is none.

import { redraw, redrawSoon } from "./frame.js";
import { apply, clearStore, store } from "./store.js";

// The server says something each second. A slow network may take long over one large message, so a silent
// connection is reported soon, but given up only when the server would have given it up too.
const silentSeconds = 4;
const lostSeconds = 35;

export const connection = {
  /** @type {"connecting" | "live" | "disconnected"} */
  state: "connecting",
  reason: "",
};

/** @type {WebSocket | undefined} */
let socket;
let query = "{}";
let askedAt = -Infinity;

/** @param {string} text */
function send(text) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(text);
}

/** Tells the server what is in view. @param {Partial<Query>} changes */
export function ask(changes) {
  const text = JSON.stringify({ ...JSON.parse(query), ...changes });
  if (text === query) return;
  askedAt = performance.now();
  send((query = text));
}

/** @param {string} id @param {number | string | boolean} value */
export function setControl(id, value) {
  send(JSON.stringify({ set: { id, value } }));
}

/** @param {"live" | "disconnected"} state */
function report(state, reason = "") {
  if (connection.state === state && connection.reason === reason) return;
  Object.assign(connection, { state, reason });
  redraw();
}

const silence = "The server has stopped answering. Its process may be suspended, or the network or a tunnel may be down.";
const closed = "The dashboard was closed. If you open it again, use its new link.";

/** Finds out why there is no feed, which a WebSocket does not say. */
async function diagnose() {
  try {
    const reply = await fetch("status", { signal: AbortSignal.timeout(1000 * silentSeconds) });
    if (reply.status === 403) return "Another dashboard has taken this address. Use the new link that gonabla printed.";
    return reply.ok ? "The connection was lost, though the server answers. A proxy may be blocking WebSockets." : (await reply.text()).slice(0, 200);
  } catch (error) {
    if (error instanceof DOMException && error.name === "TimeoutError") return silence;
    return connection.reason === closed ? closed : `Nothing answers at ${location.host}. The process has ended, or its tunnel has closed.`;
  }
}

/** Reports whether the user is waiting to see a message. @param {Message} message */
function isAwaited({ view, tensors, panels, caughtUp }) {
  if (view) return view.name !== store.view?.name || view.slice !== store.view.slice;
  return Boolean(panels || caughtUp || (tensors && tensors.length !== store.tensors.length));
}

/** Follows the server for good. What was shown stays while it is away. */
export function connect(delay = 250) {
  const opened = (socket = new WebSocket(`ws://${location.host}${location.pathname}feed`));
  // Ticks are counted, not time, so that a page that was busy or asleep does not blame the server.
  let silent = 0;
  const watchdog = setInterval(() => {
    if (++silent >= silentSeconds) report("disconnected", silence);
    if (silent >= lostSeconds) void retry(false);
  }, 1000);

  /** @param {boolean} wasClosed is set if the server said goodbye */
  async function retry(wasClosed) {
    clearInterval(watchdog);
    opened.onclose = opened.onmessage = null;
    opened.close();
    report("disconnected", wasClosed ? closed : connection.reason);
    if (!wasClosed) report("disconnected", await diagnose());
    setTimeout(() => connect(Math.min(2 * delay, 5000)), delay);
  }

  opened.onopen = () => {
    clearStore(); // the server starts again from nothing
    delay = 250;
    send(query);
  };
  opened.onmessage = (event) => {
    silent = 0;
    report("live");
    if (event.data === "{}") return;
    /** @type {Message} */
    const message = JSON.parse(event.data);
    const awaited = isAwaited(message);
    apply(message);
    if (awaited) redraw();
    else redrawSoon(performance.now() - askedAt < 3000);
  };
  opened.onclose = (event) => retry(event.code === 1001);
}
