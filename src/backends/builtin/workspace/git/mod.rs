//! The git tools. They see only the worktree, even when it is one folder of a larger checkout.

mod changes;
mod command;
mod commit;
mod conflicts;
mod errors;
mod filters;
mod hidden;
mod history;
mod names;
mod process;
mod restore;
mod revision;

pub(super) use self::changes::{diff, status};
pub(super) use self::commit::commit;
pub(super) use self::history::{blame, log, show};
pub(super) use self::restore::restore;
