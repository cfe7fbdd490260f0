// What the server has sent, and the connection that keeps it current.

import { redraw, redrawSoon } from "./frame.js";

/**
 * @typedef {Record<"steps" | "values" | "centers" | "means" | "counts", number[]>} Columns
 * @typedef {Columns & {trend?: {share: number, xs: number[], ys: number[]}}} Series
 * @typedef {RunState & {key: string, series: Map<string, Series>, samples: Sample[]}} Run
 */

export const store = {
  /** @type {Map<string, Run>} */
  runs: new Map(),
  /** @type {Map<string, Picture>} */
  figures: new Map(),
  /** @type {Map<string, Picture>} */
  tapes: new Map(),
  /** @type {Listed[]} */
  tensors: [],
  /** @type {View | null} */
  view: null,
  connected: false,
};

/** @param {Message} message */
function apply(message) {
  const { topic } = message;
  const run = store.runs.get(topic);
  if (message.removed) {
    for (const kept of [store.runs, store.figures, store.tapes]) kept.delete(topic);
  }
  if (message.run) {
    store.runs.set(topic, { key: topic, series: new Map(), samples: [], ...(message.run.reset ? {} : run), ...message.run });
  }
  if (message.series && run) {
    const added = message.series;
    const old = run.series.get(added.name);
    /** @param {keyof Columns} column @param {number} from */
    const joined = (column, from) => (old?.[column] ?? []).slice(0, from).concat(added[column].map(Number));
    run.series.set(added.name, {
      steps: joined("steps", added.valuesFrom),
      values: joined("values", added.valuesFrom),
      centers: joined("centers", added.from),
      means: joined("means", added.from),
      counts: joined("counts", added.from),
    });
  }
  if (message.samples) run?.samples.splice(message.samples.from, Infinity, ...message.samples.added);
  if (message.figure) store.figures.set(topic, message.figure);
  if (message.tape) store.tapes.set(topic, message.tape);
  if (message.tensors) store.tensors = message.tensors;
  if (message.view) store.view = message.view;
}

/** @type {WebSocket | undefined} */
let socket;
let query = JSON.stringify({ open: false, name: "", slice: "", zoom: { from: 0, to: 0 } });
let askedAt = -Infinity;

/** Tells the server which tensor or which steps are in view. @param {Partial<Query>} changes */
export function ask(changes) {
  const text = JSON.stringify({ ...JSON.parse(query), ...changes });
  if (changes.zoom) askedAt = performance.now();
  if (text !== query && socket?.readyState === WebSocket.OPEN) socket.send(text);
  query = text;
}

/** Follows the server for good. What was shown stays while it is away. */
export function connect(delay = 250) {
  const opened = (socket = new WebSocket(`ws://${location.host}${location.pathname}feed`));
  opened.onopen = () => {
    // The server starts again from nothing.
    for (const kept of [store.runs, store.figures, store.tapes]) kept.clear();
    store.connected = true;
    delay = 250;
    opened.send(query);
    redrawSoon();
  };
  opened.onmessage = (event) => {
    /** @type {Message} */
    const message = JSON.parse(event.data);
    const isAwaited = message.view
      ? message.view.name !== store.view?.name || message.view.slice !== store.view.slice
      : message.tensors && message.tensors.length !== store.tensors.length;
    apply(message);
    const followsZoom = performance.now() - askedAt < 1000;
    if (isAwaited || followsZoom || message.caughtUp) redraw();
    else redrawSoon();
  };
  opened.onclose = () => {
    store.connected = false;
    redraw();
    setTimeout(() => connect(Math.min(2 * delay, 5000)), delay);
  };
}
