//! Which installation a ledger belongs to.

use std::path::Path;

use meitner_store::sqlite::open_checked;
use rusqlite::Connection;

use crate::tenants::TENANTS_WITH_RECORDS;
use crate::{Ledger, Result, sql};

const SELECT_ID: &str = "SELECT id FROM installation WHERE id IS NOT NULL";

impl Ledger {
    pub async fn installation(&self) -> Result<Option<String>> {
        self.database.read(sql!(SELECT_ID)).await?.optional(|row| row.take("id"))
    }

    pub async fn join_installation(&self, id: &str) -> Result<()> {
        self.execute("installation", vec![sql!("UPDATE installation SET id = $1", id)]).await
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
        let connection = open_checked(path)?;
        Ok(Self {
            installation: texts_if_table_exists(&connection, "installation", SELECT_ID)?.pop(),
            tenants: texts_if_table_exists(&connection, "invocations", TENANTS_WITH_RECORDS)?,
        })
    }
}

/// The file has not been migrated, so it may lack the tables of later steps.
fn texts_if_table_exists(connection: &Connection, table: &str, query: &str) -> rusqlite::Result<Vec<String>> {
    if !connection.table_exists(None, table)? {
        return Ok(Vec::new());
    }
    connection.prepare(query)?.query_map([], |row| row.get(0))?.collect()
}
