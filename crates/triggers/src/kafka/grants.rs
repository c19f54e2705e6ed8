//! Which topics a tenant may read and write with the platform's credentials.

use std::str::FromStr;

use meitner_resources::rules;

/// `NAMESPACE=TOPIC`. The namespace may be `*`, and the topic may end in `*`.
#[derive(Clone, Debug)]
pub struct Grant {
    namespace: String,
    topic: String,
}

#[derive(Debug, thiserror::Error)]
#[error("give NAMESPACE=TOPIC; the namespace may be *, and the topic may end in *")]
pub struct InvalidGrant;

impl FromStr for Grant {
    type Err = InvalidGrant;

    fn from_str(text: &str) -> Result<Self, InvalidGrant> {
        let (namespace, topic) = text.trim().split_once('=').ok_or(InvalidGrant)?;
        let is_valid_namespace = namespace == "*" || rules::is_label(namespace);
        if !is_valid_namespace || rules::topic("topic", &example_of(topic)).is_err() {
            return Err(InvalidGrant);
        }
        Ok(Self { namespace: namespace.into(), topic: topic.into() })
    }
}

/// A topic that the pattern matches.
fn example_of(pattern: &str) -> String {
    pattern.strip_suffix('*').map_or(pattern.into(), |start| format!("{start}any"))
}

/// No namespace has a dot in its name, so no topic starts with two tenants' prefixes.
pub fn allow(grants: &[Grant], namespace: &str, topic: &str) -> bool {
    let covers = |grant: &Grant| {
        (grant.namespace == "*" || grant.namespace == namespace)
            && grant.topic.strip_suffix('*').map_or(grant.topic == topic, |start| topic.starts_with(start))
    };
    topic.split_once('.').is_some_and(|(owner, _)| owner == namespace) || grants.iter().any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_has_its_prefix_and_what_is_granted() {
        let grants = ["shop=orders", "shop=billing-*", "*=news"].map(|grant| grant.parse().unwrap());
        for topic in ["shop.a", "shop.eu.a", "orders", "billing-eu", "news"] {
            assert!(allow(&grants, "shop", topic), "{topic}");
        }
        for topic in ["shop", "shop-eu.a", "shop_a", "a.shop.b", "orders2", "billing"] {
            assert!(!allow(&grants, "shop", topic), "{topic}");
        }
        assert!(!allow(&grants, "shop-eu", "orders") && !allow(&grants, "sho", "shop.a"));
        for grant in ["shop", "shop=", "=a", "shop*=ab", "shop=a*b"] {
            assert!(grant.parse::<Grant>().is_err(), "{grant}");
        }
    }
}
