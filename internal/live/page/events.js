import { $, clock, cutNote, fill, get, matching, outOf, rate, setText, whole } from "./common.js";
import { noteStockRead } from "./replica.js";
import { follow } from "./resources.js";

// The states of a sale, in the order of the list, and their colours.
const STATES = new Map([["on sale", "good"], ["paused", "warn"], ["not started", ""], ["sold out", ""], ["ended", ""]]);

let listing; // the last reply, in the order shown
let defaultEvent;

function showEvents() {
  const selected = location.hash.slice(1) || defaultEvent;
  follow(selected, listing?.read_time);
  if (!listing) return;
  const matches = matching(listing.events, $("#filter")).filter((e) => [e.state, ""].includes($("#state").value));
  fill($("#events"), $("#event"), matches, (row, e) => {
    const [link, state] = [$("a", row), $(".state", row)];
    setText(link, e.id);
    link.href = `#${e.id}`;
    link.ariaCurrent = e.id === selected;
    setText(state, e.state);
    state.dataset.tone = STATES.get(e.state);
    setText(row.cells[2], outOf(e.remaining, e.capacity));
    setText(row.cells[3], e.taken ? rate(e.taken) : "–");
  });

  const notes = [cutNote(matches)];
  if (listing.events.length === 0) notes.push("No events yet. Create one with: stockshard apply FILE");
  else if (matches.length === 0) notes.push("No event matches.");
  if (listing.partial) notes.push(`Only ${whole(listing.events.length)} events are read: those that are selling, or changed last.`);
  setText($("#events-note"), notes.join(" ").trim());
}

export async function updateEvents() {
  const { status, body } = await get("events");
  noteStockRead(status === 503);
  if (!body || body.read_time === listing?.read_time) return;

  const before = new Map(listing?.events.map((e) => [e.id, e]));
  const seconds = (new Date(body.read_time) - new Date(listing?.read_time)) / 1000;
  for (const e of body.events) {
    const old = before.get(e.id);
    // Stock that is released or comes back is no sale, and must not show as a negative one.
    if (old && old.capacity === e.capacity && seconds > 0) e.taken = Math.max(0, old.remaining - e.remaining) / seconds;
    e.moved = Boolean(e.taken || old?.moved);
  }
  // Events that have moved come first, and then keep their place.
  const order = [...STATES.keys()];
  body.events.sort((a, b) => b.moved - a.moved || order.indexOf(a.state) - order.indexOf(b.state) || a.id.localeCompare(b.id));
  listing = body;
  setText($("#read-time"), `from the database at ${clock(body.read_time)}`);
  if (!body.events.some((e) => e.id === defaultEvent)) defaultEvent = body.events[0]?.id;
  showEvents();
}

$("#state").append(...[...STATES.keys()].map((state) => new Option(state)));
for (const box of [$("#filter"), $("#state")]) box.addEventListener("input", showEvents);
addEventListener("hashchange", showEvents);
showEvents();
