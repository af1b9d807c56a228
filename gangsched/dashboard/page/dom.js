// Builds and updates elements. A string only ever becomes a text node, so nothing from the cluster can be markup.

import { choose, setting } from "./address.js";

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `kind` is a tag and its classes, as in "span.muted". Attributes and children that are null or false are left out. */
export function element(kind, { style = {}, ...attributes }, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) if (value || value === "") made.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  made.append(...present(children));
  return made;
}

/** Changes only what differs, so that a refresh costs nobody a click, a text selection or the focus. */
export function show(parent, ...children) {
  const followed = parent.contains(document.activeElement) && document.activeElement.getAttribute("href");
  patch(parent, element("div", {}, children));
  if (followed && document.activeElement.getAttribute("href") !== followed) {
    parent.querySelector(`[href="${CSS.escape(followed)}"]`)?.focus({ preventScroll: true });
  }
}

function patch(parent, model) {
  const wanted = [...model.childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old.nodeName !== fresh.nodeName || old instanceof Text) old.replaceWith(fresh);
    else {
      copyAttributes(old, fresh);
      patch(old, fresh);
    }
  });
}

function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    // The page's policy forbids setting the style attribute itself.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
}

/** Sets a selector's options, as [value, text], and returns its value. A choice stays, even if it is not offered. */
export function offer(select, options, usual = options[0]?.[0] ?? "") {
  const chosen = setting(select.id) ?? usual;
  const all = chosen && !options.some(([value]) => value === chosen) ? [...options, [chosen, chosen]] : options;
  show(
    select,
    all.map(([value, text]) => element("option", { value }, text)),
  );
  if (select.value !== chosen) select.value = chosen;
  select.oninput = () => choose({ [select.id]: select.value === usual ? null : select.value });
  return chosen;
}
