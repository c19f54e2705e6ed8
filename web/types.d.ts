/** Whatever a component may draw. */
type View = import("preact").ComponentChildren;
/** An event whose handler is on an element of this type. */
type On<Element, Kind = Event> = Kind & { currentTarget: Element };
type Tone = "good" | "bad" | "warn" | "info" | "plain";
type Pair = [name: string, value: string];

/** What the API answers, as far as the pages read it. docs/api.md has the rest. */
declare namespace Api {
  interface Stored<Spec> {
    metadata: { name: string; uid: string; annotations?: Record<string, string> };
    spec: Spec;
  }
  type StoredFunction = Stored<{
    environment?: { name: string };
    secrets?: { name: string }[];
    tool?: { description: string; toolName?: string; alias?: string };
    InvokeStrategy?: { ExecutionStrategy?: { ExecutorType?: string } };
  }>;
  type StoredAlias = Stored<{ functionName: string; version: string; secondaryVersion?: string; weight?: number }>;
  type StoredEnvironment = Stored<{ runtime?: { image?: string } }>;
  type StoredRoute = Stored<{ relativeurl?: string; prefix?: string; functionref: { name?: string } }>;

  type Role = "owner" | "developer" | "viewer";
  type Scope = "read" | "invoke" | "deploy" | "admin";

  interface SignInOptions {
    providers: string[];
    demo_tokens: boolean;
  }

  interface Me {
    name: string;
    subject: string | null;
    realm: string | null;
    email: string | null;
    groups: string[];
    tenants: { namespace: string; name: string }[];
    own_tenant: string | null;
  }

  interface Session {
    id: string;
    client: string;
    created_at: string;
    expires_at: string;
    current: boolean;
  }

  interface Member {
    id: string;
    name: string;
    group: string | null;
    realm: string;
    role: Role;
    added_at: string;
    you: boolean;
  }

  interface Domain {
    name: string;
    function: string;
    url: string;
    state: "pending" | "issuing" | "active";
    problem: string | null;
    record: { name: string; value: string };
    certificate_expires_at: string | null;
  }

  interface AuditEntry {
    id: number;
    time: string;
    actor: string;
    address: string | null;
    action: string;
    target: string;
    detail: string;
  }

  interface Status {
    role: Role | null;
    scopes: Scope[];
    functions: string[] | null;
    namespace: string;
    ready: boolean;
    suspended: boolean;
    phase: string;
    stages: { name: string; done: boolean }[];
    parts: Record<string, { state: string; last_error: string | null }>;
  }

  interface Function {
    name: string;
    namespace: string;
    environment: string;
    package: string;
    entrypoint: string;
    interface: string;
    command: string | null;
    timeout: number;
    updated_at: string | null;
    code: string | null;
    source_type: "code" | "archive";
    archive_filename: string;
    route: string | null;
    url: string | null;
    methods: string[];
    public: boolean;
    env: Record<string, string>;
    secrets: string[];
    env_from_secrets?: string[];
    cors?: { allowOrigins?: string[]; allowCredentials?: boolean; allowHeaders?: string[] };
    expires_at: string | null;
    alias?: string;
    version?: string;
    invocation_mode?: string;
    invocation?: {
      retry?: { maxAttempts?: number; backoffBase?: string; backoffCap?: string };
      maxAge?: string;
      onSuccess?: Destination;
      onFailure?: Destination;
    };
    state_config?: { keyspace?: string; defaultTTL?: string; maxValueBytes?: number; maxKeys?: number };
    keyspace: string;
    tool?: Tool;
    volume?: string;
    release?: string;
    network?: string;
    fresh?: boolean;
    state: "building" | "ready" | "failed";
    error: string | null;
    build_log: string;
    raw: StoredFunction;
  }

  interface Destination {
    function?: { name: string };
    topic?: { topic: string };
  }

  interface Tool {
    description: string;
    input_schema?: object;
    name?: string;
    alias?: string;
  }

  interface Keyspace {
    name: string;
    keys: number;
    bytes: number;
    functions: string[];
  }

  interface ListedKey {
    key: string;
    version: number;
    bytes: number;
    expires_at: string | null;
  }

  interface KeyPage {
    keys: ListedKey[];
    cursor: string | null;
  }

  interface StoredKey extends Omit<ListedKey, "bytes"> {
    value: string | null;
    value_base64: string | null;
  }

  interface Volume {
    name: string;
    size_bytes: number;
    used_bytes: number | null;
    functions: string[];
    created_at: string | null;
  }

  interface Created {
    package: string;
    /** Only for a zip. */
    namespace?: string;
    found: { language: string; version: string | null; interface: string; reason: string };
  }

  interface Version {
    name: string;
    interface: string;
    sequence: number;
    created_at: string | null;
    digest: string | null;
    current: boolean;
    aliases: string[];
    author: string | null;
    message: string | null;
    preview: { route: string | null; url: string | null } | null;
    archive_filename: string | null;
  }

  interface Difference {
    settings: { name: string; from: unknown; to: unknown }[];
    files: { path: string; change: "added" | "removed" | "changed"; diff: string | null }[];
    truncated: boolean;
  }

  interface Content {
    body: string | null;
    body_base64: string | null;
  }

  interface Invocation {
    id: string;
    function: string;
    state: "queued" | "running" | "succeeded" | "failed";
    attempts: number;
    accepted_at: string;
    next_attempt_at: string | null;
    reason: string | null;
    result?: Content & { status: number | null; error: string | null; truncated: boolean; request_id?: string };
    request?: Content & { method: string; url: string };
  }

  interface Answer {
    status: number;
    latency_ms: number;
    response_raw: string;
    response_base64?: string;
    headers: Record<string, string>;
    request_id: string;
    cold: boolean;
  }

  interface Line {
    time: string;
    stream: "stdout" | "stderr" | "build" | "platform";
    request_id: string | null;
    message: string;
  }

  interface Lint {
    ok: boolean;
    results: { file: string; ok: boolean; output?: string }[];
  }

  interface Run {
    time: string;
    status: number | null;
    error: string | null;
    duration_ms: number | null;
    retry?: Pick<Invocation, "id" | "state" | "attempts">;
  }

  interface Schedule {
    name: string;
    cron: string;
    method: string;
    subpath: string;
    function: string;
    alias?: string;
    version?: string;
    timezone: string;
    retries: number;
    next_run: string | null;
    last_run: Run | null;
  }

  interface Secret {
    name: string;
    type: string;
    keys: string[];
    created_at: string | null;
  }

  interface Token {
    id: string;
    name: string;
    scopes: Scope[];
    functions: string[] | null;
    created_by: string | null;
    created_at: string;
    last_used_at: string | null;
    expires_at: string | null;
  }

  interface Counts {
    calls: number;
    errors: number;
    cold_starts: number;
    run_ms: number;
    max_ms: number;
    bytes_in: number;
    bytes_out: number;
    memory_mib_seconds: number;
  }

  type UsageRow = Partial<Counts & Whose> & { start: string; function?: string | null };
  type Quotas = Record<string, { used: number | null; limit: number; default?: number }>;

  interface Usage {
    functions: UsageRow[];
    cells: UsageRow[];
    quotas: Quotas;
  }

  interface Whose {
    namespace: string;
    subject: string | null;
    email: string | null;
  }

  interface Tenant extends Whose {
    realm: string | null;
    prefix: string | null;
    source: string;
    phase: string;
    parts: Record<string, string>;
    error: string | null;
    suspended: boolean;
    created_at: string | null;
    functions: number;
  }

  interface Bar extends Whose {
    barred_at: string;
  }

  interface Action extends Whose {
    time: string;
    action: string;
    detail: string | null;
  }
}
