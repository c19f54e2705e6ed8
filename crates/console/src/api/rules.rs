//! What each route of the tenants' API needs, and what the audit log calls it. A route that is not here is refused.

use http::Method;
use meitner_membership::Permission::{self, Admin, Credentials, Deploy, Invoke, Read};

use self::Need::{AnyOf, Identity, Membership, Nothing};
use self::Reach::{Checked, Named, Tenant};

#[derive(Clone, Copy)]
pub enum Need {
    /// Not even a token.
    Nothing,
    /// A token, and no tenant. The handler acts for whoever that is.
    Identity,
    /// Any role or scope in the tenant.
    Membership,
    AnyOf(&'static [Permission]),
}

/// What a route does for a token that reaches only some functions.
#[derive(Clone, Copy)]
pub enum Reach {
    /// It is refused.
    Tenant,
    /// `{name}` must be one of them.
    Named,
    /// The handler keeps to them, or has nothing to do with any function.
    Checked,
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub need: Need,
    pub reach: Reach,
    /// Empty for a route that the audit log leaves out.
    pub action: &'static str,
}

/// What takes access away also works in a suspended tenant.
const WHILE_SUSPENDED: [&str; 2] = ["token.revoke", "member.remove"];

#[rustfmt::skip]
const RULES: &[(&str, &str, Need, Reach, &str)] = &[
    ("GET",    "/auth",                                     Nothing,                Checked, ""),
    ("POST",   "/auth",                                     Nothing,                Checked, ""),
    ("POST",   "/authorizations",                           Nothing,                Checked, ""),
    ("POST",   "/sessions",                                 Nothing,                Checked, ""),
    ("GET",    "/sessions",                                 Identity,               Checked, ""),
    ("DELETE", "/sessions/{id}",                            Identity,               Checked, ""),
    ("GET",    "/me",                                       Identity,               Checked, ""),
    ("GET",    "/ns/status",                                Identity,               Checked, ""),
    ("GET",    "/version",                                  Membership,             Checked, ""),

    ("GET",    "/functions",                                AnyOf(&[Read]),         Checked, ""),
    ("POST",   "/functions",                                AnyOf(&[Deploy]),       Checked, "function.create"),
    ("GET",    "/functions/{name}",                         AnyOf(&[Read]),         Named,   ""),
    ("PUT",    "/functions/{name}",                         AnyOf(&[Deploy]),       Named,   "function.deploy"),
    ("PATCH",  "/functions/{name}",                         AnyOf(&[Deploy]),       Named,   "function.change"),
    ("DELETE", "/functions/{name}",                         AnyOf(&[Deploy]),       Named,   "function.delete"),
    ("PUT",    "/functions/{name}/code",                    AnyOf(&[Deploy]),       Named,   "function.deploy"),
    ("PUT",    "/functions/{name}/archive",                 AnyOf(&[Deploy]),       Named,   "function.deploy"),
    ("PUT",    "/functions/{name}/timeout",                 AnyOf(&[Deploy]),       Named,   "function.change"),
    ("POST",   "/functions/{name}/load",                    AnyOf(&[Deploy]),       Named,   ""),
    ("POST",   "/functions/{name}/rollback",                AnyOf(&[Deploy]),       Named,   "function.rollback"),
    ("POST",   "/functions/{name}/promote",                 AnyOf(&[Deploy]),       Named,   "function.promote"),
    ("GET",    "/functions/{name}/versions",                AnyOf(&[Read]),         Named,   ""),
    ("GET",    "/functions/{name}/versions/{version}/code", AnyOf(&[Read]),         Named,   ""),
    ("GET",    "/functions/{name}/versions/{version}/diff", AnyOf(&[Read]),         Named,   ""),
    ("GET",    "/functions/{name}/logs",                    AnyOf(&[Read]),         Named,   ""),
    ("POST",   "/functions/{name}/invoke",                  AnyOf(&[Invoke]),       Named,   ""),
    ("POST",   "/functions/{name}/test",                    AnyOf(&[Invoke]),       Named,   ""),
    ("POST",   "/ai/lint-archive",                          AnyOf(&[Deploy]),       Checked, ""),

    ("GET",    "/invocations",                              AnyOf(&[Read]),         Checked, ""),
    ("GET",    "/invocations/{id}",                         AnyOf(&[Read, Invoke]), Checked, ""),
    ("GET",    "/dead-letters",                             AnyOf(&[Read]),         Checked, ""),
    ("POST",   "/dead-letters/redrive",                     AnyOf(&[Deploy]),       Checked, "dead-letters.redrive"),
    ("POST",   "/dead-letters/purge",                       AnyOf(&[Deploy]),       Checked, "dead-letters.purge"),

    ("GET",    "/topics/{name}",                            AnyOf(&[Read]),         Tenant,  ""),
    ("POST",   "/topics/{name}",                            AnyOf(&[Invoke]),       Tenant,  ""),

    // Keys and files are the data of the tenant's own users. They are for those whose code could read them anyway.
    ("GET",    "/keyspaces",                                AnyOf(&[Read]),         Checked, ""),
    ("DELETE", "/keyspaces/{name}",                         AnyOf(&[Deploy]),       Checked, "keyspace.clear"),
    ("GET",    "/keyspaces/{name}/keys",                    AnyOf(&[Deploy]),       Checked, ""),
    ("GET",    "/keyspaces/{name}/value",                   AnyOf(&[Deploy]),       Checked, ""),
    ("POST",   "/keyspaces/{name}/set",                     AnyOf(&[Deploy]),       Checked, "key.set"),
    ("POST",   "/keyspaces/{name}/delete",                  AnyOf(&[Deploy]),       Checked, "key.delete"),
    ("GET",    "/volumes",                                  AnyOf(&[Read]),         Checked, ""),
    ("POST",   "/volumes",                                  AnyOf(&[Deploy]),       Tenant,  "volume.create"),
    ("GET",    "/volumes/{name}",                           AnyOf(&[Read]),         Checked, ""),
    ("PATCH",  "/volumes/{name}",                           AnyOf(&[Deploy]),       Tenant,  "volume.grow"),
    ("DELETE", "/volumes/{name}",                           AnyOf(&[Deploy]),       Tenant,  "volume.delete"),
    ("GET",    "/volumes/{name}/files",                     AnyOf(&[Deploy]),       Checked, "volume.download"),

    ("GET",    "/timetriggers",                             AnyOf(&[Read]),         Checked, ""),
    ("POST",   "/timetriggers",                             AnyOf(&[Deploy]),       Checked, "schedule.create"),
    ("GET",    "/timetriggers/{name}",                      AnyOf(&[Read]),         Checked, ""),
    ("PUT",    "/timetriggers/{name}",                      AnyOf(&[Deploy]),       Checked, "schedule.change"),
    ("DELETE", "/timetriggers/{name}",                      AnyOf(&[Deploy]),       Checked, "schedule.delete"),
    ("GET",    "/timetriggers/{name}/runs",                 AnyOf(&[Read]),         Checked, ""),

    ("GET",    "/environments",                             AnyOf(&[Read]),         Checked, ""),
    ("GET",    "/packages",                                 AnyOf(&[Read]),         Checked, ""),
    ("GET",    "/packages/{name}/{part}",                   AnyOf(&[Read]),         Checked, ""),
    ("GET",    "/httptriggers",                             AnyOf(&[Read]),         Checked, ""),
    ("GET",    "/resources/{plural}",                       AnyOf(&[Read]),         Checked, ""),
    ("POST",   "/resources/{plural}",                       AnyOf(&[Deploy]),       Checked, "object.create"),
    ("GET",    "/resources/{plural}/{name}",                AnyOf(&[Read]),         Checked, ""),
    ("PUT",    "/resources/{plural}/{name}",                AnyOf(&[Deploy]),       Checked, "object.change"),
    ("DELETE", "/resources/{plural}/{name}",                AnyOf(&[Deploy]),       Checked, "object.delete"),
    ("GET",    "/archives",                                 AnyOf(&[Read]),         Tenant,  ""),
    ("POST",   "/archives",                                 AnyOf(&[Deploy]),       Checked, "archive.upload"),
    ("GET",    "/archives/{id}",                            AnyOf(&[Read]),         Tenant,  ""),
    ("DELETE", "/archives/{id}",                            AnyOf(&[Deploy]),       Tenant,  "archive.delete"),
    ("GET",    "/cells",                                    AnyOf(&[Read]),         Tenant,  ""),
    ("GET",    "/usage",                                    AnyOf(&[Read]),         Tenant,  ""),

    ("GET",    "/secrets",                                  AnyOf(&[Read]),         Tenant,  ""),
    ("POST",   "/secrets",                                  AnyOf(&[Credentials]),  Tenant,  "secret.create"),
    ("GET",    "/secrets/{name}",                           AnyOf(&[Read]),         Tenant,  ""),
    ("PUT",    "/secrets/{name}",                           AnyOf(&[Credentials]),  Tenant,  "secret.change"),
    ("PATCH",  "/secrets/{name}",                           AnyOf(&[Credentials]),  Tenant,  "secret.change"),
    ("DELETE", "/secrets/{name}",                           AnyOf(&[Credentials]),  Tenant,  "secret.delete"),
    ("GET",    "/tokens",                                   AnyOf(&[Credentials]),  Tenant,  ""),
    ("POST",   "/tokens",                                   AnyOf(&[Credentials]),  Checked, "token.create"),
    ("DELETE", "/tokens/{id}",                              AnyOf(&[Credentials]),  Tenant,  "token.revoke"),

    ("GET",    "/members",                                  AnyOf(&[Read]),         Tenant,  ""),
    ("POST",   "/members",                                  AnyOf(&[Admin]),        Tenant,  "member.add"),
    ("PATCH",  "/members/{id}",                             AnyOf(&[Admin]),        Tenant,  "member.change"),
    // Anyone may leave. The handler asks for `admin` to remove another.
    ("DELETE", "/members/{id}",                             Membership,             Tenant,  "member.remove"),
    ("GET",    "/domains",                                  AnyOf(&[Read]),         Tenant,  ""),
    ("POST",   "/domains",                                  AnyOf(&[Admin]),        Tenant,  "domain.add"),
    ("GET",    "/domains/{name}",                           AnyOf(&[Read]),         Tenant,  ""),
    ("POST",   "/domains/{name}/verify",                    AnyOf(&[Admin]),        Tenant,  ""),
    ("DELETE", "/domains/{name}",                           AnyOf(&[Admin]),        Tenant,  "domain.remove"),
    ("GET",    "/audit",                                    AnyOf(&[Admin]),        Tenant,  ""),
];

impl Rule {
    /// `path` is a template, without the API's base.
    pub fn of(method: &Method, path: &str) -> Option<Self> {
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        let &(_, _, need, reach, action) = RULES.iter().find(|rule| rule.0 == method && rule.1 == path)?;
        Some(Self { need, reach, action })
    }

    pub fn works_while_suspended(self) -> bool {
        WHILE_SUSPENDED.contains(&self.action)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::api::{changes, until_caller_leaves};

    #[test]
    fn every_route_has_one_rule_and_every_rule_a_route() {
        let description = serde_json::json!(changes().merge(until_caller_leaves()).into_openapi());
        let mut routes = BTreeSet::new();
        for (path, operations) in description["paths"].as_object().unwrap() {
            routes.extend(
                operations.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())),
            );
        }
        let ruled: BTreeSet<_> = RULES.iter().map(|(method, path, ..)| format!("{method} {path}")).collect();
        assert_eq!(routes.symmetric_difference(&ruled).collect::<Vec<_>>(), [""; 0]);
        assert_eq!(ruled.len(), RULES.len());
    }
}
