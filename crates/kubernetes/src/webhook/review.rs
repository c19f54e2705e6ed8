//! The answers to an `AdmissionReview`.

use meitner_resources::review::{NO_WORKFLOWS, Rules, UNSUPPORTED_KINDS};
use meitner_resources::{FissionTenant, HTTPTrigger, KubernetesWatchTrigger, Object, Package, pass};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const TAKEOVER: &str = "its new path or host asks for requests that a younger route of another namespace has";

#[derive(Deserialize)]
pub struct Review {
    pub(super) request: Request,
}

/// The objects stay text, because they may be nested too deeply to parse.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    uid: String,
    pub kind: Named,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    pub sub_resource: String,
    pub object: Box<RawValue>,
    pub old_object: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub kind: String,
}

impl Request {
    pub fn answer(&self, mut response: Value) -> Value {
        response["uid"] = self.uid.as_str().into();
        json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response })
    }

    /// The old and the new trigger, if the request is for an edit of one.
    fn edited_trigger(&self) -> Option<(HTTPTrigger, HTTPTrigger)> {
        let old = self.old_object.as_ref().filter(|_| self.kind.kind == HTTPTrigger::kind().name)?;
        let new: HTTPTrigger = serde_json::from_str(self.object.get()).ok()?;
        // One that did not parse had no route.
        Some((serde_json::from_str(old.get()).unwrap_or_default(), new))
    }

    /// An object that is invalid already can still be labelled, and lose its finalizers.
    fn keeps_invalid_spec(&self, rules: Rules) -> bool {
        #[derive(Deserialize)]
        struct Specified<'a> {
            #[serde(borrow)]
            spec: &'a RawValue,
        }
        fn spec(object: &RawValue) -> Option<&str> {
            serde_json::from_str::<Specified>(object.get()).ok().map(|object| object.spec.get())
        }

        self.old_object.as_ref().is_some_and(|old| spec(old) == spec(&self.object) && (rules.check)(old.get()).is_err())
    }
}

impl Review {
    pub fn namespace(&self) -> &str {
        &self.request.namespace
    }

    /// Such a write changes nothing, and is how a user with a kubeconfig gets to read logs and archives.
    pub fn is_for_a_pass(&self) -> bool {
        self.request.kind.kind == Package::kind().name
            && serde_json::from_str(self.request.object.get()).is_ok_and(|package| pass::is_only_a_proof(&package))
    }

    pub fn forbid(&self, message: &str) -> Value {
        let status = json!({ "code": 403, "reason": "Forbidden", "message": message });
        self.request.answer(json!({ "allowed": false, "status": status }))
    }
}

/// `takes_over` says whether an edit of a trigger would take requests from another tenant.
pub fn validate(Review { request }: &Review, takes_over: impl Fn(HTTPTrigger, HTTPTrigger) -> bool) -> Value {
    let allow = |warnings: Vec<&str>| request.answer(json!({ "allowed": true, "warnings": warnings }));
    let refuse = |message: String| {
        request
            .answer(json!({ "allowed": false, "status": { "code": 400, "reason": "BadRequest", "message": message } }))
    };
    if UNSUPPORTED_KINDS.iter().any(|kind| kind.name == request.kind.kind) {
        // One that Fission left must be able to lose its finalizer.
        return if request.old_object.is_some() { allow(vec![NO_WORKFLOWS]) } else { refuse(NO_WORKFLOWS.into()) };
    }
    let mut all = Rules::all().into_iter().chain([Rules::of::<FissionTenant>()]);
    let Some(rules) = all.find(|rules| rules.kind.name == request.kind.kind) else { return allow(Vec::new()) };
    let reason = match (rules.check)(request.object.get()) {
        Err(error) => error.reason(),
        Ok(_) if request.edited_trigger().is_some_and(|(old, new)| takes_over(old, new)) => TAKEOVER.into(),
        Ok(unheeded) => return allow(unheeded),
    };
    if request.keeps_invalid_spec(rules) {
        return allow(vec![&reason.replace(char::is_control, " ")]);
    }
    let kind = if rules.kind == KubernetesWatchTrigger::kind() { "Watch" } else { rules.kind.name };
    refuse(format!("Invalid fission {kind} object:\n* {reason}\n"))
}
