//! `meitner dev`: deploys each save, and prints what the functions do. The binary starts the platform that it uses.

mod debugger;
mod function;
mod settings;

use std::collections::BTreeMap;

use debugger::Debugger;
use function::Function;
use futures::future::{try_join, try_join_all};
use meitner_resources::{Language, Object, TimeTrigger};
pub use settings::Options;
use tokio::sync::watch;

use crate::connection::Connection;
use crate::{Result, fail, output};

/// How a function's latest save has fared.
#[derive(Clone, PartialEq)]
pub enum State {
    Loading,
    Ready,
    Broken(String),
}

pub struct Session {
    options: Options,
    functions: Vec<Function>,
}

impl Session {
    /// Refuses what no later save could mend.
    pub async fn new(options: Options) -> Result<Self> {
        let mut functions = options.recipes()?.into_iter().map(Function::new).collect::<Result<Vec<_>>>()?;
        if options.debug {
            let [only] = functions.as_mut_slice() else { fail!("--debug takes one function; choose it with --only") };
            only.debugger = Some(Debugger::listen(only.language, options.debug_port).await?);
        }
        Ok(Self { options, functions })
    }

    pub fn languages(&self) -> Vec<Language> {
        Language::ALL.into_iter().filter(|language| self.functions.iter().any(|it| it.language == *language)).collect()
    }

    pub fn is_debugged(&self) -> bool {
        self.options.debug
    }

    /// By the functions' names.
    pub fn states(&self) -> BTreeMap<String, watch::Receiver<State>> {
        self.functions.iter().map(|function| (function.name.clone(), function.state.subscribe())).collect()
    }

    /// It ends only with an error.
    pub async fn run(&self, connection: &Connection, url: &str) -> Result<()> {
        // An earlier run's functions may still be there, and must not run by themselves.
        for schedule in connection.list::<TimeTrigger>().await? {
            connection.delete::<TimeTrigger>(schedule.name()).await?;
        }
        self.options.add_secret_folders(connection).await?;
        self.announce(url)?;
        let runs = self.functions.iter().map(async |function| {
            // With one function, every line is its own.
            let name = if self.functions.len() > 1 { function.name.as_str() } else { "" };
            let [of_logs, of_saves] =
                [" |", ": "].map(|mark| format!("{name}{mark}").trim_start_matches([' ', ':']).to_owned());
            try_join(
                function.print_logs(connection, &of_logs),
                function.follow_saves(connection, &self.options, &of_saves),
            )
            .await
        });
        try_join_all(runs).await.map(drop)
    }

    fn announce(&self, url: &str) -> Result<()> {
        if let [only] = self.functions.as_slice() {
            output::line(format_args!("Serving {} at {url}; each save reloads it, and Ctrl-C stops", only.name))?;
            let address = only.debugger.as_ref().map(|debugger| &debugger.address);
            return address.map_or(Ok(()), |address| output::line(format_args!("A debugger can attach at {address}")));
        }
        output::line(format_args!(
            "Serving {} functions at {url}; each save reloads its own, and Ctrl-C stops",
            self.functions.len()
        ))?;
        for recipe in self.options.recipes()? {
            let route =
                recipe.request.route.filter(|route| !route.is_empty()).unwrap_or_else(|| format!("/{}", recipe.name));
            output::line(format_args!("  {} at {url}{route}", recipe.name))?;
        }
        Ok(())
    }
}
