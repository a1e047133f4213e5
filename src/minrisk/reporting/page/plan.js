// Runs a scoring plan, whose steps plans/values.py describes, on one case. A blank is NaN.

const NEVER = -1e295; // Anything below stands for ln 0.

const tested = (test) => (a, b) => (Number.isNaN(a) || Number.isNaN(b) ? NaN : Number(test(a, b)));

const ON_EACH_ENTRY = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  power: (a, b) => (Number.isNaN(a) ? NaN : a ** b),
  minimum: (a, b) => Math.min(a, b),
  maximum: (a, b) => Math.max(a, b),
  square: (a) => a * a,
  absolute: (a) => Math.abs(a),
  exp: (a) => Math.exp(a),
  log: (a) => Math.log(a),
  sqrt: (a) => Math.sqrt(a),
  less: tested((a, b) => a < b),
  less_equal: tested((a, b) => a <= b),
  equal: tested((a, b) => a === b),
  is_blank: (a) => Number(Number.isNaN(a)),
  fill: (a, b) => (Number.isNaN(a) ? b : a),
  where: (test, a, b) => (Number.isNaN(test) ? NaN : test ? a : b),
};

function tabulated(width, entry) {
  const values = new Float64Array(width);
  for (let at = 0; at < width; at++) values[at] = entry(at);
  return values;
}

const reduced =
  (join) =>
  ([x], size, width) =>
    tabulated(width, (at) => x.subarray(at * size, (at + 1) * size).reduce(join));

/** Each takes the step's arguments, its data, its width, and the findings. */
const STEPS = {
  input: (_, { field, table }, width, x) => Float64Array.of(table ? (table[x[field]] ?? NaN) : x[field]),
  constant: (_, values) => values,
  take: ([x], places, width) => tabulated(width, (at) => x[places[at]]),
  join: (parts) => Float64Array.from(parts.flatMap((part) => [...part])),
  sum: reduced((a, b) => a + b),
  greatest: reduced((a, b) => Math.max(a, b)),
  linear: ([x], weights, width) =>
    tabulated(width, (at) => x.reduce((total, value, i) => total + value * weights[i * width + at], 0)),
  lookup: ([[x]], { values, blank }, width) =>
    Number.isNaN(x) ? blank : values.subarray(x * width, (x + 1) * width),

  spline([[x]], { knots, values, blank }, width) {
    if (Number.isNaN(x)) return blank;
    const above = knots.findIndex((knot) => knot > x);
    const [low, high] = above < 0 ? [knots.length - 1, knots.length - 1] : [Math.max(above - 1, 0), above];
    const share = low === high ? 0 : (x - knots[low]) / (knots[high] - knots[low]);
    return tabulated(
      width,
      (at) => (1 - share) * values[low * width + at] + share * values[high * width + at],
    );
  },

  trees([x], forest, width) {
    const total = new Float64Array(width);
    for (let node of forest.roots) {
      while (node >= 0) {
        const value = x[forest.inputs[node]];
        const left = Number.isNaN(value) ? forest.blank_goes_left[node] : value <= forest.thresholds[node];
        node = forest.children[2 * node + (left ? 0 : 1)];
      }
      for (let at = 0; at < width; at++) total[at] += forest.leaves[(-1 - node) * width + at];
    }
    return total;
  },
};

/** The results of what `program` in reporting/scoring.py packed, for the findings `x`. */
function run({ steps, results }, x) {
  const values = [];
  for (const [kind, width, places, data] of steps) {
    const given = places.map((place) => values[place]);
    const [a, b = a, c = a] = given;
    const entry = (at) => ON_EACH_ENTRY[kind](a[at % a.length], b[at % b.length], c[at % c.length]);
    values.push(kind in STEPS ? STEPS[kind](given, data, width, x) : tabulated(width, entry));
  }
  return results.map((place) => Array.from(values[place]));
}

const asLogs = (values) => values.map((value) => (value < NEVER ? -Infinity : value));

/**
 * A model that has a plan. From findings it gives the classes' `logs`, or null where it has no answer, and a
 * `forecast` of a field in each class: its options' chances, or a number's bells, or null.
 */
function planEngine({ scores, ahead }, options) {
  const tables = (x) => asLogs(run(ahead.tables, x)[0]);

  function bells(groups, x, field) {
    const group = groups.find(({ fields }) => fields.includes(field));
    if (!group) return null;
    const components = group.normals.map((normal) =>
      conditioned(
        normal,
        group.fields.map((at) => x[at]),
      ),
    );
    const weights =
      posterior(
        components.map(({ log }) => log),
        group.weights,
      ) ?? [];
    return bellsOf(components, weights, group.fields.indexOf(field));
  }

  function forecast(x, field) {
    if (!options[field]) {
      const found = ahead.normals.map((groups) => bells(groups, x, field));
      return found.includes(null) ? null : found;
    }
    const before = tables(x);
    const after = options[field].map((_, option) => tables(x.with(field, option)));
    return before.map((log, c) => after.map((logs) => Math.exp(logs[c] - log) || 0));
  }

  return (x) => ({
    get logs() {
      const [logs, [allWell]] = run(scores, x);
      return allWell === 1 && !logs.some(Number.isNaN) ? asLogs(logs) : null;
    },
    get tried() {
      return scores.results.length > 2 ? run(scores, x)[2] : undefined;
    },
    forecast: (field) => forecast(x, field),
  });
}
