// The controls that change the file, made from the service's own definitions of its options.

import definitions from "./definitions.js";
import { $, element, write } from "./dom.js";
import { optionName, valueName } from "./words.js";

const COMMON = ["layer", "exposure", "detail", "saturation", "metering", "white_balance", "strength"];

const form = $("#options");
const controls = () => [...form.querySelectorAll("[name]")];

/** `choices` gives an option's values for this file as [value, label], or none if it does not apply. */
export function build(kind, values, choices) {
  const { fields } = definitions[kind];
  const rows = (names) =>
    names
      .filter((name) => name in fields && choices[name]?.length !== 0)
      .map((name) => row(name, fields[name], choices[name]));
  $("#main-options").replaceChildren(...rows(COMMON));
  $("#more-options").replaceChildren(...rows(Object.keys(fields).filter((name) => !COMMON.includes(name))));
  for (const control of controls()) show(control.name, values[control.name]);
}

export function show(name, value) {
  const control = form.elements[name];
  const text = String(value ?? control.dataset.default);
  if (control.type === "checkbox") control.checked = text === "true";
  else control.value = text;
  showState();
}

/** `listener(name, value)` gets no value for a default. A field in error keeps its last good one. */
export function onChange(listener) {
  form.addEventListener("input", ({ target }) => target.type === "range" && showState());
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", ({ target }) => {
    showState();
    if (target.validity.valid) listener(target.name, valueOf(target));
  });
}

/** Whether every field is good. If not, the first bad one is brought into view. */
export function check() {
  if (!form.checkValidity()) $("#more").open = true;
  return form.reportValidity();
}

function valueOf(control) {
  const value = control.type === "checkbox" ? String(control.checked) : control.value.trim();
  return value === "" || value === control.dataset.default ? undefined : value;
}

function showState() {
  for (const control of controls()) {
    if (control.type === "range") control.previousElementSibling.value = control.value;
    control.ariaInvalid = !control.validity.valid;
    write(control.parentElement.lastChild, control.validity.valid ? "" : `Not used. ${control.validationMessage}`);
  }
  const folded = controls().filter((control) => $("#more").contains(control));
  const bad = folded.filter(({ validity }) => !validity.valid).map(({ name }) => optionName(name));
  const changed = folded.filter(valueOf).length;
  write($("#more-state"), bad.length ? `check ${bad.join(", ")}` : changed ? `${changed} changed` : "");
  $("#more-state").classList.toggle("fault", bad.length > 0);
}

function row(name, field, choices) {
  const id = `option-${name}`;
  const control = Object.assign(controlFor(name, field, choices), { id, name });
  control.dataset.default = field.default ?? "";
  control.setAttribute("aria-describedby", `${id}-hint ${id}-fault`);
  return element(
    "div",
    { className: "option", title: COMMON.includes(name) ? field.description : "" },
    element("label", { htmlFor: id }, optionName(name)),
    ...(control.type === "range" ? [element("output", { ariaHidden: true })] : []),
    control,
    element("span", { id: `${id}-hint`, className: "hint" }, field.description),
    element("span", { id: `${id}-fault`, className: "fault", role: "status" }),
  );
}

function controlFor(name, field, choices) {
  const { type, minimum: min, maximum: max, enum: values } = field.anyOf?.[0] ?? field;
  choices ??= values?.map((value) => [value, valueName(name, value)]);
  if (choices) {
    const all = field.default === null ? [["", "Automatic"], ...choices] : choices;
    return element("select", {}, ...all.map(([value, label]) => new Option(label, value)));
  }
  const properties = {
    boolean: { type: "checkbox" },
    number: { type: "range", min, max, step: 0.1 },
    integer: { type: "number", min, max, placeholder: "Automatic" },
    string: { type: "text", placeholder: "Automatic" },
  };
  return element("input", properties[type]);
}
