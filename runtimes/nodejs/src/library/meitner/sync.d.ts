import type * as types from "./types.js";

export { ConflictError, MeitnerError } from "./index.js";
export type { CallOptions, Content, Duration, Entry, Published, Response } from "./types.js";
export type State = types.State<false>;
export type Transaction = types.Transaction<false>;

export const state: State;
export const call: types.Call<false>;
export const publish: types.Publish<false>;
