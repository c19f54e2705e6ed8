import type { Call, Publish, State } from "./types.js";

export type { CallOptions, Content, Duration, Entry, Published, Response, State, Transaction } from "./types.js";

export const state: State;
export const call: Call<true>;
export const publish: Publish<true>;

/** The platform refused a request, or did not answer. In that case `status` is 0. */
export class MeitnerError extends Error {
  constructor(message: string, code: string, status?: number);
  code: string;
  status: number;
}

/** A key does not have the version that was expected. */
export class ConflictError extends MeitnerError {}
