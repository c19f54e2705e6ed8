//! Through a kubeconfig the console answers a deploy with a plan, and the user's own rights make the writes. Nothing is
//! decided here.

use meitner_api::functions::{DeployPlan, Deployed, Step};
use meitner_resources::{Function, HTTPTrigger, Object, Package};
use meitner_tasks::Backoff;

use crate::connection::{Connection, Request};
use crate::{Error, Result, fail};

/// While others keep changing the same function.
const ATTEMPTS: usize = 8;

enum StepError {
    /// Someone else has written since the plan was made.
    OutOfDate,
    Failed(Error),
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        let is_gone = matches!(error, Error::NotFound { .. });
        if is_gone || error.is_conflict() { Self::OutOfDate } else { Self::Failed(error) }
    }
}

struct Writer<'a> {
    connection: &'a Connection,
    function: &'a str,
    created_package: Option<String>,
    created_trigger: Option<String>,
}

/// `request` asks the console for the plan.
pub async fn execute(connection: &Connection, function: &str, request: Request) -> Result<Deployed> {
    let mut backoff = Backoff::default();
    for _ in 0..ATTEMPTS {
        let DeployPlan { steps, outcome } = connection.api(request.clone()).await?.json().await?;
        let mut writer = Writer { connection, function, created_package: None, created_trigger: None };
        match writer.write_all(steps).await {
            Ok(()) => return Ok(outcome),
            // The trigger stays, since the deploy that was quicker may count on it.
            Err(StepError::OutOfDate) => writer.delete_created_package().await,
            // The write may have been made all the same, and the function then needs what came before.
            Err(StepError::Failed(error)) if may_have_written(&error) => return Err(error),
            Err(StepError::Failed(error)) => {
                writer.delete_created_trigger().await;
                writer.delete_created_package().await;
                return Err(error);
            }
        }
        backoff.wait().await;
    }
    fail!("function '{function}' keeps being changed by someone else; try again")
}

/// Whether the step that ended in this error may have been made all the same.
fn may_have_written(error: &Error) -> bool {
    match error {
        Error::Http { status, .. } => !status.is_client_error(),
        Error::UnknownKind { .. } | Error::Invalid(_) => false,
        _ => true,
    }
}

impl Writer<'_> {
    async fn write_all(&mut self, steps: Vec<Step>) -> Result<(), StepError> {
        for step in steps {
            self.write(step).await?;
        }
        Ok(())
    }

    async fn write(&mut self, step: Step) -> Result<(), StepError> {
        let connection = self.connection;
        match step {
            Step::CreateEnvironment(environment) => {
                connection.create(&*environment).await?;
            }
            Step::CreatePackage(package) => {
                connection.create(&*package).await?;
                self.created_package = Some(package.name().into());
            }
            Step::CreateTrigger(trigger) => {
                connection.create(&*trigger).await?;
                self.created_trigger = Some(trigger.name().into());
            }
            Step::CreateFunction(function) => {
                connection.create(&*function).await?;
            }
            Step::ChangeRoute { trigger, version, change } => {
                let mut trigger: HTTPTrigger = self.read(&trigger, &version).await?;
                change.apply(&mut trigger).map_err(Error::from)?;
                connection.replace(&trigger).await?;
            }
            Step::StageRoute { trigger, version, next } => {
                let mut trigger = self.read(&trigger, &version).await?;
                next.stage_on(&mut trigger);
                connection.replace(&trigger).await?;
            }
            Step::StageFunction { version, next } => {
                let mut function: Function = self.read(self.function, &version).await?;
                next.stage_on(&mut function);
                connection.replace(&function).await?;
            }
            Step::DeletePackage(name) => {
                let _ = connection.delete::<Package>(&name).await;
            }
        }
        Ok(())
    }

    /// An object as the plan has seen it.
    async fn read<T: Object>(&self, name: &str, version: &str) -> Result<T, StepError> {
        let object: T = self.connection.get(name).await?;
        if object.content_version() == version { Ok(object) } else { Err(StepError::OutOfDate) }
    }

    /// If this fails, the function's next deploy deletes it.
    async fn delete_created_package(&self) {
        if let Some(name) = &self.created_package {
            let _ = self.connection.delete::<Package>(name).await;
        }
    }

    /// If this fails, the function's next deploy uses it.
    async fn delete_created_trigger(&self) {
        if let Some(name) = &self.created_trigger {
            let _ = self.connection.delete::<HTTPTrigger>(name).await;
        }
    }
}
