use clap::Subcommand;
use meitner_resources::{Function, FunctionReference, KubernetesWatchTrigger, KubernetesWatchTriggerSpec, Object};

use super::common::{Delete, List, Tabular, called, cells, or_random};
use super::flags::Pinning;
use super::target::SpecFlags;
use crate::{Global, Result, examples};

#[derive(Subcommand)]
pub enum Command {
    /// Call a function when objects in its namespace change
    #[command(after_help = examples!["watch create --name jobs --function notify --type job"])]
    Create {
        /// The function to call
        #[arg(long)]
        function: String,
        #[command(flatten)]
        pinning: Pinning,
        /// The watch's name [default: a UUID]
        #[arg(long)]
        name: Option<String>,
        /// What to watch: pod, service, replicationcontroller or job
        #[arg(long = "type", value_name = "TYPE", default_value = "pod")]
        kind: String,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// List watches
    #[command(after_help = examples!["watch list"])]
    List(List),
    /// Delete a watch
    #[command(after_help = examples!["watch delete --name jobs"])]
    Delete {
        #[command(flatten)]
        delete: Delete,
        // Fission's takes it too.
        #[arg(long, hide = true)]
        function: Option<String>,
    },
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { function, pinning, name, kind, spec } => {
                let name = or_random(name);
                let target = spec.open(global, &format!("kubewatch-{name}")).await?;
                target.warn_if_missing::<Function>(&function).await;
                let namespace = target.namespace().to_owned();
                let mut functionref = FunctionReference::default();
                pinning.apply(Some(&function), &mut functionref);
                let spec =
                    KubernetesWatchTriggerSpec { namespace: namespace.clone(), kind, labelselector: None, functionref };
                target.create("trigger", KubernetesWatchTrigger::new(&namespace, &name, spec)).await
            }
            Self::List(list) => list.run::<KubernetesWatchTrigger>(global).await,
            Self::Delete { delete, .. } => delete.run::<KubernetesWatchTrigger>(global, "trigger").await,
        }
    }
}

impl Tabular for KubernetesWatchTrigger {
    const COLUMNS: &[&str] = &["NAME", "NAMESPACE", "OBJTYPE", "LABELS", "FUNCTION_NAME"];

    fn row(&self) -> Vec<String> {
        let labels: Vec<_> =
            self.spec.labelselector.iter().flatten().map(|(name, value)| format!("{name}:{value}")).collect();
        cells![
            self.name(),
            self.namespace(),
            self.spec.kind,
            format!("map[{}]", labels.join(" ")),
            called(&self.spec.functionref)
        ]
    }
}
