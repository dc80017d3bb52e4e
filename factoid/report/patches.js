// The cards of a rewrite: how it ended, its contract, and what it changed.
const MOST_NODES = 6;

function tally(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...groups].sort((a, b) => b[1].length - a[1].length);
}

const lines = (items) => items.map((item) => make("div", {}, ...breakable(item)));
const gradesOf = (patches) => lines(tally(patches, (patch) => patch.grade).map(([grade, same]) => prose(`${count(same.length)} ${grade}`, same[0].tone)));

function nodeList(nodes) {
  if (nodes.length <= MOST_NODES + 1) return lines(nodes);
  const rest = nodes.slice(0, -MOST_NODES);
  return [make("details", {}, make("summary", {}, `${count(rest.length)} more`), ...lines(rest)), ...lines(nodes.slice(-MOST_NODES))];
}

function showPatches(patches) {
  const list = make("div");
  const showRule = (rule) => {
    visit({ rule });
    byId("patches").scrollIntoView();
    byId("patches").querySelector("h2").focus();
  };
  card("Patches by rule", ["rule", "applied", "verdicts"], [["", patches], ...tally(patches, (patch) => patch.rule)], ([rule, own]) => [
    link(rule || "all", "List these patches", () => showRule(rule)), count(own.filter((patch) => patch.applied).length), gradesOf(own)]);
  section("Patches", list);
  const urgency = (patch) => ({ bad: 0, open: 1 })[patch.tone] ?? 2;
  watch(["rule"], (rule) => {
    const shown = patches.filter((patch) => !rule || patch.rule === rule).sort((a, b) => urgency(a) - urgency(b));
    const cells = (patch) => [patch.rule, nodeList(patch.replaced), nodeList(patch.replacement), prose(patch.verdict, patch.tone)];
    const filter = rule ? [make("p", {}, `Only those of ${rule}. `, link("Show all", "List all patches", () => showRule("")))] : [];
    list.replaceChildren(...filter, table(["rule", "replaces", "by", "verdict"], shown, cells, CARD_ROWS));
  });
}

const nodeCounts = (operators) => [1, 2].map((column) => operators.reduce((sum, row) => sum + row[column], 0));

function showEnding({ failure, verdicts, contract, operators, patches, assumes }) {
  const applied = counted(patches.filter((patch) => patch.applied).length, "patch", "patches");
  const ending = section("Rewrite",
    ...(failure ? [make("p", { class: "verdict bad" }, `${failure}, and nothing was written.`)] : []),
    make("p", {}, `Nodes: ${nodeCounts(operators).map(count).join(" \u2192 ")}, by ${applied}.`),
    ...verdicts.map(([tone, text]) => make("p", {}, prose(text, tone))));
  ending.classList.toggle("failed", Boolean(failure));
  if (contract.length) {
    section("Input contract", make("p", {}, "The rewritten model stands for the original only on inputs that meet all of these."),
      table(["kind", "condition"], contract, (row) => row));
  }
  card("What the proofs assume", ["beyond the contract"], assumes, (text) => [prose(text)]);
}

function showChanges({ operators, patches }) {
  const changed = operators.filter(([, before, after]) => before !== after).sort((a, b) => b[1] - b[2] - (a[1] - a[2]));
  const same = operators.filter(([, before, after]) => before === after);
  card("Operators", ["operator", "before", "after"], [["all", ...nodeCounts(operators)], ...changed, ...same], ([op, ...counts]) => [op.replace(/\.(?=[^.]*$)/, "::"), ...counts.map(count)]);
  if (patches.length) showPatches(patches);
}
