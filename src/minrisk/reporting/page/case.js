// Joins a case's findings to the model or the network, and shows the answer after each change.

const MOST_LISTED = 8;
const MOST_BRANCHES = 64; // Joint results of a bundle of measurements, before its last.

/** The findings as numbers: an option's position, or NaN where nothing is known. */
function readFindings(fields, faults) {
  return fields.map((field) => {
    const text = field.value.trim();
    const value = text ? parse(text.replace(/\s*%$/, "/100")) : NaN;
    const [low, high] = (field.dataset.limits ?? "-Infinity Infinity").split(" ").map(Number);
    const example = Number.isFinite(high - low) ? amount((low + high) / 2) : "12.5";
    if (text && !Number.isFinite(value))
      refuse(faults, field, `needs a number such as ${example}, or nothing if it is not known`);
    else if (value < low || value > high)
      refuse(faults, field, `needs a number from ${amount(low)} to ${amount(high)}`);
    return value;
  });
}

/** The positions of the few least keys. */
const first = (keys) => [...keys.keys()].sort((a, b) => keys[a] - keys[b] || 0).slice(0, MOST_LISTED);

function say(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

/** The answer in a line: under the form while it is used, and beside the editor's results. */
function echo(text, anythingKnown) {
  say("case-tally", text);
  if (byId("case-echo")) say("case-echo", anythingKnown ? `For the case entered: ${text}` : "");
}

function showNextTest(offers, names, { priced }, costs, errors) {
  const title = ({ fields }) => fields.map((field) => names[field]).join(" with ");
  const weighed = offers.filter(({ gain }) => !Number.isNaN(gain));
  const [best] = weighed;
  const floor = leastGain(costs);
  let advice = `No further measurement is ${priced ? "worth its price" : "likely to change that"}.`;
  if (best && best.gain - best.price > floor) {
    const saving =
      errors && !priced
        ? `lower the chance of a wrong answer by ${amount(100 * best.gain, 3)} points`
        : `save ${amount(best.gain)}`;
    advice = `Before acting, the best thing to measure is ${title(best)}: it should ${saving}${priced ? `, for a price of ${amount(best.price)}` : ""}.`;
  }
  const others = offers.filter(({ gain }) => Number.isNaN(gain)).map(title);
  const caveat = others.length ? ` This page cannot weigh ${others.join(", ")}.` : "";
  say("advice", ((weighed.length ? advice : "") + caveat).trim());
  const shown = weighed.filter(({ gain }) => gain > floor).slice(0, MOST_LISTED);
  fill(
    byId("next"),
    shown.map((offer) => [
      cell(title(offer)),
      cell(offer.gain, amount),
      ...(priced ? [cell(offer.price, amount)] : []),
    ]),
  );
  byId("next").hidden = !shown.length;
}

/** For a model: from findings and the numbers in use, show the chances, the action and the next test. */
function deciding(data, names, options) {
  const stated = statedNumbers(data.stated);
  const engine = data.network ? networkEngine(data.network, options) : planEngine(data.plan, options);
  const spare = Math.min(data.network?.spare ?? Infinity, MOST_BRANCHES);

  function whyNot(x, now) {
    if (now) return "No class can produce these findings together. Check them.";
    const read = data.plan.scores.steps.flatMap(([kind, , , step]) => (kind === "input" ? [step.field] : []));
    const blank = names.filter((_, field) => read.includes(field) && Number.isNaN(x[field]));
    if (data.plan.gaps.length)
      return `This page has no answer for a case with ${data.plan.gaps.join(", or ")}.`;
    return blank.length
      ? `Enter ${blank.join(", ")} to see the answer.`
      : "The model has no answer for these findings. Check them.";
  }

  return (typed, numbers) => {
    const x = typed.map((value, at) => (data.schema[at]?.codes.includes(value) ? NaN : value));
    const unsigned = names.find((_, at) => Math.abs(x[at]) > data.schema[at]?.largest);
    if (unsigned) return { refusal: `${unsigned} is in per cents. Write the sign, as in 6.5%, or 0.065.` };
    const { priors, loss, edited } = numbers ?? stated;
    const now = engine(x);
    const { logs, tried } = now;
    let chances = logs && (tried ? [] : posterior(logs, priors ?? stated.classes.map(() => 1)));
    if (!chances) return { refusal: whyNot(x, logs) };
    const own = run(data.costs, x)[0].map((cost) => (cost > 1e150 ? Infinity : cost > -1e150 ? cost : NaN));
    const costs = filled(loss, stated.varying, ({ at, typical }) =>
      Number.isNaN(own[at]) ? typical : own[at],
    );
    // Limits add their prices to the costs, in a few ways that settle ties differently.
    const prices = data.prices ? run(data.prices, x) : [];
    if (prices.some((cells) => cells.some(Number.isNaN)))
      return { refusal: "Enter what the limits depend on to see the answer." };
    const priced = prices.map((cells) => costs.map((row, a) => row.map((cost, c) => cost + cells[a * row.length + c])));
    const { posteriors, risks, choices } = tried
      ? byAction(logs, tried, costs)
      : {
          risks: costs.map((row) => expected(chances, row)),
          choices: data.mixture.map((acted) => least(acted ? posterior(logs, acted) : chances, costs)),
        };
    const choose = (cells) => (tried ? byAction(logs, tried, cells).choices[0] : least(chances, cells));
    if (priced.length) choices.splice(0, choices.length, ...priced.map(choose));
    const [action] = choices;
    if (tried) {
      chances = posteriors[action];
      const chance = (own, a) => (tried[a] ? shareCell(own[stated.focus]) : cell("not tried on such cases"));
      fill(
        byId("by-action"),
        posteriors.map((own, a) => [cell(stated.actions[a]), chance(own, a)]),
      );
    }
    if (risks[action] === Infinity)
      return { refusal: "No action is allowed: each is forbidden for a class that this case may be." };
    const bayes = !data.mixture[0];
    const errors = bayes && stated.countsErrors && String(loss) === String(stated.loss);
    const why = errors
      ? `is the most likely, with a chance of ${percent(chances[action])}`
      : `is the ${bayes ? "best" : "rule's"} ${stated.namesClasses ? "answer" : "action"} now, at an expected cost of ${amount(risks[action])}`;
    const far = names.filter((_, at) => x[at] < data.schema[at]?.usual?.[0] || x[at] > data.schema[at]?.usual?.[1]);
    say("action", stated.actions[action]);
    say("why", why);
    byId("action").parentElement.style.borderColor = stated.colours[action];
    const caveats = [
      far.length > 0 && `Check ${far.join(" and ")}: it is far outside the data that the model was fitted to.`,
      choices.some((other) => other !== action) && "The rule leaves this case to chance, and most often does this.",
      tried?.includes(0) && "An action that was not tried on such cases is charged its worst cost.",
      edited && "This is under the edited costs and shares.",
      own.some(Number.isNaN) && "Costs that these findings do not settle are taken at typical values.",
    ];
    say("case-basis", caveats.filter(Boolean).join(" "));
    fill(
      byId("likeliest"),
      first(chances.map((p) => -p)).map((c) => [cell(stated.classes[c]), shareCell(chances[c])]),
    );
    fill(
      byId("cheapest"),
      first(risks).map((a) => [cell(stated.actions[a]), cell(risks[a], amount)]),
    );
    byId("cheapest").hidden = errors;
    if (data.measuring) {
      const offers = appraise({ engine, options, measuring: data.measuring, spare }, x, now, chances, costs);
      showNextTest(offers, names, data.measuring, costs, errors);
    }
    return { line: `${stated.actions[action]} ${why}.` };
  };
}

/** For a network with no target: show every variable's chances, and those that rose most. */
function believing({ network }, names, options) {
  const before = infer(
    network,
    names.map(() => NaN),
  );

  function rows(field, ahead, value) {
    if (options[field]) return ahead.map((p, option) => [cell(options[field][option]), shareCell(p)]);
    if (!Number.isNaN(value)) return [[cell("value"), cell(value, (x) => amount(x, 12))]];
    const centre = sum(ahead.map(({ weight, mean }) => weight * mean));
    const spread = Math.sqrt(
      sum(ahead.map(({ weight, mean, sd }) => weight * (sd ** 2 + (mean - centre) ** 2))),
    );
    return [
      [cell("mean"), cell(centre, (x) => amount(x, 6))],
      [cell("standard deviation"), cell(spread, (x) => amount(x, 3))],
    ];
  }

  return (x) => {
    const now = infer(network, x);
    if (now.logMass === -Infinity) return { refusal: "These findings cannot occur together. Check them." };
    const rises = [];
    byId("beliefs")
      .querySelectorAll("table")
      .forEach((table, field) => {
        const ahead = now.forecast(field);
        fill(table, rows(field, ahead, x[field]));
        if (!options[field] || !Number.isNaN(x[field])) return;
        const was = before.forecast(field);
        const [option] = first(ahead.map((p, at) => was[at] - p));
        if (ahead[option] - was[option] >= 0.005) rises.push([field, option, was[option], ahead[option]]);
      });
    const shown = first(rises.map(([, , was, is]) => was - is)).map((at) => rises[at]);
    fill(
      byId("rises"),
      shown.map(([field, option, was, is]) => [
        cell(`${names[field]} is ${quoted(options[field][option])}`),
        shareCell(was),
        shareCell(is),
      ]),
    );
    byId("rises").hidden = !shown.length;
    const counted = x.every((value, field) => options[field] || Number.isNaN(value)); // A number has no chance.
    let line = shown.length ? "" : "These findings hardly change the chances of any other variable. ";
    line += counted
      ? `Before they were made, the findings had a chance of ${chance(Math.min(Math.exp(now.logMass), 1))}.`
      : "";
    if (x.every(Number.isNaN)) line = "Enter findings to see what they make more likely.";
    say("advice", line);
    return {
      line: shown.length
        ? `Most changed: ${byId("rises").tBodies[0].rows[0].cells[0].textContent}, now ${percent(shown[0][3])}.`
        : line,
    };
  };
}

/** Gives the function that the editor tells of its numbers: null while they cannot be read. */
function startCase() {
  const form = byId("case");
  const data = readData("case-data");
  const fields = [...form.querySelectorAll(".findings :is(input, select)")];
  const names = fields.map((field) => field.ariaLabel);
  const options = fields.map(
    (field) =>
      !("flag" in field.dataset) && field.options ? [...field.options].slice(1).map((each) => each.textContent) : undefined,
  );
  const answer = (data.stated ? deciding : believing)(data, names, options);
  const given = String(fields.map((field) => field.value));
  let numbers;

  function update() {
    const faults = new Map();
    const x = readFindings(fields, faults);
    let found = { refusal: "Correct the marked findings to see the answer." };
    if (numbers === null) found = { refusal: "Correct the marked costs or shares to see the answer." };
    else if (!faults.size) found = answer(x, numbers);
    showFaults(byId("case-faults"), fields, faults);
    say("no-answer", found.refusal ?? "");
    for (const part of form.querySelectorAll(".answered")) part.hidden = Boolean(found.refusal);
    const known = fields.flatMap((field, at) =>
      field.value.trim() && !faults.has(field)
        ? [`${names[at]} is ${quoted(options[at]?.[x[at]] ?? field.value.trim())}`]
        : [],
    );
    say("known", known.length ? `It is known that ${known.join(", ")}.` : "Nothing is known about it yet.");
    echo(found.refusal ?? found.line, known.length);
    for (const field of fields) field.classList.toggle("edited", Boolean(field.value.trim()));
    const changed = String(fields.map((field) => field.value)) !== given;
    byId("as-given").hidden = changed || numbers === null || Boolean(numbers?.edited);
    for (const part of document.querySelectorAll("[data-findings]"))
      part.hidden = (part.dataset.findings === "other") !== changed;
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("clear").addEventListener("click", () => {
    for (const field of fields) field.value = "";
    update();
  });
  byId("as-stated")?.addEventListener("click", () => {
    form.reset();
    update();
  });
  byId("without-script").hidden = true;
  form.hidden = false;
  return (edited) => {
    numbers = edited;
    update();
  };
}
