//! Names the role setting behind a refusal by the sandbox.
//!
//! The kernel tells a process only an error number, so this goes by the words of the error.

use std::path::Path;

use super::ProcessSpec;
use crate::model::Network;
use crate::sys::lane::Lane;
use crate::sys::paths::real_path;

/// Linux takes no longer path, and resolving one would be slow.
const MAX_PATH_BYTES: usize = 4096;

impl ProcessSpec {
    /// What the operator could change, if `error` looks like the work of the confinement.
    pub(crate) async fn hint(&self, error: &str) -> Option<String> {
        let confinement = &self.confinement;
        let says = |words: &[&str]| words.iter().any(|words| error.contains(words));
        // The broker itself says what a host list refused.
        let limits_network = matches!(confinement.network, Network::Ports(_) | Network::Closed);
        let network = "`network` (a list with the host, a list with the port, or true)";
        let setting = if confinement.memory.is_some()
            && says(&["MemoryError", "Cannot allocate memory"])
        {
            "a larger `memory`".to_owned()
        } else if confinement.network == Network::Closed
            && says(&["in name resolution", "Name or service not known", "dns error", "EAI_AGAIN"])
        {
            network.to_owned()
        } else if let Some(line) = error.lines().rfind(|line| says_denied(line)) {
            match (&confinement.files, quoted_path(line).map(|path| self.cwd.join(path))) {
                (Some(files), Some(path)) => {
                    let named = path.clone();
                    let real = Lane::of(self.tenant.as_str()).run(move || real_path(&named)).await;
                    match real.ok()? {
                        real if files.can_write(&real) => return None,
                        real if files.can_read(&real) => format!(
                            "`write` with {path:?}, or for the worktree `level = \"read-write\"`"
                        ),
                        _ => format!("`read` or `write` with {path:?}"),
                    }
                }
                (Some(_), None) if limits_network => {
                    format!("{network}, or for a file `read`, `write` or `level`")
                }
                (Some(_), None) => "`read`, `write` or `level`".to_owned(),
                (None, _) => limits_network.then(|| network.to_owned())?,
            }
        } else if says(&["Operation not permitted"]) {
            let for_processes = "`level = \"everything\"` to act on other processes";
            if confinement.files.as_ref()?.changes_metadata {
                for_processes.to_owned()
            } else {
                format!(
                    "`write` or `level = \"read-write\"` to change files' modes and times, or {for_processes}"
                )
            }
        } else {
            return None;
        };
        Some(format!(
            "If the role's sandbox refused this, the setting that allows it is {setting}."
        ))
    }
}

/// A move between grants is refused as if it crossed devices.
fn says_denied(line: &str) -> bool {
    line.to_lowercase().contains("permission denied") || line.contains("Invalid cross-device link")
}

fn quoted_path(line: &str) -> Option<&Path> {
    line.rsplit('\'')
        .nth(1)
        .filter(|_| line.matches('\'').count() >= 2)
        .filter(|path| path.len() <= MAX_PATH_BYTES)
        .map(Path::new)
}
