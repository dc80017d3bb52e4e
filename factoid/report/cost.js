// The card of cost: its formulas, and plots of points that were computed when the page was written.
const COUNTS = [1000, ["", "k", "M", "G", "T", "P", "E"]];
const BYTES = [1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]];
const PLOTTED = [["macs", "Multiply-adds", COUNTS], ["peak_bytes", "Peak memory", BYTES]];
const MOST_TICKS = 5;
const exact = (digits) => count(BigInt(digits));

function inUnits(number, [base, names]) {
  const power = names.findLastIndex((_, exponent) => !exponent || number >= base ** exponent);
  return `${+(number / base ** power).toPrecision(number < 1000 * base ** power ? 3 : 4)} ${names[power]}`.trim();
}

function amount({ whole, leading }, units) {
  if (/^\d+$/.test(whole)) return whole < units[0] ? inUnits(+whole, units) : `${inUnits(+whole, units)} (${exact(whole)})`;
  return leading.startsWith("~") ? make("details", {}, make("summary", {}, ...breakable(leading)), ...breakable(whole)) : leading;
}

// A logarithmic scale that spans whole powers of `base`, with a tick at every few of them.
function scale(values, base, from, to) {
  const log = (value) => Math.log2(value) / Math.log2(base);
  const low = Math.floor(log(Math.min(...values)));
  const span = Math.max(Math.ceil(log(Math.max(...values))) - low, 1);
  const step = Math.ceil(span / (MOST_TICKS - 1));
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => base ** (low + index * step));
  return { ticks, place: (value) => from + ((to - from) * (log(value) - low)) / span };
}

function plot(curve, [figure, title, units], accuracy) {
  const points = curve.points.filter((point) => point[figure] > 0);
  if (!points.length) return "";
  const [width, height, left, right, top, floor] = [340, 210, 66, 316, 10, 168];
  const x = scale(points.map((point) => +point.at), 2, left + 6, right);
  const y = scale(points.map((point) => +point[figure]), units === BYTES ? 2 : 10, floor, top);
  const label = (across, down, anchor, text) => make("text", { class: "quiet", x: across, y: down, "text-anchor": anchor }, text);
  const words = (point) => `${inUnits(+point[figure], units)} at ${[`${curve.size}=${point.at}`, ...point.others].join(", ")}`;
  const centres = points.map((point) => [x.place(point.at), y.place(point[figure])]);
  const svg = make("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} against ${curve.size}` },
    ...y.ticks.flatMap((tick) => [
      make("path", { class: "grid", d: `M${left} ${y.place(tick)} H${right}` }), label(left - 6, y.place(tick) + 4, "end", inUnits(tick, units))]),
    ...x.ticks.map((tick) => label(x.place(tick), floor + 18, "middle", String(tick))),
    label(right, height - 5, "end", curve.size),
    make("path", { class: "trend", d: `M${centres.join("L")}` }),
    ...centres.map(([cx, cy], index) => make("circle", { cx, cy, r: 4 }, make("title", {}, words(points[index])))));
  return make("figure", {}, make("figcaption", {}, accuracy[figure] === "exact" ? title : `${title} (${accuracy[figure]})`), svg);
}

function drawCurve(curve, { accuracy, data_dependent }) {
  const held = curve.points[0].others.filter((other) => curve.points.every((point) => point.others.includes(other)));
  const moving = curve.points[0].others.filter((other) => !held.includes(other)).map((other) => other.split("=")[0]);
  const remarks = [
    held.length && `At ${held.join(", ")}.`,
    moving.length && `The model makes ${moving.join(", ")} change with it.`,
    data_dependent.length && `The data decides ${data_dependent.join(", ")}, so the values taken here are examples.`,
    "Each dot is at valid sizes, and both scales are logarithmic."];
  const cells = (point) => [point.at, point.others.join(", "), exact(point.macs), exact(point.peak_bytes)];
  return [
    make("p", { class: "quiet" }, remarks.filter(Boolean).join(" ")),
    make("div", { class: "plots" }, ...PLOTTED.map((plotted) => plot(curve, plotted, accuracy))),
    make("details", { id: "points" }, make("summary", {}, "The points as numbers"), table([curve.size, "with", "macs", "peak_bytes"], curve.points, cells))];
}

function showCost(cost) {
  const remark = (figure) => (cost.accuracy[figure] === "exact" ? "" : cost.accuracy[figure]);
  const ofPeak = (peak) => [remark("peak_bytes"), peak.node && `at ${placeOf(peak)}`].filter(Boolean).join("; ");
  const rows = [
    ["macs", amount(cost.macs, COUNTS), remark("macs")],
    ["weight_bytes", amount(cost.weight_bytes, BYTES), ""],
    ["parameters", amount(cost.parameters, COUNTS), ""],
    ...cost.peaks.map((peak, index) => [index ? "or, if greater" : "peak_bytes", amount(peak, BYTES), ofPeak(peak)])];
  const holder = section("Cost", make("div", { id: "figures" }, table(["figure", "amount", "note"], rows, (row) => row, 6)));
  card("What the cost leaves out or bounds", ["figure", "node", "reason"], cost.notes, (note) => [note.figure, placeOf(note), prose(note.reason)]);
  if (!cost.curves.length) return;
  const choice = make("select", { id: "size", autocomplete: "off" }, ...cost.curves.map((curve) => make("option", {}, curve.size)));
  const drawn = make("div");
  holder.append(make("p", {}, make("label", {}, "Plot against ", choice)), drawn);
  choice.addEventListener("change", () => choose({ size: choice.value }));
  watch(["size"], (size) => {
    const curve = cost.curves.find((each) => each.size === size) ?? cost.curves[0];
    choice.value = curve.size;
    drawn.replaceChildren(...drawCurve(curve, cost));
  });
}
