export const $ = (selector) => document.querySelector(selector);

/** Strings among the children become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves the same text alone, so that a selection stays and a screen reader does not repeat it. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** With no `share`, the bar shows only that something is going on. */
export function showProgress(bar, share) {
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
}

/** Keeps one child of `list` for each item. Those that stay are not rebuilt, and keep the focus. */
export function mirror(list, make, update) {
  const children = new Map();
  return (items) => {
    for (const [item, child] of children) {
      if (items.includes(item)) continue;
      child.remove();
      children.delete(item);
    }
    for (const item of items) {
      if (!children.has(item)) children.set(item, list.appendChild(make(item)));
      update(children.get(item), item);
    }
  };
}
