//! The base class that agents import: the RAPP Brainstem's pinned file, or else our own.

mod fetch;
mod pin;

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Serialize;

pub(crate) use self::fetch::is_offline;
pub(crate) use self::pin::Pin;
use crate::executor::BaseClassFile;
use crate::sys::digest::sha256;
use crate::sys::{ambient, files};

/// The file travels to each fork server in one message.
const MAX_SIZE: ByteSize = ByteSize::kib(32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FoundIn {
    Named,
    Installed,
    Cache,
    BuiltIn,
}

#[derive(Debug)]
pub(crate) struct BaseClass {
    pub(crate) origin: FoundIn,
    pub(crate) file: Option<BaseClassFile>,
    pub(crate) is_pinned: bool,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as the kernel: {cause}; name a basic_agent.py, or leave out --kernel and RAPPMCP_KERNEL", path.display())]
pub(crate) struct BaseClassError {
    path: PathBuf,
    cause: std::io::Error,
}

impl BaseClass {
    /// The file that the user `named`, else the first copy that matches `pin`, else our own class.
    pub(crate) fn find(pin: &Pin, named: Option<&Path>) -> Result<Self, BaseClassError> {
        let Some(path) = named.map(ambient::absolute) else {
            let places =
                [(FoundIn::Installed, pin.installed_path()), (FoundIn::Cache, pin.cache_path())];
            return Ok(Self::first_pinned(pin, places));
        };
        let file = read(&path).map_err(|cause| BaseClassError { path, cause })?;
        let is_pinned = file.sha256 == pin.sha256();
        let warning = format!("{} is not the pinned kernel file", file.path.display());
        let warnings = if is_pinned { Vec::new() } else { vec![warning] };
        Ok(Self { origin: FoundIn::Named, file: Some(file), is_pinned, warnings })
    }

    fn first_pinned(pin: &Pin, places: [(FoundIn, PathBuf); 2]) -> Self {
        let mut warnings = Vec::new();
        for (origin, path) in places.into_iter().filter(|(_, path)| path.is_file()) {
            match read(&path) {
                Ok(file) if file.sha256 == pin.sha256() => {
                    return Self { origin, file: Some(file), is_pinned: true, warnings };
                }
                _ => warnings
                    .push(format!("{} does not match kernel.json and is not used", path.display())),
            }
        }
        Self { origin: FoundIn::BuiltIn, file: None, is_pinned: false, warnings }
    }
}

fn read(path: &Path) -> std::io::Result<BaseClassFile> {
    let bytes = files::Patience::WhileWritten.read_at_most(path, MAX_SIZE)?;
    Ok(BaseClassFile { path: path.to_owned(), sha256: sha256(&bytes), source: files::text(bytes)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_copy_that_matches_the_pin_is_used() {
        let cases = [
            ("genuine", "genuine", FoundIn::Installed, 0),
            ("tampered", "genuine", FoundIn::Cache, 1),
            ("tampered", "tampered", FoundIn::BuiltIn, 2),
        ];
        for (installed, cached, origin, warnings) in cases {
            let scratch = tempfile::tempdir().unwrap();
            let place = |origin, name, text| {
                std::fs::write(scratch.path().join(name), text).unwrap();
                (origin, scratch.path().join(name))
            };
            let places =
                [place(FoundIn::Installed, "a", installed), place(FoundIn::Cache, "b", cached)];
            let base_class = BaseClass::first_pinned(&Pin::of("genuine"), places);
            assert_eq!((base_class.origin, base_class.warnings.len()), (origin, warnings));
            let source = base_class.file.map(|file| file.source);
            assert_eq!(source.as_deref(), (origin != FoundIn::BuiltIn).then_some("genuine"));
        }
    }
}
