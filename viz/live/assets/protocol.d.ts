// What the server sends. internal/display/board/messages.go describes each field.

/** NaN and the infinities arrive as strings. */
type Numbers = (number | string)[];

interface Message {
  topic: string;
  removed?: boolean;
  run?: RunState;
  series?: { name: string; valuesFrom: number; steps: number[]; values: Numbers; from: number; centers: Numbers; means: Numbers; counts: number[] };
  samples?: { from: number; added: Sample[] };
  figure?: Picture;
  tape?: Picture;
  tensors?: Listed[];
  view?: View;
  caughtUp?: boolean;
}

interface RunState {
  number: number;
  title: string;
  step: number;
  warning: string;
  layers: string[];
  marks: string[];
  params: string[];
  allLayers: number;
  allParams: number;
  reset: boolean;
  foreign: boolean;
}

interface Sample {
  step: number;
  sizes: Numbers;
  ratios: Numbers;
  weights: Histogram[];
  gradients: Histogram[];
}

interface Histogram {
  low: number;
  high: number;
  counts?: number[];
}

interface Picture {
  title: string;
  svg?: string;
  png?: string;
}

interface Listed {
  name: string;
  group: string;
  dtype: string;
  device: string;
  shape: number[];
}

interface View {
  name: string;
  slice: string;
  error?: string;
  summary: string;
  note: string;
  text: string;
  values: Numbers;
  axes?: { of: number; count: number; step: number }[];
  origin?: number[];
}

interface Query {
  open: boolean;
  name: string;
  slice: string;
  zoom: { from: number; to: number };
}
