import { whole } from "./common.js";

// A picture shows one ticket's or pool's rows. It has a size in its own units and a height on the page, a path for each
// class of shape, a summary, and functions that describe a row and find the row at a point. One path holds all the
// shapes of a class, so that a thousand rows cost no more elements than one.

// With this many bars to a line, each is wide enough to tap.
const BARS_PER_LINE = 64;
const MARKS = { f: "free", h: "held", s: "sold", b: "blocked" };

export function stockPicture({ capacity, rows, hot_share: share = 0 }) {
  const [width, lines] = [Math.min(rows.length, BARS_PER_LINE), Math.ceil(rows.length / BARS_PER_LINE)];
  const top = Math.max(1, (capacity - share) / rows.length, ...rows);
  const height = (units) => (units && Math.max(2, (90 * units) / top)).toFixed(1);
  const bar = (units, i) => `M${(i % width) + 0.1},${100 * (Math.floor(i / width) + 1)}v-${height(units)}h0.8v${height(units)}z`;
  const empty = rows.filter((units) => units === 0).length;
  return {
    width, height: 100 * lines, rems: Math.max(3.5, 1.5 * lines), rows: rows.length,
    paths: { free: rows.map(bar).join("") },
    summary: rows.length === 1 ? "1 row"
      : `${whole(rows.length)} rows, ${whole(Math.min(...rows))} to ${whole(Math.max(...rows))} each${empty ? `, ${whole(empty)} empty` : ""}`,
    describe: (i) => `Row ${i} has ${whole(rows[i])}`,
    rowAt: (x, y) => Math.floor(y / 100) * width + Math.floor(x),
  };
}

export function seatPicture({ seats }) {
  // Entries with one name are one row with aisles, which are drawn as gaps.
  const rows = [...Map.groupBy(seats, (entry) => entry.name)].map(([name, entries]) => ({ name, marks: entries.map((e) => e.marks).join(" ") }));
  const width = rows.reduce((most, row) => Math.max(most, row.marks.length), 1);
  const count = (marks) => Object.entries(MARKS).map(([mark, state]) => `${whole(marks.split(mark).length - 1)} ${state}`).join(", ");
  const paths = { free: "", held: "", sold: "", blocked: "" };
  rows.forEach(({ marks }, y) => {
    // Seats that would be too narrow to tell apart are drawn as runs.
    for (const { 0: run, index } of marks.matchAll(width > BARS_PER_LINE ? /(\w)\1*/g : /\w/g)) {
      paths[MARKS[run[0]]] += `M${(width - marks.length) / 2 + index + 0.1},${y + 0.1}h${run.length - 0.2}v0.8h-${run.length - 0.2}z`;
    }
  });
  return {
    width, height: rows.length, rems: Math.min(24, Math.max(1.5, rows.length)), rows: rows.length, paths,
    summary: count(rows.map((row) => row.marks).join("")),
    describe: (i) => `Row ${rows[i].name} has ${count(rows[i].marks)}`,
    rowAt: (_, y) => Math.floor(y),
  };
}
