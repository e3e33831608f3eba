export const $ = (selector) => document.querySelector(selector);

/** Strings among the children become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const signed = (number) => (number > 0 ? `+${number}` : `${number}`.replace("-", "−"));
