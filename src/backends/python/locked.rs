//! Compares a folder's code with the lock, before any of it runs.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::file;
use super::folder::{self, FoundFiles};
use crate::backends::{Cause, Diagnostic};
use crate::config::{Digests, Folder};
use crate::sys::digest::text_sha256;
use crate::sys::files;
use crate::sys::input::Input;
use crate::sys::paths::with_slashes;

const FIX: &str = "review it, then run `rappmcp lock`";

/// Reads a file again only when it has changed.
#[derive(Default)]
pub(crate) struct Hasher(HashMap<PathBuf, HashMap<PathBuf, (Input, String)>>);

impl Hasher {
    /// All the code beneath `root`, since a subfolder can be imported even where it is not served.
    pub(crate) fn digests(&mut self, root: &Path) -> io::Result<(Digests, Vec<PathBuf>)> {
        let code = folder::python_files(root);
        if let Some(unreadable) = code.diagnostics.first() {
            return Err(io::Error::other(unreadable.to_string()));
        }
        let mut before = self.0.remove(root).unwrap_or_default();
        let (known, mut digests) = (self.0.entry(root.to_owned()).or_default(), Digests::new());
        for path in code.files {
            let (input, digest) =
                match before.remove(&path).filter(|(input, _)| !input.has_changed()) {
                    Some(unchanged) => unchanged,
                    None => (Input::now(&path), digest_of(&path)?),
                };
            digests.insert(key(root, &path), digest.clone());
            known.insert(path, (input, digest));
        }
        Ok((digests, code.dirs))
    }

    /// Takes each file that differs out of `listing`, and all of them if a helper differs.
    pub(crate) fn withhold(&mut self, folder: &Folder, locked: &Digests, listing: &mut FoundFiles) {
        let root = folder.root();
        let (actual, dirs) = match self.digests(root) {
            Ok(found) => found,
            Err(_) if !root.exists() => return,
            Err(error) => {
                let reason = format!("cannot be compared with rappmcp.lock: {error}");
                return listing.refuse_all(Diagnostic::new(Cause::Lock, root, reason));
            }
        };
        listing.dirs.extend(dirs);
        let differs = |name: &String| actual.get(name) != locked.get(name);
        let is_helper =
            |name: &&String| !folder::is_served(name.as_ref()) && root.join(name) != folder.path;
        if let Some(helper) =
            actual.keys().chain(locked.keys()).filter(is_helper).find(|name| differs(name))
        {
            let reason =
                format!("differs from rappmcp.lock, so its whole folder is withheld; {FIX}");
            return listing.refuse_all(Diagnostic::new(Cause::Lock, root.join(helper), reason));
        }
        let changed = listing.files.extract_if(.., |path| {
            let name = key(root, path);
            differs(&name) || !locked.contains_key(&name)
        });
        listing.diagnostics.extend(changed.map(|path| {
            let reason = format!("differs from rappmcp.lock, or is not in it; {FIX}");
            Diagnostic::new(Cause::Lock, path, reason)
        }));
    }
}

fn digest_of(path: &Path) -> io::Result<String> {
    let text = files::read_at_most(path, file::MAX_SIZE).map_err(|error| {
        io::Error::other(Diagnostic::new(Cause::BadFile, path, error).to_string())
    })?;
    Ok(text_sha256(&text))
}

fn key(root: &Path, path: &Path) -> String {
    with_slashes(path.strip_prefix(root).unwrap_or(path))
}
