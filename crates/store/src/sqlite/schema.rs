//! Opening, migrating, checking and closing a SQLite file. The ledger does those in the same way.

use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

/// Step N takes the schema from version N to N + 1. A released step never changes.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE objects (
        kind      TEXT NOT NULL,
        namespace TEXT NOT NULL,
        name      TEXT NOT NULL,
        json      TEXT NOT NULL,
        PRIMARY KEY (kind, namespace, name)
    ) STRICT;
    CREATE TABLE clock (version INTEGER NOT NULL) STRICT;
    INSERT INTO clock VALUES (0);
"];

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it has schema version {found}, and this release reads up to {known}; use a newer release")]
    TooNew { found: u32, known: usize },
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

pub fn open(path: &Path) -> Result<Connection, OpenError> {
    open_migrated(path, &MIGRATIONS)
}

/// The connection keeps temporary data in memory, because a pod has no folder for it.
pub fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags)?;
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    Ok(connection)
}

/// Opens a durable database, and takes it through the steps that it has not had.
pub fn open_migrated(path: &Path, steps: &[impl AsRef<str>]) -> Result<Connection, OpenError> {
    let mut connection = connect(path, OpenFlags::default())?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let pending = steps.get(version as usize..).ok_or(OpenError::TooNew { found: version, known: steps.len() })?;

    connection.pragma_update(None, "journal_mode", "WAL")?;
    // What was acknowledged survives a power cut, not only a crash.
    connection.pragma_update(None, "synchronous", "FULL")?;

    let transaction = connection.transaction()?;
    for (step, reached) in pending.iter().zip(version + 1..) {
        transaction.execute_batch(step.as_ref())?;
        transaction.pragma_update(None, "user_version", reached)?;
    }
    transaction.commit()?;
    Ok(connection)
}

/// Opens a database only to read it, once all of its pages have been checked.
pub fn open_checked(path: &Path) -> Result<Connection, OpenError> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" { Ok(connection) } else { Err(OpenError::Damaged(verdict)) }
}

/// Moves what the write-ahead log holds into the main file, so that a copy of that file alone is whole. The
/// connection then refuses writes, which would start a new log.
pub fn close(connection: &Connection) -> rusqlite::Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
    // This removes the empty log too. It fails while another program has the file open, which does no harm.
    let _ = connection.pragma_update(None, "journal_mode", "DELETE");
    connection.pragma_update(None, "query_only", true)
}

/// Writes a database as it is at one moment to a new file. Its writers go on meanwhile.
pub fn snapshot(from: &Path, to: &Path) -> Result<(), OpenError> {
    let source = connect(from, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    source.execute("VACUUM INTO ?1", [ValueRef::Text(to.as_os_str().as_encoded_bytes())])?;
    Ok(())
}
