//! Makes a function what its `meitner.toml` says, which includes taking away what the file no longer has.

use meitner_api::functions::DeployRequest;
use meitner_resources::quantity::Size;
use meitner_resources::{FeatureChange, Object, TimeTrigger, annotations, labels};
use meitner_tenancy::route_prefix;

use super::Release;
use crate::connection::Connection;
use crate::project::Recipe;
use crate::{Result, fail, output};

/// The recipe's request, completed by what the function has now.
pub fn request(connection: &Connection, release: &Release<'_>, recipe: &Recipe) -> Result<DeployRequest> {
    let mut request = recipe.request.clone();
    if recipe.features.are_given() {
        let spec = release.function.as_ref().map(|function| function.spec.clone()).unwrap_or_default();
        let FeatureChange { state, tool, volume, network, fresh, release, .. } = recipe.features.change(&spec)?;
        let tool = tool.map(|tool| (*tool).into());
        request = DeployRequest { state, tool, volume, network, fresh, release, ..request };
    }
    if recipe.schedules.is_none() {
        return Ok(request);
    }
    let wanted = request.env.get_or_insert_default();
    for name in release.function.as_ref().and_then(|function| function.env().ok()).unwrap_or_default().into_keys() {
        wanted.entry(name).or_insert_with_key(|name| {
            output::note(format_args!("Removing the variable {name} from {}", recipe.name));
            None
        });
    }
    // In any other namespace every route is public.
    if route_prefix(connection.namespace()).is_some() {
        request.public.get_or_insert(false);
    }
    Ok(request)
}

/// Sees to it that the request's volume exists, with at least these bytes. A volume is never shrunk or deleted here.
pub async fn provide_volume(connection: &Connection, request: &DeployRequest, bytes: Option<u64>) -> Result<()> {
    let Some(name) = request.volume.as_deref().filter(|name| !name.is_empty()) else { return Ok(()) };
    match (connection.find_volume(name).await, bytes) {
        (Ok(None), Some(bytes)) => match connection.create_volume(name, bytes, None).await {
            Ok(()) => output::note(format_args!("Volume '{name}' created")),
            // Another function's deploy has just made it.
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        },
        (Ok(None), None) if connection.console_url().is_none() => {
            fail!("there is no volume '{name}'; create it first, with `meitner volume create {name} --size 1Gi`");
        }
        (Ok(Some(volume)), Some(bytes)) if volume.size_bytes < bytes => {
            connection.grow_volume(name, bytes).await?;
            output::note(format_args!("Volume '{name}' grown to {}", Size(bytes)));
        }
        (found, _) => drop(found?),
    }
    Ok(())
}

/// Schedules that were made in another way are left alone.
pub async fn apply_schedules(connection: &Connection, Recipe { name: function, schedules, .. }: &Recipe) -> Result<()> {
    let Some(wanted) = schedules else { return Ok(()) };
    let stored: Vec<TimeTrigger> = connection.list().await?;
    let is_from_file = |trigger: &TimeTrigger| trigger.label(labels::SCHEDULE_OF) == Some(function);
    // First, so that one which is renamed needs no room in the quota, and never runs under both names.
    for old in stored.iter().filter(|old| is_from_file(old) && wanted.iter().all(|new| new.name() != old.name())) {
        connection.delete::<TimeTrigger>(old.name()).await?;
        output::note(format_args!("Schedule '{}' deleted", old.name()));
    }
    for new in wanted {
        let name = new.name();
        let zone = |trigger: &TimeTrigger| trigger.annotation(annotations::TIME_ZONE).map(String::from);
        match stored.iter().find(|old| old.name() == name) {
            None => {
                connection.create(new).await?;
                output::note(format_args!("Schedule '{name}' created"));
            }
            Some(old) if old.spec.functionref.name != *function => {
                fail!("there is a schedule '{name}' that calls another function; rename one of the two");
            }
            // Writing it again would start its interval anew.
            Some(old)
                if is_from_file(old)
                    && old.spec == new.spec
                    && zone(old) == zone(new)
                    && old.retries().ok() == new.retries().ok() => {}
            Some(_) => {
                let change = |trigger: &mut TimeTrigger| {
                    trigger.spec = new.spec.clone();
                    trigger.set_label(labels::SCHEDULE_OF, function);
                    trigger.set_annotation(annotations::TIME_ZONE, zone(new));
                    trigger.set_retries(new.retries()?);
                    Ok(())
                };
                connection.update(name, change).await?;
                output::note(format_args!("Schedule '{name}' updated"));
            }
        }
    }
    Ok(())
}
