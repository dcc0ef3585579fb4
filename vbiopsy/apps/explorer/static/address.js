// The view and the patient, kept after the # of the address, which no server or tunnel is sent.

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Back returns to the address before this one, unless this one replaces it. */
export function setAddress(parts, { replace = false } = {}) {
  const hash = `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
  if (hash !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", hash);
}

export const addressOf = (view, patient) => `#${new URLSearchParams({ view, patient })}`;
