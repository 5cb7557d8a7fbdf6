// The document that `ortview.ui.browser` packs, as it is once `decode.js` has read it. Times are µs.

export type Numbers =
  Uint8Array | Int8Array | Int16Array | Int32Array | Float32Array | Float64Array;
export type Span = [number, number];

export interface Key {
  label: string;
  /** The word of a filter that finds its nodes. */
  find: string;
  colour: string;
  share: string;
  isListed: boolean;
}

/** A row of the timeline, as columns. Its bars never overlap. */
export interface Track {
  title: string;
  kind: string;
  isOutline: boolean;
  level: number;
  colour: string;
  start: Float64Array;
  gap: Numbers;
  length: Numbers;
  /** The part of a bar's length that does not count in a sum. */
  idle: Numbers;
  node: Numbers;
  run: Numbers;
  shape: Numbers;
  shapes: string[];
  label?: Numbers;
  labels?: string[];
  /** In an application, for each bar: the position of its session's page. `run` is its run there. */
  opens?: Numbers;
  /** In a track of changes: equal for the bars of A and B that match. */
  group?: Numbers;
  /** The call that each bar stands for, or -1. A launch and its kernels have the same. */
  call: Numbers;
  gauge?: { values: Numbers; top: number; bottom: number; unit: string; topLabel: string };
  /** For bars without a node, where the track's one colour is not enough. */
  barColours?: string[];
}

export interface Detail {
  tracks: Track[];
  /** The runs whose calls are here; null if all are. */
  runs: number[] | null;
  barsLeftOut: number;
}

export interface Nodes {
  name: string[];
  /** What the filter searches, beside the name. */
  terms: string[];
  tags: string[];
  op: string[];
  provider: string[];
  module: string[];
  placement: string[];
  explanation: string[];
  /** How many have their op for a name, to keep the page small. */
  unnamed: number;
  isLaunch: Numbers;
  ranked: Numbers;
  typical: Numbers;
  share: Numbers;
  median: Numbers;
  p95: Numbers;
  calls: Numbers;
  model?: string[];
  source?: string[];
  stack?: string[];
  producers?: string[];
  consumers?: string[];
}

export interface Session {
  name: string;
  extent: Span;
  runs: {
    start: Numbers;
    length: Numbers;
    phase: Numbers;
    isSelected: Numbers;
    phases: { label: string; colour: string }[];
    typical: number;
    /** Whether that run is near the median. */
    hasTypical: boolean;
  };
  nodes: Nodes;
  colourings: Record<string, { keys: Key[]; keyOfNode: Numbers }>;
  detail: Detail;
  /** In a comparison: equal for nodes that match, and -1 for one that has no match. */
  match?: Numbers;
}

export interface Column {
  title: string;
  meaning: string;
  kind: string;
  /** A higher one matters less. */
  rank: number;
  longest: string[];
  isRunningTotal: boolean;
  isSorted: boolean;
  isOp: boolean;
  /** The order of its texts. */
  ranks?: Numbers;
  texts: string[];
  values?: Numbers;
  fullBar?: number;
  swatches?: string[];
}

export interface Table {
  length: number;
  hidden: number;
  empty: string;
  columns: Column[];
  colours: string[];
  /** For each session, the node that a row leads to. */
  nodes: Numbers[];
  isOfSingleNodes: boolean;
  /** In a comparison, for each side: every node of every row. */
  members?: { rows: Numbers; nodes: Numbers }[];
  runs?: Numbers;
  calls?: Numbers;
  /** Its rows follow their parents. `rowOfNode` has, for each session, each node's innermost row. */
  tree?: { parents: Numbers; depths: Numbers; isOpen: Numbers; rowOfNode: Numbers[] };
  /** Where each row is an op. */
  ops?: string[];
  /** In an application: the position of the page that a row opens. */
  opens?: Numbers;
}

export interface Item {
  html?: string;
  table?: Table;
  figure?: { data: any[]; layout: any; config: any };
  /** The figure as SVG. */
  still?: string;
}

export interface Section {
  title: string;
  group: string;
  covers: string;
  followsRun: boolean;
  isThin: boolean;
  items: Item[];
}

export interface Page {
  header: string;
  nextStep: string;
  firstTab: string;
  colourBy: string;
  sessions: Session[];
  sections: Section[];
  sectionsOfRuns: Record<string, Section[]>;
  /** Of an application's sessions. */
  pages?: { name: string; packed: Uint8Array | null }[];
}

/** Where the viewer runs. A host with a kernel can fetch what the page does not carry. */
export interface Host {
  /** Whether the viewer is part of a longer page, which must still scroll. */
  isInPage: boolean;
  plotly(): Promise<Uint8Array>;
  ask?(question: object): Promise<Uint8Array>;
}

export interface Selection {
  session: number;
  node: number;
  /** If one was asked for that the page does not have yet. */
  call?: number;
}

/** One bar of one track. */
export interface Place {
  session: number;
  track: Track;
  bar: number;
}

export interface State {
  /** The run on screen, for each session. */
  runs: number[];
  window: Span;
  selection: Selection | null;
  place: Place | null;
  measured: Span | null;
  colourBy: string;
  search: string;
  /** The position of a section in the page. */
  section: number;
  followsRun: boolean;
  isDark: boolean;
  /** Counts the times that tracks were fetched. */
  fetches: number;
  /** In an application: the position of the page that is open over it. */
  opened: number | null;
  /** The view of that page, as text. */
  childView: string;
  sort: { title: string; isDescending: boolean } | null;
  /** In a comparison: how far B is moved, so that two matching calls start together. */
  lineUpUs: number;
}

/** A track as it is laid out, or a heading above a session's tracks. */
export interface Row {
  session: number;
  track: Track | null;
  hasBands?: boolean;
  top: number;
  height: number;
  /** Added to the track's times to get the window's. */
  shift: number;
}
