/// Step N takes the schema from version N to N + 1, in SQLite's words. A released step never changes.
///
/// Times are Unix seconds, unless their name says otherwise.
pub const STEPS: [&str; 5] = [
    "
    CREATE TABLE tokens (
        id         TEXT NOT NULL,
        hash       TEXT NOT NULL UNIQUE,
        tenant     TEXT NOT NULL,
        namespace  TEXT NOT NULL,
        name       TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        expires_at INTEGER,
        UNIQUE (tenant, id)
    ) STRICT;
    CREATE TABLE runs (
        schedule    TEXT NOT NULL,
        tick        INTEGER NOT NULL,
        claimant    INTEGER NOT NULL,
        status      INTEGER,
        error       TEXT,
        duration_ms INTEGER,
        PRIMARY KEY (schedule, tick)
    ) STRICT, WITHOUT ROWID;
    ",
    "
    ALTER TABLE tokens ADD COLUMN ordinal INTEGER NOT NULL DEFAULT 0;

    CREATE TABLE logs (
        tenant       TEXT NOT NULL,
        cursor       INTEGER NOT NULL,
        function_uid TEXT NOT NULL,
        time_us      INTEGER NOT NULL,
        stream       TEXT NOT NULL,
        request_id   TEXT,
        message      TEXT NOT NULL,
        PRIMARY KEY (tenant, cursor)
    ) STRICT;
    CREATE INDEX logs_of_function ON logs (tenant, function_uid, cursor);
    CREATE INDEX logs_by_age ON logs (time_us);
    CREATE TABLE log_ends (
        tenant         TEXT NOT NULL PRIMARY KEY,
        cursor         INTEGER NOT NULL,
        dropped_cursor INTEGER NOT NULL,
        dropped_us     INTEGER
    ) STRICT;

    CREATE TABLE usage (
        book          TEXT NOT NULL,
        tenant        TEXT NOT NULL,
        start         INTEGER NOT NULL,
        function      TEXT NOT NULL,
        namespace     TEXT NOT NULL,
        calls         INTEGER NOT NULL,
        errors        INTEGER NOT NULL,
        cold_starts   INTEGER NOT NULL,
        run_us        INTEGER NOT NULL,
        max_us        INTEGER NOT NULL,
        bytes_in      INTEGER NOT NULL,
        bytes_out     INTEGER NOT NULL,
        memory_mib_ms INTEGER NOT NULL,
        PRIMARY KEY (book, tenant, start, function)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX usage_by_age ON usage (book, start);
    CREATE TABLE usage_senders (
        sender   TEXT NOT NULL PRIMARY KEY,
        batch    INTEGER NOT NULL,
        heard_at INTEGER NOT NULL
    ) STRICT;

    CREATE TABLE bars (namespace TEXT NOT NULL PRIMARY KEY, barred_at INTEGER NOT NULL) STRICT;
    CREATE TABLE actions (
        ordinal   INTEGER NOT NULL PRIMARY KEY,
        taken_at  INTEGER NOT NULL,
        action    TEXT NOT NULL,
        namespace TEXT NOT NULL,
        detail    TEXT NOT NULL
    ) STRICT;
    ",
    "
    CREATE TABLE invocations (
        id          TEXT NOT NULL PRIMARY KEY,
        tenant      TEXT NOT NULL,
        namespace   TEXT NOT NULL,
        function    TEXT NOT NULL,
        dedup_key   TEXT,
        state       TEXT NOT NULL,
        attempts    INTEGER NOT NULL,
        failures    INTEGER NOT NULL,
        accepted_us INTEGER NOT NULL,
        queued_us   INTEGER NOT NULL,
        due_us      INTEGER,
        ended_us    INTEGER,
        bytes       INTEGER NOT NULL,
        reason      TEXT,
        result      TEXT,
        request     TEXT
    ) STRICT;
    CREATE UNIQUE INDEX invocations_by_key ON invocations (tenant, function, dedup_key) WHERE dedup_key IS NOT NULL;
    CREATE INDEX invocations_by_state ON invocations (tenant, state, due_us, bytes);
    CREATE INDEX invocations_in_order ON invocations (tenant, accepted_us, id);
    CREATE INDEX invocations_due ON invocations (due_us, tenant, namespace) WHERE due_us IS NOT NULL;
    CREATE INDEX invocations_by_age ON invocations (state, ended_us) WHERE ended_us IS NOT NULL;
    ",
    "CREATE INDEX logs_of_request ON logs (tenant, function_uid, request_id, cursor) WHERE request_id IS NOT NULL;",
    "
    CREATE TABLE installation (id TEXT, pruned_at INTEGER) STRICT;
    INSERT INTO installation VALUES (NULL, NULL);

    CREATE TABLE tenants (
        uid        TEXT NOT NULL PRIMARY KEY,
        namespace  TEXT NOT NULL,
        mark       TEXT NOT NULL,
        heir       TEXT,
        deleted_at INTEGER
    ) STRICT;
    CREATE INDEX tenants_by_name ON tenants (namespace);
    CREATE INDEX tenants_by_heir ON tenants (heir) WHERE heir IS NOT NULL;
    INSERT INTO tenants (uid, namespace, mark) SELECT tenant, min(namespace), tenant FROM (
        SELECT tenant, namespace FROM tokens
        UNION SELECT tenant, namespace FROM invocations
        UNION SELECT tenant, namespace FROM usage WHERE book = 'hours'
    ) AS known GROUP BY tenant;

    CREATE TABLE objects (
        tenant      TEXT NOT NULL,
        kind        TEXT NOT NULL,
        name        TEXT NOT NULL,
        uid         TEXT NOT NULL,
        former_uids TEXT NOT NULL,
        is_restored INTEGER NOT NULL,
        last_version INTEGER NOT NULL,
        PRIMARY KEY (tenant, kind, name)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE released_archives (
        tenant TEXT NOT NULL,
        digest TEXT NOT NULL,
        PRIMARY KEY (tenant, digest)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE log_receipts (
        tenant TEXT NOT NULL,
        sender TEXT NOT NULL,
        batch  INTEGER NOT NULL,
        cursor INTEGER NOT NULL,
        PRIMARY KEY (tenant, sender)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE set_aside (
        tenant TEXT NOT NULL,
        kind   TEXT NOT NULL,
        name   TEXT NOT NULL,
        since  INTEGER NOT NULL,
        bytes  INTEGER NOT NULL,
        PRIMARY KEY (tenant, kind, name)
    ) STRICT, WITHOUT ROWID;

    ALTER TABLE invocations ADD COLUMN function_uid TEXT NOT NULL DEFAULT '';
    ALTER TABLE invocations ADD COLUMN tried_us INTEGER;
    -- Where a row has a name, its column `function` holds the function's UID.
    ALTER TABLE usage ADD COLUMN name TEXT;
    ",
];

pub fn for_postgres(step: &str) -> String {
    step.replace(", WITHOUT ROWID", "").replace(" STRICT", "").replace("INTEGER", "BIGINT")
}
