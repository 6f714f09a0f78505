//! The tools that read and change the worktree's files.

mod change;
mod edit;
mod image;
mod list;
mod near_miss;
mod read;
mod relocate;
mod replace;
mod search;
mod text;
mod walk;
mod write;

pub(super) use self::change::{DRAFTS, Turn};
pub(super) use self::edit::{apply_edits, edit_file};
pub(super) use self::list::{find_files, list_files};
pub(super) use self::read::read_file;
pub(super) use self::relocate::{delete_file, move_file};
pub(super) use self::search::search_files;
pub(super) use self::write::write_file;
