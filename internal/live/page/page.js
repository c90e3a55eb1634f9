import { updateEvents } from "./events.js";
import { updateReplica } from "./replica.js";
import { updateRows } from "./resources.js";

// Runs job again a while after each run ends, and not while the tab is hidden.
async function poll(interval, job) {
  for (;;) {
    if (!document.hidden) await job().catch(reportError);
    await new Promise((resolve) => setTimeout(resolve, interval));
  }
}

poll(1000, updateReplica);
poll(2000, updateEvents);
poll(1000, updateRows);
