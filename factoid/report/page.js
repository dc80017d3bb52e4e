const MOST_STEPS = 40;

function factOf(tensor) {
  if (tensor.container) return tensor.container;
  const fact = make("span", {}, `${tensor.dtype ?? "?"}[`);
  (tensor.shape ?? []).forEach((dim, axis) => {
    const button = make("button", { class: "dim", title: "Why?" }, String(dim ?? "?"));
    button.addEventListener("click", () => choose(tensor, axis, button));
    fact.append(axis ? ", " : "", button);
  });
  fact.append(tensor.shape ? "]" : "...]");
  const shown = tensor.value?.slice(0, 8).map((item) => (typeof item === "number" && item % 1 ? +item.toPrecision(4) : item ?? "?")).join(", ");
  if (tensor.value) fact.append(` = [${shown}${tensor.value.length > 8 ? ", ..." : ""}]`);
  if ("fill" in tensor) fact.append(` = all(${tensor.fill})`);
  return fact;
}

function choose(tensor, axis, button) {
  document.querySelector(".active")?.classList.remove("active");
  button?.classList.add("active");
  byId("chosen").className = "";
  byId("chosen").textContent = `${tensor.name}[${axis}] = ${tensor.shape[axis]}`;
  byId("drawing").replaceChildren(...draw(tensor.why[axis]));
}

// Steps go down the page, each after those it uses; an arc in the margin joins them.
function draw(last) {
  const reached = new Set();
  for (const stack = [last]; stack.length; ) {
    const next = data.steps[stack.at(-1) - 1][3].find((used) => !reached.has(used));
    if (next) stack.push(next);
    else reached.add(stack.pop());
  }
  const numbers = [...reached].slice(-MOST_STEPS);
  const rowOf = new Map(numbers.map((number, row) => [number, row]));
  const [left, width, height, pitch] = [44, 500, 54, 68];
  const clip = (text, most) => (text.length > most ? `${text.slice(0, 16)}\u2026${text.slice(17 - most)}` : text);
  const svg = make("svg", { viewBox: `0 0 ${left + width + 2} ${numbers.length * pitch}`, role: "img" });
  numbers.forEach((number, row) => {
    const [claim, source, how, uses] = data.steps[number - 1];
    const top = row * pitch + 2;
    for (const from of uses.filter((used) => rowOf.has(used)).map((used) => rowOf.get(used))) {
      const [start, bend] = [from * pitch + 2 + height / 2, Math.max(0, left - 14 - 6 * (row - from))];
      const arc = `M${left} ${start} C${bend} ${start} ${bend} ${top + 14} ${left} ${top + 14} m-6 -4 l6 4 l-6 4`;
      svg.append(make("path", { d: from === row - 1 ? `M${left + 30} ${top - pitch + height} V${top} m-4 -6 l4 6 l4 -6` : arc }));
    }
    const cut = claim.lastIndexOf(" = ");
    const formula = how.replace(/#(\d+)/g, (_, used) => (rowOf.has(+used) ? `#${rowOf.get(+used) + 1}` : "\u2026"));
    const lines = [`#${row + 1} = ${claim.slice(cut + 3)}${formula ? `  \u2190 ${formula}` : ""}`, claim.slice(0, cut), source];
    const texts = lines.map((line, index) =>
      make("text", { x: left + 8, y: top + 16 + 15.5 * index, class: index ? "quiet" : "" }, clip(line, index ? 72 : 64)));
    const box = make("rect", { x: left, y: top, width, height, rx: 5 });
    svg.append(make("g", { class: number === last ? "last" : "" }, make("title", {}, lines.join("\n")), box, ...texts));
  });
  const earlier = reached.size - numbers.length;
  return earlier ? [make("p", { class: "quiet" }, `${count(earlier)} earlier steps are left out.`), svg] : [svg];
}

const unknown = new Set(data.unknown.flatMap((gap) => gap.tensors));
const inputs = new Set(data.inputs);
const named = new Map(data.tensors.map((tensor) => [tensor.name, tensor]));
const isWeight = (tensor) => !tensor.op_type && !inputs.has(tensor.name);
data.tensors.sort((a, b) => isWeight(a) - isWeight(b));
const words = data.tensors.map((t) => [t.name, t.op_type, t.node, t.dtype, t.container, t.shape?.join(", ")].join("\n").toLowerCase());

function search() {
  const wanted = byId("search").value.toLowerCase().split(/\s+/);
  const rows = data.tensors.filter(
    (tensor, index) => wanted.every((word) => words[index].includes(word)) && (!byId("unknown").checked || unknown.has(tensor.name)));
  const cells = (tensor) => [tensor.name, tensor.op_type, factOf(tensor), tensor.bytes ?? "?"];
  byId("tensors").replaceChildren(table(["tensor", "made by", "fact", "bytes"], rows, cells));
}

document.title = `${data.title} \u2013 factoid`;
byId("title").textContent = data.title;
byId("known").textContent = `${count(named.size - unknown.size)} of ${count(named.size)} tensors fully known`;
const at = (entry) => `${entry.op_type} ${entry.node}`;
const ends = [...data.inputs.map((name) => ["input", name]), ...data.outputs.map((name) => ["output", name])];
card("Inputs and outputs", ["kind", "tensor", "fact"], ends, ([kind, name]) => [kind, name, factOf(named.get(name))]);
card("Requirements", ["condition", "imposed by"], data.requires, (entry) => [entry.condition, at(entry)]);
card("Assumptions", ["condition", "reason", "taken at"], data.assumes, (entry) => [entry.condition, entry.reason, at(entry)]);
card("Sizes that depend on the data", ["size", "made by", "bounds"], data.data_dependent, (s) => [s.symbol, at(s), s.bounds.join(" and ")]);
card("Not fully known", ["tensors", "first cause"], data.unknown, (gap) => [count(gap.tensors.length), gap.cause]);
card("Declarations that do not hold", ["tensor", "declared", "inferred"], data.false_declarations, (m) => [m.tensor, m.declared, m.inferred]);
card("Warnings", ["warning"], data.warnings, (warning) => [warning]);
if (data.rewrite) {
  const [before, after] = [data.rewrite.before, data.rewrite.after].map((counts) => new Map(Object.entries(counts)));
  const total = (counts) => [...counts.values()].reduce((a, b) => a + b, 0);
  const rows = [...new Set([...before.keys(), ...after.keys()])].map((op) => [op, before.get(op) ?? 0, after.get(op) ?? 0]);
  rows.sort((a, b) => b[1] - b[2] - (a[1] - a[2]));
  card("Operators", ["operator", "before", "after"], [["all", total(before), total(after)], ...rows], (row) => row.map(String));
  card("Patches", ["rule", "node", "outcome", "verdict"], data.rewrite.patches, (p) => [p.rule, p.node, p.outcome, p.verdict]);
}
byId("search").value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
byId("search").addEventListener("input", search);
byId("unknown").addEventListener("change", search);
search();
const first = data.outputs.map((name) => named.get(name)).find((tensor) => tensor.shape?.length);
if (first) {
  const lengths = first.shape.map((dim) => (typeof dim === "string" ? dim.length : 0));
  choose(first, lengths.indexOf(Math.max(...lengths)));
}
