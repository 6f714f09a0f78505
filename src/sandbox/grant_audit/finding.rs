//! What the audit finds, and how much each thing weighs.

use std::path::PathBuf;

use crate::config::{Config, Sandbox, Span};
use crate::model::TenantRole;
use crate::model::names::{RoleName, TenantName};

pub(crate) struct Finding {
    /// `None` for what is about the whole config.
    pub(crate) tenant_role: Option<TenantRole>,
    pub(crate) flaw: Flaw,
    pub(crate) severity: Severity,
    /// Of the setting behind it.
    pub(crate) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Severity {
    /// A limit that does not hold here, which the config accepts.
    Gap,
    /// One that no setting could make hold, and so is never a reason not to serve.
    Caveat,
    Warning,
    /// A reason not to serve.
    Refusal,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Flaw {
    Reads {
        secret: Secret,
        path: PathBuf,
    },
    Writes {
        control: Control,
        path: PathBuf,
    },
    /// A limit that this machine cannot enforce, as the platform describes it.
    Unenforced(String),
    SandboxOff,
    /// `hide` holds only in the built-in tools.
    HideNotHeld,
    /// For want of a broker, with the reason why none can run.
    MetadataNotHeld(&'static str),
    /// The gateway cannot find a call's processes.
    TreeNotSeen,
    /// A host list that closes the network, with the reason why no broker can run.
    NoBroker(&'static str),
    /// A value that the config names and the role goes without.
    Unset(String),
    /// A warning that loading the config gave.
    Setting(String),
    /// Likewise, but one that the first release did not give.
    Remark(String),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Secret {
    SigningKey,
    ValueFile,
    SignIns,
    AuditLog,
    OfOtherTenant(TenantName),
    TenantEnvFile,
    RoleEnvFile(RoleName),
    RoleState(RoleName),
}

/// A path that decides what runs, or what is on record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Control {
    TrustRecords,
    Revocations,
    Mailboxes,
    Config,
    Lock,
    AuditLog,
    IssuerKey,
    ServedFolder,
    ServerProgram,
    Program,
    Interpreter,
}

impl Finding {
    pub(super) fn new(
        config: &Config,
        tenant_role: Option<TenantRole>,
        flaw: Flaw,
        span: Span,
    ) -> Self {
        let severity = match &flaw {
            Flaw::Unenforced(_) if config.sandbox == Sandbox::Required => Severity::Refusal,
            Flaw::Unenforced(_) | Flaw::SandboxOff => Severity::Gap,
            Flaw::HideNotHeld | Flaw::MetadataNotHeld(_) | Flaw::TreeNotSeen => Severity::Caveat,
            Flaw::Setting(_) | Flaw::Remark(_) | Flaw::NoBroker(_) | Flaw::Unset(_) => {
                Severity::Warning
            }
            Flaw::Reads {
                secret: Secret::SigningKey | Secret::ValueFile | Secret::SignIns,
                ..
            } => Severity::Refusal,
            // A config that an earlier release served must still be served.
            Flaw::Writes { control: Control::Mailboxes, .. } => match config.has_approvers() {
                true => Severity::Refusal,
                false => Severity::Warning,
            },
            // One person's repository often holds all the rest, but a shared gateway's must not.
            Flaw::Reads { .. } | Flaw::Writes { .. } if config.has_tenants => Severity::Refusal,
            Flaw::Reads { .. } | Flaw::Writes { .. } => Severity::Warning,
        };
        Self { tenant_role, flaw, severity, span }
    }

    /// The tenant whose path the role can read.
    pub(crate) fn other_tenant(&self) -> Option<&TenantName> {
        match &self.flaw {
            Flaw::Reads { secret: Secret::OfOtherTenant(owner), .. } => Some(owner),
            _ => None,
        }
    }
}
