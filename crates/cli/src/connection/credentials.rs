//! Which console to use, and the token for it: from the environment, or from the file that `meitner login` saves.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;

use super::console::{API, is_loopback};
use crate::global::variable;
use crate::{Error, Result, fail};

const FILE: &str = "login.json";

#[derive(Serialize, Deserialize)]
pub struct Credentials {
    /// As [`console_url`] gives it.
    pub url: String,
    pub token: String,
}

/// The address that someone typed or pasted, as the start of the console's URLs.
pub fn console_url(text: &str) -> Result<String> {
    let is_local = Url::parse(&format!("http://{text}")).is_ok_and(|url| is_loopback(&url));
    let scheme = if text.contains("://") {
        ""
    } else if is_local {
        "http://"
    } else {
        "https://"
    };
    let url = Url::parse(&format!("{scheme}{text}")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(url) = url else { fail!("{text:?} is not a console's URL, such as https://functions.example.com") };
    let path = url.path().trim_end_matches('/');
    let path = path.strip_suffix(API).or(path.strip_suffix("/console")).unwrap_or(path);
    Ok(url.origin().ascii_serialization() + path)
}

/// Whether what is sent there is safe from those on the way.
pub fn is_private(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.scheme() == "https" || is_loopback(&url))
}

fn folder() -> Option<PathBuf> {
    let configuration = match variable("XDG_CONFIG_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir()?.join(".config"),
    };
    Some(configuration.join("meitner"))
}

fn saved_file() -> Option<PathBuf> {
    let file = folder()?.join(FILE);
    file.exists().then_some(file)
}

impl Credentials {
    /// `None` leaves it to the kubeconfig. A saved token is only ever sent to the console that it was saved for.
    pub fn find() -> Result<Option<Self>> {
        let url = variable("MEITNER_URL").map(|url| console_url(&url)).transpose()?;
        match (url, variable("MEITNER_TOKEN")) {
            (Some(url), Some(token)) => Ok(Some(Self { url, token })),
            (Some(url), None) => match Self::saved()? {
                Some(saved) if saved.url == url => Ok(Some(saved)),
                _ => fail!(
                    "MEITNER_URL is set, but there is no token for it; set MEITNER_TOKEN, or run `meitner login {url}`"
                ),
            },
            (None, Some(token)) => match Self::saved()? {
                Some(saved) => Ok(Some(Self { token, ..saved })),
                None => fail!("MEITNER_TOKEN is set, but no console is named; set MEITNER_URL too"),
            },
            (None, None) => Self::saved(),
        }
    }

    pub fn saved() -> Result<Option<Self>> {
        let Some(file) = saved_file() else { return Ok(None) };
        let content = fs::read(&file).map_err(Error::file("read", &file))?;
        let damaged =
            |_| Error::failed(format!("{} is damaged; run `meitner login URL` or `meitner logout`", file.display()));
        serde_json::from_slice(&content).map(Some).map_err(damaged)
    }

    /// Gives the file, which only its owner can read.
    pub fn save(&self) -> Result<PathBuf> {
        let Some(folder) = folder() else { fail!("there is no home folder to save the login in; set XDG_CONFIG_HOME") };
        let file = folder.join(FILE);
        let content = serde_json::to_vec(self)?;
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&content)?;
            draft.persist(&file)?;
            Ok(())
        };
        write().map_err(Error::file("write", &file))?;
        Ok(file)
    }

    /// Says whether there was a login.
    pub fn forget() -> Result<bool> {
        let Some(file) = saved_file() else { return Ok(false) };
        fs::remove_file(&file).map_err(Error::file("remove", &file))?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_as_people_type_it() {
        for (typed, url) in [
            ("localhost:8080", "http://localhost:8080"),
            ("example.com", "https://example.com"),
            ("http://example.com/console/#/functions", "http://example.com"),
            ("https://example.com/faas/console/api/", "https://example.com/faas"),
        ] {
            assert_eq!(console_url(typed).unwrap(), url);
        }
        assert!(console_url("ftp://example.com").is_err());
    }
}
