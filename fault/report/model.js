// Turns a trace's events into lanes and series. Times are in microseconds.

/** @typedef {Record<string, any>} TraceEvent */
/** @typedef {{from: number, to: number, label: string, color: string}} Band */
/** @typedef {{times: number[], values: number[]}} Steps */
/** @typedef {{end: Steps, read: Steps, committed: Steps, lag: Steps}} Series */

const GOOD = "#cfe8d1", BUSY = "#ffe2a8", DOWN = "#f4b6b2", IDLE = "#e4e7ec", OPEN = "#bcd9f7";
const BROKER_COLORS = ["#bcd9f7", "#d9ccf2", "#b5e3dc", "#f3d9b8", "#e8c9dd", "#d7e3a9"];
const SECTIONS = ["Faults", "Brokers", "Processes", "Groups", "Transactions", "Leaders"];

/** @type {Map<string, [string, string]>} */
const NODE_STATES = new Map([
  ["started", ["up", GOOD]], ["resumed", ["up", GOOD]], ["unfenced", ["up", GOOD]],
  ["stop_requested", ["stopping", BUSY]], ["stalled", ["stalled", BUSY]], ["fenced", ["fenced", BUSY]],
  ["exited", ["exited", IDLE]], ["killed", ["down", DOWN]], ["lost_power", ["no power", DOWN]],
]);
const TRANSACTION_STATES = new Map([
  ["Ongoing", ["open", OPEN]], ["PrepareCommit", ["committing", GOOD]], ["PrepareAbort", ["aborting", DOWN]],
]);

/** The number of leading items that `isBefore` holds for.
 * @template T @param {T[]} items @param {(item: T) => boolean} isBefore */
function countBefore(items, isBefore) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} make @returns {V} */
function ensure(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return /** @type {V} */ (map.get(key));
}

/** @param {TraceEvent} event */
const isInternal = (event) => String(event.partition ?? event.topic).startsWith("__");
/** @param {TraceEvent} event */
const isAlarming = (event) => event.event === "fault" || event.event === "violation" || "error" in event;

class Lane {
  /** @param {string} section @param {string} name @param {string} order */
  constructor(section, name, order) {
    this.section = section;
    this.name = name;
    this.order = order;
    /** @type {Band[]} */
    this.bands = [];
    /** @type {TraceEvent[]} */
    this.events = [];
  }

  /** Ends the open band, and opens another if there is a label.
   * @param {number} time @param {string} [label] @param {string} [color] */
  enter(time, label, color = IDLE) {
    const open = this.bands.at(-1);
    if (open?.to === Infinity) {
      if (open.label === label) return;
      open.to = time;
    }
    if (label) this.bands.push({ from: time, to: Infinity, label, color });
  }
}

class LaneBuilder {
  /** @param {TraceEvent[]} events */
  constructor(events) {
    /** @type {Map<string, Lane>} */
    this.lanes = new Map();
    /** @type {Lane[]} */
    this.faultLanes = [];
    /** @type {Map<string, Set<string>>} */
    this.owned = new Map();
    /** @type {Map<string, number>} */
    this.endsToCome = new Map();
    for (const { event, description } of events) {
      if (event === "fault_ended") this.endsToCome.set(description, (this.endsToCome.get(description) ?? 0) + 1);
    }
    for (const event of events) if (!isInternal(event)) this.place(event)?.events.push(event);
  }

  finish() {
    const names = new Intl.Collator("en", { numeric: true });
    return [...this.lanes.values()].sort(
      (a, b) => SECTIONS.indexOf(a.section) - SECTIONS.indexOf(b.section) || names.compare(a.order, b.order));
  }

  /** @param {string} section @param {string} name @param {string} [order] */
  lane(section, name, order = name) {
    return ensure(this.lanes, `${section}/${order}`, () => new Lane(section, name, order));
  }

  /** @param {string} name */
  node(name) {
    return this.lane(name.startsWith("broker-") ? "Brokers" : "Processes", name);
  }

  /** @param {TraceEvent} event @returns {Lane | undefined} */
  place(event) {
    /** @type {(lane: Lane, label?: string, color?: string) => Lane} */
    const entering = (lane, label, color) => (lane.enter(event.time_us, label, color), lane);
    switch (event.event) {
      case "node":
        return this.placeNodeChange(event);
      case "fault":
      case "fault_ended":
        return this.placeFault(event);
      case "assignment":
        return this.placeAssignment(event);
      case "partition":
        return event.leader < 1
          ? entering(this.lane("Leaders", event.partition), "no leader", DOWN)
          : entering(this.lane("Leaders", event.partition), `broker-${event.leader}`,
            BROKER_COLORS[(event.leader - 1) % BROKER_COLORS.length]);
      case "group":
        return entering(this.lane("Groups", event.group), event.state,
          event.state === "Stable" ? GOOD : event.state === "Empty" ? IDLE : BUSY);
      case "committed":
        return this.lane("Groups", event.group);
      case "transaction":
        return entering(this.lane("Transactions", event.transactional_id),
          ...(TRANSACTION_STATES.get(event.state) ?? []));
      default: {
        const name = "broker" in event ? `broker-${event.broker}` : event.dependency ?? event.process;
        return typeof name === "string" && !name.startsWith("(test") ? this.node(name) : undefined;
      }
    }
  }

  /** @param {TraceEvent} event */
  placeNodeChange(event) {
    const lane = this.node(event.node);
    const [label, color] = event.error ? ["failed", DOWN] : NODE_STATES.get(event.change) ?? [event.change, IDLE];
    // The controller's verdict says less than that a broker is down or stalled.
    const verdict = event.change === "fenced" || event.change === "unfenced";
    if (!verdict || ["up", "fenced"].includes(lane.bands.at(-1)?.label ?? "up")) lane.enter(event.time_us, label, color);
    if (!verdict && (color === DOWN || color === IDLE) && this.owned.has(event.node)) {
      this.owned.get(event.node)?.clear();
      this.assignmentLane(event.node).enter(event.time_us);
    }
    return lane;
  }

  /** @param {string} process */
  assignmentLane(process) {
    return this.lane("Processes", "\u2003assigned", `${process} `);
  }

  /** @param {TraceEvent} event */
  placeAssignment(event) {
    const owned = ensure(this.owned, event.process, () => new Set());
    for (const partition of event.partitions) owned[event.change === "assigned" ? "add" : "delete"](partition);
    const lane = this.assignmentLane(event.process);
    lane.enter(event.time_us, [...owned].sort().join(" "), OPEN);
    return lane;
  }

  /** Faults that overlap get lanes of their own. @param {TraceEvent} event */
  placeFault({ event, description, time_us: time }) {
    /** @type {(lane: Lane) => string | undefined} */
    const inForce = (lane) => (lane.bands.at(-1)?.to === Infinity ? lane.bands.at(-1)?.label : undefined);
    if (event === "fault_ended") {
      const lane = this.faultLanes.find((other) => inForce(other) === description);
      lane?.enter(time);
      return lane;
    }
    const FEW = 4;
    let lane = this.faultLanes.length < FEW ? undefined : this.faultLanes.find((other) => !inForce(other));
    if (!lane) this.faultLanes.push((lane = this.lane("Faults", "", `${this.faultLanes.length}`)));
    lane.enter(time, description, DOWN);
    const ends = this.endsToCome.get(description) ?? 0;
    if (ends === 0) lane.enter(time);
    else this.endsToCome.set(description, ends - 1);
    return lane;
  }
}

/** Offsets for each group and topic that it reads, summed over the partitions, and for each partition.
 * @param {TraceEvent[]} events @returns {Map<string, Series>} */
function buildSeries(events) {
  /** @type {Map<string, Set<string>>} */
  const readers = new Map();
  /** @type {(partition: string) => string} */
  const topicOf = (partition) => partition.slice(0, partition.lastIndexOf("/"));
  const relevant = events.filter((event) => ["appended", "delivered", "committed"].includes(event.event) && !isInternal(event));
  for (const { partition, group } of relevant) {
    const groups = ensure(readers, topicOf(partition), () => new Set());
    if (group) groups.add(group);
  }
  /** @type {Map<string, Series>} */
  const all = new Map();
  /** @type {Map<string, number>} */
  const latest = new Map();
  /** @type {(steps: Steps, time: number, change: number) => void} */
  const move = ({ times, values }, time, change) => {
    times.push(time);
    values.push((values.at(-1) ?? 0) + change);
  };
  const none = () => ({ times: [], values: [] });
  for (const { event, partition, group, offset, count, time_us: time } of relevant) {
    if (group === "") continue;
    const line = event === "appended" ? "end" : event === "delivered" ? "read" : "committed";
    const key = JSON.stringify([line, partition, group]);
    const change = offset + (count ?? 0) - (latest.get(key) ?? 0);
    latest.set(key, offset + (count ?? 0));
    const groups = line === "end" ? [...(readers.get(topicOf(partition)) ?? [])] : [group];
    for (const reader of groups.length > 0 ? groups : [""]) {
      for (const what of [topicOf(partition), partition]) {
        const series = ensure(all, reader ? `group ${reader} in ${what}` : `topic ${what}`,
          () => ({ end: none(), read: none(), committed: none(), lag: none() }));
        move(series[line], time, change);
        if (reader && line !== "read") move(series.lag, time, line === "end" ? change : -change);
      }
    }
  }
  return all;
}

/** One line, which the search reads too. @param {TraceEvent} event @returns {string} */
function describe(event) {
  let text = `${(event.time_us / 1e6).toFixed(3).padStart(9)}s  ${event.event}`;
  for (const [name, value] of Object.entries(event)) {
    if (name === "time_us" || name === "event") continue;
    const shown = name === "records" && Array.isArray(value)
      ? value.map((record) => `${record?.key ?? ""}:${record?.value}${record?.headers ? ` ${record.headers}` : ""}`).join(", ")
      : value;
    text += ` ${name}=${typeof shown === "string" ? shown : JSON.stringify(shown)}`;
  }
  return text;
}
