//! Which Environment a function gets: the one that is named, or the platform's own for a version of its language.

use meitner_detect::Requirement;
use meitner_resources::{Environment, Language, Reference, starter};
use meitner_tenancy::Tenant;

use super::Deployer;
use crate::{DeployError, Result};

pub(super) struct Placement {
    pub environment: Reference,
    /// Of the language, if the files ask for one.
    pub version: Option<String>,
    /// It must be made first.
    pub missing: Option<Environment>,
}

impl Deployer {
    /// `present` is the Environment that the request names, or that the function has. A function moves only between
    /// the platform's own, and only if nobody has changed the one that it is in.
    pub(super) fn place(
        &self,
        tenant: &Tenant,
        language: Language,
        requirement: &Requirement,
        present: Option<&str>,
        is_named: bool,
    ) -> Result<Placement> {
        let versions = self.language_versions.get(&language).map(Vec::as_slice).unwrap_or_default();
        let mut versions: Vec<_> = versions.iter().map(String::as_str).collect();
        let default_line = versions.first().map(|version| language.release_line(version));
        let default_name = starter::environment_name(language, None);
        let stored = self.catalog.environments.get(&tenant.name, present.unwrap_or(&default_name));
        let own_line = stored.as_ref().and_then(|environment| environment.language_version());

        let is_built_in = stored.as_ref().is_none_or(|environment| environment.language().is_some());
        let can_move =
            !is_named && (present.is_none() || stored.as_deref().is_none_or(|stored| is_untouched(stored, language)));
        if !can_move {
            let line = own_line.or(default_line.as_deref());
            versions.retain(|version| Some(language.release_line(version).as_str()) == line);
        }
        let is_settled = requirement.is_empty() || versions.is_empty() || !is_built_in;
        let version = if is_settled { None } else { Some(requirement.choose(&versions)?) };

        let line =
            version.map(|version| language.release_line(version)).filter(|line| Some(line) != default_line.as_ref());
        let name = match present {
            Some(present) if !can_move || stored.is_none() && line.is_none() => present.into(),
            _ => starter::environment_name(language, line.as_deref()),
        };
        let environment = Reference { name, namespace: tenant.name.clone() };
        let missing = match self.catalog.environments.get(&tenant.name, &environment.name) {
            None => Some(starter::environment(&environment, language, line.as_deref())),
            // A tenant may have put an image of its own under the language's name.
            Some(found) if found.language().is_some_and(|its| its != language) => {
                return Err(DeployError::EnvironmentNotFor { environment: environment.name, language });
            }
            Some(_) => None,
        };
        Ok(Placement { environment, version: version.map(Into::into), missing })
    }
}

/// Whether it is just as the platform makes it.
fn is_untouched(environment: &Environment, language: Language) -> bool {
    let line = environment.language_version();
    let reference = Reference { name: starter::environment_name(language, line), namespace: String::new() };
    environment.metadata.name.as_ref() == Some(&reference.name)
        && environment.spec == starter::environment(&reference, language, line).spec
}
