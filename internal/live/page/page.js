const POLL_MS = 1000;
const EVENTS_POLL_MS = 2000;
const TIMEOUT_MS = 5000;
const BEHIND_MS = 5000; // rows older than the list by this much say so
const HISTORY_SECONDS = 60;
const RATE_SECONDS = 3; // that a rate or a percentile looks back
const MAX_LISTED = 100;
// The states of a sale, in the order of the list, and their colours.
const STATES = new Map([["on sale", "good"], ["paused", "warn"], ["not started", ""], ["sold out", ""], ["ended", ""]]);

const $ = (selector, root = document) => root.querySelector(selector);
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;
const rate = (n) => (Math.abs(n) < 10 ? tenths(n) : whole(n));
const duration = (s) => (s < 1 ? `${rate(s * 1000)} ms` : `${tenths(s)} s`);
const clock = (time) => new Date(time).toLocaleTimeString();
const outOf = (left, capacity) => whole(left) + (capacity === undefined ? "" : ` of ${whole(capacity)}`);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// Text that has not changed is left alone, so that it stays selected.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Makes parent hold a copy of a template for each item, reusing those that it has.
function fill(parent, template, items, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, i) => {
    update(parent.children[i] ?? parent.appendChild(template.content.firstElementChild.cloneNode(true)), item);
  });
}

// Resolves to {status, body}, where status 0 means no answer.
async function get(path) {
  try {
    // fetch refuses a base URL with a password in it.
    const url = new URL(`live/${path}`, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: response.status, body: response.status === 200 ? await response.json() : undefined };
  } catch {
    return { status: 0 };
  }
}

// Runs job again a while after each run ends, and not while the tab is hidden.
async function poll(interval, job) {
  for (;;) {
    if (!document.hidden) await job().catch(reportError);
    await new Promise((resolve) => setTimeout(resolve, interval));
  }
}

// ---- Status

const health = { replica: undefined, status: 200, heardAt: undefined, stockFailed: false };

function showStatus() {
  const { replica, status, heardAt, stockFailed } = health;
  const since = heardAt ? ` These figures are from ${clock(heardAt)}.` : "";
  let [label, tone, alert] = ["Serving", "good", ""];
  if (status === 401) {
    [label, tone, alert] = ["Not signed in", "bad", `The replica no longer accepts your credentials.${since}`];
  } else if (status !== 200) {
    [label, tone, alert] = ["Replica unreachable", "bad", `This replica does not answer.${since}`];
  } else if (!replica) {
    return;
  } else if (!replica.database_up) {
    [label, tone, alert] = ["Database unreachable", "bad", "This replica can't write to the database, so its sales are failing."];
  } else if (stockFailed) {
    [label, tone, alert] = ["Stock unreadable", "warn", "The last read of the stock failed, so its figures are out of date."];
  } else if (replica.overloaded) {
    [label, tone] = ["Overloaded", "warn"];
  }
  setText($("#status"), label);
  $("#status").dataset.tone = tone;
  setText($("#alert"), alert);
  $("#alert").hidden = !alert;
  $("#replica").classList.toggle("outdated", status !== 200);
  $("#fleet").classList.toggle("outdated", Boolean(alert));
}

// ---- This replica

let samples = []; // the replica's counts, oldest first
let points = []; // the rates at each of them

// Estimates a percentile of the orders between two samples, as Prometheus does.
function percentile(q, from, to) {
  const rank = q * (to.orders - from.orders);
  if (rank === 0) return undefined;
  let below = { bound: 0, count: 0 };
  for (const [i, { bound, count: total }] of to.order_seconds.entries()) {
    const count = total - from.order_seconds[i].count;
    if (count >= rank) return below.bound + ((bound - below.bound) * (rank - below.count)) / (count - below.count);
    below = { bound, count };
  }
  return below.bound;
}

function showTile(id, value, note) {
  const tile = $(`#${id}`);
  setText($("strong", tile), value);
  setText($("p", tile), note);
  const top = Math.max(0, ...points.map((p) => p[id] ?? 0)) || 1;
  const x = (p) => (100 - (100 * (points.at(-1).at - p.at)) / HISTORY_SECONDS).toFixed(2);
  const line = points.map((p) => `${x(p)},${(100 - (100 * (p[id] ?? 0)) / top).toFixed(2)}`).join(" ");
  $(".line", tile).setAttribute("d", `M${line}`);
  $(".area", tile).setAttribute("d", `M${x(points[0])},100 ${line} 100,100Z`);
}

async function updateReplica() {
  const { status, body: now } = await get("replica");
  Object.assign(health, { status }, now && { replica: now, heardAt: Date.now() });
  showStatus();
  if (!now) return;
  setText($("#name"), `${now.name}, up since ${new Date(now.start_time).toLocaleString()}`);

  // A restart, or another replica behind the same address, counts from its own zero.
  if (samples[0]?.start_time !== now.start_time) [samples, points] = [[], []];
  const from = samples.find((s) => now.uptime - s.uptime < RATE_SECONDS + 0.5) ?? samples.at(-1);
  samples = [...samples.slice(-RATE_SECONDS), now];
  if (!from) return;

  const perSecond = (count) => (now[count] - from[count]) / (now.uptime - from.uptime);
  const p = { at: now.uptime, sold: perSecond("sold"), calls: perSecond("calls"), shed: perSecond("refused"), latency: percentile(0.99, from, now) };
  points = [...points.filter((old) => p.at - old.at <= HISTORY_SECONDS), p];
  showTile("sold", rate(p.sold), `${whole(now.sold)} since it started`);
  if (p.latency === undefined) showTile("latency", "–", "no orders just now");
  else showTile("latency", duration(p.latency), `median ${duration(percentile(0.5, from, now))}`);
  showTile("calls", rate(p.calls), `${whole(now.in_flight)} in flight`);
  showTile("shed", rate(p.shed), `${rate(p.calls && (100 * p.shed) / p.calls)}% of calls, ${rate(perSecond("stale"))} stale reads/s`);
  $("#shed").dataset.tone = p.shed > 0 ? "warn" : "";
}

// ---- Events

let listing; // the last reply, in the order shown
let defaultEvent;

const selected = () => location.hash.slice(1) || defaultEvent;

function showEvents() {
  if (!listing) return;
  const filter = $("#filter").value.trim().toLowerCase();
  const matches = listing.events.filter((e) => e.id.toLowerCase().includes(filter));
  fill($("#events"), $("#event"), matches.slice(0, MAX_LISTED), (row, e) => {
    const [link, state] = [$("a", row), $(".state", row)];
    setText(link, e.id);
    link.href = `#${e.id}`;
    link.ariaCurrent = e.id === selected();
    setText(state, e.state);
    state.dataset.tone = STATES.get(e.state);
    setText(row.cells[2], outOf(e.remaining, e.capacity));
    setText(row.cells[3], e.taken ? rate(e.taken) : "–");
  });

  const notes = [];
  if (listing.events.length === 0) notes.push("No events yet. Create one with: stockshard apply FILE");
  else if (matches.length === 0) notes.push("No event matches.");
  if (matches.length > MAX_LISTED) notes.push(`Showing ${MAX_LISTED} of ${whole(matches.length)}: filter to find the others.`);
  if (listing.partial) notes.push(`Only the ${whole(listing.events.length)} events that changed last are read.`);
  setText($("#events-note"), notes.join(" "));
}

async function updateEvents() {
  const { status, body } = await get("events");
  health.stockFailed = status === 503;
  showStatus();
  if (!body || body.read_time === listing?.read_time) return;

  const before = new Map(listing?.events.map((e) => [e.id, e]));
  const seconds = (new Date(body.read_time) - new Date(listing?.read_time)) / 1000;
  for (const e of body.events) {
    const old = before.get(e.id);
    if (old && old.capacity === e.capacity && seconds > 0) e.taken = (old.remaining - e.remaining) / seconds;
    e.moved = Boolean(e.taken || old?.moved);
  }
  // Events that have moved come first, and then keep their place.
  const order = [...STATES.keys()];
  body.events.sort((a, b) => b.moved - a.moved || order.indexOf(a.state) - order.indexOf(b.state) || a.id.localeCompare(b.id));
  listing = body;
  setText($("#read-time"), `from the database at ${clock(body.read_time)}`);
  if (!body.events.some((e) => e.id === defaultEvent)) {
    defaultEvent = body.events[0]?.id;
    updateRows();
  }
  showEvents();
}

// ---- Stock by row

const resourceOf = new WeakMap(); // by element

function describeRows(element, pointedAt) {
  const { rows } = resourceOf.get(element);
  const empty = rows.filter((units) => units === 0).length;
  const summary = rows.length === 1 ? "1 row"
    : `${whole(rows.length)} rows, ${whole(Math.min(...rows))} to ${whole(Math.max(...rows))} each${empty ? `, ${whole(empty)} empty` : ""}`;
  element.dataset.row = pointedAt in rows ? pointedAt : "";
  setText($("p", element), pointedAt in rows ? `${summary}. Row ${pointedAt} has ${whole(rows[pointedAt])}.` : summary);
}

// All bars are one path, so that a thousand rows cost no more elements than one.
function showResource(element, resource) {
  const { id, capacity, rows, hot_share: share } = resource;
  resourceOf.set(element, resource);
  setText($("b", element), id);
  setText($("span", element), `${outOf(sum(rows) + (share ?? 0), capacity)} left${share === undefined ? "" : `, ${whole(share)} on the hot share`}`);
  const top = Math.max(1, ((capacity ?? 0) - (share ?? 0)) / rows.length, ...rows);
  const width = rows.length > 128 ? 1 : 0.8;
  const height = (units) => (units && Math.max(2, (100 * units) / top)).toFixed(1);
  const chart = $("svg", element);
  chart.setAttribute("viewBox", `0 0 ${rows.length} 100`);
  chart.ariaLabel = `Units left in each row of ${id}`;
  $("path", chart).setAttribute("d", rows.map((units, i) => `M${i + (1 - width) / 2},100v-${height(units)}h${width}V100z`).join(""));
  describeRows(element, element.dataset.row);
}

function showRows(event, resources, note) {
  setText($("#selected"), event);
  fill($("#resources"), $("#resource"), resources, showResource);
  setText($("#rows-note"), note);
}

async function updateRows() {
  const event = selected();
  if (!event) return showRows("", [], "");
  if ($("#selected").textContent !== event) showRows(event, [], "Loading");
  const { status, body } = await get(`rows?event=${encodeURIComponent(event)}`);
  if (event !== selected()) return;
  if (status === 404) showRows(event, [], "This event is not among those listed.");
  if (!body) return;
  const behind = new Date(listing?.read_time) - new Date(body.read_time) > BEHIND_MS;
  showRows(event, body.resources, behind ? `These rows are from ${clock(body.read_time)}.` : "");
}

function point(event) {
  const chart = event.target.closest("svg");
  if (!chart) return;
  const element = chart.parentElement;
  const box = chart.getBoundingClientRect();
  const row = Math.floor((resourceOf.get(element).rows.length * (event.clientX - box.left)) / box.width);
  describeRows(element, event.type === "mouseout" ? undefined : row);
}

for (const type of ["pointerdown", "pointermove", "mouseout"]) $("#resources").addEventListener(type, point);
$("#filter").addEventListener("input", showEvents);
addEventListener("hashchange", () => {
  showEvents();
  updateRows();
});
poll(POLL_MS, updateReplica);
poll(EVENTS_POLL_MS, updateEvents);
poll(POLL_MS, updateRows);
