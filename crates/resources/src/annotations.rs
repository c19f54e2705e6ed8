//! Annotations. What Fission's schema has no field for is kept in these, because its CRDs drop unknown fields.

/// On a console namespace: `<realm>:<SHA-256 of the subject>`.
pub const OWNER: &str = "meitner.io/owner";
/// On a console namespace: the subject itself, unless that is a demo token.
pub const SUBJECT: &str = "meitner.io/subject";
/// On a console namespace: its subject's email address, if the provider had verified one.
pub const EMAIL: &str = "meitner.io/email";
/// On a console namespace: its members, as JSON. Without it, the owner is the only one.
pub const MEMBERS: &str = "meitner.io/members";
/// On a console namespace: its own domains, as JSON.
pub const DOMAINS: &str = "meitner.io/domains";
/// On a tenant's Namespace: the UID that it first had. A restored Namespace gets its data back by this.
pub const TENANT_ID: &str = "meitner.io/tenant-id";
/// On a Namespace: the console has seen a FissionTenant that names it. Only then may the controller make it a tenant.
pub const HAS_FISSION_TENANT: &str = "meitner.io/has-fission-tenant";
/// On a Namespace: the controller has made it a tenant, for Fission's label or a FissionTenant, and will undo that.
pub const ENROLLED: &str = "meitner.io/enrolled";
/// On a tenant's Namespace: since when it is suspended, and when it was last resumed, in RFC 3339.
pub const SUSPENDED_AT: &str = "meitner.io/suspended-at";
pub const RESUMED_AT: &str = "meitner.io/resumed-at";
/// On a labelled or listed Namespace: when its tenant was deleted. It is no tenant while it has this.
pub const BARRED_AT: &str = "meitner.io/barred-at";
/// On a tenant's Namespace: the limits that the operator has set for it, as a JSON object.
pub const QUOTAS: &str = "meitner.io/quotas";
/// On a labelled or listed Namespace: since when it has asked for each of its routes, as JSON.
pub const CLAIMS: &str = "meitner.io/claims";
/// On such a Namespace: the hosts that the operator has given it, separated by commas.
pub const HOSTS: &str = "meitner.io/hosts";
/// On such a Namespace: the platform's TLS Secrets, and further annotations, that the operator lets its
/// Ingresses have. Each is a list of names, separated by commas.
pub const INGRESS_SECRETS: &str = "meitner.io/ingress-secrets";
pub const INGRESS_ANNOTATIONS: &str = "meitner.io/ingress-annotations";
/// On an HTTPTrigger of a console tenant: `true` lets anyone call it.
pub const PUBLIC: &str = "meitner.io/public";
/// On a Function: its environment variables, as a JSON object.
pub const ENV: &str = "meitner.io/env";
/// On a Function: the Secrets, or keys of them, that become variables, separated by commas.
pub const ENV_FROM_SECRETS: &str = "meitner.io/env-from-secrets";
/// On a Function: its interface. On a Package: the one that it is built for.
pub const INTERFACE: &str = "meitner.io/interface";
/// On a Function: the command line of its server. On a Package: the one that it is built for.
pub const COMMAND: &str = "meitner.io/command";
/// On a Function: `true` if its interface, entrypoint and command were found in its files, and not chosen.
pub const DETECTED: &str = "meitner.io/detected";
/// On a Package: the folder of a Go server or of a static site, or an entrypoint whose file the build must make.
pub const ENTRYPOINT: &str = "meitner.io/entrypoint";
/// On an Environment: the release line of its built-in runtime, such as `3.12`, if that is not the default one.
pub const LANGUAGE_VERSION: &str = "meitner.io/language-version";
/// On a Function or TimeTrigger: when the console last changed it.
pub const UPDATED_AT: &str = "meitner.io/updated-at";
/// On a Function of a console tenant: when it is deleted, in RFC 3339.
pub const EXPIRES_AT: &str = "meitner.io/expires-at";
/// On a Function of a console tenant, while it is created or deleted in several writes. One that keeps it is deleted.
pub const UNFINISHED: &str = "meitner.io/unfinished";
/// On a Function or HTTPTrigger: what a deploy changes of it once its code has been built and has loaded, as JSON.
pub const NEXT: &str = "meitner.io/next";
/// On a Function: who made its last deploy, and why, as JSON. The version of that deploy has it too.
pub const AUTHORSHIP: &str = "meitner.io/authorship";
/// On a FunctionVersion that was deployed as a preview: the random id that its URL is made from.
pub const PREVIEW: &str = "meitner.io/preview";
/// On a FunctionVersion: the UID under which its function has been restored.
pub const FUNCTION_UID: &str = "meitner.io/function-uid";
/// On a Package or CanaryConfig: a client has asked, in a way that the CRD ignores, for its status to be `pending`. The
/// webhook sets it, and the next write of the status removes it.
pub const START_AGAIN: &str = "meitner.io/start-again";
/// On a Package that was uploaded as an archive: the file's name.
pub const ARCHIVE_FILENAME: &str = "meitner.io/archive-filename";
/// On what `spec apply` has written: the UID of its directory of specs.
pub const SPEC_UID: &str = "fission-uid";
/// On a Package: the folder in its source that is built, such as `project/`.
pub const SOURCE_ROOT: &str = "meitner.io/source-root";
/// On a Function: `true` gives it cells of its own, with Fission's paths and pod labels.
pub const OWN_CELL: &str = "meitner.io/own-cell";
/// On a Function: the name of its volume.
pub const VOLUME: &str = "meitner.io/volume";
/// On a Function: `none` takes its network away.
pub const NETWORK: &str = "meitner.io/network";
/// On a Function: the command that runs before new code goes live, as it was chosen, and as its Procfile has it.
pub const RELEASE: &str = "meitner.io/release";
pub const PROCFILE_RELEASE: &str = "meitner.io/procfile-release";
/// On a Function: for which code that command last ran, and how it ended, as JSON.
pub const RELEASED: &str = "meitner.io/released";
/// On a Function: `true` gives it the keys that a deleted function of its name has left.
pub const STATE_RETAIN: &str = "fission.io/state-retain";
/// On a volume's claim, until a restore has filled it. No function gets it meanwhile.
pub const RESTORING: &str = "meitner.io/restoring";
/// On an Environment: `true` runs its image, even if a built-in runtime stands for that.
pub const RUN_IMAGE: &str = "meitner.io/run-image";
/// On an Environment: `true` gives functions with different secrets different cells. The controller sets it where
/// there is no Landlock.
pub const SPLIT_BY_SECRETS: &str = "meitner.io/split-by-secrets";
/// On a TimeTrigger: an IANA time zone.
pub const TIME_ZONE: &str = "meitner.io/time-zone";
/// On a Function: what follows the name of each function that it calls, and of each topic that it publishes to.
pub const SUFFIX: &str = "meitner.io/suffix";
/// On a TimeTrigger: how often a tick that fails is tried again.
pub const RETRIES: &str = "meitner.io/retries";

/// On a tenant's Namespace: its phase, its last error, and its parts as JSON.
pub const PHASE: &str = "meitner.io/phase";
pub const LAST_ERROR: &str = "meitner.io/last-error";
pub const PARTS: &str = "meitner.io/parts";

/// Whether an annotation is the platform's or a tool's own, and so is not passed on to pods.
pub fn is_bookkeeping(key: &str) -> bool {
    key.starts_with("meitner.io/") || key.starts_with("kubectl.kubernetes.io/")
}
