//! What a tenant's Ingress may have. An ingress controller acts on it with its own rights, in the platform's namespace.

use std::collections::BTreeMap;

use meitner_resources::annotations::{HOSTS, INGRESS_ANNOTATIONS, INGRESS_SECRETS};
use meitner_resources::{Namespace, Object};

const CLASS: &str = "kubernetes.io/ingress.class";
const NGINX: &str = "nginx.ingress.kubernetes.io/";
/// These only set limits for the Ingress's own paths. Where others have routes too, those paths could be theirs.
const NGINX_ON_OWN_HOST: [&str; 11] = [
    "allowlist-source-range",
    "denylist-source-range",
    "force-ssl-redirect",
    "limit-connections",
    "limit-rpm",
    "limit-rps",
    "proxy-body-size",
    "proxy-read-timeout",
    "proxy-send-timeout",
    "ssl-redirect",
    "whitelist-source-range",
];

pub struct Request<'a> {
    pub has_own_host: bool,
    pub path: &'a str,
    pub secret: Option<&'a str>,
    pub annotations: &'a BTreeMap<String, String>,
}

/// Each says what is not allowed, and how the operator can allow it.
#[derive(Debug, thiserror::Error)]
pub enum IngressError {
    #[error("tenants of the console get no Ingresses")]
    OwnPrefix,
    #[error("its host is the console's")]
    ConsoleHost,
    #[error("its host is in the function domain")]
    FunctionDomain,
    #[error("its host is another namespace's")]
    OthersHost,
    #[error("its Ingress's path must have no space, quote, backslash, ; or #")]
    UnsafePath,
    #[error(
        "the Secret {0} is in the platform's namespace; \
        the operator can allow it in this Namespace's annotation {INGRESS_SECRETS}"
    )]
    SecretNotGranted(String),
    #[error("the annotation {0} would run as part of the ingress controller's configuration")]
    Snippet(String),
    #[error(
        "an ingress controller may act on the annotation {0}; \
        the operator can give it the host in this Namespace's annotation {HOSTS}"
    )]
    AnnotationNeedsOwnHost(String),
    #[error(
        "an ingress controller may act on the annotation {0}; \
        the operator can allow it in this Namespace's annotation {INGRESS_ANNOTATIONS}"
    )]
    AnnotationNotGranted(String),
}

pub fn check(request: &Request<'_>, namespace: &Namespace) -> Result<(), IngressError> {
    let is_granted = |key, name: &str| {
        namespace.annotation(key).is_some_and(|names| names.split(',').any(|granted| granted.trim() == name))
    };
    // Some controllers copy the path into their configuration.
    let is_unsafe = |letter: char| letter.is_whitespace() || letter.is_control() || "\"'`;#\\".contains(letter);
    if request.path.contains(is_unsafe) {
        return Err(IngressError::UnsafePath);
    }
    if let Some(secret) = request.secret.filter(|secret| !is_granted(INGRESS_SECRETS, secret)) {
        return Err(IngressError::SecretNotGranted(secret.into()));
    }
    for (key, value) in request.annotations {
        if key.contains("snippet") {
            return Err(IngressError::Snippet(key.clone()));
        }
        if is_harmless(key, value, request.has_own_host) || is_granted(INGRESS_ANNOTATIONS, key) {
            continue;
        }
        if is_harmless(key, value, true) {
            return Err(IngressError::AnnotationNeedsOwnHost(key.clone()));
        }
        return Err(IngressError::AnnotationNotGranted(key.clone()));
    }
    Ok(())
}

fn is_harmless(key: &str, value: &str, has_own_host: bool) -> bool {
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" .,:/_-".contains(&byte));
    let is_limit = key.strip_prefix(NGINX).is_some_and(|name| NGINX_ON_OWN_HOST.contains(&name));
    // Kubernetes leaves keys with no prefix to users, and has programs use one.
    !key.contains('/') || is_plain && (key == CLASS || is_limit && has_own_host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_is_harmless_or_granted() {
        let mut granted = Namespace::default();
        granted.annotate(INGRESS_ANNOTATIONS, format!("{NGINX}auth-url, {NGINX}server-snippet"));
        for (name, value, has_own_host, by_default, if_granted) in [
            ("proxy-body-size", "8m", true, true, true),
            ("proxy-body-size", "8m", false, false, false),
            ("proxy-body-size", "8m; root /", true, false, false),
            ("auth-url", "https://id.example", true, false, true),
            ("server-alias", "other.example", true, false, false),
            ("server-snippet", "", true, false, false),
        ] {
            let annotations = &BTreeMap::from([(format!("{NGINX}{name}"), value.into())]);
            let request = Request { has_own_host, path: "/a/{b}", secret: None, annotations };
            let allowed = [&Namespace::default(), &granted].map(|namespace| check(&request, namespace).is_ok());
            assert_eq!(allowed, [by_default, if_granted], "{name}: {value}");
        }
        let request = Request { has_own_host: true, path: "/a; root /", secret: None, annotations: &BTreeMap::new() };
        assert!(check(&request, &granted).is_err());
    }
}
