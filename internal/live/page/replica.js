import { $, clock, get, rate, setText, tenths, whole } from "./common.js";

const HISTORY_SECONDS = 60;
const RATE_SECONDS = 3; // that a rate or a percentile looks back
const STALL_SECONDS = 2.5;
const FORGET_SECONDS = 10; // An older sample is from before the tab was hidden.

const duration = (s) => (s < 1 ? `${rate(s * 1000)} ms` : `${tenths(s)} s`);

const health = { replica: undefined, status: 200, heardAt: undefined, stockFailed: false, stall: "" };

function showStatus() {
  const { replica, status, heardAt, stockFailed, stall } = health;
  const since = heardAt ? ` These figures are from ${clock(heardAt)}.` : "";
  let [label, tone, alert] = ["Serving", "good", ""];
  if (status === 401 || status === 403) {
    [label, tone, alert] = ["Not signed in", "bad", `The replica no longer accepts your credentials.${since}`];
  } else if (status !== 200) {
    [label, tone, alert] = ["Replica unreachable", "bad", `This replica does not answer.${since}`];
  } else if (!replica) {
    return;
  } else if (!replica.database_up) {
    [label, tone, alert] = ["Database unreachable", "bad", "This replica can't write to the database, so its sales are failing."];
  } else if (stall) {
    [label, tone, alert] = ["Orders stalled", "bad", stall];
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
  $("#fleet").classList.toggle("outdated", Boolean(alert) && alert !== stall);
}

export function noteStockRead(failed) {
  health.stockFailed = failed;
  showStatus();
}

let samples = []; // the replica's counts, oldest first
let points = []; // the rates at each of them

// Says how the orders are stuck, or returns "" if they aren't.
function stallOf(recent) {
  const [first, last] = [recent[0], recent.at(-1)];
  if (last.lock_waits > first.lock_waits) return "Orders are timing out on a lock in the database. Look for a long transaction.";
  const stuck = last.uptime - first.uptime >= STALL_SECONDS && last.orders === first.orders && recent.every((s) => s.orders_in_flight > 0);
  return stuck ? `No order has finished for some seconds, and ${whole(last.orders_in_flight)} are waiting.` : "";
}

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

export async function updateReplica() {
  const { status, body: now } = await get("replica");
  Object.assign(health, { status }, now && { replica: now, heardAt: Date.now() });
  if (!now) return showStatus();
  setText($("#name"), `${now.name}, up since ${new Date(now.start_time).toLocaleString()}`);

  // A restart, or another replica behind the same address, counts from its own zero.
  if (samples[0]?.start_time !== now.start_time) [samples, points] = [[], []];
  const from = samples.find((s) => now.uptime - s.uptime < RATE_SECONDS + 0.5) ?? samples.at(-1);
  samples = [...samples.slice(-RATE_SECONDS), now];
  health.stall = stallOf(samples.filter((s) => now.uptime - s.uptime < FORGET_SECONDS));
  showStatus();
  if (!from) return;

  const perSecond = (count) => (now[count] - from[count]) / (now.uptime - from.uptime);
  const p = { at: now.uptime, sold: perSecond("sold"), calls: perSecond("calls"), shed: perSecond("refused"), latency: percentile(0.99, from, now) };
  points = [...points.filter((old) => p.at - old.at <= HISTORY_SECONDS), p];
  showTile("sold", rate(p.sold), `${whole(now.sold)} since it started`);
  if (p.latency === undefined) showTile("latency", "–", now.orders_in_flight ? `${whole(now.orders_in_flight)} waiting` : "no orders just now");
  else showTile("latency", duration(p.latency), `median ${duration(percentile(0.5, from, now))}`);
  showTile("calls", rate(p.calls), `${whole(now.in_flight)} in flight`);
  showTile("shed", rate(p.shed), `${rate(p.calls && (100 * p.shed) / p.calls)}% of calls, ${rate(perSecond("stale"))} stale reads/s`);
  $("#shed").dataset.tone = p.shed > 0 ? "warn" : "";
}
