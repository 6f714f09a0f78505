//! Names the role setting behind a refusal by the sandbox.
//!
//! The kernel tells a process only an error number, so this goes by the words of the error.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::confinement::names_a_process;
use super::{OWN_PROC, ProcessSpec, advice};
use crate::model::Network;
use crate::sys::ambient;
use crate::sys::lane::Lane;
use crate::sys::paths::real_path;

/// Linux takes no longer path, and resolving one would be slow.
const MAX_PATH_BYTES: usize = 4096;
/// Some programs name the path first, and give the cause on a later line.
const LINES_BEFORE: usize = 2;
const NETWORK: &str = "`network` (a list with the host, a list with the port, or true)";
const FOR_PROCESSES: &str = "`level = \"everything\"` to act on other processes";
/// What Node and Chromium say when they cannot read their own entries in `/proc`.
const LACKS_PROC: [&str; 4] =
    ["uv_resident_set_memory", "uv_uptime", "Target crashed", "context or browser has been closed"];

impl ProcessSpec {
    /// What the operator could change, if `error` looks like the work of the confinement.
    /// With `is_explained`, a refused connection may be the cause, so a bare denial gets no guess.
    pub(crate) async fn hint(&self, error: &str, is_explained: bool) -> Option<String> {
        let confinement = &self.confinement;
        let says = |words: &[&str]| words.iter().any(|words| error.contains(words));
        // The broker itself says what a host list refused.
        let limits_network = matches!(confinement.network, Network::Ports(_) | Network::Closed);
        let has_files = confinement.files.is_some();
        let setting = if confinement.memory.is_some()
            && says(&["MemoryError", "Cannot allocate memory"])
        {
            "a larger `memory`".to_owned()
        } else if confinement.network == Network::Closed
            && says(&["in name resolution", "Name or service not known", "dns error", "EAI_AGAIN"])
            || limits_network && says(&["uv_interface_addresses"])
        {
            NETWORK.to_owned()
        } else if confinement.files.as_ref().is_some_and(|it| !it.own_proc) && says(&LACKS_PROC) {
            self.for_proc(OWN_PROC.as_ref())?
        } else if let Some(path) = path_near(error, says_denied) {
            match path.filter(|_| has_files) {
                Some(path) => self.for_path(path).await?,
                None if is_explained => return None,
                None if has_files && limits_network => {
                    format!("{NETWORK}, or for a file `read`, `write` or `level`")
                }
                None if has_files => "`read`, `write` or `level`".to_owned(),
                None => limits_network.then(|| NETWORK.to_owned())?,
            }
        } else if let Some(path) = path_near(error, |it| it.contains("Operation not permitted")) {
            let for_metadata =
                "`write` or `level = \"read-write\"` to change files' modes and times";
            match path.filter(|_| has_files && confinement.brokered.is_some()) {
                _ if confinement.changes_any_metadata() => {
                    has_files.then_some(FOR_PROCESSES)?.into()
                }
                Some(path) => self.for_path(path).await?,
                None => format!("{for_metadata}, or {FOR_PROCESSES}"),
            }
        } else {
            return None;
        };
        Some(format!(
            "If the role's sandbox refused this, the setting that allows it is {setting}."
        ))
    }

    fn for_proc(&self, path: &Path) -> Option<String> {
        let of_process = path.iter().nth(2).is_some_and(names_a_process);
        let has_own = self.confinement.files.as_ref()?.own_proc;
        Some(match self.confinement.brokered {
            _ if !of_process => format!("`read` with {path:?}"),
            Some(_) if !has_own => format!("`read` with {OWN_PROC:?}, for a call's own processes"),
            _ => "`read` with \"/proc\", which shows other processes' command lines".to_owned(),
        })
    }

    async fn for_path(&self, path: &Path) -> Option<String> {
        if path.starts_with("/proc") {
            return self.for_proc(path);
        }
        let (spec, path) = (self.clone(), self.cwd.join(path));
        let setting = move || {
            let (files, real) = (spec.confinement.files.as_ref()?, real_path(&path));
            if spec.hides(&real) {
                return Some(format!("a `hide` that does not name {path:?}"));
            }
            let place = place_to_grant(&path, &real, &real_path(&spec.cwd));
            match (files.can_write(&real), files.can_read(&real)) {
                (true, _) if !real.exists() && files.write.contains(&real) => {
                    Some(format!("the `write` that it has, once {path:?} exists"))
                }
                (true, _) => {
                    let folder = real.parent().filter(|it| !files.can_write(it))?;
                    Some(format!("`write` with {folder:?}, to remove or replace {path:?}"))
                }
                (_, true) => Some(format!(
                    "`write` with {place}, or for the worktree `level = \"read-write\"`"
                )),
                _ if !real.exists() => Some(format!("`write` with {place}")),
                _ => Some(format!("`read` or `write` with {place}")),
            }
        };
        Lane::of(self.tenant.as_str()).run(setting).await.ok()?
    }
}

/// In words. A file that is not there cannot be granted, and may have another name next time.
fn place_to_grant(path: &Path, real: &Path, worktree: &Path) -> String {
    let cache = || advice::dispensable_cache(real).map(Path::to_owned);
    if let Some(folder) = advice::output_folder(real, worktree).or_else(cache) {
        return format!("{folder:?}");
    }
    let Some(folder) = real.parent().filter(|_| !real.exists()) else { return format!("{path:?}") };
    let is_too_wide = folder == worktree || folder == real_path(&ambient::home());
    match real.extension() {
        None if advice::looks_temporary(real) => format!("{folder:?}"),
        None => format!("{path:?}, which becomes a folder unless you make it a file first"),
        Some(_) if advice::looks_temporary(real) => {
            format!("{folder:?}, or if that name never changes, only {path:?} once it exists")
        }
        Some(_) if is_too_wide => format!("{path:?} once that file exists"),
        Some(_) => format!("{folder:?}, or only {path:?} once that file exists"),
    }
}

/// A move between grants is refused as if it crossed devices.
fn says_denied(line: &str) -> bool {
    line.to_lowercase().contains("permission denied") || line.contains("Invalid cross-device link")
}

/// `None` if no line is a refusal, and `Some(None)` if the last one comes with no path.
fn path_near(error: &str, is_refusal: fn(&str) -> bool) -> Option<Option<&Path>> {
    let mut lines = error.lines().rev().skip_while(|line| !is_refusal(line)).peekable();
    let refusal = *lines.peek()?;
    let is_cause = ["Cause", "Caused by", "Permission denied"]
        .iter()
        .any(|it| refusal.trim_start().starts_with(it));
    let found = lines.take(if is_cause { 1 + LINES_BEFORE } else { 1 }).find_map(path_in);
    Some(found.filter(|path| path.len() <= MAX_PATH_BYTES).map(Path::new))
}

/// The last in quotes, or else the last that is absolute.
fn path_in(line: &str) -> Option<&str> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#"(?:^|[ (])['"`‘]([^'"`‘’]+)['"`’]"#, r"(?:^|[ (])(/[^ :,()]+)"]
            .map(|form| Regex::new(form).expect("both are valid"))
    });
    FORMS.iter().find_map(|form| Some(form.captures_iter(line).last()?.get(1)?.as_str()))
}
