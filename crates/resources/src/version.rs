//! What a function was at one deploy, and names for such versions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::object::resource;
use crate::{
    Authorship, BuildStatus, Executor, FeatureChange, Function, FunctionAliasStatus, FunctionSpec, Health, NO_NETWORK,
    Object, Package, PackageReference, PackageSpec, Time, annotations, given, labels, starter,
};

/// How many of a function's latest versions are kept though nothing names them. As many previews are kept besides.
pub const KEPT_VERSIONS: usize = 10;
/// The annotations that belong to a deploy.
pub(crate) const OF_THE_FUNCTION: [&str; 10] = [
    annotations::ENV,
    annotations::ENV_FROM_SECRETS,
    annotations::OWN_CELL,
    annotations::INTERFACE,
    annotations::COMMAND,
    annotations::DETECTED,
    annotations::VOLUME,
    annotations::NETWORK,
    annotations::RELEASE,
    annotations::PROCFILE_RELEASE,
];
/// Each with its key in a version, which differs where the Function has the same annotation.
const OF_THE_PACKAGE: [(&str, &str); 5] = [
    (annotations::ARCHIVE_FILENAME, annotations::ARCHIVE_FILENAME),
    (annotations::SOURCE_ROOT, annotations::SOURCE_ROOT),
    (annotations::ENTRYPOINT, annotations::ENTRYPOINT),
    (annotations::INTERFACE, "meitner.io/package-interface"),
    (annotations::COMMAND, "meitner.io/package-command"),
];

resource! {
    /// A function's code and settings as they were deployed. It never changes.
    FunctionVersion, "functionversions", FunctionVersionSpec, Health
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionVersionSpec {
    pub function_name: String,
    #[serde(rename = "functionUID")]
    pub function_uid: Option<String>,
    /// Counts the function's versions from 1.
    pub sequence: i64,
    pub snapshot: FunctionSpec,
    /// `sha256:` and the digest of what runs.
    pub package_digest: Option<String>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub published_at: Option<Time>,
    /// The code. It needs no Package.
    pub package: Option<PackageSpec>,
    /// The settings that the Function and its Package kept in annotations.
    pub annotations: Option<BTreeMap<String, String>>,
    /// These three are in the versions that Fission made, and are only kept.
    pub function_generation: Option<i64>,
    pub env_observed_generation: Option<i64>,
    pub env_runtime_image: Option<String>,
}

/// Why a version cannot be run.
#[derive(Debug, thiserror::Error)]
#[error("it holds no code")]
pub struct HoldsNoCode;

impl FunctionVersion {
    /// The function as it is now. Its archives are still the package's own, and a container has none.
    pub fn of(function: &Function, package: Option<&Package>, sequence: i64) -> Self {
        let mut snapshot = function.spec.clone();
        // The Package may change or go, so it is not named.
        let resourceversion = package.map(Package::content_version);
        snapshot.package.packageref = Some(PackageReference { resourceversion, ..PackageReference::default() });
        let of_function = OF_THE_FUNCTION.map(|key| (key, function.annotation(key)));
        let of_package =
            OF_THE_PACKAGE.map(|(key, kept_as)| (kept_as, package.and_then(|package| package.annotation(key))));
        let annotations = of_function.into_iter().chain(of_package);
        let spec = FunctionVersionSpec {
            function_name: function.name().into(),
            function_uid: Some(function.uid().into()),
            sequence,
            snapshot,
            package_digest: package.and_then(|package| package.spec.deployment.as_ref()?.digest()),
            published_at: Some(Time(jiff::Timestamp::now())),
            package: package.map(|package| package.spec.clone()),
            annotations: Some(annotations.filter_map(|(key, value)| Some((key.into(), value?.into()))).collect()),
            ..FunctionVersionSpec::default()
        };
        Self::new(function.namespace(), &version_name(function.name(), &sequence.to_string()), spec)
    }

    /// Whether it is a version of this function, and not of an earlier one with the same name.
    pub fn is_of(&self, function: &Function) -> bool {
        self.spec.function_name == function.name() && self.function_uid().is_none_or(|uid| uid == function.uid())
    }

    /// The spec never changes, so a function that has been restored under a new UID is named beside it.
    pub fn function_uid(&self) -> Option<&str> {
        self.annotation(annotations::FUNCTION_UID).or(given(&self.spec.function_uid))
    }

    /// Whether it runs the same code with the same settings as a version that [`Self::of`] has just made.
    pub fn is_like(&self, present: &Self) -> bool {
        let mut own = self.spec.snapshot.clone();
        let mut other = present.spec.snapshot.clone();
        let own_package = own.package.packageref.take();
        let other_package = other.package.packageref.take();
        let has_same_code = match present.spec.package_digest {
            Some(_) => self.spec.package_digest == present.spec.package_digest,
            // A download with no checksum has no digest until it is fetched, so the Package's version has to do.
            None => own_package == other_package,
        };
        has_same_code && own == other && OF_THE_FUNCTION.iter().all(|key| self.setting(key) == present.setting(key))
    }

    /// Its id, if it was deployed as a preview. The function itself has then never run it.
    pub fn preview(&self) -> Option<&str> {
        self.annotation(annotations::PREVIEW)
    }

    /// Where a rollback goes by default: to the latest version that has run, and differs from what the function is now.
    pub fn last_unlike<'a>(versions: impl IntoIterator<Item = &'a Self>, present: &Self) -> Option<&'a Self> {
        let unlike = versions.into_iter().filter(|version| version.preview().is_none() && !version.is_like(present));
        unlike.max_by_key(|version| version.spec.sequence)
    }

    /// The message of the version that restoring this one makes, unless its author gives another.
    pub fn restore_message(&self) -> String {
        let name = self.name();
        match (self.preview(), Authorship::of(self).and_then(|authorship| authorship.message)) {
            (Some(_), Some(message)) => message,
            (Some(_), None) => format!("Promote {name}"),
            (None, _) => format!("Roll back to {name}"),
        }
    }

    /// What is promoted by default: the latest version, if that is a preview. An older one would undo what came after it.
    pub fn last_preview<'a>(versions: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        versions.into_iter().max_by_key(|version| version.spec.sequence).filter(|version| version.preview().is_some())
    }

    pub fn setting(&self, annotation: &str) -> Option<&str> {
        self.spec.annotations.as_ref()?.get(annotation).map(String::as_str)
    }

    /// One that Fission made names a Package, which may have changed since, and holds no code.
    pub fn check_whole(&self) -> Result<(), HoldsNoCode> {
        let is_whole = self.spec.package.is_some() || self.spec.snapshot.executor() == Executor::Container;
        if is_whole { Ok(()) } else { Err(HoldsNoCode) }
    }

    /// Its code as a Package of that name, which needs no build.
    pub fn to_package(&self, name: &str) -> Option<Package> {
        let mut package = Package::new(self.namespace(), name, self.spec.package.clone()?);
        package.set_label(labels::FUNCTION, &self.spec.function_name);
        package.set_status(BuildStatus::Succeeded, None, jiff::Timestamp::now());
        for (key, kept_as) in OF_THE_PACKAGE {
            package.set_annotation(key, self.setting(kept_as).map(Into::into));
        }
        Some(package)
    }

    /// A new Package for [`Self::restore`].
    pub fn new_package(&self, random: u32) -> Option<Package> {
        self.to_package(&starter::package_name(&self.spec.function_name, random))
    }

    /// Gives a function this version's settings, and that package. Code that was on its way is given up.
    pub fn restore(&self, function: &mut Function, package: Option<&Package>) {
        // Code that has been sealed must not get out by being called in an older version.
        let seal = FeatureChange {
            network: (!function.has_network()).then(|| NO_NETWORK.into()),
            fresh: function.is_sealed().then_some(true),
            ..FeatureChange::default()
        };
        function.spec = self.spec.snapshot.clone();
        function.spec.package.packageref = package.map(PackageReference::to);
        function.set_annotation(annotations::NEXT, None);
        for key in OF_THE_FUNCTION {
            function.set_annotation(key, self.setting(key).map(Into::into));
        }
        seal.apply(function);
        // Old migrations often fail on a newer database, and a rollback must not. A preview's have never run.
        if let Some(package) = package.filter(|_| self.preview().is_none()) {
            function.note_release(package, None);
        }
    }

    /// The function as it runs for a call that names this version: on demand, because its Deployment and its kept
    /// cells are the latest code's.
    pub fn pinned(&self, function: &Function) -> Function {
        let mut pinned = function.clone();
        self.restore(&mut pinned, self.to_package(function.name()).as_ref());
        pinned.spec.retain_pods = None;
        pinned.spec.provisioned_concurrency = None;
        if pinned.spec.executor() == Executor::NewDeploy {
            pinned.annotate(annotations::OWN_CELL, "true");
        }
        if pinned.spec.executor() != Executor::Container
            && let Some(strategy) = &mut pinned.spec.invoke_strategy.execution_strategy
        {
            strategy.executor_type = None;
            strategy.min_scale = None;
        }
        pinned
    }

    pub fn stored_archives(&self) -> impl Iterator<Item = String> {
        self.spec.package.iter().flat_map(PackageSpec::stored_archives)
    }
}

/// A version's whole name, given as that name, as `v3` or as `3`.
pub fn version_name(function: &str, version: &str) -> String {
    match version.strip_prefix('v').unwrap_or(version).parse::<u64>() {
        Ok(sequence) => format!("{function}-v{sequence}"),
        Err(_) => version.into(),
    }
}

resource! {
    /// Names a version of a function, or splits calls between two.
    FunctionAlias, "functionaliases", FunctionAliasSpec, FunctionAliasStatus
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionAliasSpec {
    pub function_name: String,
    /// The name of a FunctionVersion.
    #[serde(default)]
    pub version: String,
    /// Is refused: an alias names its version.
    pub package_digest: Option<String>,
    /// It gets the rest of the calls.
    pub secondary_version: Option<String>,
    /// The percentage of calls that `version` gets. Default 100.
    pub weight: Option<i64>,
}

impl FunctionAliasSpec {
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        [Some(self.version.as_str()), given(&self.secondary_version)].into_iter().flatten()
    }

    /// The version that gets a call, for a random number from 0 to 99.
    pub fn version_for(&self, roll: u8) -> &str {
        match given(&self.secondary_version) {
            Some(secondary) if i64::from(roll) >= self.weight.unwrap_or(100) => secondary,
            _ => &self.version,
        }
    }
}

/// Which of a function's versions a call is for, if not the latest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    Alias(String),
    Version(String),
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Archive, Language, Reference};

    fn deployed(code: Archive) -> (Function, Package) {
        let environment = Reference { name: "python".into(), namespace: "shop".into() };
        let function = starter::function("cart", &environment, Language::Python, "cart-pkg", "main.main".into());
        (function, starter::package("cart-pkg", "cart", environment, code, false))
    }

    #[test]
    fn a_restored_function_is_like_its_version_and_no_other() {
        let (mut function, package) = deployed(Archive::literal("one".into()));
        let first = FunctionVersion::of(&function, Some(&package), 1);
        let present = |function: &Function, package: &Package| FunctionVersion::of(function, Some(package), 2);
        assert!(!first.is_like(&present(&function, &deployed(Archive::literal("two".into())).1)));
        function.set_env(&[("A".into(), "b".into())].into());
        assert!(!first.is_like(&present(&function, &package)));

        let package = first.new_package(7).unwrap();
        first.restore(&mut function, Some(&package));
        assert!(first.is_like(&present(&function, &package)) && !package.is_building());
        assert_eq!((first.name(), function.spec.package_name()), ("cart-v1", package.name()));
    }

    #[test]
    fn a_function_and_its_package_each_get_their_own_command_back() {
        let (mut function, mut package) = deployed(Archive::literal("one".into()));
        function.annotate(annotations::COMMAND, "serve --workers 2");
        package.annotate(annotations::COMMAND, "serve");
        let version = FunctionVersion::of(&function, Some(&package), 1);
        let package = version.new_package(7).unwrap();
        version.restore(&mut function, Some(&package));
        assert_eq!(function.annotation(annotations::COMMAND), Some("serve --workers 2"));
        assert_eq!(package.annotation(annotations::COMMAND), Some("serve"));
    }

    #[test]
    fn an_alias_gives_its_version_exactly_its_weight() {
        for (weight, share) in [(None, 100), (Some(0), 0), (Some(90), 90), (Some(100), 100)] {
            let alias = FunctionAliasSpec {
                version: "a".into(),
                secondary_version: Some("b".into()),
                weight,
                ..FunctionAliasSpec::default()
            };
            assert_eq!((0..100).filter(|&roll| alias.version_for(roll) == "a").count(), share);
        }
    }
}
