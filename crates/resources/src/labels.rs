//! Labels, and the values that some of them take.

/// `true` makes a namespace a tenant.
pub const MANAGED: &str = "fission.io/managed";
/// Fission's label for the same. The controller adds [`MANAGED`] for it.
pub const ENABLED: &str = "fission.io/enabled";
/// [`CONSOLE`] on the namespaces that the console made.
pub const MANAGED_BY: &str = "managed-by";
pub const CONSOLE: &str = "fission-console";
/// [`RESTRICTED`] on the namespaces of tenants whom the operator need not trust.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
pub const RESTRICTED: &str = "restricted";
/// On a Package that the console made: the function that it was made for.
pub const FUNCTION: &str = "meitner.io/function";
/// On a TimeTrigger that `meitner.toml` describes: its function. It is deleted when the file no longer has it.
pub const SCHEDULE_OF: &str = "meitner.io/schedule-of";
/// On what the platform runs for a tenant: the UID of its namespace.
pub const TENANT_UID: &str = "meitner.io/tenant-uid";
/// On a pod: it is a cell, and `true` if that is for a job.
pub const CELL: &str = "meitner.io/cell";
pub const JOB: &str = "meitner.io/job";
/// On a volume's claim, and on the pods that mount it: its name.
pub const VOLUME: &str = "meitner.io/volume";
/// On a pod that prints the log of a function in a shared cell: `true`.
pub const LOG_POD: &str = "meitner.io/log-pod";
