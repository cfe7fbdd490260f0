// What the server sends. internal/display/board/messages.go and viz/live/controls.go describe each field.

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
  panels?: Panel[];
  dropped?: number;
  caughtUp?: boolean;
}

interface RunState {
  number: number;
  title: string;
  step: number;
  warning: string;
  settings: Record<string, number | string | boolean>;
  names: string[];
  last: Numbers;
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
  integers?: string[];
  axes?: { of: number; count: number; step: number }[];
  origin?: number[];
}

interface Query {
  open: boolean;
  name: string;
  slice: string;
  zoom: { from: number; to: number };
  hidden: number[];
  chosen: number;
}

interface Panel {
  id: string;
  controls: Control[];
  drawing?: Drawing;
}

interface Drawing extends Picture {
  text: string;
}

interface Control {
  id: string;
  kind: "slider" | "logSlider" | "intSlider" | "dropdown" | "checkbox" | "text" | "button";
  name: string;
  min: number;
  max: number;
  step: number;
  choices?: string[];
  value: number | string | boolean;
}
