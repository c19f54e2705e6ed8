//! One flag for each quota.

use std::collections::BTreeMap;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use meitner_resources::{QuotaName, QuotaUnit};

/// `None` asks for the default.
pub struct Limits(pub BTreeMap<QuotaName, Option<u64>>);

/// With no unit, because values bring their own.
pub fn flag(name: QuotaName) -> String {
    match name {
        QuotaName::LogBytes => "logs".into(),
        QuotaName::VolumeBytes => "volumes".into(),
        _ => name.as_str().trim_end_matches("_bytes").trim_end_matches("_millis").replace('_', "-"),
    }
}

fn help(name: QuotaName) -> &'static str {
    match name {
        QuotaName::Functions => "Functions",
        QuotaName::Packages => "Packages",
        QuotaName::HttpTriggers => "HTTP triggers",
        QuotaName::TimeTriggers => "Time triggers",
        QuotaName::Secrets => "Secrets",
        QuotaName::Tokens => "API tokens",
        QuotaName::OtherObjects => "Objects of each other kind",
        QuotaName::StorageBytes => "The size of all its archives",
        QuotaName::LogBytes => "The size of the logs that are kept",
        QuotaName::StateBytes => "The size of all its keys and values",
        QuotaName::VolumeBytes => "The size of all its volumes",
        QuotaName::Pods => "Cells",
        QuotaName::CpuRequestsMillis => "The CPU requests of all its cells",
        QuotaName::CpuLimitsMillis => "The CPU limits of all its cells",
        QuotaName::MemoryRequestsBytes => "The memory requests of all its cells",
        QuotaName::MemoryLimitsBytes => "The memory limits of all its cells",
    }
}

fn argument(name: QuotaName) -> Arg {
    let value_name = match name.unit() {
        QuotaUnit::Count => "COUNT",
        QuotaUnit::Bytes => "SIZE",
        QuotaUnit::Millicores => "CPUS",
    };
    let parse = move |text: &str| if text == "default" { Ok(None) } else { name.read_limit(&text.into()).map(Some) };
    Arg::new(name.as_str())
        .long(flag(name))
        .value_name(value_name)
        .value_parser(parse)
        .help(help(name))
        .help_heading("Limits")
}

impl Args for Limits {
    fn augment_args(command: Command) -> Command {
        command.args(QuotaName::ALL.map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Limits {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name: QuotaName| Some((name, *matches.get_one(name.as_str())?));
        Ok(Self(QuotaName::ALL.into_iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
