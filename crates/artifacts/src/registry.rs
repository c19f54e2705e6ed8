//! Reads an image from a registry, by the OCI distribution protocol. Its requests are [downloads](Downloads), and so
//! reach only the addresses that those may.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use meitner_archives::Digest;
use meitner_bundle::{BundleError, ImageLayer};
use meitner_resources::quantity::Size;
use meitner_resources::rules::Invalid;
use meitner_resources::{ImageReference, Secret, is_image_digest};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use serde::Deserialize;
use url::Url;

use crate::downloads::read;
use crate::{DownloadError, Downloads};

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const MAX_LAYERS: usize = 128;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The one that references have comes first, and the one that serves its API second.
const DOCKER_HUB: [&str; 3] = ["docker.io", "registry-1.docker.io", "index.docker.io"];
const DOCKER_CONFIG: &str = ".dockerconfigjson";

#[derive(Debug, thiserror::Error)]
pub enum PullError {
    #[error(transparent)]
    Reference(#[from] Invalid),
    #[error(transparent)]
    Download(#[from] DownloadError),
    #[error("its pull secret {0:?} does not exist, or has no {DOCKER_CONFIG}")]
    PullSecret(String),
    #[error("the registry has no such image")]
    NoImage,
    #[error("the registry refuses access; oci.imagePullSecrets must name a Secret with a login for it")]
    Denied,
    #[error("the registry's answer is malformed: {0:.200}")]
    Malformed(String),
    #[error("the registry sent something else than {0}")]
    WrongDigest(String),
    #[error("it has no image for linux/{0}")]
    NoPlatform(&'static str),
    #[error("it has a layer of the type {0:.100?}; layers must be tar files, plain or with gzip")]
    LayerType(String),
    #[error("it is over the limit of {MAX_LAYERS} layers, or of {} in all", Size(*.0))]
    TooLarge(u64),
    #[error("it has no files in the folder {0:?}")]
    NoFiles(String),
    #[error(transparent)]
    Files(#[from] BundleError),
}

fn malformed(cause: impl ToString) -> PullError {
    PullError::Malformed(cause.to_string())
}

/// That of one image, or an index of several.
#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

/// The value of a `Basic` authorization for this registry, if the pull secret has one.
pub fn login_in(secret: Option<Secret>, name: &str, registry: &str) -> Result<Option<String>, PullError> {
    #[derive(Deserialize)]
    struct Config {
        auths: BTreeMap<String, Login>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Login {
        username: String,
        password: String,
        auth: String,
    }

    let config = secret.and_then(|secret| serde_json::from_slice(&secret.data?.remove(DOCKER_CONFIG)?.0).ok());
    let Config { auths } = config.ok_or_else(|| PullError::PullSecret(name.into()))?;
    // Its keys are hosts or URLs.
    let is_for_it = |server: &str| {
        let host = server.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
        host == registry || DOCKER_HUB.contains(&host) && DOCKER_HUB.contains(&registry)
    };
    Ok(auths.into_iter().find(|(server, _)| is_for_it(server)).map(|(_, Login { username, password, auth })| {
        if auth.is_empty() { BASE64_STANDARD.encode(format!("{username}:{password}")) } else { auth }
    }))
}

/// One repository of a registry.
pub struct Repository<'a> {
    downloads: &'a Downloads,
    url: Url,
    login: Option<String>,
    /// What the registry's challenge has led to.
    authorization: Option<String>,
}

impl<'a> Repository<'a> {
    pub fn new(downloads: &'a Downloads, image: &ImageReference<'_>, login: Option<String>) -> Result<Self, PullError> {
        let ImageReference { registry, repository, .. } = image;
        let scheme = if downloads.is_insecure_registry(registry) { "http" } else { "https" };
        let host = if DOCKER_HUB.contains(registry) { DOCKER_HUB[1] } else { registry };
        let url = format!("{scheme}://{host}/v2/{repository}/").parse().map_err(malformed)?;
        Ok(Self { downloads, url, login, authorization: None })
    }

    /// Of the image with this tag or digest, the lowest first.
    pub async fn layers(&mut self, version: &str) -> Result<Vec<ImageLayer<Bytes>>, PullError> {
        let mut manifest = self.manifest(version).await?;
        if !manifest.manifests.is_empty() {
            manifest = self.manifest(&for_this_machine(manifest.manifests)?.digest).await?;
        }
        let limit = self.downloads.max_bytes;
        let total = manifest.layers.iter().map(|layer| layer.size).fold(0, u64::saturating_add);
        if manifest.layers.len() > MAX_LAYERS || total > limit {
            return Err(PullError::TooLarge(limit));
        }
        let mut layers = Vec::new();
        for Descriptor { media_type, digest, size, .. } in manifest.layers {
            let is_compressed = media_type.ends_with("tar+gzip") || media_type.ends_with("tar.gzip");
            if !is_compressed && !media_type.ends_with(".tar") {
                return Err(PullError::LayerType(media_type));
            }
            layers.push(ImageLayer { content: self.get("blobs", checked(&digest)?, size).await?, is_compressed });
        }
        Ok(layers)
    }

    async fn manifest(&mut self, version: &str) -> Result<Manifest, PullError> {
        serde_json::from_slice(&self.get("manifests", version, MAX_MANIFEST_BYTES).await?).map_err(malformed)
    }

    /// What is asked for by its digest is checked against that.
    async fn get(&mut self, collection: &str, name: &str, max_bytes: u64) -> Result<Bytes, PullError> {
        let url = self.url.join(&format!("{collection}/{name}")).map_err(malformed)?;
        let mut response = self.send(&url, self.authorization.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            self.authorization = Some(self.answer(challenge.unwrap_or_default()).await?);
            response = self.send(&url, self.authorization.as_deref()).await?;
        }
        let content = content_of(response, max_bytes).await?;
        if is_image_digest(name) && name != format!("sha256:{}", Digest::of(&content)) {
            return Err(PullError::WrongDigest(name.into()));
        }
        Ok(content)
    }

    async fn send(&self, url: &Url, authorization: Option<&str>) -> Result<reqwest::Response, DownloadError> {
        let mut request = self.downloads.request(url.clone())?.header(ACCEPT, MANIFEST_TYPES);
        // The client drops it at a redirect to another host.
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        Ok(request.send().await?)
    }

    /// The authorization for a challenge: the login itself, or a token that the registry's service gives for it.
    async fn answer(&self, challenge: &str) -> Result<String, PullError> {
        #[derive(Deserialize)]
        struct Granted {
            token: Option<String>,
            access_token: Option<String>,
        }

        let basic = self.login.as_ref().map(|login| format!("Basic {login}"));
        let challenges = http_auth::parse_challenges(challenge).map_err(malformed)?;
        let Some(bearer) = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer")) else {
            return basic.ok_or(PullError::Denied);
        };
        let given = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut service: Url = given("realm").unwrap_or_default().parse().map_err(malformed)?;
        if service.scheme() != "https" && self.url.scheme() == "https" {
            return Err(malformed("it asks for a login without TLS"));
        }
        let terms = ["service", "scope"].into_iter().filter_map(|name| Some((name, given(name)?)));
        service.query_pairs_mut().extend_pairs(terms);
        let granted = content_of(self.send(&service, basic.as_deref()).await?, MAX_MANIFEST_BYTES).await?;
        let Granted { token, access_token } = serde_json::from_slice(&granted).map_err(malformed)?;
        Ok(format!("Bearer {}", token.or(access_token).ok_or(PullError::Denied)?))
    }
}

async fn content_of(response: reqwest::Response, max_bytes: u64) -> Result<Bytes, PullError> {
    match response.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(PullError::Denied),
        StatusCode::NOT_FOUND => Err(PullError::NoImage),
        _ => Ok(read(response, max_bytes).await?),
    }
}

fn checked(digest: &str) -> Result<&str, PullError> {
    if is_image_digest(digest) { Ok(digest) } else { Err(malformed("a digest is no SHA-256")) }
}

/// An index with only one image is taken for code that runs anywhere.
fn for_this_machine(mut images: Vec<Descriptor>) -> Result<Descriptor, PullError> {
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    // Attestations are listed with the system `unknown`.
    images.retain(|image| image.platform.as_ref().is_none_or(|platform| platform.os == "linux"));
    if images.len() > 1 {
        images.retain(|image| image.platform.as_ref().is_none_or(|platform| platform.architecture == architecture));
    }
    let image = images.into_iter().next().ok_or(PullError::NoPlatform(architecture))?;
    checked(&image.digest)?;
    Ok(image)
}
