//! Every command's help has an example, and every example is a command line that the program takes.

use clap::{Command, Parser};
use meitner_cli::reference::{definition, examples_of};

use crate::Cli;

/// The calls of the program in a line of shell, each up to a pipe, a redirection or a bracket.
fn calls(program: &Command, line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("$(", " ").replace("<(", " ").replace(')', " ) ")).unwrap();
    let is_call = |at: &usize| {
        words[*at] == "meitner" && words.get(at + 1).is_some_and(|it| program.find_subcommand(it).is_some())
    };
    let is_own = |word: &&String| !matches!(word.as_str(), "|" | "<" | ">" | ")" | "&" | "&&");
    (0..words.len()).filter(is_call).map(|at| words[at..].iter().take_while(is_own).cloned().collect()).collect()
}

fn walk(program: &Command, command: &Command, path: &[&str], faults: &mut Vec<String>) {
    let mut is_shown = false;
    for line in examples_of(command) {
        for call in calls(program, &line) {
            faults.extend(Cli::try_parse_from(&call).err().map(|error| format!("{line}: {error}")));
            let mut named = Vec::new();
            call[1..]
                .iter()
                .try_fold(program, |it, word| it.find_subcommand(word).inspect(|it| named.push(it.get_name())));
            is_shown |= named.starts_with(path);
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
    let (program, mut faults) = (definition::<Cli>(), Vec::new());
    program.clone().debug_assert();
    walk(&program, &program, &[], &mut faults);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
