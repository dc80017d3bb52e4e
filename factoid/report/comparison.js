// The page of a comparison.
const ONSETS = { nan: "NaN", infinity: "infinity", float16_range: "past float16's range", shape: "other shape" };
const MOST_DECADES = 9;
const figure = (number, digits = 3) => (typeof number === "number" ? String(+number.toPrecision(digits)) : number ?? "\u2013");
const placeOf = (place) => (place.op_type ? `${place.op_type} ${place.node}` : `input ${place.tensor}`);
const growthOf = (tensor) => tensor.relative - tensor.incoming;
const rise = (tensor) => `${figure(tensor.incoming, 2)} \u2192 ${figure(tensor.relative, 2)}`;
const shapesOf = (run) => Object.entries(run.shapes).map(([name, shape]) => `${name}[${shape.join(", ")}]`).join(", ");
const whole = (text) => make("span", { class: "whole" }, text);
const ranks = new Map(data.growth.map((tensor, index) => [tensor.second.tensor, index + 1]));

function remarks(output) {
  const worst = output.worst;
  return [
    output.mismatch && `cannot be compared: ${output.mismatch}`,
    worst && `worst at [${worst.index.join(", ")}] of run ${worst.run}: ${worst.first} in the first model, ${worst.second} in the second`,
    output.not_finite && `NaN or infinity that the other model lacks in ${count(output.not_finite)} elements`,
    output.both_nan && `NaN in both models in ${count(output.both_nan)} elements, which are not compared`,
    !(output.elements || output.mismatch || output.both_nan) && "empty in every run",
  ].filter(Boolean).map((remark) => [output.name, remark]);
}

// The tensors go from left to right in the order of evaluation. The scale is logarithmic, with a row below it for 0.
function chart(tensors) {
  const [width, height, left, right, top, bottom] = [1200, 340, 56, 16, 28, 50];
  const powers = tensors.filter((tensor) => tensor.relative > 0).map((tensor) => Math.log10(tensor.relative));
  const high = powers.length ? Math.ceil(powers.reduce((a, b) => Math.max(a, b))) : 0;
  const low = Math.max(Math.floor(powers.reduce((a, b) => Math.min(a, b), high - 1)), high - MOST_DECADES);
  const floor = height - bottom;
  const x = (index) => left + 12 + ((width - left - right - 24) * index) / Math.max(tensors.length - 1, 1);
  const y = (error) => (error > 0 ? floor - ((floor - top) * Math.max(Math.log10(error) - low, 0)) / (high - low) : floor + 22);
  const svg = make("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Relative error along the graph" });
  const level = (error, label) => svg.append(
    make("path", { class: "grid", d: `M${left} ${y(error)} H${width - right}` }),
    make("text", { class: "quiet", x: left - 6, y: y(error) + 4, "text-anchor": "end" }, label));
  level(0, "0");
  for (let power = low; power <= high; power++) level(10 ** power, power ? `1e${power}` : "1");
  svg.append(
    make("text", { class: "quiet", x: left, y: height - 6 }, "inputs"),
    make("text", { class: "quiet", x: width - right, y: height - 6, "text-anchor": "end" }, "outputs"),
    make("path", { class: "trend", d: tensors.map((tensor, index) => `${index ? "L" : "M"}${x(index)} ${y(tensor.relative)}`).join("") }));
  data.onsets.forEach((onset, row) => {
    const index = tensors.findIndex((tensor) => tensor[onset.model].tensor === onset.at.tensor);
    if (index < 0) return;
    const [shift, anchor] = x(index) < width / 2 ? [4, "start"] : [-4, "end"];
    svg.append(
      make("path", { class: "onset", d: `M${x(index)} 2 V${floor + 22}` }),
      make("text", { class: "alarm", x: x(index) + shift, y: 12 + 13 * row, "text-anchor": anchor }, ONSETS[onset.kind]));
  });
  const blamed = [];
  tensors.forEach((tensor, index) => {
    const rank = ranks.get(tensor.second.tensor);
    const words = `${placeOf(tensor.first)}: ${rise(tensor)}`;
    const [cx, cy] = [x(index), y(tensor.relative)];
    const dot = make("circle", { cx, cy, r: rank || tensors.length < 100 ? 4.5 : 2.5, class: rank ? "alarm" : "" }, make("title", {}, words));
    dot.addEventListener("mouseenter", () => { byId("chosen").textContent = words; });
    dot.addEventListener("click", () => visit({ search: tensor.second.tensor }));
    if (!rank) return svg.append(dot);
    blamed.push(
      make("path", { class: "rise", d: `M${cx} ${y(tensor.incoming)} V${cy}` }),
      make("text", { class: "alarm", x: cx, y: cy - 8, "text-anchor": "middle" }, String(rank)), dot);
  });
  svg.append(...blamed);
  return svg;
}

const words = data.tensors.map((t) => [...Object.values(t.first), ...Object.values(t.second)].join("\n").toLowerCase());

function search(query, ranked) {
  const wanted = query.toLowerCase().split(/\s+/);
  const rows = data.tensors.filter((_, index) => wanted.every((word) => words[index].includes(word)));
  if (ranked) rows.sort((a, b) => growthOf(b) - growthOf(a));
  const cells = (t) => [t.first.tensor, t.first.op_type, t.second.tensor, t.second.op_type, t.paired_by, figure(t.incoming), figure(t.relative)];
  byId("paired").replaceChildren(make("p", { class: "quiet" }, `${count(rows.length)} of ${counted(data.tensors.length, "pair")}`), table(["in the first model", "made by", "in the second", "made by", "paired by", "incoming", "error"], rows, cells));
}

document.title = `${data.title} \u2013 factoid`;
byId("title").append(...breakable(data.title));
byId("known").append(make("strong", { class: data.verdict === "within" ? "" : "alarm" }, data.verdict), `: ${data.reason}`);
card("Outputs", ["output", "absolute", "relative", "cosine", "top-1", "past tolerance"], data.outputs, (o) => [
  o.name === o.second_name ? o.name : `${o.name}=${o.second_name}`, figure(o.absolute), figure(o.relative), figure(o.cosine, 6),
  o.top1 === null ? figure(null) : `${figure(100 * o.top1, 4)}%`, `${count(o.beyond)} of ${count(o.elements)}`]);
card("Where the relative error grows most", ["#", "error", "", "node of the first model"], data.growth, (t) => [
  ...[String(ranks.get(t.second.tensor)), rise(t), t.converted ? "converted" : ""].map(whole), placeOf(t.first)]);
card("First seen at", ["kind", "model", "node", "detail"], data.onsets, (o) => [ONSETS[o.kind], o.model, placeOf(o.at), o.detail]);
card("Runs", ["#", "inputs", "shapes"], [...data.runs.entries()], ([index, run]) => [String(index), run.source, shapesOf(run)]);
const remarked = [...data.outputs.flatMap(remarks), ...data.given.map((text) => ["given", text]), ...data.notes.map((text) => ["note", text])];
card("Remarks", ["remark"], remarked, (parts) => [parts.join(": ")]);
byId("along").hidden = !data.tensors.length;
if (data.tensors.length) {
  byId("run").textContent = `${count(data.tensors.length)} paired tensors in run ${data.worst_run}, the worst. The numbers mark where the error grows most.`;
  byId("chart").append(chart(data.tensors));
  ["search", "ranked"].forEach(bind);
  watch(["search", "ranked"], search);
}
