//! `kernel.json`: which file is the kernel, and where copies of it are.

use std::path::PathBuf;

use serde::Deserialize;

use crate::sys::ambient;

#[derive(Deserialize)]
pub(crate) struct Pin {
    repository: String,
    pub(crate) commit: String,
    pub(crate) version: String,
    files: [PinnedFile; 1],
    installed: Installed,
}

#[derive(Deserialize)]
struct PinnedFile {
    path: String,
    bytes: usize,
    sha256: String,
}

#[derive(Deserialize)]
struct Installed {
    path: PathBuf,
}

impl Pin {
    pub(crate) fn embedded() -> Self {
        serde_json::from_str(include_str!("../../../../kernel.json"))
            .expect("kernel.json is a valid pin")
    }

    #[cfg(test)]
    pub(super) fn of(source: &str) -> Self {
        let file = PinnedFile {
            path: String::new(),
            bytes: source.len(),
            sha256: crate::sys::digest::sha256(source),
        };
        Self { files: [file], ..Self::embedded() }
    }

    pub(crate) fn sha256(&self) -> &str {
        &self.files[0].sha256
    }

    pub(super) fn size(&self) -> usize {
        self.files[0].bytes
    }

    pub(super) fn installed_path(&self) -> PathBuf {
        ambient::absolute(&self.installed.path)
    }

    pub(super) fn cache_path(&self) -> PathBuf {
        ambient::cache_dir().join("kernel").join(&self.commit).join("basic_agent.py")
    }

    /// A mirror need not be trusted, since the digest is checked.
    pub(super) fn url(&self) -> String {
        ambient::variable("RAPPMCP_KERNEL_URL").unwrap_or_else(|| {
            let repository = self.repository.replace("github.com", "raw.githubusercontent.com");
            format!("{repository}/{}/{}", self.commit, self.files[0].path)
        })
    }
}
