// The controls, made from the service's own definitions of its options.

import { $, element } from "./dom.js";

const FORMAT_NAMES = {
  tonemap: { png16: "PNG, 16 bits" },
  "inverse-tonemap": {
    tiff: "TIFF, linear", avif: "AVIF, PQ", jxl: "JPEG XL, PQ", png: "PNG, PQ",
  },
  any: { ultrahdr: "Ultra HDR JPEG", exr: "OpenEXR", hdr: "Radiance HDR", webp: "WebP" },
};

const form = $("#options");

export function build(kind, { fields, endings }, format) {
  $("#main-options").replaceChildren();
  $("#more-options").replaceChildren();
  for (const [name, field] of Object.entries(fields)) {
    const rules = field.anyOf?.[0] ?? field;
    const shapesTheLook = rules.type === "number" || rules.type === "boolean";
    $(shapesTheLook ? "#main-options" : "#more-options").append(row(name, field, rules));
  }
  const names = { ...FORMAT_NAMES.any, ...FORMAT_NAMES[kind] };
  const choices = Object.keys(endings).map((name) => new Option(names[name] ?? name.toUpperCase(), name));
  $("#format").replaceChildren(...choices);
  $("#format").value = format;
  showValues();
}

/** The options that differ from their defaults. */
export function chosen() {
  const changed = {};
  for (const control of form.querySelectorAll("[name]")) {
    const value = control.type === "checkbox" ? String(control.checked) : control.value;
    if (value !== "" && value !== control.dataset.default) changed[control.name] = value;
  }
  return changed;
}

export function onChange(listener) {
  const changed = () => form.reportValidity() && listener();
  form.addEventListener("input", showValues);
  form.addEventListener("change", changed);
  form.addEventListener("submit", (event) => event.preventDefault());
  // The event comes before the controls are reset.
  form.addEventListener("reset", () => setTimeout(() => (showValues(), changed())));
}

function showValues() {
  for (const slider of form.querySelectorAll("[type=range]")) {
    slider.previousElementSibling.value = slider.value;
  }
}

function row(name, field, rules) {
  const id = `option-${name}`;
  const control = Object.assign(controlFor(field.default, rules), { id, name });
  control.dataset.default = field.default ?? "";
  control.setAttribute("aria-describedby", `${id}-hint`);
  return element(
    "div",
    { className: "option" },
    element("label", { htmlFor: id }, field.title[0] + field.title.slice(1).toLowerCase()),
    ...(control.type === "range" ? [element("output")] : []),
    control,
    element("span", { id: `${id}-hint`, className: "hint" }, field.description),
  );
}

function controlFor(initial, { type, minimum: min, maximum: max, enum: choices }) {
  if (choices) {
    const items = choices.map((name) => new Option(name, name, name === initial, name === initial));
    return element("select", {}, ...items);
  }
  const properties = {
    boolean: { type: "checkbox" },
    number: { type: "range", min, max, step: 0.1 },
    integer: { type: "number", min, max, placeholder: "auto" },
    string: { type: "text", placeholder: "auto" },
  };
  return element("input", { ...properties[type], defaultValue: initial ?? "" });
}
