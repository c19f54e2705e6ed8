import { createApi } from "../lib/api.js";

export const api = createApi("/console/api", (token) => ({ "X-Auth-Token": token }));

/**
 * The names of a tenant's objects, in order.
 * @param {string} route A list of whole objects.
 */
export async function namesAt(route) {
  /** @type {Api.Stored<unknown>[]} */
  const objects = await api.get(route);
  return objects.map(({ metadata }) => metadata.name).sort();
}
