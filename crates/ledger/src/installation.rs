//! Which installation a ledger belongs to.

use std::path::Path;

use meitner_store::sqlite::open_checked;
use rusqlite::Connection;

use crate::tenants::WITH_RECORDS;
use crate::{Ledger, LedgerError, Result, sql};

const ID: &str = "SELECT id FROM installation WHERE id IS NOT NULL";

impl Ledger {
    pub async fn installation(&self) -> Result<Option<String>> {
        Ok(self.0.read(sql!(ID)).await?.column()?.pop())
    }

    pub async fn join_installation(&self, id: &str) -> Result<()> {
        self.0.write("installation", vec![sql!("UPDATE installation SET id = $1", id)]).await.map(drop)
    }
}

/// What a ledger's file says of itself.
#[derive(Default)]
pub struct Survey {
    pub installation: Option<String>,
    /// The UIDs of those that have records.
    pub tenants: Vec<String>,
}

impl Survey {
    /// Checks the file for damage. It changes nothing, so a server of any release may be using it.
    pub fn of(path: &Path) -> Result<Self> {
        let connection = open_checked(path).map_err(LedgerError::unavailable)?;
        let read = |table, query| texts_if_there(&connection, table, query).map_err(LedgerError::unavailable);
        Ok(Self { installation: read("installation", ID)?.pop(), tenants: read("invocations", WITH_RECORDS)? })
    }
}

fn texts_if_there(connection: &Connection, table: &str, query: &str) -> rusqlite::Result<Vec<String>> {
    if !connection.table_exists(None, table)? {
        return Ok(Vec::new());
    }
    connection.prepare(query)?.query_map([], |row| row.get(0))?.collect()
}
