// The types of both forms. `IsAsync` says whether results come as promises.

type Result<IsAsync extends boolean, T> = IsAsync extends true ? Promise<T> : T;

/** Text such as `"500ms"`, `"1h30m"` or `"7d"`, or seconds. */
export type Duration = string | number;
export type Binary = ArrayBufferView | ArrayBuffer;

/** An absent key has the value `undefined` and the version 0. */
export interface Entry<T = any> {
  value: T | undefined;
  version: number;
}

export interface Expiry {
  ttl?: Duration;
}

export interface Condition {
  /** Throws `ConflictError` unless the key has this version. 0 stands for absent. */
  ifVersion?: number;
}

export interface Reader<IsAsync extends boolean> {
  get<T = any>(key: string): Result<IsAsync, T | undefined>;
  get<T = any>(key: string, fallback: T): Result<IsAsync, T>;
  /** The result is a `Buffer`. */
  getBytes(key: string): Result<IsAsync, Uint8Array | undefined>;
}

/** Its reads see its own writes, and give the same each time. Its writes are sent when it commits. */
export interface Transaction<IsAsync extends boolean = true> extends Reader<IsAsync> {
  set(key: string, value: unknown, options?: Expiry): void;
  setBytes(key: string, value: Binary, options?: Expiry): void;
  delete(key: string): void;
}

/** Keys whose values outlast instances. Values are JSON, except in `getBytes` and `setBytes`. */
export interface State<IsAsync extends boolean = true> extends Reader<IsAsync> {
  entry<T = any>(key: string): Result<IsAsync, Entry<T>>;
  /** Gives the new version. */
  set(key: string, value: unknown, options?: Expiry & Condition): Result<IsAsync, number>;
  setBytes(key: string, value: Binary, options?: Expiry & Condition): Result<IsAsync, number>;
  /** Whether the key had this version, and so was set. */
  compareAndSet(key: string, version: number, value: unknown, options?: Expiry): Result<IsAsync, boolean>;
  delete(key: string, options?: Condition): Result<IsAsync, void>;
  /** Gives the new number. `ttl` counts only when this creates the key. */
  increment(key: string, by?: number, options?: Expiry): Result<IsAsync, number>;
  list(prefix?: string, options?: { limit?: number }): Result<IsAsync, string[]>;
  /** Runs `work`, again if what it read has changed, and makes all its writes at once. */
  transaction<T>(work: (tx: Transaction<IsAsync>) => T): Result<IsAsync, Awaited<T>>;
}

export interface Content {
  json?: unknown;
  body?: string | Binary;
}

export interface CallOptions extends Content {
  /** By default POST with a body, and GET without. */
  method?: string;
  /** It may have a query. */
  path?: string;
  headers?: Record<string, string | string[] | undefined> | Iterable<[string, string]>;
  /** Only queues the call. A `delay` implies it. */
  queue?: boolean;
  delay?: Duration;
  /** Keeps a call from being queued twice. */
  key?: string;
  timeout?: Duration;
}

/** An answer that has been read to its end. */
export interface Response {
  readonly status: number;
  /** Whether the status is from 200 to 299. */
  readonly ok: boolean;
  /** Names are in lower case. The values of a repeated name are joined. */
  readonly headers: Record<string, string>;
  /** A `Buffer`. */
  readonly content: Uint8Array;
  readonly text: string;
  json<T = any>(): T;
  /** That of a queued call. */
  readonly id: string | undefined;
}

export interface Published {
  seq: number;
  subscribers: number;
}

/** Calls a sibling, and gives its answer whatever the status. */
export type Call<IsAsync extends boolean> = (name: string, options?: CallOptions) => Result<IsAsync, Response>;
export type Publish<IsAsync extends boolean> = (topic: string, content?: Content) => Result<IsAsync, Published>;
