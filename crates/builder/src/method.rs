//! Chooses how a package is built. Nothing here does I/O.

use meitner_cells::{Capabilities, JobKind};
use meitner_resources::{Environment, Language, Object, Package};
use meitner_wire::job::{Task, Tools};

use crate::error::BuildError;

pub const DEFAULT_COMMAND: &str = "build";

#[derive(Debug)]
pub enum Method {
    /// The source runs as it is.
    Unchanged,
    Job {
        kind: JobKind,
        task: Task,
        /// What a source that is not a zip is called in the job's cell.
        file_name: String,
    },
}

/// What is to be built.
pub struct Source<'a> {
    pub package: &'a Package,
    pub environment: &'a Environment,
    pub is_zip: bool,
}

impl Source<'_> {
    pub fn method(&self, capabilities: Capabilities, tools: &Tools) -> Result<Method, BuildError> {
        // Where images cannot run, the built-in builder of the language stands in for a builder image.
        if self.environment.builder_image().is_some() && capabilities.images.is_ok() {
            return Ok(self.by_image());
        }
        if let Some(language) = self.environment.language() {
            return Ok(self.by_built_in(language, tools));
        }
        let environment = self.environment.name().into();
        Err(match capabilities.images {
            Ok(()) => BuildError::NoBuilder { environment },
            Err(reason) => BuildError::UnsupportedImage { environment, reason },
        })
    }

    fn by_image(&self) -> Method {
        let command = self.command().unwrap_or_default().into();
        let keeps_archive = self.environment.spec.keeparchive == Some(true);
        Method::Job {
            kind: JobKind::ImageBuild { environment: self.environment.name().into() },
            task: Task::Delegate { command, keeps_archive },
            file_name: "source-file".into(),
        }
    }

    fn by_built_in(&self, language: Language, tools: &Tools) -> Method {
        let command = self.command().unwrap_or(DEFAULT_COMMAND);
        if !self.is_zip && !language.is_compiled() && command == DEFAULT_COMMAND {
            // One file declares no dependencies.
            return Method::Unchanged;
        }
        let mut tools = tools.clone();
        tools.env.extend(self.environment.overrides(true).variables());
        let target = self.package.build_target();
        tools.env.insert("MEITNER_INTERFACE".into(), target.interface.name().into());
        tools.env.insert("MEITNER_ENTRYPOINT".into(), target.entrypoint.into());
        tools.env.insert("MEITNER_COMMAND".into(), target.command.into());
        Method::Job {
            kind: JobKind::Build { environment: self.environment.name().into(), language },
            task: Task::Build { command: command.into(), tools },
            file_name: language.file_name(),
        }
    }

    /// The package's, or else the environment's.
    fn command(&self) -> Option<&str> {
        let of_package = self.package.spec.buildcmd.as_deref();
        let of_environment = self.environment.spec.builder.as_ref().and_then(|builder| builder.command.as_deref());
        of_package.into_iter().chain(of_environment).find(|command| !command.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use meitner_cells::Unsupported;
    use meitner_resources::PackageSpec;
    use serde_json::{Value, json};

    use super::*;

    struct Case {
        image: &'static str,
        builder: Value,
        command: Option<&'static str>,
        is_zip: bool,
        capabilities: Capabilities,
    }

    const PYTHON_ZIP: Case = Case {
        image: "meitner/python",
        builder: Value::Null,
        command: None,
        is_zip: true,
        capabilities: Capabilities::ALL,
    };
    const BUILT_IN_ONLY: Capabilities = Capabilities::built_in_only(Unsupported("cannot run here"));

    fn choose(case: Case) -> Result<Method, BuildError> {
        let spec = json!({ "version": 3, "runtime": { "image": case.image }, "builder": case.builder });
        let environment = Environment::new("shop", "env", serde_json::from_value(spec).unwrap());
        let spec = PackageSpec { buildcmd: case.command.map(Into::into), ..PackageSpec::default() };
        let package = Package::new("shop", "code", spec);
        let env = [("A".into(), "operator".into()), ("B".into(), "operator".into())].into();
        let source = Source { package: &package, environment: &environment, is_zip: case.is_zip };
        source.method(case.capabilities, &Tools { env, ..Tools::default() })
    }

    fn task(case: Case) -> Option<Task> {
        match choose(case).unwrap() {
            Method::Unchanged => None,
            Method::Job { task, .. } => Some(task),
        }
    }

    #[test]
    fn one_file_needs_a_job_only_to_be_compiled_or_for_a_command_of_its_own() {
        assert!(task(Case { is_zip: false, ..PYTHON_ZIP }).is_none());
        assert!(task(Case { is_zip: false, image: "meitner/go", ..PYTHON_ZIP }).is_some());
        assert!(task(Case { is_zip: false, command: Some("make"), ..PYTHON_ZIP }).is_some());
        assert!(task(PYTHON_ZIP).is_some());
    }

    #[test]
    fn the_command_is_the_first_of_the_packages_and_the_environments_that_is_not_blank() {
        let chosen = |command, of_environment: &str| match task(Case {
            command,
            builder: json!({ "command": of_environment }),
            ..PYTHON_ZIP
        }) {
            Some(Task::Build { command, .. }) => command,
            other => panic!("{other:?}"),
        };
        assert_eq!(chosen(Some("make"), "rake"), "make");
        assert_eq!(chosen(Some(" "), "rake"), "rake");
        assert_eq!(chosen(None, ""), DEFAULT_COMMAND);
    }

    #[test]
    fn the_environments_variables_override_the_operators() {
        let builder = json!({ "container": { "env": [{ "name": "B", "value": "tenant" }] } });
        let Some(Task::Build { tools, .. }) = task(Case { builder, ..PYTHON_ZIP }) else { panic!("no build") };
        assert_eq!(
            json!(tools.env),
            json!({ "A": "operator", "B": "tenant", "MEITNER_INTERFACE": "handler", "MEITNER_ENTRYPOINT": "", "MEITNER_COMMAND": "" })
        );
    }

    #[test]
    fn a_builder_image_is_used_only_where_images_can_run() {
        let with_image = || Case { builder: json!({ "image": "example/builder" }), ..PYTHON_ZIP };
        assert!(matches!(task(with_image()), Some(Task::Delegate { .. })));
        assert!(matches!(task(Case { capabilities: BUILT_IN_ONLY, ..with_image() }), Some(Task::Build { .. })));
    }

    #[test]
    fn a_tenants_runtime_without_a_usable_builder_is_refused_with_the_reason() {
        let refusal = |capabilities| choose(Case { image: "example/runtime", capabilities, ..PYTHON_ZIP }).unwrap_err();
        assert_eq!(refusal(Capabilities::ALL).to_string(), r#"Environment "env" has no builder image"#);
        assert_eq!(refusal(BUILT_IN_ONLY).to_string(), r#"the image of Environment "env" cannot run here"#);
    }
}
