//! Labels and annotations. What Fission's schema has no field for is kept in annotations, because its CRDs drop
//! unknown fields.

/// Label: `true` makes a namespace a tenant.
pub const MANAGED: &str = "fission.io/managed";
/// Label: [`CONSOLE`] on the namespaces that the console made.
pub const MANAGED_BY: &str = "managed-by";
pub const CONSOLE: &str = "fission-console";
/// Label: [`RESTRICTED`] on the namespaces of tenants whom the operator need not trust.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
pub const RESTRICTED: &str = "restricted";
/// Label on a Package that the console made: the function that it was made for.
pub const FUNCTION: &str = "meitner.io/function";
/// Label on what the platform runs for a tenant: the UID of its namespace.
pub const TENANT_UID: &str = "meitner.io/tenant-uid";
/// Labels on a pod: it is a cell, and `true` if that is for a job.
pub const CELL: &str = "meitner.io/cell";
pub const JOB: &str = "meitner.io/job";

/// Annotation on a console namespace: `<realm>:<SHA-256 of the subject>`.
pub const OWNER: &str = "meitner.io/owner";
/// Annotation on a console namespace: the subject itself, unless that is a demo token.
pub const SUBJECT: &str = "meitner.io/subject";
/// Annotation on a tenant's Namespace: the UID that it first had. A restored Namespace gets its data back by this.
pub const TENANT_ID: &str = "meitner.io/tenant-id";
/// Annotations on a tenant's Namespace: since when it is suspended, and when it was last resumed, in RFC 3339.
pub const SUSPENDED_AT: &str = "meitner.io/suspended-at";
pub const RESUMED_AT: &str = "meitner.io/resumed-at";
/// Annotation on a labelled or listed Namespace: when its tenant was deleted. It is no tenant while it has this.
pub const BARRED_AT: &str = "meitner.io/barred-at";
/// Annotation on a tenant's Namespace: the limits that the operator has set for it, as a JSON object.
pub const QUOTAS: &str = "meitner.io/quotas";
/// Annotation on a labelled or listed Namespace: since when it has asked for each of its routes, as JSON.
pub const CLAIMS: &str = "meitner.io/claims";
/// Annotation on such a Namespace: the hosts that the operator has given it, separated by commas.
pub const HOSTS: &str = "meitner.io/hosts";
/// Annotations on such a Namespace: the platform's TLS Secrets, and further annotations, that the operator lets its
/// Ingresses have. Each is a list of names, separated by commas.
pub const INGRESS_SECRETS: &str = "meitner.io/ingress-secrets";
pub const INGRESS_ANNOTATIONS: &str = "meitner.io/ingress-annotations";
/// Annotation on an HTTPTrigger of a console tenant: `true` lets anyone call it.
pub const PUBLIC: &str = "meitner.io/public";
/// Annotation on a Function: its environment variables, as a JSON object.
pub const ENV: &str = "meitner.io/env";
/// Annotation on a Function or TimeTrigger: when the console last changed it.
pub const UPDATED_AT: &str = "meitner.io/updated-at";
/// Annotation on a Function of a console tenant: when it is deleted, in RFC 3339.
pub const EXPIRES_AT: &str = "meitner.io/expires-at";
/// Annotation on a Function of a console tenant, while it is created or deleted in several writes. One that keeps it is deleted.
pub const UNFINISHED: &str = "meitner.io/unfinished";
/// Annotation on a Function: the code that takes over once it has been built, as JSON.
pub const NEXT: &str = "meitner.io/next";
/// Annotation on a FunctionVersion: the UID under which its function has been restored.
pub const FUNCTION_UID: &str = "meitner.io/function-uid";
/// Annotation on a Package that was uploaded as an archive: the file's name.
pub const ARCHIVE_FILENAME: &str = "meitner.io/archive-filename";
/// Annotation on a Package: the folder in its source that is built, such as `project/`.
pub const SOURCE_ROOT: &str = "meitner.io/source-root";
/// Annotation on a Function: `true` gives it cells of its own, with Fission's paths and pod labels.
pub const OWN_CELL: &str = "meitner.io/own-cell";
/// Annotation on an Environment: `true` runs its image, even if a built-in runtime stands for that.
pub const RUN_IMAGE: &str = "meitner.io/run-image";
/// Annotation on an Environment: `true` gives functions with different secrets different cells. The controller sets it where
/// there is no Landlock.
pub const SPLIT_BY_SECRETS: &str = "meitner.io/split-by-secrets";
/// Annotation on a TimeTrigger: an IANA time zone.
pub const TIME_ZONE: &str = "meitner.io/time-zone";

/// Annotations on a tenant's Namespace: its phase, its last error, and its parts as JSON.
pub const PHASE: &str = "meitner.io/phase";
pub const LAST_ERROR: &str = "meitner.io/last-error";
pub const PARTS: &str = "meitner.io/parts";

/// Whether an annotation is the platform's or a tool's own, and so is not passed on to pods.
pub fn is_bookkeeping(key: &str) -> bool {
    key.starts_with("meitner.io/") || key.starts_with("kubectl.kubernetes.io/")
}
