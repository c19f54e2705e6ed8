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
    P::command().mut_subcommands(lend_examples)
}

/// Gives a command that only groups others the first example of the first few.
fn lend_examples(group: Command) -> Command {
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
    page + &String::from_iter(shown(program).map(|command| section(&["meitner"], command)))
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
    let aliases = Vec::from_iter(command.get_visible_aliases().map(|alias| format!("`{alias}`")));
    if !aliases.is_empty() {
        text += &format!(" Also {}.", aliases.join(", "));
    }
    text += "\n";
    let examples = examples_of(command);
    if !examples.is_empty() {
        text += &format!("\n```sh\n{}\n```\n", examples.join("\n"));
    }
    text += &table(command.get_arguments().filter(|flag| !is_global(flag)));
    text + &String::from_iter(shown(command).map(|inner| section(&path, inner)))
}

fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let rows = flags.filter(|flag| !flag.is_hide_set()).map(|it| format!("| {} | {} |\n", spelling(it), meaning(it)));
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { format!("\n| Flag | |\n|---|---|\n{rows}") }
}

fn spelling(flag: &Arg) -> String {
    let value = flag.get_value_names().and_then(<[_]>::first).filter(|_| flag.get_action().takes_values());
    let long = flag.get_long().map(|long| format!("--{long}"));
    let more = matches!(flag.get_action(), ArgAction::Append).then(|| "...".into());
    let main = match (long, value) {
        (Some(long), Some(value)) if flag.is_require_equals_set() => format!("{long}[={value}]"),
        (long, value) => Vec::from_iter([long, value.map(ToString::to_string), more].into_iter().flatten()).join(" "),
    };
    let mut spelling = if flag.is_required_set() { format!("**`{main}`**") } else { format!("`{main}`") };
    spelling.extend(flag.get_short().map(|short| format!(", `-{short}`")));
    spelling.extend(flag.get_visible_aliases().into_iter().flatten().map(|alias| format!(", `--{alias}`")));
    spelling
}

fn meaning(flag: &Arg) -> String {
    let mut text = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let choices = Vec::from_iter(flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
    let defaults = Vec::from_iter(flag.get_default_values().iter().map(|value| value.to_string_lossy().into_owned()));
    let variable = Vec::from_iter(flag.get_env().map(|name| name.to_string_lossy().into_owned()));
    let choices =
        if flag.is_hide_possible_values_set() || !flag.get_action().takes_values() { Vec::new() } else { choices };
    for (label, values) in [("one of", choices), ("default", defaults), ("variable", variable)] {
        if !values.concat().is_empty() {
            text += &format!(" [{label}: {}]", values.join(", "));
        }
    }
    // Outside code, these would be taken for markup.
    let parts = text.trim().split('`').enumerate();
    let parts =
        parts.map(|(at, part)| if at % 2 == 0 { part.replace('<', "\\<").replace('*', "\\*") } else { part.into() });
    Vec::from_iter(parts).join("`").replace('|', "\\|")
}
