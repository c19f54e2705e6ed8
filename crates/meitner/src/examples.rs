//! Every command's help has an example, and every example is a command line that the program takes.

use clap::{Command, Parser};
use meitner_cli::reference::{definition, examples_of};

use crate::Cli;

/// The calls of the program in a line of shell, each up to a pipe, a redirection or a bracket.
fn calls(program: &Command, line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("$(", " ").replace("<(", " ").replace(')', " ) ")).unwrap();
    let is_call = |at: &usize| {
        words[*at] == "meitner" && words.get(at + 1).is_some_and(|word| program.find_subcommand(word).is_some())
    };
    let is_own = |word: &&String| !matches!(word.as_str(), "|" | "<" | ">" | ")" | "&" | "&&");
    (0..words.len()).filter(is_call).map(|at| words[at..].iter().take_while(is_own).cloned().collect()).collect()
}

/// The names of the subcommands that a call goes through.
fn path_of<'a>(mut command: &'a Command, call: &[String]) -> Vec<&'a str> {
    let mut path = Vec::new();
    for word in &call[1..] {
        let Some(inner) = command.find_subcommand(word) else { break };
        path.push(inner.get_name());
        command = inner;
    }
    path
}

fn walk(program: &Command, command: &Command, path: &[&str], faults: &mut Vec<String>) {
    let mut is_shown = false;
    for line in examples_of(command) {
        for call in calls(program, &line) {
            faults.extend(Cli::try_parse_from(&call).err().map(|error| format!("{line}: {error}")));
            is_shown |= path_of(program, &call).starts_with(path);
        }
    }
    if !is_shown {
        faults.push(format!("`meitner {}` has no example of itself", path.join(" ")));
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        walk(program, inner, &[path, &[inner.get_name()]].concat(), faults);
    }
}

#[test]
fn every_command_has_an_example_that_parses() {
    let program = definition::<Cli>();
    let mut faults = Vec::new();
    program.clone().debug_assert();
    walk(&program, &program, &[], &mut faults);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
