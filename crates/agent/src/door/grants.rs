//! Which token is which function's.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use http::HeaderValue;
use meitner_wire::Revision;
use meitner_wire::door::{
    Access, FISSION_TOKEN_FILE, FISSION_TOKEN_VARIABLE, FISSION_URL_VARIABLE, SIDECAR_TOKEN, TOKEN_VARIABLE,
    URL_VARIABLE,
};
use parking_lot::Mutex;

use crate::event::{InstanceId, PoolId};
use crate::homes::random_name;
use crate::variables::Variables;

pub struct Grant {
    pub pool: PoolId,
    pub access: Access,
    /// What the console is told of the function.
    pub function: HeaderValue,
}

/// Each pool has a token for as long as it has code in the cell.
#[derive(Clone)]
pub struct Grants {
    url: Arc<str>,
    by_token: Arc<Mutex<HashMap<String, Arc<Grant>>>>,
}

/// Gives an instance's variables a token that also says which instance it is. That guards nothing: it only tells the
/// door which call a request belongs to.
pub fn for_instance(variables: &Variables, InstanceId(id): InstanceId) -> Variables {
    let mut variables = variables.clone();
    if let Some(token) = variables.get_mut(TOKEN_VARIABLE) {
        *token += &format!(".{id}");
    }
    variables
}

impl Grants {
    pub fn new(port: u16) -> Self {
        Self { url: format!("http://127.0.0.1:{port}").into(), by_token: Arc::default() }
    }

    /// Gives the variables by which a pool finds the door. Only the pool must be able to read `folder`.
    pub fn issue(&self, pool: PoolId, revision: &Revision, namespace: &str, folder: &Path) -> io::Result<Variables> {
        let token = random_name()?;
        self.add(&token, pool, revision)?;
        let file = folder.join(FISSION_TOKEN_FILE);
        write_for_fission(&file, &token, revision, namespace)?;
        Ok(Variables::from([
            (URL_VARIABLE.into(), self.url.to_string()),
            (TOKEN_VARIABLE.into(), token),
            (FISSION_URL_VARIABLE.into(), self.url.to_string()),
            (FISSION_TOKEN_VARIABLE.into(), file.display().to_string()),
        ]))
    }

    /// For the one function of an image's pod. A container has no `folder` that it shares with the agent.
    pub fn issue_to_pod(
        &self,
        pool: PoolId,
        revision: &Revision,
        namespace: &str,
        folder: Option<&Path>,
    ) -> io::Result<()> {
        self.add(SIDECAR_TOKEN, pool, revision)?;
        folder.map_or(Ok(()), |folder| {
            write_for_fission(&folder.join(FISSION_TOKEN_FILE), SIDECAR_TOKEN, revision, namespace)
        })
    }

    pub fn revoke(&self, pool: PoolId) {
        self.by_token.lock().retain(|_, grant| grant.pool != pool);
    }

    pub fn find(&self, token: &str) -> Option<(Arc<Grant>, Option<InstanceId>)> {
        let (secret, instance) = token.split_once('.').unwrap_or((token, ""));
        Some((self.by_token.lock().get(secret)?.clone(), instance.parse().ok().map(InstanceId)))
    }

    fn add(&self, token: &str, pool: PoolId, revision: &Revision) -> io::Result<()> {
        let Revision { function, uid, version, .. } = revision;
        let function = format!("{function} {uid} {version} {}", keyspace_of(revision));
        let grant = Grant { pool, access: revision.door, function: function.try_into().map_err(io::Error::other)? };
        self.revoke(pool);
        self.by_token.lock().insert(token.into(), grant.into());
        Ok(())
    }
}

fn keyspace_of(revision: &Revision) -> &str {
    revision.keyspace.as_ref().unwrap_or(&revision.function)
}

fn write_for_fission(file: &Path, token: &str, revision: &Revision, namespace: &str) -> io::Result<()> {
    let content = serde_json::json!({ "namespace": namespace, "keyspace": keyspace_of(revision), "token": token });
    fs::write(file, content.to_string())
}
