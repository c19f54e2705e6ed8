//! Which host names a tenant can have.

use std::net::Ipv4Addr;
use std::str::FromStr;

use meitner_resources::{HTTPTrigger, rules};

/// Of a host's 253 characters, one label and its dot are the function's.
const MAX_DOMAIN_BYTES: usize = 253 - 64;

/// The domain under which each public function has a host, and how clients reach it: `[SCHEME://]DOMAIN[:PORT]`.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionDomain {
    pub name: String,
    has_tls: Option<bool>,
    port: Option<u16>,
}

impl FromStr for FunctionDomain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong =
            || "give a domain such as fn.example.com, with or without http:// or https:// and a port".to_owned();
        let text = text.trim_end_matches('/').to_ascii_lowercase();
        let (has_tls, rest) = match text.split_once("://") {
            None => (None, text.as_str()),
            Some(("http", rest)) => (Some(false), rest),
            Some(("https", rest)) => (Some(true), rest),
            Some(_) => return Err(wrong()),
        };
        let (name, port) = match rest.split_once(':') {
            None => (rest, None),
            Some((name, port)) => (name, Some(port.parse().map_err(|_| wrong())?)),
        };
        if name.len() > MAX_DOMAIN_BYTES || !name.split('.').all(rules::is_label) || name.parse::<Ipv4Addr>().is_ok() {
            return Err(wrong());
        }
        Ok(Self { name: name.into(), has_tls, port })
    }
}

impl FunctionDomain {
    pub fn localhost() -> Self {
        Self { name: "localhost".into(), has_tls: None, port: None }
    }

    /// A bare domain is reached as the listener is. With a scheme or a port, something else is in front.
    pub fn served_at(self, has_tls: bool, port: u16) -> Self {
        match (self.has_tls, self.port) {
            (None, None) => Self { has_tls: Some(has_tls), port: Some(port), ..self },
            (None, Some(_)) => Self { has_tls: Some(has_tls), ..self },
            (Some(_), _) => self,
        }
    }

    pub fn has_tls(&self) -> bool {
        self.has_tls == Some(true)
    }

    /// Whether browsers refuse a cookie for the whole domain, as they do for every top-level one.
    pub fn is_top_level(&self) -> bool {
        !self.name.contains('.')
    }

    /// With no slash at its end.
    pub fn origin(&self, label: &str) -> String {
        let (scheme, usual_port) = if self.has_tls() { ("https", 443) } else { ("http", 80) };
        match self.port.filter(|&port| port != usual_port) {
            Some(port) => format!("{scheme}://{label}.{}:{port}", self.name),
            None => format!("{scheme}://{label}.{}", self.name),
        }
    }

    /// What a host has before the domain.
    pub fn below<'a>(&self, host: &'a str) -> Option<&'a str> {
        host.strip_suffix(&self.name)?.strip_suffix('.')
    }
}

#[derive(Clone, Debug, Default)]
pub struct Hostnames {
    pub function_domain: Option<FunctionDomain>,
    /// Those that the operator has opened to all tenants.
    pub shared: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostUse {
    /// Any tenant may name it, and gains nothing by that.
    Shared,
    /// It is the tenant's that named it first.
    Exclusive,
    /// The function domain, and all below it.
    Reserved,
}

impl Hostnames {
    /// An empty host stands for any.
    pub fn use_of(&self, host: &str) -> HostUse {
        let is_routers_own = || {
            !host.contains('.')
                || host.parse::<Ipv4Addr>().is_ok()
                || host.ends_with(".svc")
                || host.ends_with(".svc.cluster.local")
        };
        if self.shared.iter().any(|shared| shared == host) {
            HostUse::Shared
        } else if self.function_domain.as_ref().is_some_and(|it| it.name == host || it.below(host).is_some()) {
            HostUse::Reserved
        } else if is_routers_own() {
            HostUse::Shared
        } else {
            HostUse::Exclusive
        }
    }
}

/// The host of a trigger's Ingress, if it asks for one that is not for every host.
pub fn ingress_host(trigger: &HTTPTrigger) -> Option<&str> {
    let spec = &trigger.spec;
    let own = spec.ingressconfig.as_ref().and_then(|config| config.host.as_deref()).filter(|host| !host.is_empty());
    own.or(spec.host()).filter(|&host| host != "*" && spec.createingress == Some(true))
}

/// The hosts that a trigger asks for, on the router and for its Ingress.
pub fn hosts_of(trigger: &HTTPTrigger) -> impl Iterator<Item = &str> {
    let on_router = trigger.spec.host();
    on_router.into_iter().chain(ingress_host(trigger).filter(|&host| Some(host) != on_router))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_domain_takes_the_listeners_scheme_and_port() {
        for (text, origin) in [
            ("Fn.Example.com", Some("http://a.fn.example.com:8888")),
            ("fn.example.com:80", Some("http://a.fn.example.com")),
            ("https://fn.example.com/", Some("https://a.fn.example.com")),
            ("https://fn.example.com:8443", Some("https://a.fn.example.com:8443")),
            ("*.example.com", None),
            ("ftp://example.com", None),
            ("example.com/path", None),
            ("127.0.0.1", None),
            ("", None),
        ] {
            let found = text.parse::<FunctionDomain>().ok().map(|domain| domain.served_at(false, 8888).origin("a"));
            assert_eq!(found.as_deref(), origin, "{text}");
        }
    }

    #[test]
    fn no_tenant_has_the_function_domain_or_the_routers_own_names() {
        let names =
            Hostnames { function_domain: "fn.example.com".parse().ok(), shared: vec!["api.example.com".into()] };
        for (hosts, expected) in [
            (["fn.example.com", "a.b.fn.example.com", "*.fn.example.com"].as_slice(), HostUse::Reserved),
            (&["", "router", "10.0.0.1", "router.meitner.svc", "api.example.com"], HostUse::Shared),
            (&["afn.example.com", "*.example.com"], HostUse::Exclusive),
        ] {
            hosts.iter().for_each(|host| assert_eq!(names.use_of(host), expected, "{host}"));
        }
    }
}
