// Paints the axis, the lanes and the chart. The work for a frame grows with its pixels, and only
// logarithmically with the events.

/** @typedef {{from: number, to: number, selected?: TraceEvent, violation?: number}} View */

const GUTTER = 230, MARGIN = 24, LANE_HEIGHT = 18;

/** @param {string} name */
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

class Sheet {
  /** Clears the canvas. `width` is shared, so that a scroll bar shifts nothing.
   * @param {HTMLCanvasElement} canvas @param {View} view @param {number} width */
  constructor(canvas, view, width) {
    this.view = view;
    this.height = canvas.clientHeight;
    this.right = Math.max(width - MARGIN, GUTTER + 1);
    this.perPixel = (view.to - view.from) / (this.right - GUTTER);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.textBaseline = "middle";
    this.pen.font = "11px system-ui, sans-serif";
    this.ink = themeColor("ink");
    this.faint = themeColor("faint");
  }

  /** @param {number} time */
  x(time) {
    return Math.min(Math.max(GUTTER + (time - this.view.from) / this.perPixel, GUTTER), this.right);
  }

  /** @param {string} color @param {number} x @param {number} y @param {number} width @param {number} height */
  box(color, x, y, width, height) {
    this.pen.fillStyle = color;
    this.pen.fillRect(x, y, width, height);
  }

  /** @param {string} text @param {number} x @param {number} y @param {number} room @param {string} [color] */
  label(text, x, y, room, color = this.ink) {
    if (room < 20) return;
    let shown = text.slice(0, room / 3);
    const width = this.pen.measureText(shown).width;
    if (width > room || shown !== text) shown = `${shown.slice(0, Math.min(room / width, 1) * shown.length - 2)}\u2026`;
    this.pen.fillStyle = color;
    this.pen.fillText(shown, x, y);
  }

  /** Round times, about 100 pixels apart. */
  ticks() {
    const least = Math.max(this.perPixel * 90, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(this.view.from / step);
    const times = Array.from({ length: Math.floor(this.view.to / step) - first + 1 }, (_, i) => (first + i) * step);
    return { times, digits: Math.max(0, 6 - Math.floor(Math.log10(step))) };
  }

  grid() {
    const rule = themeColor("rule");
    for (const time of this.ticks().times) this.box(rule, Math.round(this.x(time)), 0, 1, this.height);
  }

  cursors() {
    /** @type {(time: number | undefined, color: string, width: number) => void} */
    const mark = (time, color, width) => {
      if (time !== undefined && time >= this.view.from && time <= this.view.to) this.box(color, this.x(time) - width / 2, 0, width, this.height);
    };
    mark(this.view.selected?.time_us, themeColor("read"), 1);
    mark(this.view.violation, themeColor("alarm"), 2);
  }

  /** Visits the items in view, but only the first of each pixel.
   * @template T @param {T[]} items @param {(item: T) => number} timeOf @param {(index: number) => void} visit */
  sample(items, timeOf, visit) {
    let index = countBefore(items, (item) => timeOf(item) < this.view.from);
    while (index < items.length) {
      visit(index);
      const next = timeOf(items[index]) + this.perPixel;
      if (next > this.view.to) return;
      index = Math.max(index + 1, countBefore(items, (item) => timeOf(item) < next));
    }
  }
}

/** @param {Sheet} sheet */
function drawAxis(sheet) {
  const { times, digits } = sheet.ticks();
  sheet.pen.textAlign = "center";
  for (const time of times) sheet.label(`${(time / 1e6).toFixed(digits)} s`, sheet.x(time), 12, 90, sheet.faint);
}

/** @param {Sheet} sheet @param {Lane} lane @param {number} top */
function drawBands(sheet, lane, top) {
  sheet.sample(lane.bands, (band) => band.to, (index) => {
    const band = lane.bands[index];
    if (band.from > sheet.view.to) return;
    const left = sheet.x(band.from), width = sheet.x(band.to) - left;
    sheet.box(band.color, left, top + 2, Math.max(width - 1, 2), LANE_HEIGHT - 3);
    // A fault is named even if it is brief: beside its band, on the side with more room.
    const after = lane.section === "Faults" ? sheet.x(lane.bands[index + 1]?.from ?? Infinity) - left : width;
    const needed = sheet.pen.measureText(band.label).width + 8;
    const before = left - sheet.x(lane.bands[index - 1]?.to ?? -Infinity);
    if (lane.section === "Faults" && after < needed && before > needed && index === 0) sheet.label(band.label, left - needed, top + 9, needed);
    else sheet.label(band.label, left + 5, top + 9, after - 8);
  });
}

/** @param {Sheet} sheet @param {Lane[]} lanes @param {number} scroll @param {Map<Lane, TraceEvent[]>} [matches] */
function drawLanes(sheet, lanes, scroll, matches) {
  sheet.grid();
  const rule = themeColor("rule");
  const tick = matches ? "#8e24aa" : sheet.faint;
  for (let row = Math.floor(scroll / LANE_HEIGHT); row < lanes.length; ++row) {
    const lane = lanes[row], top = row * LANE_HEIGHT - scroll;
    if (top > sheet.height) break;
    const opensSection = lane.section !== lanes[row - 1]?.section;
    if (opensSection) sheet.box(rule, 0, top, sheet.right, 1);
    if (opensSection || top <= 0) sheet.label(lane.section, 12, top + 9, 80, sheet.faint);
    // Long names differ at their ends.
    const MOST = 21;
    sheet.label(lane.name.length > MOST ? `\u2026${lane.name.slice(1 - MOST)}` : lane.name, 90, top + 9, GUTTER - 90);
    drawBands(sheet, lane, top);
    const events = matches?.get(lane) ?? lane.events;
    const height = matches ? LANE_HEIGHT - 3 : 4;
    sheet.sample(events, (event) => event.time_us, (index) => {
      const time = events[index].time_us;
      if (time <= sheet.view.to) sheet.box(tick, sheet.x(time), top + LANE_HEIGHT - 1 - height, matches ? 2 : 1, height);
    });
  }
  sheet.cursors();
}

/** @param {Sheet} sheet @param {Series} series */
function drawChart(sheet, series) {
  const { pen, view } = sheet;
  /** @type {(steps: Steps, time: number) => number} */
  const valueAt = ({ times, values }, time) => values[countBefore(times, (other) => other <= time) - 1] ?? 0;
  const lines = /** @type {const} */ (["lag", "end", "read", "committed"]).map((name) => {
    const points = [];
    for (let x = GUTTER; x <= sheet.right; ++x) points.push(valueAt(series[name], view.from + (x - GUTTER) * sheet.perPixel));
    return { name, points };
  });
  const most = Math.max(1, ...lines.map(({ points }) => Math.max(...points)));
  /** @type {(value: number) => number} */
  const y = (value) => sheet.height - 8 - (Math.max(value, 0) / most) * (sheet.height - 18);
  sheet.grid();
  const at = view.selected?.time_us ?? view.to;
  lines.forEach(({ name, points }, row) => {
    if (series[name].times.length === 0) return;
    pen.beginPath();
    points.forEach((value, x) => pen.lineTo(GUTTER + x, y(value)));
    pen.strokeStyle = pen.fillStyle = themeColor(name);
    if (name === "lag") {
      pen.lineTo(sheet.right, y(0));
      pen.lineTo(GUTTER, y(0));
      pen.fill();
    } else {
      // Thinner in turn, so that lines that coincide all show.
      pen.lineWidth = [0, 4.5, 3, 1.5][row];
      pen.stroke();
    }
    sheet.label(`${name === "end" ? "log end" : name} ${valueAt(series[name], at)}`, 12, 30 + 16 * row, 150);
  });
  sheet.label(`At ${(at / 1e6).toFixed(3)} s`, 12, 12, 150, sheet.faint);
  pen.textAlign = "right";
  for (const value of [0, most]) sheet.label(`${value}`, GUTTER - 6, y(value), 70, sheet.faint);
  sheet.cursors();
}
