//! Zips, and the forms that carry them.

use std::io::{Cursor, Write};

use serde_json::Value;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{Answer, Deployed, Tenant, wait_for};

pub const FORM: (&str, &str) = ("Content-Type", "multipart/form-data; boundary=between-the-parts");

/// A name that ends in `*` is an executable file, and one that ends in `@` a link.
pub fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default();
    for (name, content) in files {
        if let Some(link) = name.strip_suffix('@') {
            zip.add_symlink(link, str::from_utf8(content.as_ref()).unwrap(), options).unwrap();
            continue;
        }
        let mode = if name.ends_with('*') { 0o755 } else { 0o644 };
        zip.start_file(name.trim_end_matches('*'), options.unix_permissions(mode)).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Bytes that do not compress.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::fill(&mut bytes);
    bytes
}

pub fn form(fields: &[(&str, &str)], archive: Option<&[u8]>) -> Vec<u8> {
    let mut body = Vec::new();
    let start = "--between-the-parts\r\nContent-Disposition: form-data; name=";
    for (name, value) in fields {
        write!(body, "{start}\"{name}\"\r\n\r\n{value}\r\n").unwrap();
    }
    if let Some(archive) = archive {
        write!(body, "{start}\"archive\"; filename=\"code.zip\"\r\n\r\n").unwrap();
        body.extend_from_slice(archive);
        body.extend(b"\r\n");
    }
    body.extend(b"--between-the-parts--\r\n");
    body
}

impl Tenant {
    #[track_caller]
    pub fn upload(&self, method: &str, path: &str, fields: &[(&str, &str)], archive: &[u8]) -> Answer {
        self.send(method, &format!("/console/api{path}"), &[FORM], &form(fields, Some(archive)))
    }

    /// Creates a Python function, but for the fields given.
    #[track_caller]
    pub fn create_from(&self, fields: &[(&str, &str)], archive: &[u8]) -> Answer {
        let name = format!("f{:08x}", fastrand::u32(..));
        let mut all = vec![("name", name.as_str()), ("language", "python"), ("methods", "GET, POST")];
        all.retain(|(name, _)| fields.iter().all(|(given, _)| given != name));
        self.upload("POST", "/functions", &[&all, fields].concat(), archive)
    }

    #[track_caller]
    pub fn deploy_archive(&self, fields: &[(&str, &str)], archive: &[u8]) -> Deployed {
        self.deployed(self.create_from(fields, archive))
    }
}

impl Deployed {
    #[track_caller]
    pub fn update_archive(&self, fields: &[(&str, &str)], archive: &[u8]) -> Answer {
        self.tenant.upload("PUT", &format!("/functions/{}/archive", self.name), fields, archive)
    }

    /// Its description, once that says `ready` or `failed`, which must be `state`.
    #[track_caller]
    pub fn becomes(&self, state: &str) -> Value {
        let described =
            wait_for("the build", || Some(self.describe()).filter(|function| function["state"] != "building"));
        assert_eq!(described["state"], state, "{}\n{}", described["error"], described["build_log"].as_str().unwrap());
        described
    }

    /// Changes its Function as a tenant with the CLI would.
    #[track_caller]
    pub fn edit(&self, change: impl FnOnce(&mut Value)) {
        let path = format!("/resources/functions/{}", self.name);
        let mut function = self.tenant.get(&path).is(200).json();
        change(&mut function);
        self.tenant.api("PUT", &path, function).is(200);
    }

    /// Has it expire sooner than the shortest `ttl` would.
    pub fn expire_in(&self, seconds: i64) {
        let time = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
        self.edit(|function| function["metadata"]["annotations"]["meitner.io/expires-at"] = time.to_string().into());
    }

    /// Gives its Package this code, past the checks of a form.
    pub fn given_archive(&self, archive: &[u8]) -> &Self {
        let stored = self.tenant.send("POST", "/console/api/archives", &[], archive).is(201).json();
        let path = format!("/resources/packages/{}-pkg", self.name);
        let mut package = self.tenant.get(&path).is(200).json();
        package["spec"]["deployment"] = serde_json::json!({ "type": "url", "url": stored["url"] });
        self.tenant.api("PUT", &path, package).is(200);
        self
    }
}
