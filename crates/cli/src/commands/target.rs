//! Where `create` puts its objects: on the platform, in a spec file, or on the screen.

use clap::Args;
use meitner_resources::admission::Admissible;
use meitner_resources::{Object, Reference};

use super::spec_file::Draft;
use crate::connection::{Connection, noun};
use crate::{Global, Result, output};

#[derive(Args)]
#[command(next_help_heading = "Spec files")]
pub struct SpecFlags {
    /// Write it to a file in ./specs, for `meitner spec apply`, instead of creating it
    #[arg(long)]
    spec: bool,
    /// Print what --spec would write, and change nothing
    #[arg(long)]
    dry: bool,
}

pub enum Target {
    Platform(Connection),
    Spec(Draft),
}

impl SpecFlags {
    /// `file` is the spec file's name, less its extension.
    pub async fn open(&self, global: &Global, file: &str) -> Result<Target> {
        if self.spec || self.dry {
            let namespace = global.namespace()?.unwrap_or_default();
            Ok(Target::Spec(Draft::new(file, namespace, self.dry)?))
        } else {
            Ok(Target::Platform(global.connect().await?))
        }
    }
}

impl Target {
    /// Empty in a spec file for which none was named, so that it can be applied anywhere.
    pub fn namespace(&self) -> &str {
        match self {
            Self::Platform(connection) => connection.namespace(),
            Self::Spec(draft) => &draft.namespace,
        }
    }

    pub fn reference(&self, name: &str) -> Reference {
        Reference { name: name.into(), namespace: self.namespace().into() }
    }

    pub fn connection(&self) -> Option<&Connection> {
        match self {
            Self::Platform(connection) => Some(connection),
            Self::Spec(_) => None,
        }
    }

    /// Warns of a reference to what is not there yet. `spec validate` does that for spec files.
    pub async fn warn_if_missing<T: Object>(&self, name: &str) {
        if let Self::Platform(connection) = self {
            warn_if_missing::<T>(connection, name).await;
        }
    }

    /// Gives the object as it is stored.
    pub async fn add<T: Admissible>(&mut self, object: T) -> Result<T> {
        check(&object)?;
        match self {
            Self::Platform(connection) => connection.create(&object).await,
            Self::Spec(draft) => {
                draft.add(T::KIND, object.name(), &object)?;
                Ok(object)
            }
        }
    }

    /// Writes the spec file, or else confirms what was created.
    pub fn finish(self, confirmation: impl std::fmt::Display) -> Result<()> {
        match self {
            Self::Platform(_) => output::done(confirmation),
            Self::Spec(draft) => draft.finish()?,
        }
        Ok(())
    }

    /// For a command that makes one object. `label` starts the confirmation.
    pub async fn create<T: Admissible>(mut self, label: &str, object: T) -> Result<()> {
        let object = self.add(object).await?;
        self.finish(format_args!("{label} '{}' created", object.name()))
    }
}

pub fn check(object: &impl Admissible) -> Result<()> {
    object.check_name()?;
    Ok(object.check()?)
}

pub async fn warn_if_missing<T: Object>(connection: &Connection, name: &str) {
    // Whoever may not look may still refer to it.
    if !connection.exists::<T>(name).await.unwrap_or(true) {
        let kind = noun::<T>();
        let namespace = connection.namespace();
        output::warn(format_args!("{kind} '{name}' does not exist in namespace {namespace}; create it too"));
    }
}
