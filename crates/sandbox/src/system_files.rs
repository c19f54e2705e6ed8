//! What every cell sees of the host, so that it is an ordinary Linux and a function finds what its build found.

use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// Those that a host lacks are skipped. Of `/etc`, nothing is shown that could hold a key or a password.
#[rustfmt::skip]
pub const SYSTEM_FILES: &[&str] = &[
    // Programs, libraries and headers
    "/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include",
    "/usr/share", "/etc/alternatives", "/etc/ld.so.cache",
    // Fonts
    "/etc/fonts", "/usr/local/share/fonts", "/var/cache/fontconfig",
    // Tables
    "/etc/services", "/etc/protocols", "/etc/mime.types", "/etc/os-release",
];

/// Where the libraries of Debian, Fedora, SUSE and Alpine look for trusted certificates. A cell has the host's at each.
pub const CERTIFICATE_FILES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const PEM_LINE_BYTES: usize = 48;

/// Gathers the certificates that the host trusts into one file, whichever way it keeps them. Its folders of
/// certificates are not shown to cells, because people keep their servers' keys there too.
pub fn write_certificates(folder: &Path) -> io::Result<PathBuf> {
    let mut pem = String::new();
    for certificate in rustls_native_certs::load_native_certs().certs {
        pem += "-----BEGIN CERTIFICATE-----\n";
        for line in certificate.chunks(PEM_LINE_BYTES) {
            pem += &BASE64_STANDARD.encode(line);
            pem += "\n";
        }
        pem += "-----END CERTIFICATE-----\n";
    }
    let file = folder.join("certificates.pem");
    fs::create_dir_all(folder)?;
    fs::write(&file, pem)?;
    fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    Ok(file)
}
