// The page of a model or of a rewrite: its cards in their order, and the links to them.
const CHECK_TONES = { passed: "good", failed: "bad", unknown: "open" };
const placeOf = (entry) => (entry.op_type ? `${entry.op_type} '${entry.node}'` : entry.node);
const tensorLink = (name) => (named.has(name) ? link(name, "Show the tensor's row", () => showTensors({ search: name })) : name);
const requirementCells = (entry) => [link(entry.condition, "Why?", (button) => ask(entry.condition, button)), placeOf(entry)];

function showCheck({ verdict, findings, undecided, notes, passed }) {
  const kinds = [[findings, "finding", "bad"], [undecided, "open question", "open"]];
  const counts = kinds.filter(([found]) => found.length).map(([found, noun]) => counted(found.length, noun));
  // The requirements have a card of their own.
  const remarks = notes.filter((note) => note.code !== "requirement");
  const rows = [...kinds, [remarks, "note", "quiet"]].flatMap(([found, , tone]) => found.map((finding) => ({ ...finding, tone })));
  const cells = (finding) => [
    make("span", { class: finding.tone }, make("span", { class: "whole" }, `${finding.code}:`), make("wbr"), ...breakable(finding.subject)),
    [finding.tone === "quiet" ? prose("note: ", "quiet") : "", prose(finding.message), finding.remedy ? make("div", {}, prose("remedy: ", "quiet"), make("code", {}, ...breakable(finding.remedy))) : ""]];
  const summary = make("p", { class: `verdict ${CHECK_TONES[verdict]}` }, `${verdict}: ${(counts.length ? counts : passed).join("; ")}`);
  const title = data.rewrite ? `Export check of the ${data.rewrite.subject} model` : "Export check";
  section(title, summary, rows.length ? table(["finding", "what was found"], rows, cells, CARD_ROWS) : "").classList.toggle("failed", verdict === "failed");
}

function showModel() {
  if (!data.rewrite) card("Statements", ["the facts hold given", "stated by"], data.statements, ([text, author]) => [text, prose(author)]);
  for (const [title, names] of [["Inputs", data.inputs], ["Outputs", data.outputs]]) {
    card(title, ["tensor", "fact"], names, (name) => [name, shapeOf(named.get(name))]);
  }
  card("Requirements", ["condition", "imposed by"], data.requires, requirementCells);
  card("Limits on values", ["limit", "imposed by", "note"], data.value_limits, (limit) => [...requirementCells(limit), limit.remark && prose(limit.remark)]);
  card("Assumptions", ["condition", "reason", "taken at"], data.assumes, (entry) => [
    entry.condition === "True" ? "" : entry.condition, prose(entry.reason), placeOf(entry)]);
  card("Sizes that depend on the data", ["size", "made by", "bounds"], data.data_dependent, (size) => [
    link(size.symbol, "Show the tensors that it affects", () => showTensors({ search: `size:${size.symbol}` })), placeOf(size), size.bounds.join(" and ")]);
  card("Required of those sizes", ["condition", "imposed by"], data.requires_of_data, requirementCells);
  card("Not fully known", ["tensors", "the first", "cause"], data.unknown, (gap) => [count(gap.tensors.length), tensorLink(gap.tensors[0]), prose(gap.cause)]);
  card("Declarations that do not hold", ["tensor", "declared", "inferred"], data.false_declarations, (entry) => [
    tensorLink(entry.tensor), entry.declared, entry.inferred]);
}

function showContents() {
  const jump = (heading) => link(heading.textContent, "Go to this section", () => {
    heading.parentNode.scrollIntoView();
    heading.focus();
  });
  const why = link("Why", "Go to the drawing", (button) => ask(chosen("why") || firstQuestion(), button));
  byId("contents").append(...[...document.querySelectorAll("main section > h2")].map(jump), why);
}

const heading = data.rewrite ? `Rewrite of ${data.title}` : data.title;
const known = `${count(named.size - causes.size)} of ${counted(named.size, "tensor")}`;
document.title = `${heading} \u2013 factoid`;
byId("title").append(...breakable(heading));
byId("known").textContent = `${known}${data.rewrite ? ` of the ${data.rewrite.subject} model` : ""} fully known`;
if (data.rewrite) showEnding(data.rewrite);
// A model that is not written has nothing to pass.
if (!data.rewrite?.failure) showCheck(data.check);
card("Warnings", ["warning"], data.warnings, (warning) => [prose(warning)]);
if (data.rewrite) showChanges(data.rewrite);
showModel();
showCost(data.cost);
showContents();
startTensors();
startWhy();
