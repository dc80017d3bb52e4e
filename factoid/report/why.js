// The pane that draws the chain behind a dim or a requirement: beside the page, or over it if the window is narrow.
const narrow = matchMedia("(max-width: 62rem)");
const pane = byId("why");
const LANES = 5;
let asker;

const stepOf = ([claim, source, how, uses, index]) => ({ claim, source, how, uses, tensor: data.tensors[index] });

// The dims share one list of steps. These are the ones behind `last`, numbered from 1, each after those it uses.
function stepsBehind(last) {
  const numbers = new Map();
  for (const stack = [last]; stack.length; ) {
    const next = stepOf(data.steps[stack.at(-1) - 1]).uses.find((used) => !numbers.has(used));
    if (next) stack.push(next);
    else numbers.set(stack.pop(), numbers.size + 1);
  }
  return [...numbers.keys()].map((number) => {
    const step = stepOf(data.steps[number - 1]);
    const how = step.how.replace(/#(\d+)/g, (_, used) => `#${numbers.get(+used)}`);
    return { ...step, how, uses: step.uses.map((used) => numbers.get(used)) };
  });
}

function explainDim(tensor, axis) {
  const claim = `${tensor.name}[${axis}] = ${tensor.shape[axis]}`;
  const steps = stepsBehind(tensor.why[axis]);
  if (steps.at(-1).claim !== claim) steps.push({ claim, source: "equal to an earlier step", how: `#${steps.length}`, uses: [steps.length], tensor });
  return { claim, steps, remark: causes.has(tensor.name) && `Not fully known: ${causes.get(tensor.name)}.` };
}

// A subject is a listed condition or `tensor[axis]`, as for `factoid why`. The axis `...` stands for an unknown rank.
function explain(subject) {
  const required = [...data.requires, ...data.value_limits, ...data.requires_of_data].find((entry) => entry.condition === subject);
  if (required) {
    const steps = (required.steps ?? []).map(stepOf);
    return { claim: subject, steps, remark: !steps.length && `It is imposed by ${placeOf(required)}. The page does not have its chain.` };
  }
  const [, name, axis] = subject.match(/^(.*)\[(\d+|\.\.\.)\]$/s) ?? [];
  const tensor = named.get(name);
  if (tensor?.shape?.[axis]) return explainDim(tensor, axis);
  return causes.has(name) ? { claim: `${name} is ${factText(tensor)}`, steps: [], remark: `Not fully known: ${causes.get(name)}.` } : null;
}

// A formula that does not fit on the rest of its line starts a new one.
const formula = (...parts) => make("span", { class: "formula" }, ...parts.flatMap(breakable));

function equation(claim) {
  const cut = claim.lastIndexOf(" = ") + 1;
  return [...breakable(claim.slice(0, cut)), formula(claim.slice(cut))];
}

function drawStep(step, index) {
  const reference = (text) => link(text, "Go to this step", () => byId(`step-${text.slice(1)}`).focus());
  const how = step.how.split(/(#\d+)/).map((part, position) => (position % 2 ? reference(part) : part));
  const showRow = () => showTensors({ search: step.tensor.name });
  const claim = step.tensor ? link("", "Show the tensor's row", showRow, "claim") : make("span", { class: "claim" });
  claim.append(...equation(step.claim));
  const source = make("div", { class: "source" }, ...breakable(step.source), ...(step.how ? [": ", formula(...how)] : []));
  const box = make("li", { id: `step-${index + 1}`, tabindex: -1, style: `grid-row: ${index + 1}` }, make("b", {}, `#${index + 1}`), claim, source);
  box.addEventListener("click", (event) => step.tensor && !event.target.closest("button") && getSelection().isCollapsed && showRow());
  box.classList.toggle("follows", step.uses.includes(index));
  return box;
}

// An arrow that passes other steps goes through the margin, over the rows of the grid between its ends.
function drawArcs(step, index) {
  return step.uses.filter((used) => used < index).map((used) =>
    make("li", { class: "arc", "aria-hidden": true, style: `grid-row: ${used} / ${index + 1}; --lane: ${Math.min(index - used, LANES)}` }));
}

function firstQuestion() {
  const tensor = data.outputs.map((name) => named.get(name)).find((output) => output.shape?.length);
  const lengths = tensor?.shape.map((dim) => (isNaN(dim) ? dim.length : 0));
  return tensor ? `${tensor.name}[${lengths.indexOf(Math.max(...lengths))}]` : "";
}

function showPane() {
  const asked = explain(chosen("why"));
  const { claim = "", steps = [], remark } = asked ?? explain(firstQuestion()) ?? {};
  byId("chosen").replaceChildren(...equation(claim));
  byId("remark").textContent = remark || "";
  byId("key").hidden = !steps.length;
  byId("drawing").replaceChildren(...steps.flatMap(drawArcs), ...steps.map(drawStep));
  const isModal = narrow.matches && Boolean(asked);
  if (pane.matches(":modal") !== isModal || (narrow.matches && !asked)) pane.close();
  if (isModal && !pane.open) pane.showModal();
  if (!narrow.matches) pane.open = true;
  pane.scrollTop = 0;
}

function ask(subject, button) {
  asker?.classList.remove("active");
  asker = button;
  asker.classList.add("active");
  visit({ why: subject });
  pane.querySelector("h2").focus({ preventScroll: true });
}

function leavePane(event) {
  event.preventDefault();
  if (narrow.matches) choose({ why: "" });
  (asker?.isConnected ? asker : byId("search")).focus();
}

function startWhy() {
  byId("close").addEventListener("click", leavePane);
  pane.addEventListener("cancel", leavePane);
  pane.addEventListener("keydown", (event) => event.key === "Escape" && leavePane(event));
  narrow.addEventListener("change", showPane);
  watch(["why"], showPane);
}
