// Values on their way into translated code, and out of it.

const [LIST, DICT, SET, ARRAY, NUMBER, SEEN, INSTANCE] = counted(0, 7, 1);

/** Reads what `Program.encode` wrote, once it is parsed as JSON. */
function decode([layouts, encoded]) {
  const seen = [];
  const members = (parts) => parts.slice(1).map(read);

  function sparse([, kind, shape, steps, values]) {
    const array = new NdArray(shape, kind);
    let place = 0;
    read(values).forEach((value, at) => (array.data[(place += steps[at])] = value));
    return array;
  }

  function keyed(parts) {
    const made = new Dict();
    for (let at = 1; at < parts.length; at += 2) made.__setitem__(read(parts[at]), read(parts[at + 1]));
    return made;
  }

  function instance(parts) {
    const [number, names] = layouts[parts[0] - INSTANCE];
    const made = number === null ? {} : Object.create(classes[number].prototype);
    seen.push(made);
    for (let at = 0; at < names.length; at++) made[names[at]] = read(parts[at + 1]);
    return made;
  }

  function read(parts) {
    if (!Array.isArray(parts)) return parts;
    switch (parts[0]) {
      case LIST: return members(parts);
      case DICT: return keyed(parts);
      case SET: return new PySet(members(parts));
      case ARRAY: return sparse(parts);
      case NUMBER: return Number(parts[1]);
      case SEEN: return seen[parts[1]];
      default: return instance(parts);
    }
  }
  return read(encoded);
}

/** The same value in ordinary objects and arrays. */
function plain(value) {
  if (typeof value !== "object" || value === null) return value;
  if (value[Symbol.iterator] && !(value instanceof Dict)) return [...value].map(plain);
  const made = {};
  if (value instanceof Dict) value.entries.forEach((member, key) => (made[key] = plain(member)));
  else for (const key of Object.keys(value)) made[key] = plain(value[key]);
  return made;
}
