//! From a function's table to what is deployed. What the table leaves out has its default, so that the file alone says
//! what a function is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use meitner_api::functions::DeployRequest;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    DEFAULT_TIMEOUT_SECONDS, FunctionReference, Interface, Language, Object, TimeTrigger, TimeTriggerSpec,
    VariableSource, annotations, labels, rules,
};

use super::Manifest;
use super::file::{Environment, Function, Schedule, Text, Variables};
use crate::commands::deploy::cors_for;
use crate::commands::flags::method;
use crate::project::{Location, Recipe};
use crate::{Error, Result};

impl Manifest {
    pub(super) fn recipe(&self, key: &Text, environment: &Environment, suffix: &str) -> Result<Recipe> {
        let name = format!("{}{suffix}", key.get_ref());
        self.check(key, |_| rules::function_name(&name))?;
        let mut own = self.file.functions.get(key).cloned().unwrap_or_default();
        let changes = environment.functions.get(key).cloned().unwrap_or_default();
        let env = self.variables([&self.file.env, &own.env, &environment.env, &changes.env])?;
        if !suffix.is_empty() {
            // It may be in the same tenant as the function that has this route.
            own.route = None;
        }
        let function = own.overridden_by(changes);

        let secret = |secret: &str| match environment.secrets.get(secret) {
            Some(other) => other.get_ref().clone(),
            None => format!("{secret}{suffix}"),
        };
        let schedules = function.schedules.iter().flatten().map(|(key, schedule)| self.schedule(&name, key, schedule));
        let mut request = DeployRequest { env: Some(env), ..self.request(&function, secret)? };
        self.add_features(&function, suffix, &mut request)?;
        Ok(Recipe {
            location: self.location(key, &function)?,
            request,
            features: Default::default(),
            volume_bytes: self.volume_bytes(&function)?,
            schedules: Some(schedules.collect::<Result<_>>()?),
            name,
        })
    }

    /// Each table overrides those before it.
    fn variables(&self, tables: [&Variables; 4]) -> Result<BTreeMap<String, Option<String>>> {
        let mut all = BTreeMap::new();
        for (name, value) in tables.into_iter().flatten() {
            self.check(name, |name| rules::env(&[(name.clone(), value.0.clone())].into()))?;
            all.insert(name.get_ref().clone(), Some(value.0.clone()));
        }
        Ok(all)
    }

    fn location(&self, key: &Text, function: &Function) -> Result<Location> {
        let path = self.path(function.path.as_ref().unwrap_or(key))?;
        let mut shared = Vec::new();
        for given in function.shared.as_ref().unwrap_or(&self.file.shared) {
            let folder = self.path(given)?;
            if path.starts_with(&folder) {
                return Err(self.fault(given, format!("it holds function '{}' itself", key.get_ref())));
            }
            // A function whose folder is the whole repository has it already.
            if !folder.starts_with(&path) {
                shared.push(folder);
            }
        }
        let language = |name: &String| {
            Language::named(name)
                .ok_or_else(|| format!("language must be one of {}", Language::ALL.map(Language::name).join(", ")))
        };
        let entrypoint = |text: &String| rules::entrypoint(text).map(|()| text.clone());
        Ok(Location {
            path,
            shared,
            name: None,
            language: function.language.as_ref().map(|name| self.check(name, language)).transpose()?,
            interface: function
                .interface
                .as_ref()
                .map(|name| self.check(name, |name| Interface::parse(name)))
                .transpose()?,
            entrypoint: function.entrypoint.as_ref().map(|text| self.check(text, entrypoint)).transpose()?,
            command: Some(function.command.clone().unwrap_or_default()),
        })
    }

    /// A repository that was only cloned must not be able to send what lies beside it.
    pub(super) fn path(&self, given: &Text) -> Result<PathBuf> {
        self.check(given, |text| match self.folder.join(text.replace('\\', "/")).canonicalize() {
            Ok(path) if path.starts_with(&self.folder) => Ok(path),
            Ok(_) => Err(format!("{text} is outside the folder of this file")),
            Err(error) => Err(format!("cannot find {text}: {error}")),
        })
    }

    /// `secret` gives a secret's name in the environment.
    fn request(&self, function: &Function, secret: impl Fn(&str) -> String) -> Result<DeployRequest> {
        let each = |list: &Option<Vec<Text>>, rule: &dyn Fn(&str) -> Result<String>| {
            list.iter().flatten().map(|text| self.check(text, |text| rule(text))).collect::<Result<Vec<_>>>()
        };
        let as_file = |name: &str| Ok(rules::subdomain("secrets", &secret(name)).map(|()| secret(name))?);
        let as_variables = |source: &str| {
            let name = VariableSource::parse(source)?.secret;
            Ok(as_file(name)? + &source[name.len()..])
        };
        let route = |path: &String| {
            let path = format!("/{}", path.trim_start_matches('/'));
            rules::route(&path).map(|()| path)
        };
        let cors = |origins: &Vec<String>| {
            let cors = cors_for(origins, function.cors_credentials == Some(true));
            cors.check().map(|()| cors)
        };
        let own_route = function.route.as_ref().filter(|path| !path.get_ref().is_empty());
        let timeout = function
            .timeout
            .as_ref()
            .map(|given| self.check(given, |&seconds| rules::timeout(seconds).map(|()| seconds)));
        let methods = each(&function.methods, &|name| method(name).map_err(Error::from))?;
        Ok(DeployRequest {
            timeout: Some(timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT_SECONDS.into())),
            buildcmd: Some(function.buildcmd.clone().unwrap_or_default()),
            secrets: Some(each(&function.secrets, &as_file)?),
            env_from_secrets: Some(each(&function.env_from_secrets, &as_variables)?),
            route: Some(own_route.map(|path| self.check(path, route)).transpose()?.unwrap_or_default()),
            methods: Some(methods),
            public: function.public,
            cors: Some(
                function.cors.as_ref().map(|origins| self.check(origins, cors)).transpose()?.unwrap_or_default(),
            ),
            ..DeployRequest::default()
        })
    }

    fn schedule(&self, function: &str, key: &Text, schedule: &Schedule) -> Result<TimeTrigger> {
        let name = format!("{function}-{}", key.get_ref());
        self.check(key, |_| rules::label("the schedule's name, after its function's,", &name))?;
        let subpath = |path: &String| rules::subpath(path).map(|()| path.clone());
        let spec = TimeTriggerSpec {
            cron: schedule.cron.get_ref().trim().into(),
            functionref: FunctionReference::by_name(function),
            method: Some(
                schedule.method.as_ref().map_or(Ok("POST".into()), |name| self.check(name, |name| method(name)))?,
            ),
            subpath: Some(schedule.subpath.as_ref().map_or(Ok("/".into()), |path| self.check(path, subpath))?),
        };
        let mut trigger = TimeTrigger::new("", &name, spec);
        trigger.set_label(labels::SCHEDULE_OF, function);
        self.check(&schedule.cron, |_| trigger.check())?;
        if let Some(zone) = &schedule.timezone {
            trigger.annotate(annotations::TIME_ZONE, zone.get_ref().trim());
            self.check(zone, |_| trigger.check())?;
        }
        if let Some(retries) = &schedule.retries {
            trigger.set_retries(*retries.get_ref());
            self.check(retries, |_| trigger.check())?;
        }
        Ok(trigger)
    }
}
