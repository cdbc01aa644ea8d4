// JSON values in localStorage, which a browser may disable. A page then works without them, until it is reloaded.

// Returns the value of `key`, or null.
export function readStored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

// Stores `value` under `key`. A null `value` removes the key.
export function writeStored(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch (error) {
    console.warn(`Cannot store ${key}.`, error);
  }
}
