//! The flags for an HTTP trigger's `routeConfig`.

use clap::Args;
use meitner_resources::{GATEWAY, GatewayConfig, HTTPTriggerSpec, INGRESS, ParentReference};

use super::common::set;
use super::flags::pair;

#[derive(Args)]
#[command(next_help_heading = "Outside the cluster")]
pub struct Publishing {
    /// Make an Ingress or an HTTPRoute for it; '' makes neither [default: gateway with --gateway, else ingress]
    #[arg(long, value_name = "PROVIDER", value_parser = [INGRESS, GATEWAY, ""], hide_possible_values = true)]
    route_provider: Option<String>,
    /// A host of that. Like each flag below, it replaces what there was [default: any]
    #[arg(long, value_name = "HOST")]
    route_host: Vec<String>,
    /// Its path [default: the trigger's]
    #[arg(long, value_name = "PATH")]
    route_path: Option<String>,
    /// An annotation for it
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    route_annotation: Vec<(String, String)>,
    /// The Secret with an Ingress's certificate
    #[arg(long, value_name = "SECRET")]
    route_tls: Option<String>,
    /// A Gateway that the HTTPRoute attaches to
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    gateway: Vec<String>,
}

fn parent(text: &str) -> ParentReference {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    ParentReference { name: name.into(), namespace: namespace.map(Into::into), ..ParentReference::default() }
}

impl Publishing {
    pub fn apply(&self, spec: &mut HTTPTriggerSpec) {
        let has_lists = !self.route_host.is_empty() || !self.route_annotation.is_empty() || !self.gateway.is_empty();
        match self.route_provider.as_deref() {
            Some("") => return spec.route_config = None,
            None if !has_lists && self.route_path.is_none() && self.route_tls.is_none() => return,
            _ => {}
        }
        let config = spec.route_config.get_or_insert_default();
        let implied = if config.is_gateway() || !self.gateway.is_empty() { GATEWAY } else { INGRESS };
        config.provider = self.route_provider.clone().unwrap_or(implied.into());
        config.gateway.take_if(|_| config.provider == INGRESS);
        config.tls.take_if(|_| config.provider == GATEWAY);
        set(&mut config.path, &self.route_path);
        set(&mut config.tls, &self.route_tls);
        if !self.route_host.is_empty() {
            config.hostnames = Some(self.route_host.clone());
        }
        if !self.route_annotation.is_empty() {
            config.annotations = Some(self.route_annotation.iter().cloned().collect());
        }
        if !self.gateway.is_empty() {
            config.gateway =
                Some(GatewayConfig { parent_refs: Some(self.gateway.iter().map(|it| parent(it)).collect()) });
        }
    }
}
