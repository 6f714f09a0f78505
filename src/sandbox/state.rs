//! The folders that belong to a role alone, or to one subject in it.

use std::path::{Path, PathBuf};

use crate::model::SubjectKey;

/// Programs make sockets deep in the temporary folder, and a socket's whole path has 107 bytes.
const SHORT_DIGEST: usize = 16;

pub(super) struct State {
    pub(super) home: PathBuf,
    pub(super) data: PathBuf,
    pub(super) temp: PathBuf,
    /// Only the gateway writes here.
    pub(super) trust: PathBuf,
}

impl State {
    pub(super) fn within(state_dir: &Path, subject: Option<&SubjectKey>) -> Self {
        let Some(subject) = subject else {
            let [home, data, temp, trust] =
                ["home", "data", "tmp", "trust"].map(|name| state_dir.join(name));
            return Self { home, data, temp, trust };
        };
        let name = state_dir.file_name().unwrap_or_default().to_string_lossy();
        let short = crate::sys::digest::sha256(format!("{name}/{subject}"));
        Self {
            // No state's name starts like this.
            temp: state_dir.with_file_name(format!("_{}", &short[..SHORT_DIGEST])),
            ..Self::within(&state_dir.join("subjects").join(subject.to_string()), None)
        }
    }

    pub(super) fn writable(&self) -> [PathBuf; 3] {
        [&self.home, &self.data, &self.temp].map(Clone::clone)
    }
}
