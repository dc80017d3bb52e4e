// The table of tensors.
const MOST_VALUES = 8;
const named = new Map(data.tensors.map((tensor) => [tensor.name, tensor]));
const causes = new Map(data.unknown.flatMap((gap) => gap.tensors.map((name) => [name, gap.cause])));

function shapeOf(tensor) {
  if (tensor.container) return [tensor.container];
  const dim = (text, axis) => link(text, "Why?", (button) => ask(`${tensor.name}[${axis}]`, button), "dim");
  const dims = tensor.shape?.map(dim) ?? [dim("...", "...")];
  return [`${tensor.dtype}[`, ...joined(dims, ", "), "]"];
}

// A long value is cut short, unless the search has found something in the rest.
function valueOf(tensor, terms) {
  if (!tensor.value) return "fill" in tensor ? ` = all(${tensor.fill})` : "";
  const [first, rest] = [tensor.value.slice(0, MOST_VALUES), tensor.value.slice(MOST_VALUES)];
  const whole = ` = [${tensor.value.join(", ")}]`;
  const isHidden = (term) => squeezed(whole).includes(term) && !squeezed(factText(tensor, first)).includes(term);
  if (!rest.length || terms.some(isHidden)) return whole;
  const expand = (button) => {
    button.closest("tr").focus({ preventScroll: true });
    button.replaceWith(rest.join(", "));
  };
  return [` = [${first.join(", ")}, `, link(`${count(rest.length)} more`, "Show the whole value", expand), "]"];
}

function makerOf(tensor) {
  return [tensor.op_type, tensor.name.includes(tensor.node) ? "" : make("span", { class: "quiet" }, " ", ...breakable(tensor.node))];
}

function summaryOf(found, ofOperator) {
  const all = counted(data.tensors.length, "tensor");
  const makers = [...new Set(ofOperator.map((tensor) => tensor.op_type))].join(" or ");
  const first = makers && ofOperator.length < found.length ? `; first the ${count(ofOperator.length)} made by ${makers}` : "";
  return (found.length < data.tensors.length ? `${count(found.length)} of ${all}` : all) + first;
}

function showTensors(changes) {
  visit({ search: "", unknown: "", ...changes, ...(narrow.matches && { why: "" }) });
  byId("facts").scrollIntoView();
  (byId("tensors").querySelector("tbody tr") ?? byId("search")).focus({ preventScroll: true });
}

// The table is one stop for the Tab key. The arrow keys move among its buttons.
function moveInTable(event) {
  const row = event.target.closest("tbody tr");
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  if (!row || !step || event.altKey || event.metaKey || event.ctrlKey || event.shiftKey) return;
  const stops = (of) => [of, ...of.querySelectorAll("button")];
  const column = stops(row).indexOf(event.target);
  const other = row.parentNode.rows[row.sectionRowIndex + step];
  const isVertical = event.key === "ArrowUp" || event.key === "ArrowDown";
  (isVertical ? other && (stops(other)[column] ?? stops(other).at(-1)) : stops(row)[column + step])?.focus();
  event.preventDefault();
}

function makeTabStop(element) {
  byId("tensors").querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  element?.setAttribute("tabindex", 0);
}

function startTensors() {
  const inputs = new Set(data.inputs);
  const isWeight = (tensor) => !tensor.op_type && !inputs.has(tensor.name);
  const ordered = [...data.tensors].sort((a, b) => isWeight(a) - isWeight(b));
  const holder = byId("tensors");
  holder.addEventListener("keydown", moveInTable);
  holder.addEventListener("focusin", (event) => event.target.closest("tbody") && makeTabStop(event.target));
  ["search", "unknown"].forEach(bind);
  watch(["search", "unknown"], (query, onlyUnknown) => {
    const { found, ofOperator } = find(onlyUnknown ? ordered.filter((tensor) => causes.has(tensor.name)) : ordered, query);
    const terms = termsOf(query.replace(/^size:/, ""));
    const cells = (tensor) => {
      const fact = [shapeOf(tensor), valueOf(tensor, terms)].flat();
      for (const part of fact) if (part instanceof Element) part.tabIndex = -1;
      return [tensor.name, makerOf(tensor), fact, tensor.bytes];
    };
    byId("found").textContent = summaryOf(found, ofOperator);
    holder.replaceChildren(table(["tensor", "made by", "fact", "bytes"], found, cells));
    makeTabStop(holder.querySelector("tbody button") ?? holder.querySelector("tbody tr"));
  });
}
