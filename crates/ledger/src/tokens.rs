//! API tokens.

use jiff::Timestamp;

use crate::database::Row;
use crate::{Ledger, Result, sql};

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: String,
    /// The SHA-256 of the token, which is itself kept nowhere.
    pub hash: String,
    pub tenant: String,
    pub namespace: String,
    pub name: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl Token {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.take("id")?,
            hash: row.take("hash")?,
            tenant: row.take("tenant")?,
            namespace: row.take("namespace")?,
            name: row.take("name")?,
            created_at: row.seconds("created_at")?,
            expires_at: row.optional_seconds("expires_at")?,
        })
    }
}

impl Ledger {
    pub async fn add_token(&self, token: Token) -> Result<()> {
        let Token { id, hash, tenant, namespace, name, created_at, expires_at } = token;
        // The ordinal orders tokens that were created within one second.
        let insert = "INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7,
            (SELECT coalesce(max(ordinal), 0) + 1 FROM tokens WHERE tenant = $3))";
        let expires_at = expires_at.map(Timestamp::as_second);
        let insert = sql!(insert, id, hash, tenant, namespace, name, created_at.as_second(), expires_at);
        self.execute(&tenant, vec![insert]).await
    }

    pub async fn token(&self, hash: String) -> Result<Option<Token>> {
        let find = "SELECT id, hash, tenant, namespace, name, created_at, expires_at FROM tokens WHERE hash = $1";
        self.database.read(sql!(find, hash)).await?.optional(Token::read)
    }

    /// The oldest first.
    pub async fn tokens(&self, tenant: String) -> Result<Vec<Token>> {
        let list = "SELECT id, hash, tenant, namespace, name, created_at, expires_at FROM tokens
            WHERE tenant = $1 ORDER BY ordinal, created_at";
        self.database.read(sql!(list, tenant)).await?.all(Token::read)
    }

    /// Says whether the tenant had it.
    pub async fn revoke_token(&self, tenant: String, id: String) -> Result<bool> {
        let delete = sql!("DELETE FROM tokens WHERE tenant = $1 AND id = $2 RETURNING id", tenant, id);
        let deleted = self.database.write(&tenant, vec![delete]).await?;
        Ok(!deleted.is_empty())
    }
}
