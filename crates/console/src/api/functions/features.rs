//! The settings that give a function keys, a volume and the like, in a deploy or by themselves.

use meitner_api::ErrorCode;
use meitner_resources::{FeatureChange, Function, Object};
use meitner_volumes::VolumeError;
use serde_json::{Value, json};

use crate::api::{Caller, Credential};
use crate::request::unknown::refuse_dropped;
use crate::{ApiError, Result};

/// These two have types of the store's, which pass over a field that they do not know.
pub fn refuse_unknown(fields: &Value, change: &FeatureChange) -> Result<()> {
    refuse_dropped(&fields["invocation"], &json!(change.invocation), "invocation")?;
    refuse_dropped(&fields["state"], &json!(change.state), "state")
}

/// The function need not exist.
pub async fn check(caller: &Caller, name: &str, change: &FeatureChange) -> Result<()> {
    let Caller { services, tenant, .. } = caller;
    let mut changed = Function::new(&tenant.name, name, Default::default());
    change.apply(&mut changed);
    caller.may_give_data(name, changed.spec.named_keyspace(), changed.volume())?;

    // Through a kubeconfig the claim may be made along with the function.
    if let Some(volume) = changed.volume().filter(|_| matches!(caller.credential, Credential::Token(_))) {
        services.volumes.claim(&tenant.name, volume).await.map_err(|error| match error {
            VolumeError::NoVolume(_) => {
                ApiError::bad_request(format!("{error}; create it first, as with `meitner volume create`"))
            }
            _ => error.into(),
        })?;
    }
    changed.spec.tool.as_ref().and_then(|tool| tool.pin()).map(|pin| caller.may_pin(&pin)).transpose()?;
    let Some(tool) = changed.tool_name() else { return Ok(()) };
    let functions = services.catalog.functions.list(&tenant.name);
    if functions.iter().any(|other| other.name() != name && other.tool_name() == Some(tool)) {
        return Err(ApiError::conflict(format!(
            "another function is the tool {tool:.64?}; give this one another name"
        )));
    }
    Ok(())
}

impl Caller {
    /// A token for some functions cannot give them a keyspace or a volume that none of them has.
    pub fn may_give_data(&self, function: &str, keyspace: Option<&str>, volume: Option<&str>) -> Result<()> {
        let Some(names) = self.rights.functions() else { return Ok(()) };
        let own: Vec<_> =
            names.iter().filter_map(|name| self.services.catalog.functions.get(&self.tenant.name, name)).collect();
        let keyspace = keyspace.filter(|&name| name != function && own.iter().all(|it| it.keyspace() != name));
        let volume = volume.filter(|&name| own.iter().all(|it| it.volume() != Some(name)));
        match keyspace.map(|name| ("keyspace", name)).or(volume.map(|name| ("volume", name))) {
            Some((kind, name)) => {
                let message = format!(
                    "this would give access to the {kind} {name:.64?}, which needs a token for the whole tenant"
                );
                Err(ApiError::new(ErrorCode::Forbidden, message))
            }
            None => Ok(()),
        }
    }
}
