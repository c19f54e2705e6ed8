//! The flags that give a package its code.

use std::path::Path;

use clap::Args;
use meitner_resources::{Archive, BuildStatus, Checksum, Language, Object, Package, annotations};
use sha2::{Digest, Sha256};

use super::target::Target;
use crate::error::root_cause;
use crate::pack::{self, Matches};
use crate::spec::upload::ArchiveUploadSpec;
use crate::{Error, Result, fail, output};

const DOWNLOAD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(600);

#[derive(Args)]
#[command(next_help_heading = "Code")]
pub struct Code {
    /// One file, which is sent as it is, or its URL
    #[arg(long, value_name = "FILE", conflicts_with = "deployarchive")]
    code: Option<String>,
    /// Files to build, as a path, a glob, a zip or a URL. Each match is zipped under its own name
    #[arg(long, visible_aliases = ["source", "src"], value_name = "GLOB")]
    sourcearchive: Vec<String>,
    /// Files that run as they are, given in the same way
    #[arg(long, visible_alias = "deploy", value_name = "GLOB")]
    deployarchive: Vec<String>,
    /// The checksum of the source at a URL, which saves downloading it
    #[arg(long, value_name = "SHA256", value_parser = checksum)]
    srcchecksum: Option<String>,
    /// The same for the code that runs
    #[arg(long, value_name = "SHA256", value_parser = checksum)]
    deploychecksum: Option<String>,
    /// Keep a URL with no checksum, so that whatever is there runs
    #[arg(long)]
    insecure: bool,
    /// The command that builds the source [default: the environment's]
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    buildcmd: Option<String>,
}

/// What the flags change in a package, with everything uploaded.
pub struct Stored {
    source: Option<Archive>,
    deployment: Option<Archive>,
    checksums: [Option<String>; 2],
    buildcmd: Option<String>,
}

fn checksum(text: &str) -> Result<String, &'static str> {
    let is_sum = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_sum.then(|| text.to_ascii_lowercase()).ok_or("a SHA-256 has 64 hex digits")
}

fn sha256(sum: String) -> Checksum {
    Checksum { kind: Some("sha256".into()), sum: Some(sum) }
}

fn is_url(input: &str) -> bool {
    ["http://", "https://", "archive:///"].iter().any(|start| input.starts_with(start))
}

/// A name for what is made from this file: its own, and four random characters.
fn name_after(input: &str) -> String {
    let file = input.trim_end_matches(['/', '*']).rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let words = Vec::from_iter(file.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
    let stem = if words.is_empty() { "code".into() } else { words.join("-") };
    format!("{stem:.56}-{:.4}", uuid::Uuid::new_v4().to_string())
}

impl Code {
    fn inputs(&self) -> impl Iterator<Item = &String> {
        self.code.iter().chain(&self.deployarchive).chain(&self.sourcearchive)
    }

    pub fn has_files(&self) -> bool {
        self.inputs().next().is_some()
    }

    pub fn is_given(&self) -> bool {
        self.has_files() || self.buildcmd.is_some() || self.srcchecksum.is_some() || self.deploychecksum.is_some()
    }

    pub fn package_name(&self) -> String {
        name_after(self.inputs().next().map_or("", String::as_str))
    }

    pub async fn store(&self, target: &mut Target) -> Result<Stored> {
        let (mut source, mut deployment) = (None, None);
        if !self.sourcearchive.is_empty() {
            source = Some(self.archive(target, &self.sourcearchive, false, &self.srcchecksum).await?);
        }
        if !self.deployarchive.is_empty() {
            deployment = Some(self.archive(target, &self.deployarchive, false, &self.deploychecksum).await?);
        }
        if let Some(file) = &self.code {
            let archive = self.archive(target, std::slice::from_ref(file), true, &self.deploychecksum).await?;
            // Go's source cannot run as it is.
            if Language::Go.has_file(file) && source.is_none() {
                source = Some(archive)
            } else {
                deployment = Some(archive)
            }
        }
        let checksums = [self.srcchecksum.clone(), self.deploychecksum.clone()];
        Ok(Stored { source, deployment, checksums, buildcmd: self.buildcmd.clone() })
    }

    async fn archive(
        &self,
        target: &mut Target,
        inputs: &[String],
        as_it_is: bool,
        sum: &Option<String>,
    ) -> Result<Archive> {
        match inputs {
            [url] if is_url(url) => return self.link(url, sum).await,
            _ if inputs.iter().any(|input| is_url(input)) => fail!("a URL must be the only input of its archive"),
            _ => {}
        }
        let matches = Matches::find(Path::new("."), inputs, &[]);
        let matches = match matches {
            // A spec file may name what a later step makes.
            Err(error) if target.connection().is_none() => {
                output::warn(error);
                None
            }
            matches => Some(matches?),
        };
        if as_it_is && matches.as_ref().is_some_and(|matches| matches.lone_file().is_none()) {
            fail!("--code takes one file; give a folder or several files with --deploy, or with --src to build them");
        }
        match (target, matches) {
            (Target::Platform(connection), Some(matches)) => {
                let content = matches.lone_file().filter(|_| as_it_is).map_or_else(|| matches.zip(), pack::read)?;
                connection.store(content).await
            }
            (target, _) => {
                let name = name_after(inputs.first().map_or("", String::as_str));
                let upload = ArchiveUploadSpec { name, include: Some(inputs.into()), ..ArchiveUploadSpec::default() };
                if let Target::Spec(draft) = target {
                    draft.add("ArchiveUploadSpec", &upload.name, &upload)?;
                }
                Ok(upload.archive())
            }
        }
    }

    async fn link(&self, url: &str, sum: &Option<String>) -> Result<Archive> {
        let mut archive = Archive { kind: Some("url".into()), url: Some(url.into()), ..Archive::default() };
        if let Some(meitner_resources::Content::Stored(id)) = archive.content() {
            return Ok(Archive::stored(id));
        }
        archive.checksum = match sum {
            Some(sum) => Some(sha256(sum.clone())),
            None if self.insecure => None,
            None => Some(sha256(checksum_at(url).await.map_err(|error| {
                let advice = "give its checksum with --srcchecksum or --deploychecksum, or do without by --insecure";
                Error::failed(format!("cannot download {url}: {}; {advice}", root_cause(&error)))
            })?)),
        };
        Ok(archive)
    }
}

async fn checksum_at(url: &str) -> reqwest::Result<String> {
    let _spinner = output::progress("Downloading, for the checksum", None);
    let client = reqwest::Client::builder().timeout(DOWNLOAD_TIMEOUT).build()?;
    let (mut response, mut sum) = (client.get(url).send().await?.error_for_status()?, Sha256::new());
    while let Some(piece) = response.chunk().await? {
        sum.update(piece);
    }
    Ok(hex::encode(sum.finalize()))
}

impl Stored {
    /// Also sets the status, so that what needs a build gets one, and code that needs none runs.
    pub fn apply(&self, package: &mut Package, environment: Option<&str>) -> Result<()> {
        let before = package.spec.clone();
        let spec = &mut package.spec;
        let parts = [(&mut spec.source, &self.source), (&mut spec.deployment, &self.deployment)];
        for (((archive, new), sum), flag) in parts.into_iter().zip(&self.checksums).zip(["src", "deploy"]) {
            match (new, sum, archive.as_mut().filter(|it| it.url.as_ref().is_some_and(|url| url.starts_with("http")))) {
                (Some(_), ..) => archive.clone_from(new),
                (None, Some(sum), Some(link)) => link.checksum = Some(sha256(sum.clone())),
                (None, Some(_), None) if self.source.is_none() => fail!("--{flag}checksum is for an archive at a URL"),
                (None, ..) => {}
            }
        }
        if let Some(command) = &self.buildcmd {
            spec.buildcmd = Some(command.clone());
        }
        if let Some(name) = environment {
            spec.environment.name = name.into();
        }
        let is_stale = self.source.is_some()
            || (&spec.source, &spec.buildcmd, &spec.environment)
                != (&before.source, &before.buildcmd, &before.environment);
        if self.source.is_some() || self.deployment.is_some() {
            // They describe the archive that the console was sent.
            package.set_annotation(annotations::ARCHIVE_FILENAME, None);
        }
        if self.source.is_some() {
            package.set_annotation(annotations::SOURCE_ROOT, None);
        }
        if self.deployment.is_some() {
            package.set_status(BuildStatus::Succeeded, None, jiff::Timestamp::now());
        } else if is_stale && package.source().is_some() {
            package.set_status(BuildStatus::Pending, None, jiff::Timestamp::now());
        }
        Ok(())
    }
}
