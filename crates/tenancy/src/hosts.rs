//! Which host names a tenant can have.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::str::FromStr;

use meitner_resources::{Namespace, Object, annotations, rules};

/// Of a host's 253 characters, one label and its dot are the function's.
const MAX_DOMAIN_BYTES: usize = 253 - 64;

/// The domain under which each public function has a host, and how clients reach it: `[SCHEME://]DOMAIN[:PORT]`.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionDomain {
    pub name: String,
    has_tls: Option<bool>,
    port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
#[error("give a domain such as fn.example.com, with or without http:// or https:// and a port")]
pub struct InvalidDomain;

impl FromStr for FunctionDomain {
    type Err = InvalidDomain;

    fn from_str(text: &str) -> Result<Self, InvalidDomain> {
        let text = text.trim_end_matches('/').to_ascii_lowercase();
        let (has_tls, rest) = match text.split_once("://") {
            None => (None, text.as_str()),
            Some(("http", rest)) => (Some(false), rest),
            Some(("https", rest)) => (Some(true), rest),
            Some(_) => return Err(InvalidDomain),
        };
        let (name, port) = match rest.split_once(':') {
            None => (rest, None),
            Some((name, port)) => (name, Some(port.parse().map_err(|_| InvalidDomain)?)),
        };
        if name.len() > MAX_DOMAIN_BYTES || !name.split('.').all(rules::is_label) || name.parse::<Ipv4Addr>().is_ok() {
            return Err(InvalidDomain);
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
        self.entrance().origin(&format!("{label}.{}", self.name))
    }

    fn entrance(&self) -> Entrance {
        Entrance { has_tls: self.has_tls(), port: self.port }
    }

    /// What a host has before the domain.
    pub fn below<'a>(&self, host: &'a str) -> Option<&'a str> {
        host.strip_suffix(&self.name)?.strip_suffix('.')
    }
}

/// The scheme and port at which clients reach a host.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entrance {
    pub has_tls: bool,
    pub port: Option<u16>,
}

impl Entrance {
    /// With no slash at its end.
    pub fn origin(self, host: &str) -> String {
        let (scheme, usual_port) = if self.has_tls { ("https", 443) } else { ("http", 80) };
        match self.port.filter(|&port| port != usual_port) {
            Some(port) => format!("{scheme}://{host}:{port}"),
            None => format!("{scheme}://{host}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Hostnames {
    pub function_domain: Option<FunctionDomain>,
    /// No tenant can have it.
    pub console_host: Option<String>,
    /// Of tenants' own domains. Without one, they are reached as the function domain is.
    pub entrance: Option<Entrance>,
}

impl Hostnames {
    /// Where one of a tenant's own domains answers.
    pub fn domain_url(&self, name: &str) -> String {
        let of_functions = self.function_domain.as_ref().map(FunctionDomain::entrance);
        self.entrance.or(of_functions).unwrap_or_default().origin(name) + "/"
    }

    /// Whether the host is below the function domain, where only functions' own hosts answer.
    pub fn is_reserved(&self, host: &str) -> bool {
        self.function_domain.as_ref().is_some_and(|domain| domain.below(host).is_some())
    }
}

/// The hosts that the operator has given a tenant.
///
/// Naming a host in a trigger cannot make it a tenant's own, because it may be the name that all tenants are called by.
pub fn granted_hosts(namespace: &Namespace) -> BTreeSet<String> {
    let hosts = namespace.annotation(annotations::HOSTS).unwrap_or_default().split(',');
    hosts.map(|host| host.trim().trim_end_matches('.').to_ascii_lowercase()).filter(|host| !host.is_empty()).collect()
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
    fn all_below_the_function_domain_is_reserved() {
        let names = Hostnames { function_domain: "fn.example.com".parse().ok(), ..Hostnames::default() };
        assert!(["x.fn.example.com", "a.b.fn.example.com", "*.fn.example.com"].iter().all(|it| names.is_reserved(it)));
        assert!(!["", "fn.example.com", "afn.example.com", "*.example.com"].iter().any(|it| names.is_reserved(it)));
    }
}
