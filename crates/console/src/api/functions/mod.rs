//! To a tenant a function is one thing. In the store it is a Function, its Package and its HTTPTrigger.

pub mod create;
pub mod delete;
pub mod deploy;
pub mod describe;
mod features;
pub mod invoke;
mod invoked;
pub mod load;
mod objects;
pub mod settings;
pub mod update;
pub mod versions;

use meitner_resources::{Function, FunctionReference, Interface, Language, VariableSource};

use super::{Caller, secrets};
use crate::{ApiError, Result};

pub fn language_named(name: &str) -> Result<Language> {
    Language::named(name).ok_or_else(|| {
        ApiError::bad_request(format!("language must be one of {}", Language::ALL.map(Language::name).join(", ")))
    })
}

pub fn interface_named(name: Option<String>) -> Result<Option<Interface>> {
    Ok(name.as_deref().filter(|name| !name.is_empty()).map(Interface::parse).transpose()?)
}

/// Says in the audit log what a deploy does besides changing the code.
fn note_deploy(caller: &Caller, request: &meitner_deploy::Request) {
    let route = request.route.as_ref();
    let secrets = request.secrets.iter().chain(&request.env_from_secrets).flatten();
    let parts = [
        request.is_preview.then(|| "as a preview".to_owned()),
        route.and_then(|route| route.public).map(|is_public| format!("public {is_public}")),
        route.and_then(|route| route.path.as_ref()).map(|path| format!("route {path}")),
        request.features.volume.as_ref().map(|name| format!("volume {name:?}")),
        request
            .features
            .state
            .as_ref()
            .and_then(|state| state.keyspace.as_ref())
            .map(|name| format!("keyspace {name:?}")),
        request.features.network.as_ref().map(|name| format!("network {name:?}")),
    ];
    let parts = parts.into_iter().flatten().chain(secrets.map(|name| format!("secret {name}")));
    caller.note(&request.name, parts.chain(request.authorship.message.clone()).collect::<Vec<_>>().join(", "));
}

/// The Secrets that these variables come from.
fn secrets_of(sources: &Option<Vec<String>>) -> Result<Vec<String>> {
    let secret = |source: &String| Ok(VariableSource::parse(source)?.secret.to_owned());
    sources.iter().flatten().map(secret).collect()
}

/// The alias or version that a reference names is one of the function's.
pub(super) fn check_pin(caller: &Caller, function: &Function, reference: &FunctionReference) -> Result<()> {
    if reference.alias.is_some() && reference.version.is_some() {
        return Err(ApiError::bad_request("give alias or version, not both"));
    }
    if let Some(pin) = reference.pin() {
        caller.services.catalog.pinned(function, &pin, 0).map_err(ApiError::bad_request)?;
        caller.may_pin(&pin)?;
    }
    Ok(())
}

/// The function may be given these secrets and those of these variables, and they exist.
async fn check_secrets(
    caller: &Caller,
    function: &str,
    secrets: &Option<Vec<String>>,
    variables: &Option<Vec<String>>,
) -> Result<()> {
    let mut names = secrets_of(variables)?;
    names.extend(secrets.iter().flatten().cloned());
    caller.may_give(function, names.iter().map(String::as_str))?;
    for name in &names {
        if secrets::find(caller, name).await?.is_none() {
            let message = format!(
                "secrets names {name:.253?}, which does not exist; create it first, as with `meitner secret set`"
            );
            return Err(ApiError::bad_request(message));
        }
    }
    Ok(())
}
