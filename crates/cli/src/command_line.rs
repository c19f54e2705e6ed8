//! Reading a command line, and running it.

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, Parser, Subcommand};

use crate::commands::Command;
use crate::reference::definition;
use crate::{Error, Global, output};

/// A command with its global flags. Flattened into a program's commands, it gives those flags to its own only.
pub struct CommandLine {
    global: Global,
    command: Command,
}

impl CommandLine {
    /// `program` gives the whole command line's definition, for completions and the reference.
    pub fn run(self, program: fn() -> clap::Command) -> ExitCode {
        output::set_verbosity(self.global.verbosity.unwrap_or(1));
        run_to_exit(self.command.run(&self.global, program))
    }
}

/// Runs a command on this thread, and prints its error if it fails.
pub(crate) fn run_to_exit(command: impl Future<Output = Result<(), Error>>) -> ExitCode {
    match block_on(command) {
        Ok(()) | Err(Error::Closed) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(error);
            ExitCode::FAILURE
        }
    }
}

fn block_on(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::failed)?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

impl FromArgMatches for CommandLine {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { global: Global::from_arg_matches(matches)?, command: Command::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Subcommand for CommandLine {
    fn augment_subcommands(program: clap::Command) -> clap::Command {
        let flags: Vec<_> = Global::augment_args(clap::Command::new("global")).get_arguments().cloned().collect();
        let global = |flag: &Arg| flag.clone().global(true).help_heading(Global::HEADING);
        let own = Command::augment_subcommands(clap::Command::new("own"));
        // As in Fission's, a flag may be repeated, and the global ones may come before the command.
        let commands = own
            .get_subcommands()
            .map(|command| command.clone().args(flags.iter().map(global)).args_override_self(true));
        program.subcommands(commands).args(flags.iter().map(|flag| flag.clone().hide(true)))
    }

    fn augment_subcommands_for_update(program: clap::Command) -> clap::Command {
        Self::augment_subcommands(program)
    }

    fn has_subcommand(name: &str) -> bool {
        Command::has_subcommand(name)
    }
}

/// As [`Parser::parse`], but a mistake exits with 1, and a switch may be written `--force=false`.
pub fn parse<P: Parser>() -> P {
    // Only as a second try, because the help would show a value after every switch.
    let matches = definition::<P>().try_get_matches().or_else(|error| match error.kind() {
        ErrorKind::TooManyValues => with_values_for_switches(definition::<P>()).try_get_matches(),
        _ => Err(error),
    });
    matches.and_then(|mut matches| P::from_arg_matches_mut(&mut matches)).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(error.use_stderr().into())
    })
}

fn with_values_for_switches(command: clap::Command) -> clap::Command {
    let widen = |flag: Arg| match flag.get_action() {
        ArgAction::SetTrue => flag.num_args(0..=1).require_equals(true),
        _ => flag,
    };
    command.mut_args(widen).mut_subcommands(with_values_for_switches)
}
