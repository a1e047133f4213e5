// The fields that the reader edits: reading them, refusing what makes no sense, and balancing the priors.

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/;

/** A number, a fraction such as 2/3, or infinity. Anything else is NaN; a comma could mean two things. */
function parse(typed) {
  const text = typed.trim().toLowerCase().replaceAll("−", "-");
  if (["inf", "infinity", "∞"].includes(text)) return Infinity;
  const [above, below = "1", ...rest] = text.split("/").map((part) => part.trim());
  if (rest.length || !NUMBER.test(above) || !NUMBER.test(below)) return NaN;
  const value = Number(above) / Number(below);
  return Number.isFinite(value) ? value : NaN;
}

/** Raised for the first field that cannot be used. */
class Refusal extends Error {
  constructor(field, need) {
    super(`${field.getAttribute("aria-label")} ${need}`);
    this.field = field;
  }
}

/** The loss in the fields (actions, classes). A field as it came stands for the stated number, unrounded. */
function readLoss(fields, stated) {
  return fields.map((row, a) =>
    row.map((field, c) => {
      const value = field.value === field.defaultValue ? stated[a][c] : parse(field.value);
      if ("factor" in field.dataset && !(value >= 0 && value < Infinity)) {
        throw new Refusal(field, "needs a factor from 0 up, such as 1.5.");
      }
      if (Number.isNaN(value)) {
        throw new Refusal(field, "needs a number such as 1250.5, without commas, or inf to forbid the action.");
      }
      return value;
    }),
  );
}

/** The priors, as percentages. Those that the reader has not set share what is left, as they did before. */
class PriorFields {
  /** `known` says for each class whether the sample can tell what its cases cost. */
  constructor(fields, stated, known) {
    Object.assign(this, { fields, stated, known });
    this.set = []; // The classes whose fields the reader has typed in, the latest last.
  }

  touch(field) {
    const c = this.fields.indexOf(field);
    if (c >= 0) this.set = [...this.set.filter((other) => other !== c), c];
  }

  reset() {
    this.set = [];
  }

  read() {
    if (!this.set.length) return this.stated;
    const typed = new Map(this.set.map((c) => [c, this.typed(c)]));
    const left = () => 1 - sum([...typed.values()]);
    const free = () => this.stated.map((_, c) => this.known[c] && !typed.has(c));
    const fits = () => Math.abs(left()) < TIE || (left() > 0 && free().includes(true));
    // The oldest edits give way until the rest can make up the whole.
    for (const c of this.set.slice(0, -1)) if (!fits()) typed.delete(c);
    if (!fits()) throw new Refusal(this.fields[this.set.at(-1)], "must stay 100: no other class occurs.");
    const rest = Math.abs(left()) < TIE ? 0 : left();
    let parts = free().map((open, c) => (open ? this.stated[c] : 0));
    if (!sum(parts)) parts = free().map(Number);
    const priors = parts.map((part, c) => typed.get(c) ?? times(rest, part / sum(parts)));
    this.fields.forEach((field, c) => {
      if (!typed.has(c)) field.value = chance(priors[c]).replace("%", "");
    });
    this.set = this.set.filter((c) => typed.has(c));
    return priors;
  }

  typed(c) {
    const field = this.fields[c];
    if (field.value.includes("/")) throw new Refusal(field, "needs a percentage, not a fraction.");
    const prior = parse(field.value.replace(/%\s*$/, "")) / 100;
    if (!(prior >= 0 && prior <= 1)) throw new Refusal(field, "needs a percentage from 0 to 100.");
    if (prior > 0 && !this.known[c]) throw new Refusal(field, "must stay 0: this page holds no such case.");
    return prior;
  }
}
