//! Reading and writing objects.

use http::{Method, StatusCode};
use meitner_api::ErrorCode;
use meitner_resources::review::Rules;
use meitner_resources::{Kind, Object, Secret, dropped_field, pass, rules};

use super::kubernetes::collection;
use super::{Backend, Connection, Request, Response};
use crate::{Error, Result, fail, output};

/// Of a change, while others keep changing the same object.
const ATTEMPTS: usize = 8;

/// What messages call a kind, and the command that lists it.
fn names(kind: Kind) -> (&'static str, Option<&'static str>) {
    match kind.name {
        "Environment" => ("environment", Some("env")),
        "Package" => ("package", Some("pkg")),
        "Function" => ("function", Some("fn")),
        "HTTPTrigger" => ("HTTP trigger", Some("httptrigger")),
        "TimeTrigger" => ("time trigger", Some("timetrigger")),
        "MessageQueueTrigger" => ("message queue trigger", Some("mqtrigger")),
        "KubernetesWatchTrigger" => ("watch", Some("watch")),
        "CanaryConfig" => ("canary config", Some("canary")),
        "FunctionAlias" => ("alias", Some("alias")),
        "Secret" => ("secret", Some("secret")),
        "FunctionVersion" => ("version", None),
        other => (other, None),
    }
}

pub fn noun<T: Object>() -> &'static str {
    names(T::kind()).0
}

impl Connection {
    pub async fn get<T: Object>(&self, name: &str) -> Result<T> {
        self.object::<T>(Method::GET, name, None).await?.json().await
    }

    pub async fn find<T: Object>(&self, name: &str) -> Result<Option<T>> {
        unless_missing(self.get(name).await)
    }

    /// It also answers for a Secret, which the console never shows.
    pub async fn exists<T: Object>(&self, name: &str) -> Result<bool> {
        Ok(unless_missing(self.object::<T>(Method::GET, name, None).await)?.is_some())
    }

    /// Those of this namespace, by name.
    pub async fn list<T: Object>(&self) -> Result<Vec<T>> {
        self.list_in(Some(&self.namespace)).await
    }

    /// Those of every namespace that the connection has: through a console, only its own.
    pub async fn list_everywhere<T: Object>(&self) -> Result<Vec<T>> {
        self.list_in(None).await
    }

    /// Gives the object as it is stored. One with no namespace goes into this one.
    pub async fn create<T: Object>(&self, object: &T) -> Result<T> {
        let request = Request::new(Method::POST, self.collection::<T>()).json(object)?;
        let stored = self.send::<T>(request).await?.json().await?;
        check_nothing_dropped(object, stored)
    }

    /// Fails with a conflict if the object has changed since its `resourceVersion`, which a cluster requires.
    pub async fn replace<T: Object>(&self, object: &T) -> Result<T> {
        let stored = self.object(Method::PUT, object.name(), Some(object)).await?.json().await?;
        check_nothing_dropped(object, stored)
    }

    /// Reads, changes and replaces an object, and starts again if someone else was quicker.
    pub async fn update<T: Object>(&self, name: &str, mut change: impl FnMut(&mut T) -> Result<()>) -> Result<T> {
        for _ in 0..ATTEMPTS {
            let mut object: T = self.get(name).await?;
            change(&mut object)?;
            match self.replace(&object).await {
                Err(error) if error.is_conflict() => {
                    // A route that is taken is a conflict too, and trying again would not help.
                    if self.get::<T>(name).await?.version() == object.version() {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
        fail!("{} '{name}' keeps being changed by someone else; try again", noun::<T>())
    }

    pub async fn delete<T: Object>(&self, name: &str) -> Result<()> {
        self.object::<T>(Method::DELETE, name, None).await?;
        Ok(())
    }

    async fn list_in<T: Object>(&self, namespace: Option<&str>) -> Result<Vec<T>> {
        let mut objects: Vec<T> = match &*self.backend {
            Backend::Console(console) => console.send(Request::get(self.collection::<T>())).await?.json().await?,
            Backend::Kubernetes(cluster) => cluster.list(namespace, "").await?,
        };
        objects.retain(|object| !pass::is_fresh_proof(object, jiff::Timestamp::now()));
        objects.sort_by(|a, b| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
        Ok(objects)
    }

    fn collection<T: Object>(&self) -> String {
        match &*self.backend {
            Backend::Console(_) if T::kind() == Secret::kind() => "/secrets".into(),
            Backend::Console(_) => format!("/resources/{}", T::kind().plural),
            Backend::Kubernetes(_) => collection(T::kind(), Some(&self.namespace)),
        }
    }

    async fn object<T: Object>(&self, method: Method, name: &str, body: Option<&T>) -> Result<Response> {
        let request = Request::new(method, format!("{}/{}", self.collection::<T>(), self.segment::<T>(name)?));
        let request = if let Some(body) = body { request.json(body)? } else { request };
        match self.send::<T>(request).await {
            Err(error) if error.has_code(ErrorCode::NotFound) || error.has_status(StatusCode::NOT_FOUND) => {
                Err(self.missing::<T>(name))
            }
            answer => answer,
        }
    }

    async fn send<T: Object>(&self, request: Request) -> Result<Response> {
        match &*self.backend {
            Backend::Console(console) => console.send(request).await,
            Backend::Kubernetes(cluster) => cluster.send_about(T::kind(), request).await,
        }
    }

    /// The name, if it is safe in a path. No object has any other.
    pub fn segment<'a, T: Object>(&self, name: &'a str) -> Result<&'a str> {
        rules::subdomain("name", name).map_err(|_| self.missing::<T>(name))?;
        Ok(name)
    }

    fn missing<T: Object>(&self, name: &str) -> Error {
        let (kind, command) = names(T::kind());
        let advice = match command {
            Some(command) => format!("; `meitner {command} list` shows those that exist"),
            None => String::new(),
        };
        Error::NotFound { kind, name: name.into(), namespace: self.namespace.clone(), advice }
    }
}

/// The object as it was stored, unless the cluster's CRDs have dropped a part of it. It warns of what has no effect.
fn check_nothing_dropped<T: Object>(sent: &T, stored: T) -> Result<T> {
    let json = serde_json::to_value(sent)?;
    let rules = Rules::all().into_iter().find(|rules| rules.kind == T::kind());
    for note in rules.and_then(|rules| (rules.check)(&json.to_string()).ok()).unwrap_or_default() {
        output::warn(format_args!("{} '{}': {note}", noun::<T>(), sent.name()));
    }
    match dropped_field(&json, &serde_json::to_value(&stored)?) {
        Some(loss) => fail!("{} '{}': {loss}", noun::<T>(), sent.name()),
        None => Ok(stored),
    }
}

fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}
