import { $, clock, cutNote, fill, get, matching, outOf, setText, whole } from "./common.js";
import { seatPicture, stockPicture } from "./pictures.js";

const BEHIND_MS = 5000; // Rows that are older than the list of events by this much say so.

let shown = { event: undefined, resources: [], note: "" };
let listTime;
const pictureOf = new WeakMap(); // by element

// The slider says which row is described, whether a key or a pointer has chosen it.
function describe(element) {
  const [picture, slider] = [pictureOf.get(element), $("input", element)];
  slider.ariaValueText = picture.describe(slider.valueAsNumber);
  setText($("p", element), "chosen" in element.dataset ? `${picture.summary}. ${slider.ariaValueText}.` : picture.summary);
}

function showResource(element, resource) {
  const { id, capacity, rows, seats, hot_share: share } = resource;
  const left = rows.reduce((a, b) => a + b, share ?? 0);
  setText($("b", element), id);
  setText($("span", element), `${outOf(left, capacity)} left${share === undefined ? "" : `, ${whole(share)} on the hot share`}`);

  const [picture, chart] = [seats ? seatPicture(resource) : stockPicture(resource), $("svg", element)];
  pictureOf.set(element, picture);
  chart.setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
  chart.style.height = `${picture.rems}rem`;
  chart.ariaLabel = seats ? `The seats of ${id}` : `Units left in each row of ${id}`;
  for (const path of chart.children) path.setAttribute("d", picture.paths[path.classList[0]] ?? "");
  $(".key", element).hidden = !seats;
  Object.assign($("input", element), { max: picture.rows - 1, hidden: picture.rows === 1, ariaLabel: `Row of ${id}` });
  describe(element);
}

function show(changes) {
  const { event, resources, note } = (shown = { ...shown, ...changes });
  const matches = matching(resources, $("#resource-filter"));
  setText($("#selected"), event ?? "");
  fill($("#resources"), $("#resource"), matches, showResource);
  setText($("#rows-note"), `${note} ${cutNote(matches)}`.trim());
}

// Shows an event's rows from now on. readTime is that of the list of events.
export function follow(event, readTime) {
  listTime = readTime;
  if (event === shown.event) return;
  show({ event, resources: [], note: event ? "Loading" : "" });
  updateRows();
}

export async function updateRows() {
  const { event } = shown;
  if (!event) return;
  const { status, body } = await get(`rows?event=${encodeURIComponent(event)}`);
  if (event !== shown.event) return;
  if (status === 404) show({ resources: [], note: "This event is not among those listed." });
  if (!body) return;
  const behind = new Date(listTime) - new Date(body.read_time) > BEHIND_MS;
  show({ resources: body.resources, note: behind ? `These rows are from ${clock(body.read_time)}.` : "" });
}

function choose({ target, clientX, clientY }) {
  const [element, chart] = [target.closest(".resource"), target.closest("svg")];
  if (chart) {
    const [{ width, height, rowAt }, box] = [pictureOf.get(element), chart.getBoundingClientRect()];
    $("input", element).value = rowAt((width * (clientX - box.left)) / box.width, (height * (clientY - box.top)) / box.height);
  }
  if (chart || target.type === "range") {
    element.dataset.chosen = "";
    describe(element);
  }
}

for (const type of ["pointerdown", "pointermove", "input", "focusin"]) $("#resources").addEventListener(type, choose);
$("#resource-filter").addEventListener("input", () => show());
