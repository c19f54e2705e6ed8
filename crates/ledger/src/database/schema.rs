//! The ledger's tables. Times are Unix seconds, unless their name ends in `_us`.
//!
//! A released step never changes. To change the schema, add a step.

use super::Dialect;

pub const VERSION: usize = 8;

/// Step N takes the schema from version N to N + 1.
pub fn steps(dialect: Dialect) -> [String; VERSION] {
    let words = Words::of(dialect);
    [
        tokens_and_runs(words),
        logs_usage_and_bars(words),
        invocations(words),
        logs_by_request(),
        ownership(words),
        numbered_logs(words),
        teams(words),
        keys_and_topics(words),
    ]
}

/// What the engines spell differently.
#[derive(Clone, Copy)]
struct Words {
    /// The type of a number of 64 bits.
    integer: &'static str,
    /// Both engines compare values of this type byte by byte, whatever their locale.
    bytes: &'static str,
    /// After a table's columns: it refuses values of the wrong type, as PostgreSQL's tables always do.
    strict: &'static str,
    /// The same, and its rows are stored in the order of its primary key, where the engine can do that.
    clustered: &'static str,
}

impl Words {
    fn of(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Sqlite => {
                Self { integer: "INTEGER", bytes: "BLOB", strict: " STRICT", clustered: " STRICT, WITHOUT ROWID" }
            }
            Dialect::Postgres => Self { integer: "BIGINT", bytes: "BYTEA", strict: "", clustered: "" },
        }
    }
}

fn tokens_and_runs(Words { integer, strict, clustered, .. }: Words) -> String {
    format!(
        "
    CREATE TABLE tokens (
        id         TEXT NOT NULL,
        hash       TEXT NOT NULL UNIQUE,
        tenant     TEXT NOT NULL,
        namespace  TEXT NOT NULL,
        name       TEXT NOT NULL,
        created_at {integer} NOT NULL,
        expires_at {integer},
        UNIQUE (tenant, id)
    ){strict};
    CREATE TABLE runs (
        schedule    TEXT NOT NULL,
        tick        {integer} NOT NULL,
        claimant    {integer} NOT NULL,
        status      {integer},
        error       TEXT,
        duration_ms {integer},
        PRIMARY KEY (schedule, tick)
    ){clustered};
    "
    )
}

fn logs_usage_and_bars(Words { integer, strict, clustered, .. }: Words) -> String {
    format!(
        "
    ALTER TABLE tokens ADD COLUMN ordinal {integer} NOT NULL DEFAULT 0;

    CREATE TABLE logs (
        tenant       TEXT NOT NULL,
        cursor       {integer} NOT NULL,
        function_uid TEXT NOT NULL,
        time_us      {integer} NOT NULL,
        stream       TEXT NOT NULL,
        request_id   TEXT,
        message      TEXT NOT NULL,
        PRIMARY KEY (tenant, cursor)
    ){strict};
    CREATE INDEX logs_of_function ON logs (tenant, function_uid, cursor);
    CREATE INDEX logs_by_age ON logs (time_us);
    CREATE TABLE log_ends (
        tenant         TEXT NOT NULL PRIMARY KEY,
        cursor         {integer} NOT NULL,
        dropped_cursor {integer} NOT NULL,
        dropped_us     {integer}
    ){strict};

    CREATE TABLE usage (
        book          TEXT NOT NULL,
        tenant        TEXT NOT NULL,
        start         {integer} NOT NULL,
        function      TEXT NOT NULL,
        namespace     TEXT NOT NULL,
        calls         {integer} NOT NULL,
        errors        {integer} NOT NULL,
        cold_starts   {integer} NOT NULL,
        run_us        {integer} NOT NULL,
        max_us        {integer} NOT NULL,
        bytes_in      {integer} NOT NULL,
        bytes_out     {integer} NOT NULL,
        memory_mib_ms {integer} NOT NULL,
        PRIMARY KEY (book, tenant, start, function)
    ){clustered};
    CREATE INDEX usage_by_age ON usage (book, start);
    CREATE TABLE usage_senders (
        sender   TEXT NOT NULL PRIMARY KEY,
        batch    {integer} NOT NULL,
        heard_at {integer} NOT NULL
    ){strict};

    CREATE TABLE bars (namespace TEXT NOT NULL PRIMARY KEY, barred_at {integer} NOT NULL){strict};
    CREATE TABLE actions (
        ordinal   {integer} NOT NULL PRIMARY KEY,
        taken_at  {integer} NOT NULL,
        action    TEXT NOT NULL,
        namespace TEXT NOT NULL,
        detail    TEXT NOT NULL
    ){strict};
    "
    )
}

fn invocations(Words { integer, strict, .. }: Words) -> String {
    format!(
        "
    CREATE TABLE invocations (
        id          TEXT NOT NULL PRIMARY KEY,
        tenant      TEXT NOT NULL,
        namespace   TEXT NOT NULL,
        function    TEXT NOT NULL,
        dedup_key   TEXT,
        state       TEXT NOT NULL,
        attempts    {integer} NOT NULL,
        failures    {integer} NOT NULL,
        accepted_us {integer} NOT NULL,
        queued_us   {integer} NOT NULL,
        due_us      {integer},
        ended_us    {integer},
        bytes       {integer} NOT NULL,
        reason      TEXT,
        result      TEXT,
        request     TEXT
    ){strict};
    CREATE UNIQUE INDEX invocations_by_key ON invocations (tenant, function, dedup_key) WHERE dedup_key IS NOT NULL;
    CREATE INDEX invocations_by_state ON invocations (tenant, state, due_us, bytes);
    CREATE INDEX invocations_in_order ON invocations (tenant, accepted_us, id);
    CREATE INDEX invocations_due ON invocations (due_us, tenant, namespace) WHERE due_us IS NOT NULL;
    CREATE INDEX invocations_by_age ON invocations (state, ended_us) WHERE ended_us IS NOT NULL;
    "
    )
}

fn logs_by_request() -> String {
    "CREATE INDEX logs_of_request ON logs (tenant, function_uid, request_id, cursor) WHERE request_id IS NOT NULL;"
        .into()
}

/// In `tenants`, `mark` is the id that survives a restore, and `heir` is the UID that a restore gave the tenant.
fn ownership(Words { integer, strict, clustered, .. }: Words) -> String {
    format!(
        "
    CREATE TABLE installation (id TEXT, pruned_at {integer}){strict};
    INSERT INTO installation VALUES (NULL, NULL);

    CREATE TABLE tenants (
        uid        TEXT NOT NULL PRIMARY KEY,
        namespace  TEXT NOT NULL,
        mark       TEXT NOT NULL,
        heir       TEXT,
        deleted_at {integer}
    ){strict};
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
        is_restored {integer} NOT NULL,
        last_version {integer} NOT NULL,
        PRIMARY KEY (tenant, kind, name)
    ){clustered};
    CREATE TABLE released_archives (
        tenant TEXT NOT NULL,
        digest TEXT NOT NULL,
        PRIMARY KEY (tenant, digest)
    ){clustered};
    CREATE TABLE log_receipts (
        tenant TEXT NOT NULL,
        sender TEXT NOT NULL,
        batch  {integer} NOT NULL,
        cursor {integer} NOT NULL,
        PRIMARY KEY (tenant, sender)
    ){clustered};
    CREATE TABLE set_aside (
        tenant TEXT NOT NULL,
        kind   TEXT NOT NULL,
        name   TEXT NOT NULL,
        since  {integer} NOT NULL,
        bytes  {integer} NOT NULL,
        PRIMARY KEY (tenant, kind, name)
    ){clustered};

    ALTER TABLE invocations ADD COLUMN function_uid TEXT NOT NULL DEFAULT '';
    ALTER TABLE invocations ADD COLUMN tried_us {integer};
    -- Where a row has a name, its column `function` holds the function's UID.
    ALTER TABLE usage ADD COLUMN name TEXT;
    "
    )
}

/// A line names its tenant and its function by number. Each UID would stand three times or more beside it, in the indexes.
fn numbered_logs(Words { integer, strict, .. }: Words) -> String {
    format!(
        "
    CREATE TABLE log_names (number {integer} NOT NULL PRIMARY KEY, uid TEXT NOT NULL UNIQUE){strict};
    INSERT INTO log_names SELECT row_number() OVER (ORDER BY uid), uid
        FROM (SELECT tenant AS uid FROM logs UNION SELECT function_uid FROM logs) AS named;

    CREATE TABLE log_lines (
        tenant     {integer} NOT NULL,
        cursor     {integer} NOT NULL,
        function   {integer} NOT NULL,
        time_us    {integer} NOT NULL,
        stream     TEXT NOT NULL,
        request_id TEXT,
        message    TEXT NOT NULL,
        PRIMARY KEY (tenant, cursor)
    ){strict};
    INSERT INTO log_lines SELECT tenants.number, cursor, functions.number, time_us, stream, request_id, message
        FROM logs JOIN log_names AS tenants ON tenants.uid = tenant
            JOIN log_names AS functions ON functions.uid = function_uid
        ORDER BY tenants.number, cursor;
    DROP TABLE logs;
    CREATE INDEX log_lines_of_function ON log_lines (function, tenant, cursor);
    CREATE INDEX log_lines_of_request ON log_lines (tenant, function, request_id, cursor) WHERE request_id IS NOT NULL;
    CREATE INDEX log_lines_by_age ON log_lines (time_us);
    "
    )
}

/// A token whose `scopes` or `functions` is null has all of them. Both are lists with commas between their entries.
fn teams(Words { integer, strict, .. }: Words) -> String {
    format!(
        "
    ALTER TABLE tokens ADD COLUMN scopes TEXT;
    ALTER TABLE tokens ADD COLUMN functions TEXT;
    ALTER TABLE tokens ADD COLUMN member TEXT;
    ALTER TABLE tokens ADD COLUMN maker_id TEXT;
    ALTER TABLE tokens ADD COLUMN maker TEXT;
    ALTER TABLE tokens ADD COLUMN maker_email TEXT;
    ALTER TABLE tokens ADD COLUMN used_at {integer};

    CREATE TABLE sessions (
        hash       TEXT NOT NULL PRIMARY KEY,
        id         TEXT NOT NULL,
        user_id    TEXT NOT NULL,
        identity   TEXT NOT NULL,
        client     TEXT NOT NULL,
        created_us {integer} NOT NULL,
        expires_at {integer} NOT NULL
    ){strict};
    CREATE INDEX sessions_of_user ON sessions (user_id, created_us);

    CREATE TABLE audit (
        tenant  TEXT NOT NULL,
        ordinal {integer} NOT NULL,
        made_at {integer} NOT NULL,
        actor   TEXT NOT NULL,
        token   TEXT,
        address TEXT,
        action  TEXT NOT NULL,
        target  TEXT NOT NULL,
        detail  TEXT NOT NULL,
        PRIMARY KEY (tenant, ordinal)
    ){strict};
    CREATE INDEX audit_by_action ON audit (tenant, action, ordinal);

    CREATE TABLE subjects (
        tenant     TEXT NOT NULL PRIMARY KEY,
        namespace  TEXT NOT NULL,
        created_at {integer} NOT NULL,
        subject    TEXT,
        email      TEXT
    ){strict};
    "
    )
}

/// A keyspace's `keys` and `bytes` count its rows, expired or not. `last_version` is the highest that a deleted key had.
fn keys_and_topics(Words { integer, bytes, strict, clustered }: Words) -> String {
    format!(
        "
    CREATE TABLE keyspaces (
        tenant       TEXT NOT NULL,
        name         TEXT NOT NULL,
        id           {integer} NOT NULL UNIQUE,
        function_uid TEXT,
        keys         {integer} NOT NULL,
        bytes        {integer} NOT NULL,
        last_version {integer} NOT NULL,
        PRIMARY KEY (tenant, name)
    ){clustered};
    CREATE TABLE keys (
        keyspace   {integer} NOT NULL,
        key        {bytes} NOT NULL,
        version    {integer} NOT NULL,
        expires_us {integer},
        bytes      {integer} NOT NULL,
        value      {bytes} NOT NULL,
        PRIMARY KEY (keyspace, key)
    ){strict};
    CREATE INDEX keys_by_expiry ON keys (keyspace, expires_us) WHERE expires_us IS NOT NULL;

    CREATE TABLE topic_events (
        tenant       TEXT NOT NULL,
        seq          {integer} NOT NULL,
        topic        TEXT NOT NULL,
        published_us {integer} NOT NULL,
        content_type TEXT,
        bytes        {integer} NOT NULL,
        payload      {bytes} NOT NULL,
        PRIMARY KEY (tenant, seq)
    ){strict};
    "
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_has_every_table_but_the_installations_own() {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        database.execute_batch(&steps(Dialect::Sqlite).concat()).unwrap();
        let select = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'installation' ORDER BY name";
        let mut select = database.prepare(select).unwrap();
        let tables: Vec<String> = select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(tables, crate::dump::TABLES);
    }

    #[test]
    fn released_steps_are_as_they_were_released() {
        let checksums = |dialect| steps(dialect).map(|step| crc32fast::hash(step.as_bytes()));
        assert_eq!(checksums(Dialect::Sqlite)[..5], [0x42941022, 0xe719522b, 0xfbf3ed7a, 0x6c9eafab, 0x9d97d87b]);
        assert_eq!(checksums(Dialect::Postgres)[..5], [0x1e2baa63, 0x1498f916, 0x736897c4, 0x6c9eafab, 0x2f9a0382]);
    }
}
