// The panel for the selected gang or node. It asks for a gang's explanation again with each new view.

import { explain } from "./connection.js";
import { byId, show } from "./dom.js";
import { explanation } from "./explanation.js";
import { shownResource } from "./map.js";
import { nodeDetails } from "./node.js";
import { selection } from "./selection.js";

let view;
let answered = {};
let asking = null;

export function showDetails(latest) {
  view = latest;
  const { gang, node } = selection();
  byId("details").hidden = !gang && !node;
  show(byId("details-title"), gang || node);
  if (asking && asking.gang !== gang) {
    asking.abort.abort();
    asking = null;
  }
  if (gang) {
    if (!asking && (answered.gang !== gang || answered.view !== view)) ask(gang, view);
    show(byId("details-body"), explanation(view, gang, answered.gang === gang ? answered.answer : null));
  } else if (node) {
    show(byId("details-body"), nodeDetails(view, node, shownResource()));
  }
}

async function ask(gang, about) {
  const question = (asking = { gang, abort: new AbortController() });
  // Without an answer the question stays open, and is put again at the next tick.
  const answer = await explain(gang, question.abort.signal);
  if (asking !== question) return;
  asking = null;
  if (answer) {
    answered = { gang, view: about, answer };
    showDetails(view);
  }
}
