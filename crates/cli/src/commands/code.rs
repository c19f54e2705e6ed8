//! The flags that give a package its code.

use std::path::Path;

use clap::Args;
use meitner_resources::{
    Archive, BuildStatus, Checksum, Language, Object, OciArchive, Package, PullSecret, annotations,
};
use sha2::{Digest, Sha256};

use super::target::Target;
use crate::error::root_cause;
use crate::pack::{self, Matches};
use crate::spec::upload::ArchiveUploadSpec;
use crate::{Result, fail, output};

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
    /// An image in a registry whose files run as they are, such as registry.example.com/team/code:1
    #[arg(long, value_name = "IMAGE", conflicts_with_all = ["code", "sourcearchive", "deployarchive"])]
    oci: Option<String>,
    /// The folder of that image that holds the code [default: all of it]
    #[arg(long, value_name = "FOLDER", requires = "oci")]
    oci_path: Option<String>,
    /// The Secret with a login for its registry
    #[arg(long, value_name = "SECRET", requires = "oci")]
    oci_pull_secret: Vec<String>,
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
    source_checksum: Option<String>,
    deployment_checksum: Option<String>,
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
    let words: Vec<_> =
        file.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = if words.is_empty() { "code".into() } else { words.join("-") };
    format!("{stem:.56}-{:.4}", uuid::Uuid::new_v4().to_string())
}

impl Code {
    fn inputs(&self) -> impl Iterator<Item = &String> {
        self.code.iter().chain(&self.deployarchive).chain(&self.sourcearchive).chain(&self.oci)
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
        let mut source = None;
        let secrets: Vec<_> = self.oci_pull_secret.iter().map(|name| PullSecret { name: name.clone() }).collect();
        let image_pull_secrets = (!secrets.is_empty()).then_some(secrets);
        let image = |image| OciArchive { image, digest: None, sub_path: self.oci_path.clone(), image_pull_secrets };
        let mut deployment = self.oci.clone().map(image).map(Archive::image);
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
        Ok(Stored {
            source,
            deployment,
            source_checksum: self.srcchecksum.clone(),
            deployment_checksum: self.deploychecksum.clone(),
            buildcmd: self.buildcmd.clone(),
        })
    }

    async fn archive(
        &self,
        target: &mut Target,
        inputs: &[String],
        as_it_is: bool,
        sum: &Option<String>,
    ) -> Result<Archive> {
        if let [url] = inputs
            && is_url(url)
        {
            return self.link(url, sum).await;
        }
        if inputs.iter().any(|input| is_url(input)) {
            fail!("a URL must be the only input of its archive");
        }
        let matches = match Matches::find(Path::new("."), inputs, &[]) {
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
                let content = match matches.lone_file() {
                    Some(file) if as_it_is => pack::read(file)?,
                    _ => matches.zip()?,
                };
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
            None => match checksum_at(url).await {
                Ok(sum) => Some(sha256(sum)),
                Err(error) => {
                    let advice =
                        "give its checksum with --srcchecksum or --deploychecksum, or do without by --insecure";
                    fail!("cannot download {url}: {}; {advice}", root_cause(&error));
                }
            },
        };
        Ok(archive)
    }
}

async fn checksum_at(url: &str) -> reqwest::Result<String> {
    let _spinner = output::progress("Downloading, for the checksum", None);
    let client = reqwest::Client::builder().timeout(DOWNLOAD_TIMEOUT).build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let mut sum = Sha256::new();
    while let Some(chunk) = response.chunk().await? {
        sum.update(chunk);
    }
    Ok(hex::encode(sum.finalize()))
}

/// The archive, if it is fetched from a URL.
fn at_url(archive: &mut Option<Archive>) -> Option<&mut Archive> {
    let archive = archive.as_mut()?;
    let is_remote = archive.url.as_ref()?.starts_with("http");
    is_remote.then_some(archive)
}

impl Stored {
    /// Also sets the status, so that what needs a build gets one, and code that needs none runs.
    pub fn apply(&self, package: &mut Package, environment: Option<&str>) -> Result<()> {
        let before = package.spec.clone();
        let spec = &mut package.spec;
        if self.source.is_some() {
            spec.source.clone_from(&self.source);
        } else if let Some(sum) = &self.source_checksum {
            let Some(link) = at_url(&mut spec.source) else { fail!("--srcchecksum is for an archive at a URL") };
            link.checksum = Some(sha256(sum.clone()));
        }
        if let Some(deployment) = &self.deployment {
            spec.deployment = Some(deployment.clone());
            spec.source.take_if(|_| deployment.oci.is_some());
        } else if self.source.is_some() && spec.deployment.as_ref().is_some_and(|it| it.oci.is_some()) {
            spec.deployment = None;
        } else if let Some(sum) = &self.deployment_checksum {
            match at_url(&mut spec.deployment) {
                Some(link) => link.checksum = Some(sha256(sum.clone())),
                // It was for `--code`, which has become the source.
                None if self.source.is_some() => {}
                None => fail!("--deploychecksum is for an archive at a URL"),
            }
        }
        if let Some(command) = &self.buildcmd {
            spec.buildcmd = Some(command.clone());
        }
        if let Some(name) = environment {
            spec.environment.name = name.into();
        }
        let is_stale = self.source.is_some()
            || spec.source != before.source
            || spec.buildcmd != before.buildcmd
            || spec.environment != before.environment;
        if self.source.is_some() || self.deployment.is_some() {
            // They describe the archive that the console was sent.
            package.set_annotation(annotations::ARCHIVE_FILENAME, None);
        }
        if self.source.is_some() {
            package.set_annotation(annotations::SOURCE_ROOT, None);
        }
        if self.deployment.is_some() && package.oci().is_some() {
            package.set_status(BuildStatus::Pending, None, jiff::Timestamp::now());
        } else if self.deployment.is_some() {
            package.set_status(BuildStatus::Succeeded, None, jiff::Timestamp::now());
        } else if is_stale && package.source().is_some() {
            package.set_status(BuildStatus::Pending, None, jiff::Timestamp::now());
        }
        Ok(())
    }
}
