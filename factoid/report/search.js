// Finding tensors by the text of their rows.
const SIZE_FILTER = /^size:(\S+)$/;

// Spaces within a formula or a shape neither count nor part words, so `[batch, n + 1]` is one term.
const squeezed = (text) => text.toLowerCase().replace(/ +([-+*%<>=]+|\/\/) +/g, "$1").replace(/([,[]) +| +(?=\])/g, "$1");
const termsOf = (query) => squeezed(query).split(/\s+/).filter(Boolean);

function factText(tensor, values = tensor.value) {
  const value = values ? ` = [${values.join(", ")}]` : "fill" in tensor ? ` = all(${tensor.fill})` : "";
  return tensor.container ?? `${tensor.dtype}[${tensor.shape?.join(", ") ?? "..."}]${value}`;
}

const operators = new Set(data.tensors.map((tensor) => tensor.op_type));
const namesOf = (tensor) => [tensor.name, tensor.op_type, tensor.node].join("\n");
const rowTexts = new Map();

function rowText(tensor) {
  if (!rowTexts.has(tensor)) rowTexts.set(tensor, squeezed([namesOf(tensor), factText(tensor), tensor.bytes].join("\n")));
  return rowTexts.get(tensor);
}

// The tensor of that very name comes first, and then those whose operator was asked for.
function find(tensors, query) {
  const size = query.trim().match(SIZE_FILTER)?.[1];
  const terms = termsOf(query);
  // An operator that is spelled with its capitals keeps them: `NonZero` does not mean the size `nonzero_0`.
  const spelled = query.split(/\s+/).filter((word) => operators.has(word));
  const matches = size
    ? (tensor) => factText(tensor).split(/[^\p{ID_Continue}]+/u).includes(size)
    : (tensor) => terms.every((term) => rowText(tensor).includes(term)) && spelled.every((word) => namesOf(tensor).includes(word));
  const isOfOperator = (tensor) => terms.includes(tensor.op_type.toLowerCase());
  const rank = (tensor) => (tensor.name === query ? 0 : isOfOperator(tensor) ? 1 : 2);
  const found = tensors.filter((tensor) => tensor.name === query || matches(tensor));
  return { found: found.sort((a, b) => rank(a) - rank(b)), ofOperator: found.filter(isOfOperator) };
}
