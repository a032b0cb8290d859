// Links and requests go to the page's own address, so that it works wherever it is mounted.

const own = new URLSearchParams(location.search);

/** The pool whose detail is shown, or null for the table. */
export const poolKey = own.get("pool");
export const offset = Math.max(0, Math.floor(Number(own.get("offset"))) || 0);

/** Keeps the parameters that are not named, which the service's own guard may need. Null removes one. */
export function address(parameters: Record<string, string | number | null>): string {
  const query = new URLSearchParams(own);
  for (const [name, value] of Object.entries(parameters)) {
    if (value === null) query.delete(name);
    else query.set(name, String(value));
  }
  return `${location.origin}${location.pathname}?${query}`;
}
