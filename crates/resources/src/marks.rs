//! Labels and annotations. What Fission's schema has no field for is kept in annotations, because its CRDs drop
//! unknown fields.

/// Label: `true` makes a namespace a tenant.
pub const MANAGED: &str = "fission.io/managed";
/// Label: [`CONSOLE`] on the namespaces that the console made.
pub const MANAGED_BY: &str = "managed-by";
pub const CONSOLE: &str = "fission-console";
/// Label on a Package that the console made: the function that it was made for.
pub const FUNCTION: &str = "meitner.io/function";

/// Annotation on a console namespace: `<realm>:<SHA-256 of the subject>`.
pub const OWNER: &str = "meitner.io/owner";
/// Annotation on an HTTPTrigger of a console tenant: `true` lets anyone call it.
pub const PUBLIC: &str = "meitner.io/public";
/// Annotation on a Function: its environment variables, as a JSON object.
pub const ENV: &str = "meitner.io/env";
/// Annotation on a Function: when the console last changed it.
pub const UPDATED_AT: &str = "meitner.io/updated-at";
