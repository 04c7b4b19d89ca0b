// The functions of NumPy that translated code may use, with the arguments that it gives them.

const filled = (shape, value, kind) => {
  const array = new NdArray([shape].flat(), kind);
  array.data.fill(value);
  return array;
};
const maximum = (a, b) => elementwise(LARGER, a, b);
const minimum = (a, b) => elementwise(SMALLER, a, b);

function where(...values) {
  const arrays = values.map(asArray);
  const result = new NdArray(arrays.map((each) => each.shape).reduce((a, b) => commonShape(a, b)), widest(arrays[1].kind, arrays[2].kind));
  const [test, then, otherwise] = arrays.map((each) => broadcast(each, result.shape).data);
  for (let at = 0; at < test.length; at++) result.data[at] = test[at] !== 0 ? then[at] : otherwise[at];
  return result;
}

function bincount(bins, weights, least = 0) {
  const [places, amounts] = [asArray(bins).data, asArray(weights).data];
  const sums = new NdArray([Math.max(asArray(bins).max(null, -1) + 1, least)], "f");
  for (let at = 0; at < places.length; at++) sums.data[places[at] | 0] += amounts[at];
  return sums;
}

function addAt(array, axes, amounts) {
  const [shape, places] = located(array, Axes.from(axes));
  const { data } = broadcast(asArray(amounts), shape);
  for (let at = 0; at < places.length; at++) array.data[places[at]] += data[at];
}

/** Along the rows of a matrix, in pieces from each of the rising `starts` to the next. */
function maximumOfPieces(array, starts, axis) {
  if (axis !== 1) throw new Error("ValueError: reduceat runs along rows");
  const { rows, columns, data } = array;
  const result = new NdArray([rows, len(starts)], array.kind);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let piece = 0; piece < result.columns; piece++) {
      const end = piece + 1 < result.columns ? starts.data[piece + 1] : columns;
      result.data[at++] = folded(LARGER, -Infinity, data, row * columns + starts.data[piece], row * columns + end);
    }
  }
  return result;
}

function argmax(array, axis = null) {
  if (axis !== null) return integers([...(axis === 0 ? array.T : array)].map((line) => argmax(line)));
  return array.data.indexOf(array.max());
}

function unique(array, returnIndex) {
  const first = new Map([...array.data.entries()].reverse().map(([at, value]) => [value, at]));
  const values = [...first.keys()].sort(order);
  return returnIndex ? [asArray(values), integers(values.map((value) => first.get(value)))] : asArray(values);
}

function nonzero(matrix) {
  const places = flatNonzero(matrix);
  const { columns } = matrix;
  return [mapped(places, (at) => Math.floor(at / columns), "i"), mapped(places, (at) => at % columns, "i")];
}

function cumsum(array) {
  let total = 0;
  return mapped(array, (each) => (total += each), widest(array.kind, "i"));
}

function isin(array, members) {
  const wanted = new Set(members);
  return mapped(array, (each) => wanted.has(each), "b");
}

const NUMPY = {
  "numpy.absolute": (value) => mapped(value, Math.abs, "f"),
  "numpy.add": Object.assign((a, b) => add(a, b), { at: addAt }),
  "numpy.arange": (...limits) => integers(LIBRARY["builtins.range"](...limits)),
  "numpy.argmax": signed(["a", "axis"], argmax),
  "numpy.argsort": signed(["a", "kind"], ({ data }) => integers([...data.keys()].sort((a, b) => order(data[a], data[b])))),
  "numpy.array": (value, type) => (type ? asArray(value).astype(type) : asArray(value).copy()),
  "numpy.bincount": bincount,
  "numpy.ceil": (value) => mapped(value, Math.ceil, "f"),
  "numpy.clip": (value, low, high) => minimum(maximum(value, low), high),
  "numpy.cumsum": cumsum,
  "numpy.flatnonzero": flatNonzero,
  "numpy.floor": (value) => mapped(value, Math.floor, "f"),
  "numpy.full": (shape, value) => filled(shape, value, kindOf(value)),
  "numpy.isin": isin,
  "numpy.linalg.norm": signed(["x", "ord", "axis"], (array, exponent, axis) =>
    power(power(mapped(array, Math.abs, "f"), exponent).sum(axis), 1 / exponent),
  ),
  "numpy.log2": (value) => mapped(value, Math.log2, "f"),
  "numpy.maximum": Object.assign((a, b) => maximum(a, b), {
    reduce: (arrays) => asArray(arrays).max(0),
    reduceat: signed(["array", "indices", "axis"], maximumOfPieces),
  }),
  "numpy.minimum": minimum,
  "numpy.nonzero": nonzero,
  "numpy.ones": (shape, type) => filled(shape, 1, type?.kind ?? "f"),
  "numpy.sum": signed(["a", "axis"], (value, axis) => asArray(value).sum(axis)),
  "numpy.tile": (row, [count]) => asArray(Array(count).fill(row)),
  "numpy.unique": signed(["ar", "return_index"], unique),
  "numpy.where": where,
  "numpy.zeros": (shape, type) => filled(shape, 0, type?.kind ?? "f"),
  "numpy.zeros_like": ({ shape, kind }) => filled(shape, 0, kind),
};
