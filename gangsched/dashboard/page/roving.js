// Makes a list of links one tab stop, with the arrow keys to move among them.

const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

/** Returns a function to call after each change to the list. `beyond` gets the direction in which a key left it. */
export function roving(list, beyond = () => {}) {
  let last;
  const links = () => [...list.querySelectorAll("a")];

  function mark() {
    const all = links();
    const focused = all.find((link) => link === document.activeElement);
    const stop = focused ?? all.find((link) => link.hash === last) ?? all[0];
    for (const link of all) link.tabIndex = link === stop ? 0 : -1;
  }

  list.addEventListener("focusin", ({ target }) => {
    last = target.hash;
    mark();
  });
  list.addEventListener("keydown", (event) => {
    const step = STEPS[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    const all = links();
    const next = all[Math.max(0, Math.min(all.length - 1, all.indexOf(event.target) + step))];
    if (next !== event.target) next.focus();
    else if (Number.isFinite(step)) beyond(Math.sign(step));
  });
  return mark;
}
