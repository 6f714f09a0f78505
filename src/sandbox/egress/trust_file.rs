//! The certificates that a role's programs are told to trust: the gateway's roots, and its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use tempfile::NamedTempFile;

use super::dial::ROOTS;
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

/// The file is removed with the last clone. It is locked meanwhile, which shows that it is in use.
#[derive(Clone)]
pub(super) struct TrustFile(Arc<Inner>);

struct Inner {
    path: PathBuf,
    text: String,
    open: Mutex<Option<File>>,
}

impl TrustFile {
    /// Blocks.
    pub(super) fn new(dir: &Path, own: &CertificateDer<'_>) -> Self {
        let all = std::iter::once(own).chain(&*ROOTS).map(|it| Pem::new("CERTIFICATE", &**it));
        let format = EncodeConfig::new().set_line_ending(LineEnding::LF);
        Self(Arc::new(Inner {
            path: dir.join(format!("{NAME_START}{}.pem", uuid::Uuid::new_v4())),
            text: pem::encode_many_config(&all.collect::<Vec<_>>(), format),
            open: Mutex::default(),
        }))
    }

    /// Blocks. People clear out the data folder while a gateway runs.
    pub(super) fn write_if_missing(&self) -> io::Result<()> {
        let Inner { path, text, open } = &*self.0;
        let (mut open, dir) = (lock(open), path.parent().unwrap_or(path));
        if !path.exists() {
            os::create_private_dir(dir)?;
            remove_abandoned(dir)?;
            let mut file = NamedTempFile::with_prefix_in(NAME_START, dir)?;
            file.write_all(text.as_bytes())?;
            let _ = open.insert(file.persist(path)?).try_lock();
        }
        Ok(())
    }

    pub(super) fn variables(&self) -> Vec<(&'static str, PathBuf)> {
        VARIABLES.iter().map(|&name| (name, self.0.path.clone())).collect()
    }
}

impl Drop for Inner {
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
