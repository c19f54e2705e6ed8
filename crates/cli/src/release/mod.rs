//! Sends a deploy, and waits for its end. The console decides what changes, and completes the deploy by itself.

pub mod announce;
pub mod declared;
mod plan;

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use meitner_api::functions::{DeployRequest, Deployed, State};
use meitner_resources::{Content, Executor, Function, HTTPTrigger, Next, NextRoute, Package, RELEASE_TIMEOUT, starter};
use meitner_tasks::Backoff;

use crate::builds::{self, Log};
use crate::connection::{Connection, LogQuery, Request};
use crate::{Error, Result, fail, output, pack};

/// A cell may take two minutes to start, and the code as long to load.
const LOAD_TIMEOUT: Duration = Duration::from_secs(270);
const FIRST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(250);

/// A function's name, and what the platform has under it.
pub struct Release<'a> {
    connection: &'a Connection,
    name: &'a str,
    function: Option<Function>,
    package: Option<Package>,
}

/// A deploy that the platform has accepted.
pub struct Sent {
    pub deployed: Deployed,
    /// For the lines that the function's log has got since.
    log: LogQuery,
}

impl<'a> Release<'a> {
    pub async fn of(connection: &'a Connection, name: &'a str) -> Result<Self> {
        let Some(function) = connection.find::<Function>(name).await? else {
            return Ok(Self { connection, name, function: None, package: None });
        };
        if function.spec.executor() == Executor::Container {
            fail!("function '{name}' runs a container image; choose another --name");
        }
        let package = connection.find(function.spec.package_name()).await?;
        Ok(Self { connection, name, function: Some(function), package })
    }

    /// `request` has everything but the code.
    pub async fn send(&self, content: Vec<u8>, mut request: DeployRequest) -> Result<Sent> {
        // Before the build can start, so that none of its lines is missed.
        let after = self.end_of_log().await;
        let log = LogQuery { after, limit: Some(LogQuery::MAX_LIMIT), ..LogQuery::default() };

        self.attach(content, &mut request).await?;
        let put = Request::new(Method::PUT, format!("/functions/{}", self.name)).json(&request)?.within(LOAD_TIMEOUT);
        let _spinner = output::progress("Deploying", None);
        let deployed = match self.connection.console_url() {
            Some(_) => self.connection.api(put).await?.json().await?,
            None => plan::execute(self.connection, self.name, put).await?,
        };
        Ok(Sent { deployed, log })
    }

    /// `None` for a new function, which has no log yet, and if the log cannot be had.
    async fn end_of_log(&self) -> Option<String> {
        let last_line = LogQuery { limit: Some(1), ..LogQuery::default() };
        let log = self.connection.logs(self.name, &last_line).await.ok()?;
        Some(log.cursor)
    }

    /// Small code goes in the request. Large code is uploaded, unless the function has it already.
    async fn attach(&self, content: Vec<u8>, request: &mut DeployRequest) -> Result<()> {
        if content.is_empty() {
            fail!("the code is an empty file");
        }
        let archive = pack::archive_of(&content);
        let Some(Content::Stored(id)) = archive.content() else {
            request.code_base64 = Some(BASE64_STANDARD.encode(content));
            return Ok(());
        };
        let is_named =
            self.package.iter().flat_map(Package::archives).any(|named| named.content() == archive.content());
        // A token for some functions may not list the archives.
        if !is_named || !self.connection.lost([&archive]).await.is_ok_and(|lost| lost.is_empty()) {
            self.connection.upload(content).await?;
        }
        request.archive_id = Some(id.into());
        Ok(())
    }

    /// Waits for the build, if there is one, and shows its log. Gives the package.
    pub async fn built(&self, sent: &Sent) -> Result<Package> {
        let wait = async {
            let package = self.connection.get(&sent.deployed.package).await?;
            builds::wait(self.connection, package, Some(Log { function: self.name, query: sent.log.clone() })).await
        };
        match wait.await {
            Ok(package) => Ok(package),
            // The deploy that replaces this one deletes its package.
            Err(Error::NotFound { .. }) => Err(self.overtaken()),
            Err(error @ Error::BuildFailed { .. }) => Err(self.failed(&sent.deployed, error).await),
            // Only the wait has failed. The deploy goes on, and needs its placeholder.
            Err(error) => Err(error),
        }
    }

    /// Waits until the function answers with the built code.
    pub async fn loaded(&self, Sent { deployed, .. }: &Sent) -> Result<()> {
        if deployed.state == State::Ready {
            return Ok(());
        }
        let _spinner = output::progress("Loading", None);
        if let Some(next) = &deployed.next {
            let function: Function = self.connection.get(self.name).await?;
            let has_release = next.applied_to(&function).release_command().is_some();
            let patience = if has_release { LOAD_TIMEOUT + RELEASE_TIMEOUT } else { LOAD_TIMEOUT };
            let Ok(outcome) = tokio::time::timeout(patience, self.rolled_out(deployed, next)).await else {
                // This tells what keeps it from loading.
                self.load().await?;
                fail!(
                    "function '{}' has not been switched within {patience:?}; the platform goes on trying",
                    self.name
                );
            };
            outcome?;
        }
        // What the function itself runs may well be broken, and a preview its mending.
        if deployed.preview.is_some() { Ok(()) } else { self.load().await }
    }

    async fn rolled_out(&self, deployed: &Deployed, next: &Next) -> Result<()> {
        let mut backoff = Backoff::between(FIRST_POLL, LONGEST_POLL);
        loop {
            let function: Function = self.connection.get(self.name).await?;
            match Next::of(&function)?.filter(|staged| staged.package == next.package) {
                Some(Next { error: Some(cause), is_switched: true, .. }) => fail!("function '{}': {cause}", self.name),
                Some(Next { error: Some(cause), .. }) => {
                    let error = Error::failed(format!("function '{}' was not updated: {cause}", self.name));
                    return Err(self.failed(deployed, error).await);
                }
                // It may also be a later deploy of the same code, which may well include this one.
                Some(_) => backoff.wait().await,
                // Whoever looks for its version learns whether it was made.
                None if next.preview.is_some() => return Ok(()),
                None if next.is_in_effect(&function) && self.has_its_route(deployed).await? => return Ok(()),
                None => return Err(self.overtaken()),
            }
        }
    }

    async fn has_its_route(&self, deployed: &Deployed) -> Result<bool> {
        let (Some(name), Some(change)) = (&deployed.httptrigger, &deployed.next_route) else { return Ok(true) };
        let trigger: Option<HTTPTrigger> = self.connection.find(name).await?;
        Ok(trigger.is_some_and(|trigger| !starter::is_placeholder(&trigger) && change.is_in_effect(&trigger)))
    }

    /// Once it returns, the console knows all that has been written about the function.
    async fn load(&self) -> Result<()> {
        let request = Request::new(Method::POST, format!("/functions/{}/load", self.name));
        self.connection.api(request.within(LOAD_TIMEOUT + RELEASE_TIMEOUT)).await?;
        Ok(())
    }

    fn overtaken(&self) -> Error {
        Error::failed(format!("function '{}' has been given other code or settings meanwhile", self.name))
    }

    /// Tidies up after a deploy that has ended in this error.
    async fn failed(&self, deployed: &Deployed, error: Error) -> Error {
        let Some(next) = &deployed.next else { return error };
        if let Some(trigger) = &deployed.httptrigger
            && let Some(route) = &next.route
        {
            // One that stays answers nothing, and the next deploy uses it.
            let _ = self.delete_placeholder(trigger, route).await;
        }
        Error::failed(format!("{error}\nThe function keeps its old code"))
    }

    /// The console deletes a placeholder only in a namespace of its own.
    async fn delete_placeholder(&self, name: &str, route_id: &str) -> Result<()> {
        let trigger: HTTPTrigger = self.connection.get(name).await?;
        if starter::is_placeholder(&trigger) && NextRoute::of(&trigger)?.is_none_or(|staged| staged.id == route_id) {
            self.connection.delete::<HTTPTrigger>(name).await?;
        }
        Ok(())
    }
}
