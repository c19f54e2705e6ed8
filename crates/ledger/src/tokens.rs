//! API tokens.

use jiff::Timestamp;

use crate::database::Statement;
use crate::{Ledger, Result, sql, time};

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

impl Ledger {
    pub async fn add_token(&self, token: Token) -> Result<()> {
        let Token { id, hash, tenant, namespace, name, created_at, expires_at } = token;
        let insert = "INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7,
            (SELECT coalesce(max(ordinal), 0) + 1 FROM tokens WHERE tenant = $3))";
        let (created_at, expires_at) = (created_at.as_second(), expires_at.map(Timestamp::as_second));
        let insert = sql!(insert, id, hash, tenant, namespace, name, created_at, expires_at);
        self.0.write(&tenant, vec![insert]).await.map(drop)
    }

    pub async fn token(&self, hash: String) -> Result<Option<Token>> {
        let find = "SELECT id, hash, tenant, namespace, name, created_at, expires_at FROM tokens WHERE hash = $1";
        Ok(self.read_tokens(sql!(find, hash)).await?.pop())
    }

    /// The oldest first.
    pub async fn tokens(&self, tenant: String) -> Result<Vec<Token>> {
        let list = "SELECT id, hash, tenant, namespace, name, created_at, expires_at FROM tokens
            WHERE tenant = $1 ORDER BY ordinal, created_at";
        self.read_tokens(sql!(list, tenant)).await
    }

    /// Says whether the tenant had it.
    pub async fn revoke_token(&self, tenant: String, id: String) -> Result<bool> {
        let delete = sql!("DELETE FROM tokens WHERE tenant = $1 AND id = $2 RETURNING id", tenant, id);
        Ok(!self.0.write(&tenant, vec![delete]).await?.is_empty())
    }

    async fn read_tokens(&self, statement: Statement) -> Result<Vec<Token>> {
        let token = |(id, hash, tenant, namespace, name, created_at, expires_at): (_, _, _, _, _, _, Option<_>)| {
            Token { id, hash, tenant, namespace, name, created_at: time(created_at), expires_at: expires_at.map(time) }
        };
        Ok(self.0.read(statement).await?.parse()?.into_iter().map(token).collect())
    }
}
