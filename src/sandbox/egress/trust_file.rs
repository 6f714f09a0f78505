//! The certificates that a role's programs are told to trust: the gateway's roots, and its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use tempfile::NamedTempFile;

use super::tls::ROOTS;
use crate::model::Variables;
use crate::sandbox::java;
use crate::sys::os;
use crate::sys::sync::lock;

/// Each is how some family of programs finds its roots.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
    "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];
const NAME_START: &str = "rappmcp-roots-";
/// A younger file may not have been locked yet.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The files are removed with the last clone.
#[derive(Clone)]
pub(super) struct TrustFiles(Arc<Forms>);

struct Forms {
    bundle: Kept,
    /// Wget, where it is built on GnuTLS, reads no variable but the one for its settings.
    for_wget: Kept,
    for_java: Kept,
}

/// It is locked for as long as it is in use.
struct Kept {
    path: PathBuf,
    content: Vec<u8>,
    open: Mutex<Option<File>>,
}

impl TrustFiles {
    /// Blocks.
    pub(super) fn new(dir: &Path, own: &CertificateDer<'_>) -> Self {
        let all: Vec<&[u8]> = std::iter::once(&**own).chain(ROOTS.iter().map(|it| &**it)).collect();
        let name = dir.join(format!("{NAME_START}{}", uuid::Uuid::new_v4()));
        let kept = |extension, content| Kept {
            path: name.with_extension(extension),
            content,
            open: Mutex::default(),
        };
        let blocks: Vec<_> = all.iter().map(|&it| Pem::new("CERTIFICATE", it)).collect();
        let format = EncodeConfig::new().set_line_ending(LineEnding::LF);
        let bundle = kept("pem", pem::encode_many_config(&blocks, format).into());
        let for_wget =
            kept("wgetrc", format!("ca_certificate = {}\n", bundle.path.display()).into());
        Self(Arc::new(Forms { bundle, for_wget, for_java: kept("jks", java_key_store(&all)) }))
    }

    /// Blocks. People clear out the data folder while a gateway runs.
    pub(super) fn write_if_missing(&self) -> io::Result<()> {
        let Forms { bundle, for_wget, for_java } = &*self.0;
        [bundle, for_wget, for_java].into_iter().try_for_each(Kept::write_if_missing)
    }

    /// To go on top of `env`.
    pub(super) fn variables(&self, env: &Variables) -> Variables {
        let mut variables = Variables::default();
        variables.extend(VARIABLES.iter().map(|name| (name, &self.0.bundle.path)));
        variables.set("SYSTEM_WGETRC", &self.0.for_wget.path);
        let mut options = env.get(java::OPTIONS).cloned().unwrap_or_default();
        options.push(format!(
            " {}",
            java::property("javax.net.ssl.trustStore", &self.0.for_java.path)
        ));
        variables.set(java::OPTIONS, options);
        variables
    }
}

/// In the JKS format. Java skips the checksum at its end when it is given no password.
fn java_key_store(certificates: &[&[u8]]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let number = |value: usize| (value as u32).to_be_bytes();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store =
        [MAGIC.to_be_bytes(), VERSION.to_be_bytes(), number(certificates.len())].concat();
    for (index, &certificate) in certificates.iter().enumerate() {
        let (alias, date, kind) = (text(&index.to_string()), [0; 8], text("X.509"));
        let tag = TRUSTED_CERTIFICATE.to_be_bytes();
        store.extend(
            [&tag[..], &alias, &date, &kind, &number(certificate.len()), certificate].concat(),
        );
    }
    store
}

impl Kept {
    fn write_if_missing(&self) -> io::Result<()> {
        let Self { path, content, open } = self;
        let (mut open, dir) = (lock(open), path.parent().unwrap_or(path));
        if !path.exists() {
            os::create_private_dir(dir)?;
            remove_abandoned(dir)?;
            let mut file = NamedTempFile::with_prefix_in(NAME_START, dir)?;
            file.write_all(content)?;
            let _ = open.insert(file.persist(path)?).try_lock();
        }
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Those of gateways that were killed.
fn remove_abandoned(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)?.flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).map(|at| at.elapsed());
        if entry.file_name().to_string_lossy().starts_with(NAME_START)
            && matches!(age, Ok(Ok(age)) if age > ABANDONED_AFTER)
            && os::open_without_waiting(&entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
