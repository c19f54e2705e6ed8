use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use meitner_resources::CellSize;
use meitner_resources::quantity::millicores;
use meitner_wire::job::Tools;

use super::{Cells, Sizes, cell_memory, duration};

#[derive(Args)]
#[command(next_help_heading = "Builds")]
pub struct Builds {
    /// How long a build may take
    #[arg(long, env = "MEITNER_BUILD_TIMEOUT", default_value = "10m", value_parser = duration, value_name = "TIME")]
    build_timeout: Duration,
    /// The most memory that a build may use, its files included
    #[arg(long, env = "MEITNER_BUILD_MEMORY", default_value = "2Gi", value_parser = cell_memory, value_name = "SIZE")]
    build_memory: u64,
    /// The most CPUs that a build may use
    #[arg(long, env = "MEITNER_BUILD_CPU", default_value = "2", value_parser = millicores, value_name = "CPUS")]
    build_cpu: u64,
    /// How many tenants can be building at once
    #[arg(long, env = "MEITNER_BUILDS_AT_ONCE", default_value = "4", value_name = "COUNT")]
    builds_at_once: NonZeroUsize,
    /// A variable for every build, such as PIP_INDEX_URL=… or https_proxy=…; tenants can read it
    #[arg(long, env = "MEITNER_BUILD_ENV", hide_env_values = true, value_delimiter = '\n', value_parser = variable, value_name = "NAME=VALUE")]
    build_env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("give NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Builds {
    pub fn add_variable(&mut self, name: &str, value: &str) {
        self.build_env.push((name.into(), value.into()));
    }

    pub fn size(&self, cells: &Cells) -> CellSize {
        let CellSize { requested_millicores, requested_bytes, .. } = cells.size();
        CellSize {
            requested_millicores: requested_millicores.min(self.build_cpu),
            max_millicores: self.build_cpu,
            requested_bytes: requested_bytes.min(self.build_memory),
            max_bytes: self.build_memory,
        }
    }

    /// The operator's own settings go on top of `tools`.
    pub fn settings(&self, sizes: &Sizes, mut tools: Tools, certificates: &str) -> meitner_builder::Settings {
        tools.env.extend(self.build_env.iter().cloned());
        tools.certificates += certificates;
        meitner_builder::Settings {
            timeout: self.build_timeout,
            at_once: self.builds_at_once.get(),
            max_unpacked_bytes: sizes.max_unpacked,
            tools,
        }
    }
}
