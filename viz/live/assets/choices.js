// What the user has chosen, which a reload keeps.

const defaults = {
  /** Another dashboard may come to have this one's port, but not its token. */
  link: location.pathname,
  theme: "",
  search: "",
  /** The numbers of the runs that are not compared. @type {number[]} */
  unticked: [],
  /** The number of the run that was clicked, or 0 to follow the newest. */
  chosen: 0,
  /** The key of a column of the table, or "" for the newest first. */
  sortBy: "",
  descending: false,
  smoothing: 0.05,
  /** The steps that every chart shows. @type {import("./paint.js").Range | null} */
  zoom: null,
  /** By each chart's title. @type {[string, import("./chart.js").Look][]} */
  looks: [],
  tensor: { name: "", slice: "", filter: "" },
};

/** @returns {typeof defaults} */
function load() {
  try {
    const saved = JSON.parse(sessionStorage.getItem("choices") ?? "{}");
    return saved.link === defaults.link ? { ...defaults, ...saved } : defaults;
  } catch {
    return defaults; // a browser may be set to refuse storage
  }
}

export const choices = load();

export function saveChoices() {
  try {
    sessionStorage.setItem("choices", JSON.stringify(choices));
  } catch {
    // The page works without, until it is reloaded.
  }
}
