//! Who makes a call, once that is settled.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::claims::Actor;
use crate::config::{Pattern, Role};
use crate::model::{Subject, SubjectKey, TenantRole};
use crate::sandbox::Personal;

#[derive(Debug, Clone)]
pub(crate) struct Caller {
    pub(crate) tenant_role: TenantRole,
    /// Who vouches for the subject. `None` for whoever started this process.
    pub(crate) issuer: Option<String>,
    pub(crate) subject: String,
    /// Those that the issuer's `claims` lists.
    pub(crate) claims: Map<String, Value>,
    /// Each list narrows the role: a tool must match a pattern in every one.
    pub(crate) tool_limits: Vec<Vec<Pattern>>,
    pub(crate) task_id: Option<String>,
    pub(crate) session_id: Option<String>,
    /// Replaces the tenant's own. Resolved.
    pub(crate) worktree: Option<PathBuf>,
    /// The nearest ancestor comes first.
    pub(crate) delegated_by: Vec<Actor>,
}

impl Caller {
    /// What it has of its own in `role`.
    pub(crate) fn personal(&self, role: &Role) -> Personal {
        let is_apart = role.isolated().is_some_and(|own| own.state_per_subject);
        Personal { worktree: self.worktree.clone(), subject: is_apart.then(|| self.subject_key()) }
    }

    pub(crate) fn as_subject(&self) -> Subject {
        Subject { issuer: self.issuer.clone(), name: self.subject.clone() }
    }

    pub(crate) fn subject_key(&self) -> SubjectKey {
        SubjectKey::new(&self.tenant_role.tenant, self.issuer.as_deref(), &self.subject)
    }

    /// Has all that the role has, since no token narrows it.
    pub(crate) fn with_whole_role(tenant_role: TenantRole) -> Self {
        let (issuer, tool_limits, task_id, session_id, worktree, delegated_by) = Default::default();
        let subject = Subject::local().name;
        Self {
            tenant_role,
            issuer,
            subject,
            claims: Default::default(),
            tool_limits,
            task_id,
            session_id,
            worktree,
            delegated_by,
        }
    }
}
