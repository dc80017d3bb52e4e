// What the reader has chosen is kept in the address, so that Back, a reload and a copied link all show the same.
let choices = new URLSearchParams(location.hash.slice(1));
const watchers = [];
const chosen = (key) => choices.get(key) ?? "";

// Calls `show` with the values of the keys: now, and whenever one changes.
function watch(keys, show) {
  let shown;
  const update = () => {
    const values = keys.map(chosen);
    if (shown?.every((value, index) => value === values[index])) return;
    shown = values;
    show(...values);
  };
  watchers.push(update);
  update();
}

function choose(changes, record = "replaceState") {
  for (const [key, value] of Object.entries(changes)) value ? choices.set(key, value) : choices.delete(key);
  const address = `#${choices}`;
  // The entry is made before the page changes, since it keeps the place to which Back scrolls.
  try {
    if (address !== (location.hash || "#")) history[record](null, "", address);
  } finally {
    watchers.forEach((update) => update());
  }
}

// A choice that Back undoes.
const visit = (changes) => choose(changes, "pushState");

// The control shows the choice that has its id for a key.
function bind(id) {
  const control = byId(id);
  const isBox = control.type === "checkbox";
  control.addEventListener("input", () => choose({ [id]: isBox ? control.checked && "1" : control.value }));
  watch([id], (value) => {
    if (isBox) control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
  });
}

addEventListener("popstate", () => {
  choices = new URLSearchParams(location.hash.slice(1));
  watchers.forEach((update) => update());
});
