// Computes the formulas that `recording.py` noted. It knows NumPy's operations, and nothing of the model.
// A value is a number or a Float64Array, and a condition is 0 or 1.

function roundHalfToEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

const ELEMENTWISE = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  power: (a, b) => a ** b,
  negative: (a) => -a,
  absolute: Math.abs,
  maximum: (a, b) => Math.max(a, b),
  minimum: (a, b) => Math.min(a, b),
  sqrt: Math.sqrt,
  exp: Math.exp,
  log: Math.log,
  log2: Math.log2,
  ceil: Math.ceil,
  floor: Math.floor,
  rint: roundHalfToEven,
  trunc: Math.trunc,
  less: (a, b) => a < b,
  less_equal: (a, b) => a <= b,
  greater: (a, b) => a > b,
  greater_equal: (a, b) => a >= b,
  equal: (a, b) => a === b,
  not_equal: (a, b) => a !== b,
  bitwise_and: (a, b) => a && b,
  bitwise_or: (a, b) => a || b,
  invert: (a) => !a,
  where: (condition, a, b) => (condition !== 0 ? a : b),
};

const isScalar = (value) => typeof value !== "object";
const elementAt = (value, at) => (isScalar(value) ? value : value[value.length === 1 ? 0 : at]);

/** Calls `compute` with each position. Scalars and arrays of one element are stretched to the others' length. */
function broadcast(operands, compute) {
  const lengths = operands.filter((operand) => !isScalar(operand)).map((operand) => operand.length);
  if (!lengths.length) return Number(compute(0));
  const result = new Float64Array(lengths.find((length) => length !== 1) ?? 1);
  for (let at = 0; at < result.length; at++) result[at] = compute(at);
  return result;
}

const WHOLE_ARRAYS = {
  choose: (position, ...choices) => broadcast([position, ...choices], (at) => elementAt(choices[elementAt(position, at)], at)),
  take: (values, positions) => broadcast([positions], (at) => values.at(elementAt(positions, at))),
  sum: (values) => (isScalar(values) ? values : values.reduce((total, value) => total + value, 0)),
  bincount(bins, weights, length) {
    const sums = new Float64Array(bins.reduce((most, bin) => Math.max(most, bin + 1), length));
    bins.forEach((bin, at) => (sums[bin] += weights[at]));
    return sums;
  },
};

/**
 * Returns a function that copies JSON with each `{formula: NODE}` replaced by its value.
 * `changes` maps parameters to numbers, and `defaults` has a number or a formula for each of the others.
 */
function calculator(nodes, defaults, changes) {
  const values = new Map();

  function compute([operation, ...operands]) {
    const [first] = operands;
    if (operation === "constant") return Array.isArray(first) ? Float64Array.from(first) : Number(first);
    if (operation === "parameter") return first === "changes" ? changes.size : (changes.get(first) ?? filled(defaults[first]));
    const inputs = operands.map(valueOf);
    if (operation in WHOLE_ARRAYS) return WHOLE_ARRAYS[operation](...inputs);
    const [apply, a, b = 0, c = 0] = [ELEMENTWISE[operation], ...inputs];
    return broadcast(inputs, (at) => apply(elementAt(a, at), elementAt(b, at), elementAt(c, at)));
  }

  function valueOf(node) {
    if (!values.has(node)) values.set(node, compute(nodes[node]));
    return values.get(node);
  }

  function filled(data) {
    if (data === null || isScalar(data)) return data;
    if (Array.isArray(data)) return data.map(filled);
    if ("formula" in data) return valueOf(data.formula);
    return Object.fromEntries(Object.entries(data).map(([key, member]) => [key, filled(member)]));
  }

  return filled;
}
