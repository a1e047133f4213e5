// Joins the fields to the rule: unpacks the embedded sample, and shows what follows from each edit.

const byId = (id) => document.getElementById(id);

function unpack(text, Type = Float64Array) {
  return Array.from(new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer));
}

function inRows(flat, width) {
  return Array.from({ length: flat.length / width }, (_, row) => flat.slice(row * width, (row + 1) * width));
}

/** What reporting/editor.py packed. Each class's mass is scaled to sum to 1, or stays 0. */
function unpacked(data) {
  const matrix = (text, Type) => inRows(unpack(text, Type), data.classes.length);
  const mass = data.mass && matrix(data.mass, Float32Array);
  const totals = data.classes.map((_, c) => (mass ? sum(mass.map((row) => row[c])) : 1));
  return {
    ...data,
    loss: matrix(data.loss),
    logs: matrix(data.logs),
    mass: mass && mass.map((row) => row.map((part, c) => part && part / totals[c])),
    known: totals.map((total) => total > 0),
    varying: data.varying.map((cell) => ({
      ...cell,
      values: unpack(cell.values),
      typical: unpack(cell.typical)[0],
    })),
    line: data.line && { places: unpack(data.line.places), logs: matrix(data.line.logs) },
  };
}

/** As `amount` in reporting/wording.py. */
function amount(value, digits = 4) {
  if (Number.isNaN(value)) return "none";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const size = Math.abs(value);
  const rounding = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  const plain = size === 0 || (size >= 1e-4 && size < 1e12);
  const text = plain ? (value + 0).toLocaleString("en-US", rounding) : value.toExponential(digits - 1);
  return text.replace(/^-/, "−");
}

/** As `chance` in reporting/wording.py. */
function chance(p) {
  const extra = p < 1 ? Math.floor(Math.log10(Math.min(Math.max(p / (100 * (1 - p)), 1), 1e11))) : 0;
  return `${amount(100 * p, 4 + extra)}%`;
}

/** As `percent` in plot/lettering.py. */
function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share < 1 - TIE && share >= 0.9995) return ">99.9%";
  return `${(100 * share).toFixed(1).replace(/\.0$/, "")}%`;
}

/** Show a number, and keep it unrounded where a reader's own script can find it. */
function show(element, value, wording) {
  element.dataset.value = value;
  element.textContent = wording(value);
  return element;
}

function cell(content, wording) {
  const element = document.createElement("td");
  if (!wording) return Object.assign(element, { textContent: content });
  element.className = "number";
  return show(element, content, wording);
}

function fill(table, rows) {
  const lines = rows.map((cells) => {
    const line = document.createElement("tr");
    line.append(...cells);
    return line;
  });
  table.tBodies[0].replaceChildren(...lines);
}

function showOutcome(column, result) {
  const decidable = sum(result.shares) > 0;
  for (const key of ["cost", "baseline"]) show(byId(`${column}-${key}`), decidable ? result[key] : NaN, amount);
  result.shares.forEach((share, action) => show(byId(`${column}-share-${action}`), share, percent));
}

function showEffect(result) {
  show(byId("changed"), result.changed, percent);
  show(byId("unchanged-cost"), result.unchangedCost, amount);
  show(byId("impossible"), result.impossible, amount).parentElement.hidden = !result.impossible;
  byId("running-cost").textContent = byId("edited-cost").textContent;
  byId("effect").hidden = !result.changed;
}

function showThresholds(sample, priors, costs) {
  const focused = (pair) => [pair[sample.focus], pair[1 - sample.focus]];
  const { actions, posteriors, ratios } = thresholds(costs.map(focused), focused(priors));
  const chances = [0, ...posteriors, 1];
  const limits = [0, ...ratios, Infinity];
  const rows = actions.map((action, k) => [
    cell(sample.actions[action]),
    cell(chances[k], chance),
    cell(chances[k + 1], chance),
    cell(limits[k + 1], amount),
  ]);
  fill(byId("thresholds"), rows);
  const stretches = actions.map((action, k) => {
    const stretch = Object.assign(document.createElement("span"), { title: sample.actions[action] });
    Object.assign(stretch.style, { flexGrow: chances[k + 1] - chances[k], background: sample.colours[action] });
    rows[k][0].prepend(Object.assign(stretch.cloneNode(), { className: "swatch" }));
    return stretch;
  });
  byId("band").replaceChildren(...stretches);
}

function showRegions(sample, priors, costs) {
  const found = regions(sample.line, priors, costs);
  const edges = [...found.map((region) => region.from), sample.line.places.at(-1)];
  // The grid ends where cases stop falling, and the outermost regions run on past it.
  const place = (x) => (x === edges[0] || x === edges.at(-1) ? "…" : amount(x, sample.digits));
  const rows = found.map(({ action }, k) => [
    cell(action === null ? "does not occur" : sample.actions[action]),
    cell(edges[k], place),
    cell(edges[k + 1], place),
  ]);
  fill(byId("regions"), rows);
}

function start() {
  const form = byId("editor");
  const sample = unpacked(JSON.parse(byId("sample").textContent));
  const lossFields = inRows([...form.querySelectorAll(".loss input")], sample.classes.length);
  const priorFields = new PriorFields([...form.querySelectorAll(".priors input")], sample.priors, sample.known);
  const stated = outcome(sample, sample.priors, sample.loss);

  function follow() {
    const priors = priorFields.read();
    const loss = readLoss(lossFields, sample.loss);
    const result = outcome(sample, priors, loss, stated.chosen);
    const typical = filled(loss, sample.varying, (varying) => varying.typical);
    showOutcome("edited", result);
    showEffect(result);
    if (byId("thresholds")) showThresholds(sample, priors, typical);
    if (sample.line) showRegions(sample, priors, typical);
  }

  function update() {
    let refusal = null;
    try {
      follow();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusal = error;
    }
    for (const field of form.querySelectorAll("input")) {
      field.ariaInvalid = field === refusal?.field;
      field.classList.toggle("edited", field.value !== field.defaultValue);
    }
    byId("refusal").textContent = refusal?.message ?? "";
    byId("tally").hidden = Boolean(refusal);
    byId("results").classList.toggle("stale", Boolean(refusal));
  }

  form.addEventListener("input", (event) => {
    priorFields.touch(event.target);
    update();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("restore").addEventListener("click", () => {
    form.reset();
    priorFields.reset();
    update();
  });
  showOutcome("stated", stated);
  update();
  form.hidden = false;
}

start();
