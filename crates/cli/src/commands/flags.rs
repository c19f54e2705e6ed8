//! Flags that several commands take, and the forms of their values.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Args;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use meitner_resources::{FunctionReference, ObjectMeta, ResourceRequirements, annotations, quantity, rules};

use crate::{Result, fail};

pub type Pair = (String, String);

/// `NAME=VALUE`.
pub fn pair(text: &str) -> Result<Pair, &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// `NAME: VALUE`.
pub fn header(text: &str) -> Result<Pair, &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as NAME:VALUE")?;
    Ok((name.trim().into(), value.trim().into()))
}

/// An HTTP method, in either case.
pub fn method(text: &str) -> Result<String, rules::Invalid> {
    let method = text.to_ascii_uppercase();
    rules::method(&method)?;
    Ok(method)
}

/// As `90s` or `1m30s`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => rules::duration(text).ok_or("write it as 90s or 1m30s"),
    }
}

// For a trigger.
#[derive(Args)]
pub struct Pinning {
    /// Call this alias of the function, and not its latest code. '' undoes that
    #[arg(long, value_name = "NAME", conflicts_with = "function_version")]
    function_alias: Option<String>,
    /// Or this version of it: its name, or its number
    #[arg(long, value_name = "VERSION")]
    function_version: Option<String>,
}

impl Pinning {
    pub fn apply(&self, function: Option<&str>, reference: &mut FunctionReference) {
        if let Some(function) = function {
            reference.aim_at(function);
        }
        reference.repin(&self.function_alias, &self.function_version);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub struct Resources {
    /// The CPU to request. Without a limit, it is the limit too. 0 removes it, as for the three below
    #[arg(long, value_name = "MILLICORES")]
    mincpu: Option<u32>,
    /// The limit of CPU
    #[arg(long, value_name = "MILLICORES")]
    maxcpu: Option<u32>,
    /// The memory to request. Without a limit, it is the limit too
    #[arg(long, value_name = "MIB")]
    minmemory: Option<u32>,
    /// The limit of memory
    #[arg(long, value_name = "MIB")]
    maxmemory: Option<u32>,
}

impl Resources {
    pub fn apply(&self, field: &mut Option<ResourceRequirements>) -> Result<()> {
        for (name, unit, min, max) in
            [("cpu", "m", self.mincpu, self.maxcpu), ("memory", "Mi", self.minmemory, self.maxmemory)]
        {
            if min.or(max).is_none() {
                continue;
            }
            let ResourceRequirements { requests, limits, .. } = field.get_or_insert_default();
            let requests = requests.get_or_insert_default();
            let limits = limits.get_or_insert_default();
            let max = if limits.contains_key(name) { max } else { max.or(min) };
            set_amount(requests, name, min, unit);
            set_amount(limits, name, max, unit);
            if let (Some(Quantity(min)), Some(Quantity(max))) = (requests.get(name), limits.get(name))
                && quantity::millicores(min).ok() > quantity::millicores(max).ok()
            {
                fail!("the {name} requested, {min}, is over its limit, {max}; raise --max{name}");
            }
        }
        Ok(())
    }

    /// MINCPU, MAXCPU, MINMEMORY and MAXMEMORY.
    pub fn cells(field: &Option<ResourceRequirements>) -> [String; 4] {
        let ResourceRequirements { requests, limits, .. } = field.clone().unwrap_or_default();
        let requests = requests.unwrap_or_default();
        let limits = limits.unwrap_or_default();
        let cell = |amount: Option<&Quantity>| amount.map_or("0".into(), |amount| amount.0.clone());
        [requests.get("cpu"), limits.get("cpu"), requests.get("memory"), limits.get("memory")].map(cell)
    }
}

/// 0 removes it.
fn set_amount(amounts: &mut BTreeMap<String, Quantity>, name: &str, flag: Option<u32>, unit: &str) {
    let Some(amount) = flag else { return };
    if amount == 0 {
        amounts.remove(name);
    } else {
        amounts.insert(name.into(), Quantity(format!("{amount}{unit}")));
    }
}

#[derive(Args)]
#[command(next_help_heading = "Metadata")]
pub struct Metadata {
    /// All its labels
    #[arg(long, value_name = "NAME=VALUE,...")]
    labels: Option<String>,
    /// One of its annotations. Together they replace the others, but for the platform's own
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    annotation: Vec<Pair>,
}

impl Metadata {
    pub fn apply(&self, metadata: &mut ObjectMeta) -> Result<()> {
        if let Some(list) = &self.labels {
            let mut labels = Vec::new();
            for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
                let Ok((name, value)) = pair(item) else { fail!("{item:?} in --labels is not NAME=VALUE") };
                rules::label_pair("--labels", &name, &value)?;
                labels.push((name, value));
            }
            replace(&mut metadata.labels, &labels);
        }
        if !self.annotation.is_empty() {
            replace(&mut metadata.annotations, &self.annotation);
        }
        Ok(())
    }
}

fn replace(entries: &mut Option<BTreeMap<String, String>>, pairs: &[Pair]) {
    let entries = entries.get_or_insert_default();
    // `spec apply` knows its own objects by the last two.
    entries.retain(|name, _| annotations::is_bookkeeping(name) || name == "fission-name" || name == "fission-uid");
    entries.extend(pairs.iter().cloned());
}
