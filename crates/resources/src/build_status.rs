//! Whether a Package needs a build. Its status records what it was written for, so a change of the source needs no
//! write of the status, which `kubectl apply` cannot make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use sha2::{Digest, Sha256};

use crate::{Archive, Health, Object, Package, Time, UNOBSERVED, annotations, given};

/// It sets ours apart from the hashes that Fission wrote.
const HASH_START: &str = "meitner:";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageStatus {
    /// `pending`, `running`, `succeeded`, `failed` or `none`.
    pub buildstatus: Option<String>,
    pub buildlog: Option<String>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_update_timestamp: Option<Time>,
    /// A fingerprint of the source and of the deployment that `buildstatus` is about.
    pub content_hash: Option<String>,
    #[serde(flatten)]
    pub health: Health,
}

/// Where a package's build stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuildStatus {
    Pending,
    Running,
    Succeeded,
    Failed,
    None,
}

impl BuildStatus {
    pub const ALL: [Self; 5] = [Self::Pending, Self::Running, Self::Succeeded, Self::Failed, Self::None];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::None => "none",
        }
    }
}

impl PackageStatus {
    /// `None` also for the CRD's default, which nobody has asked for.
    pub fn written(&self) -> Option<BuildStatus> {
        let status = BuildStatus::ALL.into_iter().find(|status| given(&self.buildstatus) == Some(status.as_str()))?;
        let is_default = status == BuildStatus::Pending
            && self.health.observed_generation == Some(UNOBSERVED)
            && self.last_update_timestamp.is_none();
        (!is_default).then_some(status)
    }

    /// Those of the inputs, and of the deployment.
    fn hashes(&self) -> Option<(&str, &str)> {
        given(&self.content_hash)?.strip_prefix(HASH_START)?.split_once('.')
    }
}

fn hash(value: &serde_json::Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..10])
}

/// The same for the same bytes, wherever they are kept.
fn identity(archive: Option<&Archive>) -> Option<String> {
    let archive = archive?;
    archive.digest().or_else(|| given(&archive.url).map(Into::into))
}

impl Package {
    /// Pulling an image counts as a build.
    pub fn build_status(&self) -> BuildStatus {
        use BuildStatus::{Pending, Running, Succeeded};

        if self.source().is_none() && self.oci().is_none() {
            return BuildStatus::None;
        }
        if self.annotation(annotations::START_AGAIN).is_some() {
            return Pending;
        }
        let has_deployment = self.deployment().is_some();
        let Some(written) = self.status.as_ref().and_then(PackageStatus::written) else {
            return if has_deployment { BuildStatus::None } else { Pending };
        };
        let recorded = self.status.as_ref().and_then(PackageStatus::hashes);
        let has_new_inputs = recorded.is_some_and(|(inputs, _)| inputs != self.hash_of_inputs());
        let has_new_deployment = recorded.is_some_and(|(_, deployment)| deployment != self.hash_of_deployment());
        match written {
            Pending | Running if !has_new_inputs => written,
            Pending | Running => Pending,
            // Its owner has given it code that runs as it is.
            _ if has_deployment && has_new_deployment && self.oci().is_none() => BuildStatus::None,
            _ if has_new_inputs => Pending,
            Succeeded if !has_deployment => Pending,
            BuildStatus::None if !has_deployment && self.oci().is_some() => Pending,
            _ => written,
        }
    }

    pub fn is_building(&self) -> bool {
        matches!(self.build_status(), BuildStatus::Pending | BuildStatus::Running)
    }

    pub fn build_log(&self) -> &str {
        self.status.as_ref().and_then(|status| given(&status.buildlog)).unwrap_or_default()
    }

    /// For the archives that it has now.
    pub fn set_status(&mut self, status: BuildStatus, log: Option<String>, now: jiff::Timestamp) {
        self.set_annotation(annotations::START_AGAIN, None);
        self.status = Some(PackageStatus {
            buildstatus: Some(status.as_str().into()),
            buildlog: log,
            last_update_timestamp: Some(Time(now)),
            content_hash: Some(self.content_hash()),
            health: Health::default(),
        });
    }

    pub fn content_hash(&self) -> String {
        format!("{HASH_START}{}.{}", self.hash_of_inputs(), self.hash_of_deployment())
    }

    fn hash_of_inputs(&self) -> String {
        let spec = &self.spec;
        let source = identity(spec.source.as_ref());
        hash(&serde_json::json!([source, given(&spec.buildcmd), spec.environment.name, self.oci()]))
    }

    fn hash_of_deployment(&self) -> String {
        hash(&serde_json::json!(identity(self.spec.deployment.as_ref())))
    }
}

#[cfg(test)]
mod tests {
    use BuildStatus::{Failed, Pending, Running, Succeeded};

    use super::*;
    use crate::{OciArchive, PackageSpec, Reported};

    /// The status of a built package that had this one, after a change.
    fn after(status: BuildStatus, change: impl Fn(&mut Package)) -> BuildStatus {
        let spec = PackageSpec {
            source: Some(Archive::literal("one".into())),
            deployment: Some(Archive::stored("built")),
            ..PackageSpec::default()
        };
        let mut package = Package::new("shop", "code", spec);
        package.set_status(status, None, jiff::Timestamp::now());
        change(&mut package);
        let status = package.build_status();
        package.slim();
        assert_eq!(package.build_status(), status, "a cached copy disagrees");
        status
    }

    fn new_source(package: &mut Package) {
        package.spec.source = Some(Archive::literal("two".into()));
    }

    #[test]
    fn a_change_of_what_a_build_reads_asks_for_another() {
        for status in [Running, Succeeded, Failed] {
            assert_eq!(after(status, |package| package.set_label("team", "a")), status);
            assert_eq!(after(status, new_source), Pending);
            assert_eq!(after(status, |package| package.spec.buildcmd = Some("make".into())), Pending);
            assert_eq!(after(status, |package| package.annotate(annotations::START_AGAIN, "true")), Pending);
        }
        assert_eq!(after(Succeeded, |package| package.spec.deployment = None), Pending);
    }

    #[test]
    fn the_same_source_elsewhere_and_a_given_deployment_ask_for_none() {
        let moved = Archive::stored(&hex::encode(Sha256::digest("one")));
        assert_eq!(after(Succeeded, |package| package.spec.source = Some(moved.clone())), Succeeded);
        let given = Archive::literal("ready".into());
        assert_eq!(after(Failed, |package| package.spec.deployment = Some(given.clone())), BuildStatus::None);
    }

    #[test]
    fn neither_fissions_hash_nor_the_crds_default_asks_for_a_build() {
        let with_status = |status: serde_json::Value| {
            after(Succeeded, |package| package.status = serde_json::from_value(status.clone()).unwrap())
        };
        assert_eq!(with_status(serde_json::json!({ "buildstatus": "succeeded", "contentHash": "a.b" })), Succeeded);
        let default = serde_json::json!({ "buildstatus": "pending", "observedGeneration": UNOBSERVED });
        assert_eq!(with_status(default), BuildStatus::None);
    }

    #[test]
    fn an_image_is_pulled_once_and_again_when_its_reference_changes() {
        let image = |tag: &str| OciArchive { image: format!("r.example/code:{tag}"), ..OciArchive::default() };
        let mut package = Package::default();
        package.spec.deployment = Some(Archive::image(image("1")));
        assert_eq!(package.build_status(), Pending);
        package.spec.deployment = Some(Archive::pulled(image("1"), "copy"));
        package.set_status(BuildStatus::None, None, jiff::Timestamp::now());
        assert!(!package.is_building());
        package.spec.deployment = Some(Archive::pulled(image("2"), "copy"));
        assert_eq!(package.build_status(), Pending);
    }
}
