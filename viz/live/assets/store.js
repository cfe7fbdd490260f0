// What the server has sent.

/**
 * @typedef {Record<"steps" | "values" | "centers" | "means" | "counts", number[]>} Columns
 * @typedef {Columns & {trend?: {share: number, xs: number[], ys: number[]}}} Series
 * @typedef {RunState & {key: string, name: string, series: Map<string, Series>, samples: Sample[]}} Run its name is its title, made distinct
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
  /** @type {Map<string, Panel>} */
  panels: new Map(),
  dropped: 0,
};

export function clearStore() {
  for (const kept of [store.runs, store.figures, store.tapes]) kept.clear();
}

/** @param {Message} message */
export function apply(message) {
  const { topic } = message;
  const run = store.runs.get(topic);
  if (message.removed) {
    for (const kept of [store.runs, store.figures, store.tapes]) kept.delete(topic);
  }
  if (message.run) {
    store.runs.set(topic, { key: topic, name: message.run.title, series: new Map(), samples: [], ...(message.run.reset ? {} : run), ...message.run });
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
  if (message.dropped) store.dropped = message.dropped;
  if (message.panels) store.panels = new Map(message.panels.map((panel) => [panel.id, { drawing: store.panels.get(panel.id)?.drawing, ...panel }]));
}
