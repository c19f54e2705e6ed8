//! The answers to an `AdmissionReview`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_resources::review::Rules;
use meitner_resources::{BuildStatus, HTTPTrigger, KubernetesWatchTrigger, Object, Package, pass};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const TAKEOVER: &str = "its new path or host asks for requests that a younger route of another namespace has";

#[derive(Deserialize)]
pub struct Review {
    request: Request,
}

/// The objects stay text, because they may be nested too deeply to parse.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    kind: Named,
    #[serde(default)]
    namespace: String,
    object: Box<RawValue>,
    old_object: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Named {
    kind: String,
}

impl Request {
    fn answer(&self, mut response: Value) -> Value {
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
    let allow = || request.answer(json!({ "allowed": true }));
    let Some(rules) = Rules::all().into_iter().find(|rules| rules.kind.name == request.kind.kind) else {
        return allow();
    };
    let reason = match (rules.check)(request.object.get()) {
        Err(error) => error.reason(),
        Ok(_) if request.edited_trigger().is_some_and(|(old, new)| takes_over(old, new)) => TAKEOVER.into(),
        Ok(_) => return allow(),
    };
    if request.keeps_invalid_spec(rules) {
        return request.answer(json!({ "allowed": true, "warnings": [reason.replace(char::is_control, " ")] }));
    }
    let kind = if rules.kind == KubernetesWatchTrigger::kind() { "Watch" } else { rules.kind.name };
    let message = format!("Invalid fission {kind} object:\n* {reason}\n");
    request.answer(json!({ "allowed": false, "status": { "code": 400, "reason": "BadRequest", "message": message } }))
}

/// Gives a Package the build status that it lacks.
pub fn mutate(Review { request }: &Review) -> Value {
    let Some(status) = serde_json::from_str(request.object.get()).ok().and_then(first_status) else {
        return request.answer(json!({ "allowed": true }));
    };
    let patch = BASE64_STANDARD.encode(json!([{ "op": "add", "path": "/status", "value": status }]).to_string());
    request.answer(json!({ "allowed": true, "patchType": "JSONPatch", "patch": patch }))
}

/// It holds no time, so that applying the same file again changes nothing.
fn first_status(package: Package) -> Option<Value> {
    let written = package.status.as_ref().and_then(|status| status.buildstatus.as_deref()).unwrap_or_default();
    // The CRD fills in `pending`, also where there is nothing to build and so nothing to wait for.
    let is_unset = written.is_empty() || written == BuildStatus::Pending.as_str() && package.source().is_none();
    is_unset.then(|| match (package.deployment(), package.source()) {
        (Some(_), _) => json!({ "buildstatus": BuildStatus::None.as_str() }),
        (None, Some(_)) => json!({ "buildstatus": BuildStatus::Pending.as_str() }),
        (None, None) => json!({
            "buildstatus": BuildStatus::Failed.as_str(),
            "buildlog": "The Package has neither a source nor a deployment archive.",
        }),
    })
}
