// Wires the page up. All that comes from the trace is set as text, never as markup.

/** @param {string} id @returns {any} */
const element = (id) => document.getElementById(id);

const ROW_HEIGHT = 18, LEAST_SPAN = 100;
// Browsers cap an element's height, so a longer list scrolls in proportion.
const MOST_EXTENT = 8e6;

/** @type {{title: string, events: TraceEvent[]}} */
const { title, events } = JSON.parse(element("trace").textContent);
const lanes = new LaneBuilder(events).finish();
const allSeries = buildSeries(events);
const violation = events.findLast((event) => event.event === "violation");
const runEnd = Math.max((events.at(-1)?.time_us ?? 0) * 1.01, 1000);

/** @type {View} */
const view = { from: 0, to: runEnd, violation: violation?.since_us };
/** @type {TraceEvent[]} */
let listed = [];
/** @type {Map<Lane, TraceEvent[]> | undefined} */
let matches;
/** @type {Map<TraceEvent, string>} */
const searchable = new Map();
let paintDue = false;

function paint() {
  paintDue = false;
  /** @type {(id: string) => Sheet} */
  const sheet = (id) => new Sheet(element(id), view, document.body.clientWidth);
  const frame = element("lanes-frame");
  element("lanes-extent").style.height = `${Math.max(lanes.length * LANE_HEIGHT - frame.clientHeight, 0)}px`;
  drawAxis(sheet("axis"));
  drawLanes(sheet("lanes"), lanes, frame.scrollTop, matches);
  const series = allSeries.get(element("series").value);
  if (series) drawChart(sheet("chart"), series);
  paintList();
}

function repaint() {
  if (!paintDue) requestAnimationFrame(paint);
  paintDue = true;
}

/** Sizes the list's scroll bar, and returns how it maps to rows. */
function measureList() {
  const rows = Math.floor(element("list").clientHeight / ROW_HEIGHT);
  const hidden = Math.max(listed.length - rows, 0);
  const perRow = Math.min(ROW_HEIGHT, MOST_EXTENT / hidden);
  element("list-extent").style.height = `${hidden * perRow}px`;
  return { rows, perRow, first: Math.round(element("list").scrollTop / perRow) };
}

function paintList() {
  const MOST_SHOWN = 400;
  const { rows, first } = measureList();
  element("rows").replaceChildren(...listed.slice(first, first + rows + 1).map((event) => {
    const row = document.createElement("div");
    row.textContent = describe(event).slice(0, MOST_SHOWN);
    row.classList.toggle("alarming", isAlarming(event));
    row.classList.toggle("selected", event === view.selected);
    row.onpointerdown = () => select(event);
    return row;
  }));
}

/** @param {number} middle @param {number} span */
function show(middle, span) {
  span = Math.min(Math.max(span, LEAST_SPAN), runEnd);
  view.from = Math.min(Math.max(middle - span / 2, 0), runEnd - span);
  view.to = view.from + span;
  repaint();
}

/** @param {number} factor @param {number} [fixed] */
function zoom(factor, fixed = view.selected?.time_us ?? NaN) {
  const middle = (view.from + view.to) / 2;
  if (!(fixed >= view.from && fixed <= view.to)) fixed = middle;
  const span = Math.max((view.to - view.from) * factor, LEAST_SPAN);
  show(fixed + ((middle - fixed) * span) / (view.to - view.from), span);
}

/** @param {number} spans */
const pan = (spans) => show((view.from + view.to) / 2 + spans * (view.to - view.from), view.to - view.from);

/** @param {TraceEvent | undefined} event */
function select(event) {
  if (!event) return;
  view.selected = event;
  element("event").textContent = JSON.stringify(event, null, 1);
  if (event.time_us < view.from || event.time_us > view.to) show(event.time_us, view.to - view.from);
  const { rows, perRow, first } = measureList();
  const exact = listed.indexOf(event);
  const index = exact >= 0 ? exact : countBefore(listed, (other) => other.time_us < event.time_us);
  if (index < first || index >= first + rows) element("list").scrollTop = (index - (rows >> 1)) * perRow;
  repaint();
}

/** @param {TraceEvent[]} among @param {number} time @returns {TraceEvent | undefined} */
function nearest(among, time) {
  const index = countBefore(among, (event) => event.time_us < time);
  const [before, after] = [among[index - 1], among[index]];
  return !after || (before && time - before.time_us < after.time_us - time) ? before : after;
}

function search() {
  const words = element("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const internalToo = element("internal").checked;
  /** @type {(event: TraceEvent) => boolean} */
  const found = (event) => words.every((/** @type {string} */ word) =>
    ensure(searchable, event, () => describe(event).toLowerCase()).includes(word));
  listed = events.filter((event) => (internalToo || !isInternal(event)) && found(event));
  matches = words.length > 0 ? new Map(lanes.map((lane) => [lane, lane.events.filter(found)])) : undefined;
  element("count").textContent = `${listed.length} of ${events.length} events`;
  element("list").scrollTop = 0;
  repaint();
}

/** Opens on the violation, and the faults that led to it. */
function showViolation() {
  if (!violation) return;
  const since = violation.since_us;
  const from = Math.min(events.find((event) => event.event === "fault")?.time_us ?? since, since);
  show((from + since) / 2, Math.max((since - from) * 1.5, 10e6));
  select(nearest(listed, since));
}

/** @param {HTMLCanvasElement} canvas */
function makeNavigable(canvas) {
  const width = () => document.body.clientWidth - GUTTER - MARGIN;
  /** @type {(pointer: MouseEvent) => number} */
  const timeAt = (pointer) => view.from + ((pointer.clientX - GUTTER) / width()) * (view.to - view.from);
  /** @type {(pointer: MouseEvent) => Lane | undefined} */
  const laneAt = (pointer) => canvas.id !== "lanes" ? undefined :
    lanes[Math.floor((pointer.clientY - canvas.getBoundingClientRect().top + element("lanes-frame").scrollTop) / LANE_HEIGHT)];
  let dragged = 0;
  canvas.onpointerdown = (pointer) => {
    dragged = 0;
    canvas.setPointerCapture(pointer.pointerId);
  };
  canvas.onpointermove = (pointer) => {
    if (pointer.buttons === 1) {
      dragged += Math.abs(pointer.movementX);
      return pan(-pointer.movementX / width());
    }
    const lane = laneAt(pointer), time = timeAt(pointer);
    const band = lane?.bands[countBefore(lane.bands, (other) => other.to < time)];
    canvas.title = [lane?.name.trim(), band && band.from <= time && band.label].filter(Boolean).join(": ");
  };
  canvas.onclick = (pointer) => {
    const lane = laneAt(pointer);
    if (dragged < 4) select(nearest(lane ? matches?.get(lane) ?? lane.events : listed, timeAt(pointer)));
  };
  canvas.addEventListener("wheel", (wheel) => {
    const sideways = Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
    if (!wheel.ctrlKey && !wheel.metaKey && !sideways) return;
    wheel.preventDefault();
    if (sideways) pan(wheel.deltaX / width());
    else zoom(Math.exp(wheel.deltaY / 200), timeAt(wheel));
  }, { passive: false });
}

/** @param {string} id @param {Record<string, () => void>} actions */
function bindKeys(id, actions) {
  element(id).onkeydown = (/** @type {KeyboardEvent} */ press) => {
    if (!Object.hasOwn(actions, press.key) || press.ctrlKey || press.metaKey) return;
    press.preventDefault();
    actions[press.key]();
  };
}

function fillHeadings() {
  document.title = element("title").textContent = title;
  element("violation").hidden = element("to-violation").hidden = !violation;
  element("promise").textContent = violation ? `${violation.promise}:` : "";
  element("detail").textContent = violation?.detail ?? "";
  const names = [...allSeries.keys()].sort();
  for (const name of names) element("series").add(new Option(name, name));
  element("chart").hidden = element("chart-bar").hidden = names.length === 0;
  const concerned = names.find((name) => violation?.detail.includes(`${name.split(" ").at(-1)}@`));
  if (concerned) element("series").value = concerned;
}

/** @param {number} rows */
const step = (rows) => select(listed[(view.selected ? listed.indexOf(view.selected) : -1) + rows]);

fillHeadings();
for (const id of ["axis", "lanes", "chart"]) makeNavigable(element(id));
bindKeys("lanes-frame", {
  ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2), "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2),
});
bindKeys("list", { ArrowUp: () => step(-1), ArrowDown: () => step(1) });
bindKeys("search", { Enter: () => step(1) });
element("zoom-in").onclick = () => zoom(0.5);
element("zoom-out").onclick = () => zoom(2);
element("zoom-all").onclick = () => show(0, runEnd);
element("to-violation").onclick = showViolation;
element("search").oninput = element("internal").onchange = search;
element("series").onchange = element("list").onscroll = element("lanes-frame").onscroll = onresize = repaint;
search();
showViolation();
paint();
