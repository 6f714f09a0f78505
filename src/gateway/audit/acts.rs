//! The `method` of each line about an operator's act.

pub(crate) const CANCEL: &str = "admin/cancel";
pub(crate) const REVOKE: &str = "admin/revoke";
pub(crate) const RESTORE: &str = "admin/restore";

pub(crate) fn decision(is_approved: bool) -> &'static str {
    if is_approved { "admin/approve" } else { "admin/deny" }
}
