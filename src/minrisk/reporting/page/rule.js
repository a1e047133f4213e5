// The Bayes rule, as core/decision/risks.py and theory/thresholds.py have it. Nothing here touches the page.
//
// A matrix is a list of rows. `costs` is (actions, classes), and `logs` are log-likelihoods.

const TIE = 1e-12;
const NOT_ALLOWED = -1; // In place of an action, where every one is forbidden.

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** A product in which 0 × ∞ = 0. */
const times = (weight, cost) => (weight > 0 ? weight * cost : 0);

function expected(weights, costs) {
  let total = 0;
  for (let c = 0; c < costs.length; c++) total += times(weights[c], costs[c]);
  return total;
}

/** Bayes' formula, or null for a row that no class can produce. */
function posterior(logs, priors) {
  const logJoint = logs.map((log, c) => log + Math.log(priors[c]));
  const top = Math.max(...logJoint);
  if (top === -Infinity) return null;
  const joint = logJoint.map((log) => Math.exp(log - top));
  const evidence = sum(joint);
  return joint.map((part) => part / evidence);
}

/** The first action whose risk ties with the least. Expected gains count toward the size of a risk. */
function least(probabilities, costs) {
  const risks = costs.map((row) => expected(probabilities, row));
  const greatestGains = probabilities.map((_, c) => costs.reduce((most, row) => Math.max(most, -row[c]), 0));
  const lowest = Math.min(...risks);
  const limit = lowest + TIE * (Math.abs(lowest) + expected(probabilities, greatestGains));
  return risks.findIndex((risk) => risk <= limit);
}

/**
 * Where actions change the class, as core/decision/by_action.py has it. `logs` are by action and then class.
 *
 * Each pair of an action and a class counts as a class of its own, which costs the other actions nothing.
 */
function byAction(logs, tried, costs) {
  const posteriors = inRows(logs, costs[0].length).map((own) => posterior(own, own.map(() => 1)));
  const charged = costs.map((row, a) => (tried[a] ? row : row.map(() => Math.max(...row))));
  const wide = charged.map((row, a) => charged.flatMap((_, b) => row.map((cost) => (a === b ? cost : 0))));
  const risks = charged.map((row, a) => expected(posteriors[a], row));
  return { posteriors, risks, choices: [least(posteriors.flat(), wide)] };
}

/** The loss with each cell that differs by row filled in. Such a cell holds a factor until then. */
function filled(loss, varying, valueOf) {
  if (!varying.length) return loss;
  const costs = loss.map((row) => [...row]);
  for (const cell of varying) {
    costs[cell.action][cell.label] = times(loss[cell.action][cell.label], valueOf(cell));
  }
  return costs;
}

/** For each row and class, the share of all cases that the pair stands for. */
function weightsOf(sample, priors, posteriors) {
  const mix = sample.mixUnder(priors);
  if (sample.mass) return sample.mass.map((mass) => mass.map((part, c) => part * mix[c]));
  // Rows of unknown class are believed: each counts in the classes that its posterior gives.
  const counts = posteriors.map((known, row) => (known ? sample.sizes[row] : 0));
  const total = sum(counts);
  return posteriors.map((known, row) => (known ?? priors).map((p) => times(counts[row], p / total)));
}

/**
 * Decide the sample, and find what that costs. `before` are the actions under the stated numbers.
 *
 * An impossible row of known class must still be paid for, and is decided on the priors.
 */
function outcome(sample, priors, loss, before) {
  const posteriors = sample.logs.map((logs) => posterior(logs, priors));
  const weights = weightsOf(sample, priors, posteriors);
  const result = {
    chosen: [],
    shares: loss.map(() => 0),
    cost: 0,
    unchangedCost: 0,
    changed: 0,
    impossible: sum(posteriors.map((known, row) => (known ? 0 : sample.sizes[row]))),
  };
  const constantCosts = loss.map(() => 0);
  weights.forEach((weight, row) => {
    const costs = filled(loss, sample.varying, (cell) => cell.values[row]);
    const action = least(posteriors[row] ?? priors, costs);
    const former = before ? before[row] : action;
    const bills = costs.map((cells) => expected(weight, cells));
    result.chosen.push(action);
    result.shares[action] += sum(weight);
    result.cost += bills[action];
    result.unchangedCost += bills[former];
    if (former !== action) result.changed += sum(weight);
    bills.forEach((bill, a) => (constantCosts[a] += bill));
  });
  return { ...result, baseline: Math.min(...constantCosts) };
}

/** For two classes, the actions that are best as the odds on the first rise, and where each gives way. */
function envelope(costs) {
  const [slope, start] = [0, 1].map((c) => costs.map((row) => row[c]));
  const lowest = (actions, key) => actions.reduce((best, a) => (key(a) < key(best) ? a : best));
  const all = costs.map((_, a) => a);
  const finite = all.filter((a) => costs[a].every(Number.isFinite));
  const allowed = finite.length ? finite : [0];
  const floor = Math.min(...allowed.map((a) => start[a]));
  const actions = [
    lowest(
      allowed.filter((a) => start[a] === floor),
      (a) => slope[a],
    ),
  ];
  const odds = [];
  for (;;) {
    const now = actions.at(-1);
    const flatter = allowed.filter((a) => slope[a] < slope[now]);
    if (!flatter.length) break;
    const crossing = (a) => (start[a] - start[now]) / (slope[now] - slope[a]);
    const first = Math.min(...flatter.map(crossing));
    actions.push(
      lowest(
        flatter.filter((a) => crossing(a) <= first * (1 + TIE)),
        (a) => slope[a],
      ),
    );
    odds.push(first);
  }
  // An action that is forbidden in one class can be best only when the other is certain.
  if (Math.min(...start) < start[actions[0]]) {
    actions.unshift(lowest(all, (a) => start[a]));
    odds.unshift(0);
  }
  if (Math.min(...slope) < slope[actions.at(-1)]) {
    actions.push(lowest(all, (a) => slope[a]));
    odds.push(Infinity);
  }
  return { actions, odds };
}

/** The cuts between those actions, in the first class's posterior and in the likelihood ratio. */
function thresholds(costs, [first, second]) {
  const { actions, odds } = envelope(costs);
  return {
    actions,
    posteriors: odds.map((o) => (o === Infinity ? 1 : o / (1 + o))),
    ratios: odds.map((o) => (o === 0 || o === Infinity ? o : (o * second) / first)),
  };
}

/**
 * On a grid along one feature, each place where an action starts. The action is null where no class reaches.
 *
 * Between two places the log-likelihoods are taken to be straight, and a change is found by bisection.
 */
function regions({ places, logs }, priors, costs) {
  const actionFor = (row) => {
    const known = posterior(row, priors);
    if (!known) return null;
    const action = least(known, costs);
    return expected(known, costs[action]) < Infinity ? action : NOT_ALLOWED;
  };
  const found = [{ from: places[0], action: actionFor(logs[0]) }];
  for (let i = 1; i < places.length; i++) {
    const between = (t) => logs[i].map((log, c) => times(t, log) + times(1 - t, logs[i - 1][c]));
    const last = actionFor(logs[i]);
    let low = 0;
    while (found.at(-1).action !== last) {
      let high = 1;
      for (let step = 0; step < 30; step++) {
        const middle = (low + high) / 2;
        if (actionFor(between(middle)) === found.at(-1).action) low = middle;
        else high = middle;
      }
      found.push({
        from: places[i - 1] + high * (places[i] - places[i - 1]),
        action: actionFor(between(high)),
      });
      low = high;
    }
  }
  return found;
}
