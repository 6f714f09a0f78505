//! Whose a call is.

use std::fmt;

use super::names::{RoleName, TenantName};

/// A role within a tenant: the key of all that is cached or pooled.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TenantRole {
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
}

impl fmt::Display for TenantRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.role)
    }
}
