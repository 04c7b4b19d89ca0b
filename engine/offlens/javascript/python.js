// Python's values and operators, for what `translator.py` writes. An int or a float is a number, None is null, and a
// list or a tuple is an array.

let held; // the left side of `and` or `or`, between its test and its use

class Slice {
  constructor(start, stop, step) {
    Object.assign(this, { start, stop, step });
  }

  positions(length) {
    const step = this.step ?? 1;
    const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
    const within = (at) => Math.max(low, Math.min(high, at < 0 ? at + length : at));
    const [start, stop] = step > 0 ? [low, high] : [high, low];
    return counted(this.start === null ? start : within(this.start), this.stop === null ? stop : within(this.stop), step);
  }
}

/** A tuple that is written as a subscript. To NumPy, `a[i, j]` and `a[[i, j]]` differ. */
class Axes extends Array {}

function counted(start, stop, step) {
  const numbers = [];
  for (let at = start; step > 0 ? at < stop : at > stop; at += step) numbers.push(at);
  return numbers;
}

/** Tuples and frozen dataclasses are equal keys where their members are. */
const hashed = (key) => (typeof key === "object" && key !== null ? `\0${JSON.stringify(key)}` : key);

class Dict {
  constructor(pairs = [], factory = null) {
    this.entries = new Map();
    this.originals = null; // of the keys that were hashed
    this.factory = factory;
    this.update(pairs);
  }
  __getitem__(key) {
    const value = this.entries.get(hashed(key));
    if (value !== undefined) return value;
    if (!this.factory) throw new Error(`KeyError: ${key}`);
    return this.setdefault(key, this.factory());
  }
  __setitem__(key, value) {
    const hash = hashed(key);
    if (hash !== key) (this.originals ??= new Map()).set(hash, key);
    this.entries.set(hash, value);
  }
  get(key, otherwise = null) {
    const value = this.entries.get(hashed(key));
    return value === undefined ? otherwise : value;
  }
  setdefault(key, value) {
    if (!this.entries.has(hashed(key))) this.__setitem__(key, value);
    return this.get(key);
  }
  update(pairs) {
    if (pairs instanceof Dict) pairs.entries.forEach((value, hash) => this.__setitem__(pairs.originals?.get(hash) ?? hash, value));
    else for (const pair of pairs) this.__setitem__(pair[0], pair[1]);
    return this;
  }
  items() {
    const values = this.values();
    return this.keys().map((key, at) => [key, values[at]]);
  }
  keys() {
    const hashes = [...this.entries.keys()];
    return this.originals ? hashes.map((hash) => this.originals.get(hash) ?? hash) : hashes;
  }
  values() {
    return [...this.entries.values()];
  }
  [Symbol.iterator]() {
    return this.keys().values();
  }
}

class PySet {
  constructor(members = []) {
    this.entries = new Map();
    this.update(members);
  }
  add(member) {
    this.entries.set(hashed(member), member);
  }
  update(members) {
    for (const member of members) this.add(member);
    return this;
  }
  difference_update(members) {
    for (const member of members) this.entries.delete(hashed(member));
  }
  isdisjoint(others) {
    const [few, many] = others instanceof PySet && len(others) > len(this) ? [this, others] : [others, this];
    for (const member of few) if (many.entries.has(hashed(member))) return false;
    return true;
  }
  [Symbol.iterator]() {
    return this.entries.values();
  }
}

const isKeyed = (value) => value instanceof Dict || value instanceof PySet;
const isSequence = (value) => typeof value === "string" || Array.isArray(value);
const len = (value) => (isKeyed(value) ? value.entries.size : value instanceof NdArray ? value.shape[0] : value.length);

function truth(value) {
  if (typeof value !== "object" || value === null) return Boolean(value);
  if (value instanceof NdArray) throw new Error("ValueError: an array has no truth value");
  return Array.isArray(value) || isKeyed(value) ? len(value) > 0 : true;
}

function isIn(member, whole) {
  if (isKeyed(whole)) return whole.entries.has(hashed(member));
  return typeof whole === "string" ? whole.includes(member) : [...whole].some((each) => equal(each, member));
}

function position(at, length) {
  if (!(at >= -length && at < length)) throw new Error(`IndexError: ${at} of ${length}`);
  return at < 0 ? at + length : Number(at);
}

function item(owner, key) {
  if (!isSequence(owner)) return owner.__getitem__(key);
  if (!(key instanceof Slice)) return owner[position(key, owner.length)];
  const members = key.positions(owner.length).map((at) => owner[at]);
  return typeof owner === "string" ? members.join("") : members;
}

/** A subscript that is assigned to. */
class Slot {
  constructor(owner, key) {
    this.owner = owner;
    this.key = key;
  }
  get value() {
    return item(this.owner, this.key);
  }
  set value(value) {
    if (Array.isArray(this.owner)) this.owner[position(this.key, this.owner.length)] = value;
    else this.owner.__setitem__(this.key, value);
  }
}

const STRING_METHODS = {
  join: (text, parts) => [...parts].join(text),
  startswith: (text, start) => text.startsWith(start),
  replace: (text, before, after) => text.split(before).join(after),
  removesuffix: (text, end) => (end && text.endsWith(end) ? text.slice(0, -end.length) : text),
  upper: (text) => text.toUpperCase(),
  rpartition(text, mark) {
    const at = text.lastIndexOf(mark);
    return at < 0 ? ["", "", text] : [text.slice(0, at), mark, text.slice(at + mark.length)];
  },
};
const LIST_METHODS = {
  append: (list, member) => void list.push(member),
  pop: (list) => list.pop(),
  extend(list, members) {
    for (const member of [...members]) list.push(member);
    return list;
  },
};

function attribute(owner, name) {
  const methods = typeof owner === "string" ? STRING_METHODS : Array.isArray(owner) ? LIST_METHODS : null;
  const value = (methods ?? owner)[name];
  if (value === undefined) throw new Error(`AttributeError: ${name}`);
  if (typeof value !== "function" || (!methods && Object.hasOwn(owner, name))) return value;
  const bound = methods ? (...values) => value(owner, ...values) : (...values) => value.apply(owner, values);
  bound.parameters = value.parameters;
  return bound;
}

function signed(parameters, callee) {
  callee.parameters = parameters;
  return callee;
}

/** Keyword arguments, for a function that takes any number of others before them. */
class Keywords {}

function callWith(callee, values, named) {
  if (!callee.parameters) {
    if (!callee.takesKeywords) throw new Error(`TypeError: no keyword ${Object.keys(named)}`);
    return callee(...values, Object.assign(new Keywords(), named));
  }
  for (const [name, value] of Object.entries(named)) {
    if (!callee.parameters.includes(name)) throw new Error(`TypeError: no keyword ${name}`);
    values[callee.parameters.indexOf(name)] = value;
  }
  return callee(...values);
}

function pythonClass() {
  const prototype = {};
  const make = (...values) => {
    const instance = Object.create(prototype);
    instance.__init__(...values);
    return instance;
  };
  Object.defineProperty(make, "parameters", { get: () => prototype.__init__.parameters });
  return Object.assign(make, { prototype });
}

/** `role` is "value" for a method, and "get" for a property. Either takes `self` first. */
function defineMember({ prototype }, name, role, member) {
  const onThis = signed(member.parameters.slice(1), function (...values) {
    return member(this, ...values);
  });
  Object.defineProperty(prototype, name, { [role]: onThis });
}

const fieldSetter = (names, defaults) =>
  signed(["self", ...names], (self, ...values) => {
    for (let at = 0; at < names.length; at++) self[names[at]] = values[at] === undefined ? defaults[at] : values[at];
  });

const eitherIsArray = (a, b) => a instanceof NdArray || b instanceof NdArray;

function add(a, b) {
  if (eitherIsArray(a, b)) return elementwise(ADD, a, b);
  return Array.isArray(a) ? [...a, ...b] : a + b;
}

function multiply(a, b) {
  if (eitherIsArray(a, b)) return elementwise(MULTIPLY, a, b);
  if (typeof a === "string") return a.repeat(Math.max(b, 0));
  return Array.isArray(a) ? counted(0, b, 1).flatMap(() => a) : a * b;
}

function bitAnd(a, b) {
  if (eitherIsArray(a, b)) return elementwise(BOTH, a, b);
  return a instanceof PySet ? new PySet([...a].filter((member) => isIn(member, b))) : a & b;
}

function bitOr(a, b) {
  if (eitherIsArray(a, b)) return elementwise(EITHER, a, b);
  return isKeyed(a) ? new a.constructor(a).update(b) : a | b;
}

const subtract = (a, b) => (eitherIsArray(a, b) ? elementwise(SUBTRACT, a, b) : a - b);
const divide = (a, b) => (eitherIsArray(a, b) ? elementwise(DIVIDE, a, b) : a / b);
const power = (a, b) => (eitherIsArray(a, b) ? elementwise(POWER, a, b) : a ** b);
const floorDivide = (a, b) => Math.floor(a / b);
const negate = (a) => multiply(-1, a);
const invert = (a) => (a instanceof NdArray ? elementwise(EQUAL, a, 0) : ~a);

function inPlace(operator, target, value) {
  if (operator === add && Array.isArray(target)) return LIST_METHODS.extend(target, value);
  if (operator === bitOr && isKeyed(target)) return target.update(value);
  const result = operator(target, value);
  if (!(target instanceof NdArray)) return result;
  target.data.set(result.data);
  return target;
}

/** Below zero if `a` sorts before `b`. */
function order(a, b) {
  if (!Array.isArray(a)) return a < b ? -1 : a > b ? 1 : 0;
  for (let at = 0; at < a.length && at < b.length; at++) {
    const first = order(a[at], b[at]);
    if (first) return first;
  }
  return a.length - b.length;
}

function equal(a, b) {
  if (eitherIsArray(a, b)) return elementwise(EQUAL, a, b);
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((each, at) => equal(each, b[at]));
  if (isKeyed(a) || isKeyed(b)) throw new Error("TypeError: sets and dicts are not compared");
  return typeof a === "boolean" || typeof b === "boolean" ? a == b : hashed(a) === hashed(b);
}

const unequal = (a, b) => (eitherIsArray(a, b) ? elementwise(UNEQUAL, a, b) : !equal(a, b));
const less = (a, b) => (eitherIsArray(a, b) ? elementwise(LESS, a, b) : order(a, b) < 0);
const atMost = (a, b) => (eitherIsArray(a, b) ? elementwise(AT_MOST, a, b) : order(a, b) <= 0);
const greater = (a, b) => less(b, a);
const atLeast = (a, b) => atMost(b, a);
