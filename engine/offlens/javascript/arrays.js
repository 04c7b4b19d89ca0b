// NumPy's arrays, of one or two dimensions. Most subscripts are copies, so nothing may be assigned through a view.

const [ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, LARGER, SMALLER, BOTH, EITHER, EQUAL, UNEQUAL, LESS, AT_MOST] = counted(0, 13, 1);
const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);

class NdArray {
  /** `kind` is NumPy's letter for booleans, integers or floats. All are stored as floats. */
  constructor(shape, kind, data = new Float64Array(sizeOf(shape))) {
    if (shape.length > 2) throw new Error("ValueError: more than two dimensions");
    this.shape = shape;
    this.kind = kind;
    this.data = data;
    this.rows = shape.length === 2 ? shape[0] | 0 : 1;
    this.columns = shape.length ? shape[shape.length - 1] | 0 : 1;
  }
  get T() {
    const { rows, columns, data } = this;
    const flipped = new NdArray(this.shape.toReversed(), this.kind);
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) flipped.data[column * rows + row] = data[row * columns + column];
    }
    return flipped;
  }
  /** A number in place of an array without dimensions. */
  get unboxed() {
    return this.shape.length ? this : this.#member(0);
  }
  __getitem__(key) {
    if (typeof key === "number") return this.#member(position(key, this.shape[0]));
    const [shape, places] = located(this, key);
    const { data } = this;
    for (let at = 0; at < places.length; at++) places[at] = data[places[at] | 0];
    return new NdArray(shape, this.kind, places).unboxed;
  }
  #member(at) {
    const { shape, columns, kind, data } = this;
    if (shape.length === 2) return new NdArray([columns], kind, data.subarray(at * columns, (at + 1) * columns));
    return kind === "b" ? data[at] !== 0 : data[at];
  }
  __setitem__(key, value) {
    const [shape, places] = located(this, key);
    const { data } = broadcast(asArray(value), shape);
    for (let at = 0; at < places.length; at++) this.data[places[at]] = data[at];
  }
  [Symbol.iterator]() {
    return counted(0, this.shape[0], 1).map((at) => this.#member(at)).values();
  }
  tolist() {
    return this.shape.length === 2 ? [...this].map((row) => row.tolist()) : [...this];
  }
  copy() {
    return new NdArray(this.shape, this.kind, this.data.slice());
  }
  reshape(...shape) {
    return new NdArray(shape, this.kind, this.data);
  }
  astype({ kind }) {
    return kind === "f" ? new NdArray(this.shape, kind, this.data.slice()) : mapped(this, kind === "i" ? Math.trunc : Boolean, kind);
  }
  any() {
    return this.data.some(Boolean);
  }
  sum(axis = null, keepdims = false) {
    const sums = reduced(this, ADD, 0, axis);
    return keepdims ? sums.reshape(...this.shape.with(axis, 1)) : sums.unboxed;
  }
  max(axis = null, initial = -Infinity) {
    return reduced(this, LARGER, initial, axis).unboxed;
  }
}
signed(["axis", "keepdims"], NdArray.prototype.sum);
signed(["axis", "initial"], NdArray.prototype.max);

const widest = (...kinds) => (kinds.includes("f") ? "f" : kinds.includes("i") ? "i" : "b");
const kindOf = (value) => (typeof value === "boolean" ? "b" : Number.isInteger(value) ? "i" : "f");

const integers = (numbers) => new NdArray([numbers.length], "i", new Float64Array(numbers));

function asArray(value) {
  if (value instanceof NdArray) return value;
  if (!Array.isArray(value)) return new NdArray([], kindOf(value), Float64Array.of(value));
  if (typeof value[0] !== "object") {
    return new NdArray([value.length], widest(...new Set(value.map(kindOf)), value.length ? "b" : "i"), new Float64Array(value));
  }
  const rows = value.map(asArray);
  const stacked = new NdArray([rows.length, ...rows[0].shape], widest(...new Set(rows.map((row) => row.kind))));
  rows.forEach((row, at) => stacked.data.set(row.data, at * row.columns));
  return stacked;
}

function commonShape(first, second) {
  if (first.length < second.length) return commonShape(second, first);
  return first.map((length, axis) => {
    const other = second[axis - first.length + second.length] ?? 1;
    if (other !== 1 && length !== 1 && other !== length) throw new Error(`ValueError: ${first} and ${second} do not broadcast`);
    return length === 1 ? other : length;
  });
}

function broadcast(array, shape) {
  if (sizeOf(commonShape(array.shape, shape)) === array.data.length) return array;
  const spread = new NdArray(shape, array.kind);
  if (array.data.length > 1) return elementwise(ADD, spread, array);
  spread.data.fill(array.data[0]);
  return spread;
}

/** Fills `out` from `at` to `end`, while `a` and `b` advance from `i` and `j` by `di` and `dj`. Each operator has a
 * loop of its own: one loop that called a function for each member would take several times as long. */
function combine(operator, out, at, end, a, i, di, b, j, dj) {
  switch (operator) {
    case ADD: for (; at < end; i += di, j += dj) out[at++] = a[i] + b[j]; break;
    case SUBTRACT: for (; at < end; i += di, j += dj) out[at++] = a[i] - b[j]; break;
    case MULTIPLY: case BOTH: for (; at < end; i += di, j += dj) out[at++] = a[i] * b[j]; break;
    case DIVIDE: for (; at < end; i += di, j += dj) out[at++] = a[i] / b[j]; break;
    case POWER: for (; at < end; i += di, j += dj) out[at++] = a[i] ** b[j]; break;
    case LARGER: case EITHER: for (; at < end; i += di, j += dj) out[at++] = a[i] < b[j] ? b[j] : a[i]; break;
    case SMALLER: for (; at < end; i += di, j += dj) out[at++] = a[i] > b[j] ? b[j] : a[i]; break;
    case EQUAL: for (; at < end; i += di, j += dj) out[at++] = a[i] === b[j] ? 1 : 0; break;
    case UNEQUAL: for (; at < end; i += di, j += dj) out[at++] = a[i] !== b[j] ? 1 : 0; break;
    case LESS: for (; at < end; i += di, j += dj) out[at++] = a[i] < b[j] ? 1 : 0; break;
    case AT_MOST: for (; at < end; i += di, j += dj) out[at++] = a[i] <= b[j] ? 1 : 0;
  }
}

/** How far an array's data advances with a row, and with a column, of a shape that it is broadcast to. */
const down = (array) => (array.rows === 1 ? 0 : array.columns);
const across = (array) => (array.columns === 1 ? 0 : 1);

function elementwise(operator, left, right) {
  const [a, b] = [asArray(left), asArray(right)];
  const kind = operator >= EQUAL ? "b" : operator === DIVIDE ? "f" : widest(a.kind, b.kind);
  if ((operator === BOTH || operator === EITHER) && kind !== "b") throw new Error("TypeError: & and | take booleans");
  const result = new NdArray(commonShape(a.shape, b.shape), kind);
  const { rows, columns, data } = result;
  for (let row = 0; row < rows; row++) {
    const at = row * columns;
    combine(operator, data, at, at + columns, a.data, row * down(a), across(a), b.data, row * down(b), across(b));
  }
  return result.unboxed;
}

function mapped(value, change, kind) {
  const array = asArray(value);
  return new NdArray(array.shape, kind, array.data.map((each) => change(each))).unboxed;
}

/** Sums, or takes the largest. */
function reduced(array, operator, initial, axis) {
  const { data, shape } = array;
  const whole = axis === null || shape.length === 1;
  const result = new NdArray(whole ? [] : [shape[1 - axis]], operator === ADD ? widest(array.kind, "i") : array.kind);
  const [totals, rows, columns] = [result.data.fill(initial), whole ? 1 : shape[0], whole ? data.length : shape[1]];
  for (let row = 0; row < rows; row++) {
    if (!whole && axis === 0) combine(operator, totals, 0, columns, totals, 0, 1, data, row * columns, 1);
    else totals[row] = folded(operator, initial, data, row * columns, (row + 1) * columns);
  }
  return result;
}

function folded(operator, initial, data, start, end) {
  let total = initial;
  if (operator === ADD) for (let at = start; at < end; at++) total += data[at];
  else for (let at = start; at < end; at++) total = Math.max(total, data[at]);
  return total;
}

function flatNonzero(value) {
  const { data } = asArray(value);
  const found = [];
  for (let at = 0; at < data.length; at++) if (data[at] !== 0) found.push(at);
  return integers(found);
}

/** The positions that one part of a subscript picks along its axis. */
function picked(part, length) {
  if (part instanceof Slice) return integers(part.positions(length));
  const given = asArray(part);
  if (given.kind === "b") return flatNonzero(given);
  const chosen = given.copy();
  for (let at = 0; at < chosen.data.length; at++) chosen.data[at] = position(chosen.data[at], length);
  return chosen;
}

/** The shape of a subscript, and the place in the data of each of its members. */
function located(array, key) {
  const [first, second = new Slice(null, null, null)] = key instanceof Axes ? key : [key];
  const rows = picked(first, array.shape[0]);
  if (array.shape.length === 1) return [second === null ? [rows.data.length, 1] : rows.shape, rows.data];
  const [starts, columns] = [asArray(elementwise(MULTIPLY, rows, array.columns)), picked(second, array.columns)];
  if (first instanceof Slice || second instanceof Slice) {
    return [[...rows.shape, ...columns.shape], elementwise(ADD, starts.reshape(starts.data.length, 1), columns).data];
  }
  const paired = asArray(elementwise(ADD, starts, columns));
  return [paired.shape, paired.data];
}
