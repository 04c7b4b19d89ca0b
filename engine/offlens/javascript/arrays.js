// NumPy's arrays, of one or two dimensions. A subscript is a copy, so nothing may be assigned through a view.

const [ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, LARGER, SMALLER, BOTH, EITHER, EQUAL, UNEQUAL, LESS, AT_MOST] = counted(0, 13, 1);
const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);

class NdArray {
  /** `kind` is NumPy's letter for booleans, integers or floats. All are stored as floats. */
  constructor(shape, kind, data = new Float64Array(sizeOf(shape))) {
    if (shape.length > 2) throw new Error("ValueError: more than two dimensions");
    this.shape = shape;
    this.kind = kind;
    this.data = data;
  }
  get rows() {
    return this.shape.length === 2 ? this.shape[0] : 1;
  }
  get columns() {
    return this.shape.at(-1) ?? 1;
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
    return this.shape.length ? this : this.kind === "b" ? this.data[0] !== 0 : this.data[0];
  }
  __getitem__(key) {
    const [shape, places] = located(this, key);
    for (let at = 0; at < places.length; at++) places[at] = this.data[places[at]];
    return new NdArray(shape, this.kind, places).unboxed;
  }
  __setitem__(key, value) {
    const [shape, places] = located(this, key);
    const { data } = broadcast(asArray(value), shape);
    for (let at = 0; at < places.length; at++) this.data[places[at]] = data[at];
  }
  [Symbol.iterator]() {
    const { rows, columns, kind, data } = this;
    if (this.shape.length === 1) return this.tolist().values();
    return counted(0, rows, 1)
      .map((row) => new NdArray([columns], kind, data.subarray(row * columns, (row + 1) * columns)))
      .values();
  }
  tolist() {
    if (this.shape.length === 2) return [...this].map((row) => row.tolist());
    return this.kind === "b" ? Array.from(this.data, Boolean) : Array.from(this.data);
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

function asArray(value) {
  if (value instanceof NdArray) return value;
  if (!Array.isArray(value)) return new NdArray([], kindOf(value), Float64Array.of(value));
  if (typeof value[0] !== "object") {
    return new NdArray([value.length], widest(...new Set(value.map(kindOf)), value.length ? "b" : "i"), Float64Array.from(value));
  }
  const rows = value.map(asArray);
  const stacked = new NdArray([rows.length, ...rows[0].shape], widest(...new Set(rows.map((row) => row.kind))));
  rows.forEach((row, at) => stacked.data.set(row.data, at * row.columns));
  return stacked;
}

function commonShape(...shapes) {
  const dimensions = Math.max(...shapes.map(len));
  return counted(-dimensions, 0, 1).map((axis) => {
    const lengths = new Set(shapes.map((shape) => shape.at(axis) ?? 1).filter((length) => length !== 1));
    if (lengths.size > 1) throw new Error(`ValueError: shapes ${shapes.join(" and ")} do not broadcast`);
    return [...lengths][0] ?? 1;
  });
}

function broadcast(array, shape) {
  if (sizeOf(commonShape(array.shape, shape)) === array.data.length) return array;
  return elementwise(ADD, new NdArray(shape, "i"), array);
}

/** The cases are literal, in the order of the names above, which lets the compiler make a jump table. */
function applied(operator, a, b) {
  switch (operator) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return a / b;
    case 4: return a ** b;
    case 5: return Math.max(a, b);
    case 6: return Math.min(a, b);
    case 7: return a & b;
    case 8: return a | b;
    case 9: return +(a === b);
    case 10: return +(a !== b);
    case 11: return +(a < b);
    default: return +(a <= b);
  }
}

/** How far an array's data advances with a row and with a column of a shape that it is broadcast to. */
const strides = (array) => [array.rows === 1 ? 0 : array.columns, array.columns === 1 ? 0 : 1];

function elementwise(operator, left, right) {
  const [a, b] = [asArray(left), asArray(right)];
  const kind = operator >= EQUAL ? "b" : operator === DIVIDE ? "f" : widest(a.kind, b.kind);
  const result = new NdArray(commonShape(a.shape, b.shape), kind);
  const { rows, columns, data } = result;
  const [[aDown, aAcross], [bDown, bAcross], aData, bData] = [strides(a), strides(b), a.data, b.data];
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      data[at++] = applied(operator, aData[row * aDown + column * aAcross], bData[row * bDown + column * bAcross]);
    }
  }
  return result.unboxed;
}

function mapped(value, change, kind) {
  const array = asArray(value);
  return new NdArray(array.shape, kind, array.data.map((each) => change(each))).unboxed;
}

function reduced(array, operator, initial, axis) {
  const { rows, columns, data, shape } = array;
  const whole = axis === null || shape.length === 1;
  const result = new NdArray(whole ? [] : [shape[1 - axis]], operator === ADD ? widest(array.kind, "i") : array.kind);
  const [totals, down, across] = [result.data.fill(initial), +(!whole && axis === 1), +(!whole && axis === 0)];
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const place = row * down + column * across;
      totals[place] = applied(operator, totals[place], data[at++]);
    }
  }
  return result;
}

function flatNonzero(value) {
  const { data } = asArray(value);
  const found = [];
  for (let at = 0; at < data.length; at++) if (data[at] !== 0) found.push(at);
  return new NdArray([found.length], "i", Float64Array.from(found));
}

/** The shape of a subscript, and the place in the data of each of its members. */
function located(array, key) {
  const parts = key instanceof Axes ? key : [key];
  if (parts.at(-1) === null) return [[array.columns, 1], located(array, parts[0])[1]];
  const [down, across] = array.shape.map((length, axis) => {
    const part = parts[axis] ?? new Slice(null, null, null);
    if (part instanceof Slice) return Object.assign(asArray(part.positions(length)), { sliced: true });
    const given = asArray(part);
    const chosen = given.kind === "b" ? flatNonzero(given) : given.copy();
    for (let at = 0; at < chosen.data.length; at++) chosen.data[at] = position(chosen.data[at], length);
    return chosen;
  });
  if (!across) return [down.shape, down.data];
  const starts = asArray(elementwise(MULTIPLY, down, array.columns));
  if (!down.sliced && !across.sliced) {
    const paired = asArray(elementwise(ADD, starts, across));
    return [paired.shape, paired.data];
  }
  return [[...down.shape, ...across.shape], elementwise(ADD, starts.reshape(starts.data.length, 1), across).data];
}
