//! The URLs of previews.
//!
//! A request for a preview stands for one to its function's route, and is matched as that would be. So a preview has
//! the methods that the route has now, and is public only while that is. It answers only while the function has every
//! secret that the preview has, so that taking a secret from a function takes it from all of its code.

use std::sync::Arc;

use http::Method;
use meitner_resources::starter::trigger_name;
use meitner_resources::{FunctionVersion, Object, Pin};
use meitner_tenancy::route_prefix;

use super::origins::{self, function_of};
use super::path::{Decoded, Path};
use super::routes::Route;
use super::{Matched, Miss, Served, State, Table};

const SEGMENT: &str = "_preview";

pub(super) struct Preview {
    pub function: String,
    pub pin: Arc<Pin>,
    secrets: Vec<String>,
    volume: Option<String>,
    keyspace: Option<String>,
}

/// Of its host, and the segment of its path. Whoever writes a version chooses the id, so it is hashed with the namespace.
fn label_of(version: &FunctionVersion) -> Option<String> {
    Some(origins::label(version.namespace(), &format!("preview {}", version.preview()?), &version.spec.function_name))
}

impl State {
    pub(super) fn add_preview(&mut self, version: &FunctionVersion) {
        let Some((served, label)) = self.tenants.get_mut(version.namespace()).zip(label_of(version)) else { return };
        let pin = Pin::Version(version.name().into()).into();
        let secrets = version.spec.snapshot.secret_names().map(Into::into).collect();
        let volume = version.setting(meitner_resources::annotations::VOLUME).map(Into::into);
        let keyspace = version.spec.snapshot.named_keyspace().map(Into::into);
        let preview = Preview { function: version.spec.function_name.clone(), pin, secrets, volume, keyspace };
        served.previews.insert(label.clone(), preview);
        self.preview_hosts.insert(label, version.namespace().into());
    }

    pub(super) fn remove_preview(&mut self, version: &FunctionVersion) {
        let Some((served, label)) = self.tenants.get_mut(version.namespace()).zip(label_of(version)) else { return };
        served.previews.remove(&label);
        self.preview_hosts.remove(&label);
    }

    /// `None` if the label is no preview's.
    pub(super) fn find_preview_at_host(
        &self,
        label: &str,
        method: &Method,
        path: Path<'_>,
    ) -> Option<Result<Matched, Miss>> {
        let served = self.tenants.get(self.preview_hosts.get(label)?)?;
        let preview = served.previews.get(label)?;
        let own_label = origins::label(&served.tenant.name, &served.owner, &preview.function);
        Some(self.find_at_origin(&own_label, method, path).and_then(|matched| preview.instead_of(matched)))
    }
}

impl Preview {
    fn instead_of(&self, matched: Matched) -> Result<Matched, Miss> {
        let function = &matched.target.function;
        let is_given = |secret: &String| function.spec.secret_names().any(|given| given == secret);
        let has_its_data = function.has_data(self.keyspace.as_deref(), self.volume.as_deref());
        if function.name() != self.function || !self.secrets.iter().all(is_given) || !has_its_data {
            return Err(Miss::NoRoute);
        }
        Ok(Matched { pin: Some(self.pin.clone()), ..matched })
    }
}

impl Served {
    /// `None` if the path is no preview's.
    pub(super) fn find_preview(&self, method: &Method, path: Path<'_>) -> Option<Result<Matched, Miss>> {
        if self.previews.is_empty() {
            return None;
        }
        let (SEGMENT, rest) = path.split_first()? else { return None };
        let (label, rest) = rest.split_first()?;
        let preview = self.previews.get(label)?;
        let whole = rest.below(self.root_route(&preview.function)?.pattern.start());
        let whole = Decoded::new(&whole);
        Some(self.find_route(true, method, whole.path()).and_then(|matched| preview.instead_of(matched)))
    }

    /// A route whose path the function does not see, the one that was made with it first.
    fn root_route(&self, function: &str) -> Option<&Arc<Route>> {
        let own_name = trigger_name(function);
        let routes = self.by_trigger.values().filter(|route| {
            function_of(&route.trigger) == Some(function) && route.is_at_root() && !route.methods.is_empty()
        });
        routes.min_by_key(|&route| (route.trigger.name() != own_name, route.trigger.name()))
    }
}

impl Table {
    /// Where a preview answers below `/fn`, or on the router's port.
    pub fn preview_route(&self, version: &FunctionVersion) -> Option<String> {
        let namespace = version.namespace();
        let label = label_of(version)?;
        let state = self.state.read();
        let served = state.tenants.get(namespace)?;
        served.root_route(&version.spec.function_name)?;
        Some(match route_prefix(namespace).filter(|_| served.has_own_prefix) {
            Some(prefix) => format!("/{prefix}/{SEGMENT}/{label}"),
            None => format!("/ns/{namespace}/{SEGMENT}/{label}"),
        })
    }

    /// Where it answers on a host of its own, if its function has one.
    pub fn preview_url(&self, version: &FunctionVersion) -> Option<String> {
        let path = self.path_at_origin(version.namespace(), &version.spec.function_name)?;
        Some(self.hostnames.function_domain.as_ref()?.origin(&label_of(version)?) + &path)
    }
}
