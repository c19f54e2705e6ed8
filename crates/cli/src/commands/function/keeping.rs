//! The flags for instances that stay loaded, and for calls that stay open.

use clap::Args;
use meitner_resources::{FunctionSpec, STREAMING_PROTOCOLS, Window};

use crate::commands::common::set;
use crate::{Result, fail};

#[derive(Args)]
#[command(next_help_heading = "Provisioned concurrency")]
pub struct Provisioning {
    /// How many instances stay loaded. 0, with no schedule, switches it off
    #[arg(long, value_name = "COUNT")]
    provisioned_concurrency: Option<u32>,
    /// Another number for certain times, such as 'name=day;start=0 9 * * *;duration=10h;target=5'. Together they
    /// replace the list, which '' empties
    #[arg(long, value_name = "WINDOW")]
    provisioned_schedule: Vec<String>,
}

impl Provisioning {
    pub fn apply(&self, spec: &mut FunctionSpec) -> Result<()> {
        if self.provisioned_schedule.is_empty() && matches!(self.provisioned_concurrency, None | Some(0)) {
            spec.provisioned_concurrency.take_if(|_| self.provisioned_concurrency.is_some());
            return Ok(());
        }
        let provisioned = spec.provisioned_concurrency.get_or_insert_default();
        set(&mut provisioned.target, &self.provisioned_concurrency.map(Into::into));
        if !self.provisioned_schedule.is_empty() {
            let given = self.provisioned_schedule.iter().filter(|text| !text.is_empty());
            let windows = given.map(|text| window(text)).collect::<Result<Vec<_>>>()?;
            provisioned.windows = (!windows.is_empty()).then_some(windows);
        }
        Ok(())
    }
}

fn window(text: &str) -> Result<Window> {
    let mut window = Window::default();
    for part in text.split(';').map(str::trim).filter(|part| !part.is_empty()) {
        match part.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            Some(("name", name)) => window.name = name.into(),
            Some(("start", start)) => window.start = start.into(),
            Some(("duration", duration)) => window.duration = duration.into(),
            Some(("target", target)) => window.target = target.parse().ok(),
            _ => fail!("--provisioned-schedule has {part:?}; it takes name=, start=, duration= and target="),
        }
    }
    if window.target.is_none() {
        fail!("--provisioned-schedule {text:?} needs target= with a number");
    }
    Ok(window)
}

#[derive(Args)]
#[command(next_help_heading = "Streaming")]
pub struct Streaming {
    /// Let a call go on for as long as it sends, whatever --fntimeout says. The flags below imply it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    streaming: Option<bool>,
    /// How long it may send nothing [default: 60]
    #[arg(long, value_name = "SECONDS")]
    streamingidletimeout: Option<u32>,
    /// How long it may take in all [default: a day]
    #[arg(long, value_name = "SECONDS")]
    streamingmaxduration: Option<u32>,
    #[arg(long, hide = true, value_parser = STREAMING_PROTOCOLS)]
    streamingprotocol: Option<String>,
}

impl Streaming {
    pub fn apply(&self, spec: &mut FunctionSpec) {
        let is_implied =
            self.streamingidletimeout.or(self.streamingmaxduration).is_some() || self.streamingprotocol.is_some();
        match self.streaming.or(is_implied.then_some(true)) {
            Some(true) => {
                let streaming = spec.streaming.get_or_insert_default();
                set(&mut streaming.protocol, &self.streamingprotocol);
                set(&mut streaming.idle_timeout_seconds, &self.streamingidletimeout.map(Into::into));
                set(&mut streaming.max_duration_seconds, &self.streamingmaxduration.map(Into::into));
            }
            Some(false) => spec.streaming = None,
            None => {}
        }
    }
}
