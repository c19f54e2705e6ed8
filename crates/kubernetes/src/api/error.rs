//! Why a request to the API server failed. Its answers are classified here, and nowhere else.

use kube::core::Status;

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("{message}")]
    Refused {
        reason: Reason,
        /// A ValidatingAdmissionPolicy refused it. The policy chooses the reason.
        is_by_policy: bool,
        message: String,
    },
    #[error("cannot reach the API server: {0}")]
    Unreachable(#[source] Box<dyn std::error::Error + Send + Sync>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The object, or its namespace, does not exist.
    NotFound,
    /// The server has no such kind, as when a CRD is not installed.
    UnknownKind,
    AlreadyExists,
    /// The object has changed since it was read.
    Conflict,
    /// The namespace's ResourceQuota has changed meanwhile. Each write that it counts updates it, so those collide.
    QuotaConflict,
    OverQuota,
    Forbidden,
    Invalid,
    Other,
}

impl ClusterError {
    /// `None` if the server gave no answer.
    pub fn reason(&self) -> Option<Reason> {
        match self {
            Self::Refused { reason, .. } => Some(*reason),
            Self::Unreachable(_) => None,
        }
    }

    /// Whether the object is missing, or its whole kind.
    pub fn is_not_found(&self) -> bool {
        matches!(self.reason(), Some(Reason::NotFound | Reason::UnknownKind))
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.reason(), Some(Reason::Forbidden | Reason::OverQuota))
    }

    /// Whether another write came first.
    pub fn is_conflict(&self) -> bool {
        matches!(self.reason(), Some(Reason::AlreadyExists | Reason::Conflict | Reason::QuotaConflict))
    }

    fn classify(status: Status) -> Self {
        let details = status.details.as_ref();
        let reason = match status.code {
            404 if details.is_some_and(|details| !details.name.is_empty()) => Reason::NotFound,
            404 => Reason::UnknownKind,
            409 if status.is_already_exists() => Reason::AlreadyExists,
            409 if details.is_some_and(|details| details.kind == "resourcequotas") => Reason::QuotaConflict,
            409 => Reason::Conflict,
            // No field tells a full quota from a missing right.
            403 if status.message.contains("exceeded quota") => Reason::OverQuota,
            403 if status.message.contains("must support resize") => Reason::Invalid,
            403 => Reason::Forbidden,
            400 | 413 | 422 => Reason::Invalid,
            _ => Reason::Other,
        };
        // A policy's denial comes as a cause that has only a message.
        let mut causes = details.into_iter().flat_map(|details| &details.causes);
        let is_by_policy = causes.any(|cause| cause.message.starts_with("ValidatingAdmissionPolicy "));
        Self::Refused { reason, is_by_policy, message: status.message }
    }
}

impl From<kube::Error> for ClusterError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::classify(*status),
            other => Self::Unreachable(other.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn error(status: &Value) -> ClusterError {
        kube::Error::Api(serde_json::from_value(status.clone()).unwrap()).into()
    }

    #[test]
    fn each_answer_has_its_reason() {
        let over_quota = r#"pods "a" is forbidden: exceeded quota: meitner, requested: pods=1"#;
        for (reason, status) in [
            (Reason::NotFound, json!({ "code": 404, "details": { "name": "a", "kind": "functions" } })),
            (Reason::NotFound, json!({ "code": 404, "details": { "name": "shop", "kind": "namespaces" } })),
            (Reason::UnknownKind, json!({ "code": 404, "reason": "NotFound", "details": {} })),
            // What the client makes of an answer in plain text.
            (Reason::UnknownKind, json!({ "code": 404, "message": "404 page not found" })),
            (
                Reason::AlreadyExists,
                json!({ "code": 409, "reason": "AlreadyExists", "details": { "kind": "resourcequotas" } }),
            ),
            (Reason::QuotaConflict, json!({ "code": 409, "details": { "name": "a", "kind": "resourcequotas" } })),
            (Reason::Conflict, json!({ "code": 409, "details": { "name": "resourcequotas", "kind": "functions" } })),
            (Reason::OverQuota, json!({ "code": 403, "message": over_quota })),
            (Reason::Forbidden, json!({ "code": 403, "message": "pods is forbidden" })),
            (Reason::Invalid, json!({ "code": 422 })),
            (Reason::Other, json!({ "code": 500 })),
        ] {
            assert_eq!(error(&status).reason(), Some(reason), "{status}");
        }
    }

    #[test]
    fn a_policys_denial_is_known_by_its_cause() {
        for (cause, expected) in
            [("ValidatingAdmissionPolicy 'a' with binding 'a' denied request: no", true), ("Required value", false)]
        {
            let error = error(&json!({ "code": 422, "details": { "causes": [{ "message": cause }] } }));
            assert!(matches!(error, ClusterError::Refused { is_by_policy, .. } if is_by_policy == expected), "{cause}");
        }
    }
}
