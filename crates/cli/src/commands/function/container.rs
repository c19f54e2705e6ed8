//! Functions that are an image with its own HTTP server.

use clap::Args;
use k8s_openapi::api::core::v1::{Container, ContainerPort, LocalObjectReference, PodSpec};
use meitner_resources::{Executor, Function, Object};

use super::settings::{Tuning, defaults};
use crate::commands::common::{change, set};
use crate::commands::spec_file;
use crate::commands::target::SpecFlags;
use crate::{Global, Result, fail, output};

const PORT: u16 = 8888;

#[derive(Args)]
#[command(mut_arg("image", |image| image.required(true)))]
pub struct Run {
    /// Its name
    #[arg(long)]
    name: String,
    /// How long a pod that is stopped may finish its calls
    #[arg(long, value_name = "SECONDS", default_value_t = 360)]
    graceperiod: u32,
    /// The Secret to pull the image with
    #[arg(long, value_name = "SECRET")]
    imagepullsecret: Option<String>,
    #[command(flatten)]
    image: Image,
    #[command(flatten)]
    spec: SpecFlags,
}

#[derive(Args)]
pub struct Update {
    /// Its name
    #[arg(long)]
    name: String,
    /// Change it in its file in ./specs instead
    #[arg(long)]
    spec: bool,
    #[command(flatten)]
    image: Image,
}

#[derive(Args)]
struct Image {
    /// The image
    #[arg(long)]
    image: Option<String>,
    /// The port that it listens on [default: 8888]
    #[arg(long)]
    port: Option<u16>,
    /// What it runs, split at spaces [default: the image's entrypoint]
    #[arg(long, allow_hyphen_values = true)]
    command: Option<String>,
    /// The arguments for that, split at spaces
    #[arg(long, allow_hyphen_values = true)]
    args: Option<String>,
    #[command(flatten)]
    tuning: Tuning,
}

fn port(number: u16) -> Vec<ContainerPort> {
    vec![ContainerPort { name: Some("http-env".into()), container_port: number.into(), ..ContainerPort::default() }]
}

impl Run {
    pub async fn run(self, global: &Global) -> Result<()> {
        let target = self.spec.open(global, &format!("function-{}", self.name)).await?;
        let mut function = Function::new(target.namespace(), &self.name, defaults(Executor::Container));
        let pull_secret = self.imagepullsecret.filter(|name| !name.is_empty());
        function.spec.podspec = Some(Box::new(PodSpec {
            containers: vec![Container { name: self.name, ports: Some(port(PORT)), ..Container::default() }],
            termination_grace_period_seconds: Some(self.graceperiod.into()),
            image_pull_secrets: pull_secret.map(|name| vec![LocalObjectReference { name }]),
            ..PodSpec::default()
        }));
        self.image.apply(&mut function)?;
        self.image.tuning.warn_of_missing(target.connection()).await;
        target.create("function", function).await
    }
}

impl Update {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.spec {
            let namespace = global.namespace()?.unwrap_or_default();
            return spec_file::change(&self.name, &namespace, |function| self.image.apply(function));
        }
        let connection = global.connect().await?;
        change(&connection, &self.name, |function| self.image.apply(function)).await?;
        self.image.tuning.warn_of_missing(Some(&connection)).await;
        output::done(format_args!("function '{}' updated", self.name));
        Ok(())
    }
}

impl Image {
    fn apply(&self, function: &mut Function) -> Result<()> {
        let is_container = function.spec.executor() == Executor::Container;
        let container = function.spec.podspec.as_mut().and_then(|podspec| podspec.containers.first_mut());
        let Some(container) = container.filter(|_| is_container) else {
            fail!("function '{}' is no container; change it with `meitner fn update`", function.name());
        };
        let words = |text: &Option<String>| text.as_ref().map(|text| text.split_whitespace().map(Into::into).collect());
        set(&mut container.image, &self.image);
        set(&mut container.ports, &self.port.map(port));
        set(&mut container.command, &words(&self.command));
        set(&mut container.args, &words(&self.args));
        self.tuning.apply(function)
    }
}
