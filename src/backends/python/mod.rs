//! Folders of Python files, as tools.

pub(crate) mod base_class;
pub(crate) mod cache;
pub(crate) mod environments;
pub(crate) mod file;
pub(crate) mod folder;
mod imports;
pub(crate) mod locked;
mod scanned;
