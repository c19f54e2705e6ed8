//! What is kept of each object: its status as it is stored, and what the catalog cannot tell of it.

use meitner_resources::review::Rules;
use meitner_resources::{
    Archive, BuildStatus, CanaryConfig, FunctionReference, Object, ObjectMeta, Package, PackageStatus, Reported,
};
use meitner_store::{Id, Json, StatusFields, StoreError};
use serde::Deserialize;
use tokio::time::Instant;

/// The end of a build's log says why it failed.
const CAUSE_BYTES: usize = 600;

pub struct Entry {
    pub id: Id,
    pub uid: String,
    pub version: String,
    pub content_version: String,
    pub generation: i64,
    /// When this generation was first seen.
    pub since: Instant,
    /// As JSON, which is small, and without a build's log.
    status: Box<str>,
    /// What is unheeded of it, or the rule that it breaks.
    pub check: Result<Vec<&'static str>, String>,
    pub facts: Facts,
}

pub enum Facts {
    None,
    Package(Box<PackageFacts>),
    /// The function that a trigger calls.
    Calls(Box<FunctionReference>),
    Canary {
        status: String,
        trigger: String,
    },
}

pub struct PackageFacts {
    pub status: BuildStatus,
    pub content_hash: String,
    /// It has neither a source nor a deployment.
    pub is_empty: bool,
    pub has_deployment: bool,
    pub cause_of_failure: String,
    /// These two only if they are not in the Package itself.
    pub source: Option<Archive>,
    pub deployment: Option<Archive>,
}

impl Entry {
    pub fn read(rules: Rules, id: Id, json: &Json, before: Option<&Self>) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Head {
            metadata: ObjectMeta,
            status: Option<StatusFields>,
        }

        let Head { metadata, status } = json.parse()?;
        let mut status = status.unwrap_or_default();
        status.remove("buildlog");
        let uid = metadata.uid.clone().unwrap_or_default();
        let generation = metadata.generation.unwrap_or_default();
        let same = before.filter(|before| before.uid == uid && before.generation == generation);
        Ok(Self {
            version: metadata.resource_version.clone().unwrap_or_default(),
            content_version: id.kind.content_version(&metadata),
            since: same.map_or_else(Instant::now, |same| same.since),
            status: serde_json::to_string(&status)?.into(),
            check: (rules.check)(&json.0).map_err(|refusal| refusal.reason()),
            // One that does not parse has broken a rule.
            facts: Facts::of(&id, json).unwrap_or(Facts::None),
            generation,
            uid,
            id,
        })
    }

    pub fn status(&self) -> StatusFields {
        serde_json::from_str(&self.status).unwrap_or_default()
    }

    pub fn package(&self) -> Option<&PackageFacts> {
        if let Facts::Package(facts) = &self.facts { Some(facts) } else { None }
    }
}

impl Facts {
    fn of(id: &Id, json: &Json) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Trigger {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            functionref: Box<FunctionReference>,
        }

        Ok(if id.kind == Package::kind() {
            Self::Package(PackageFacts::of(json.parse()?).into())
        } else if id.kind == CanaryConfig::kind() {
            let config: CanaryConfig = json.parse()?;
            Self::Canary { status: config.progress().into(), trigger: config.spec.trigger }
        } else if id.kind.name.ends_with("Trigger") {
            Self::Calls(json.parse::<Trigger>()?.spec.functionref)
        } else {
            Self::None
        })
    }
}

impl PackageFacts {
    fn of(package: Package) -> Self {
        let is_empty = package.source().or(package.deployment()).is_none() && package.oci().is_none();
        let written = package.status.as_ref().and_then(PackageStatus::written);
        let status = match package.build_status() {
            _ if is_empty => BuildStatus::Failed,
            // Clients write this for code that runs as it is.
            BuildStatus::None if written == Some(BuildStatus::Succeeded) => BuildStatus::Succeeded,
            status => status,
        };
        let log = if status == BuildStatus::Failed { package.build_log().trim() } else { "" };
        let by_url = |archive: &Option<Archive>| {
            archive
                .clone()
                .filter(|it| it.literal.as_ref().is_none_or(|bytes| bytes.0.is_empty()) && it.content().is_some())
        };
        Self {
            cause_of_failure: log[log.ceil_char_boundary(log.len().saturating_sub(CAUSE_BYTES))..].into(),
            has_deployment: package.deployment().is_some(),
            content_hash: package.content_hash(),
            source: by_url(&package.spec.source),
            deployment: by_url(&package.spec.deployment),
            status,
            is_empty,
        }
    }
}
