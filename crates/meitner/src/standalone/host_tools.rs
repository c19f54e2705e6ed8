//! The host's package indexes, proxies and certificates, for builds. Tenants can read all that a build is given, so
//! credentials are left out.

use std::path::PathBuf;
use std::{env, fs};

use meitner_wire::job::Tools;
use url::Url;

use crate::options::certificates_in;

const PIP: &[&str] = &[".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf"];
const NPM: &[&str] = &[".npmrc", "/etc/npmrc"];
const GO: &[&str] = &[".config/go/env"];

/// Each variable, with its key in the files that are read if it is not set.
const SETTINGS: [(&str, &str, &[&str]); 13] = [
    ("PIP_INDEX_URL", "index-url", PIP),
    ("PIP_EXTRA_INDEX_URL", "extra-index-url", PIP),
    ("PIP_TRUSTED_HOST", "trusted-host", PIP),
    ("NPM_CONFIG_REGISTRY", "registry", NPM),
    ("GOPROXY", "GOPROXY", GO),
    ("GOSUMDB", "GOSUMDB", GO),
    ("GONOSUMDB", "GONOSUMDB", GO),
    ("GOPRIVATE", "GOPRIVATE", GO),
    ("MEITNER_COMPOSER_INDEX", "", &[]),
    ("MEITNER_RUBYGEMS_INDEX", "", &[]),
    ("http_proxy", "", &[]),
    ("https_proxy", "", &[]),
    ("no_proxy", "", &[]),
];
const CERTIFICATES: [(&str, &str, &[&str]); 4] = [
    ("SSL_CERT_FILE", "", &[]),
    ("REQUESTS_CA_BUNDLE", "", &[]),
    ("PIP_CERT", "cert", PIP),
    ("NODE_EXTRA_CA_CERTS", "cafile", NPM),
];

pub fn find() -> Tools {
    let mut tools = Tools::default();
    for setting @ (name, ..) in SETTINGS {
        let Some(value) = look_up(setting) else { continue };
        // A proxy may be written with no scheme.
        let value = if is_proxy(name) && !value.contains("://") { format!("http://{value}") } else { value };
        let public = without_credentials(&value);
        if public != value {
            tracing::warn!("builds get {name} without its credentials; if they need some, give it with --build-env");
        }
        tools.env.insert(name.into(), public);
    }
    let mut files: Vec<_> = CERTIFICATES.into_iter().filter_map(look_up).collect();
    files.dedup();
    tools.certificates = files.iter().flat_map(fs::read_to_string).map(|pem| certificates_in(&pem)).collect();
    tools
}

/// The hosts and ports that builds are sent to.
pub fn services(tools: &Tools) -> Vec<(String, u16)> {
    let urls = tools.env.values().flat_map(|value| value.split(is_separator)).filter_map(|word| Url::parse(word).ok());
    urls.filter_map(|url| Some((url.host_str()?.into(), url.port_or_known_default()?))).collect()
}

fn is_proxy(name: &str) -> bool {
    matches!(name, "http_proxy" | "https_proxy")
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | '|')
}

fn look_up((name, key, files): (&str, &str, &[&str])) -> Option<String> {
    let in_file = |file: &&str| {
        let text = fs::read_to_string(env::home_dir().unwrap_or(PathBuf::from("/")).join(file)).ok()?;
        let mut pairs = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once(['=', ':']));
        pairs
            .find(|(own, _)| own.trim().replace('_', "-") == key)
            .map(|(_, value)| value.trim().trim_matches('"').into())
    };
    let variable = [name.into(), name.to_uppercase(), name.to_lowercase()].iter().find_map(|name| env::var(name).ok());
    variable.or_else(|| files.iter().find_map(in_file)).filter(|value| !value.is_empty())
}

/// Drops the user, the password and the query of each URL in a list.
fn without_credentials(list: &str) -> String {
    let mut public = String::new();
    let mut pieces = list.split("://");
    public.extend(pieces.next());
    for piece in pieces {
        // A password may hold any character, so all up to the last `@` goes.
        let address = piece.rsplit('@').next().unwrap_or_default();
        let (url, rest) = address.split_at(address.find(is_separator).unwrap_or(address.len()));
        public.extend(["://", url.split('?').next().unwrap_or_default(), rest]);
    }
    public
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_url_in_a_list_keeps_its_credentials() {
        let list = "https://me:p@s,s/w@a.example/simple?key=1 http://token@b.example:81,direct";
        assert_eq!(super::without_credentials(list), "https://a.example/simple http://b.example:81,direct");
    }
}
