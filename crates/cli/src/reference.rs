//! The help's examples, and the whole help as one page.

use clap::{Arg, ArgAction, Command, CommandFactory};

use crate::Global;

/// The `after_help` of a command. Each line is what follows `meitner`.
#[macro_export]
macro_rules! examples {
    ($line:literal $(,)?) => { concat!("Example:\n  meitner ", $line) };
    ($($line:literal),+ $(,)?) => { concat!("Examples:" $(, "\n  meitner ", $line)+) };
}

/// The lines of a command's examples.
pub fn examples_of(command: &Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = help.lines().skip_while(|line| !line.starts_with("Example"));
    lines.filter_map(|line| line.strip_prefix("  ")).map(Into::into).collect()
}

/// A program's commands, as its help shows them.
pub fn definition<P: CommandFactory>() -> Command {
    P::command().mut_subcommands(with_group_examples)
}

/// Gives a command that only groups others the first example of the first few.
fn with_group_examples(group: Command) -> Command {
    if group.get_after_help().is_some() || !group.has_subcommands() {
        return group;
    }
    let firsts = group.get_subcommands().filter_map(|command| examples_of(command).into_iter().next()).take(3);
    let lines: String = firsts.map(|line| format!("\n  {line}")).collect();
    group.after_help(format!("Examples:{lines}"))
}

pub(crate) fn markdown(program: &Command) -> String {
    let mut page = String::from(
        "# Command reference\n\n\
         <!-- Do not edit. To make it anew: cargo run -- reference >docs/cli-reference.md -->\n\n\
         [The command line](cli.md) explains connections, output and exit codes. A flag in bold is required, and one \
         with `...` may be repeated.\n\n| Command | |\n|---|---|\n",
    );
    for command in shown(program) {
        page += &format!("| [`{0}`](#meitner-{0}) | {1} |\n", command.get_name(), about(command));
    }
    let global = shown(program).flat_map(Command::get_arguments).filter(is_global);
    let mut global: Vec<_> = global.collect();
    global.sort_by_key(|flag| flag.get_id());
    global.dedup_by_key(|flag| flag.get_id());
    page += "\nThe commands that work in a namespace also take these:\n";
    page += &table(global.into_iter());
    for command in shown(program) {
        page += &section(&["meitner"], command);
    }
    page
}

fn is_global(flag: &&Arg) -> bool {
    flag.get_help_heading() == Some(Global::HEADING)
}

fn shown(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn section(parents: &[&str], command: &Command) -> String {
    let path = [parents, &[command.get_name()]].concat();
    let mut text = format!("\n{} {}\n\n{}.", "#".repeat(path.len()), path.join(" "), about(command));
    let aliases: Vec<_> = command.get_visible_aliases().map(|alias| format!("`{alias}`")).collect();
    if !aliases.is_empty() {
        text += &format!(" Also {}.", aliases.join(", "));
    }
    text += "\n";
    let examples = examples_of(command);
    if !examples.is_empty() {
        text += &format!("\n```sh\n{}\n```\n", examples.join("\n"));
    }
    text += &table(command.get_arguments().filter(|flag| !is_global(flag)));
    for subcommand in shown(command) {
        text += &section(&path, subcommand);
    }
    text
}

fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let mut rows = String::new();
    for flag in flags.filter(|flag| !flag.is_hide_set()) {
        rows += &format!("| {} | {} |\n", spelling(flag), description(flag));
    }
    if rows.is_empty() { rows } else { format!("\n| Flag | |\n|---|---|\n{rows}") }
}

/// Such as `--env NAME=VALUE ...`.
fn usage(flag: &Arg) -> String {
    let mut words = Vec::new();
    if let Some(long) = flag.get_long() {
        words.push(format!("--{long}"));
    }
    if flag.get_action().takes_values()
        && let Some([value, ..]) = flag.get_value_names()
    {
        if let Some(long) = flag.get_long()
            && flag.is_require_equals_set()
        {
            return format!("--{long}[={value}]");
        }
        words.push(value.to_string());
    }
    if matches!(flag.get_action(), ArgAction::Append) {
        words.push("...".into());
    }
    words.join(" ")
}

fn spelling(flag: &Arg) -> String {
    let usage = usage(flag);
    let mut spelling = if flag.is_required_set() { format!("**`{usage}`**") } else { format!("`{usage}`") };
    if let Some(short) = flag.get_short() {
        spelling += &format!(", `-{short}`");
    }
    for alias in flag.get_visible_aliases().unwrap_or_default() {
        spelling += &format!(", `--{alias}`");
    }
    spelling
}

fn description(flag: &Arg) -> String {
    let mut choices = Vec::new();
    if flag.get_action().takes_values() && !flag.is_hide_possible_values_set() {
        choices = flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
    }
    let defaults = flag.get_default_values().iter().map(|value| value.display().to_string()).collect();
    let variable = flag.get_env().iter().map(|name| name.display().to_string()).collect();

    let mut text = flag.get_help().map(ToString::to_string).unwrap_or_default();
    for (label, values) in [("one of", choices), ("default", defaults), ("variable", variable)] {
        if !values.concat().is_empty() {
            text += &format!(" [{label}: {}]", values.join(", "));
        }
    }
    escape_markup(text.trim())
}

fn escape_markup(text: &str) -> String {
    let mut parts = Vec::new();
    for (index, part) in text.split('`').enumerate() {
        let is_code = index % 2 == 1;
        parts.push(if is_code { part.into() } else { part.replace('<', "\\<").replace('*', "\\*") });
    }
    parts.join("`").replace('|', "\\|")
}
