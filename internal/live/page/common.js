const TIMEOUT_MS = 5000;
export const MAX_LISTED = 100;

export const $ = (selector, root = document) => root.querySelector(selector);
export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;
export const rate = (n) => (n < 10 ? tenths(n) : whole(n));
export const clock = (time) => new Date(time).toLocaleTimeString();
export const outOf = (left, capacity) => `${whole(left)} of ${whole(capacity)}`;

// Text that has not changed is left alone, so that it stays selected.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Makes parent hold a copy of a template for each of the first items. An item keeps its element, and so the focus, when
// the order changes.
export function fill(parent, template, items, update) {
  const focused = document.activeElement;
  const elements = new Map([...parent.children].map((element) => [element.dataset.id, element]));
  items.slice(0, MAX_LISTED).forEach((item, i) => {
    const element = elements.get(item.id) ?? template.content.firstElementChild.cloneNode(true);
    elements.delete(item.id);
    element.dataset.id = item.id;
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
    update(element, item);
  });
  elements.forEach((element) => element.remove());
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// Returns the items whose ids have the text of a search box in them.
export function matching(items, box) {
  const text = box.value.trim().toLowerCase();
  return items.filter((item) => item.id.toLowerCase().includes(text));
}

export const cutNote = (items) => (items.length > MAX_LISTED ? `Showing ${MAX_LISTED} of ${whole(items.length)}: filter to find the others.` : "");

// Resolves to {status, body}, where status 0 means no answer.
export async function get(path) {
  try {
    // fetch refuses a base URL with a password in it.
    const url = new URL(`live/${path}`, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: response.status, body: response.status === 200 ? await response.json() : undefined };
  } catch {
    return { status: 0 };
  }
}
