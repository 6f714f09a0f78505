//! Puts findings into words.

use std::fmt;
use std::path::Path;

use super::finding::{Control, Finding, Flaw, Secret, Severity};
use crate::config::{Config, Problem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Reads a log or an error, which names the role and lists gaps under a heading.
    Operator,
    /// Reads `check`'s report, which lists the roles beneath each message.
    Checker,
}

struct Worded<'a> {
    finding: &'a Finding,
    config: &'a Config,
    audience: Audience,
}

impl Finding {
    pub(crate) fn worded<'a>(
        &'a self,
        config: &'a Config,
        audience: Audience,
    ) -> impl fmt::Display {
        Worded { finding: self, config, audience }
    }

    pub(crate) fn to_problem(&self, config: &Config) -> Problem {
        config.problem(&self.span, self.worded(config, Audience::Operator))
    }
}

impl fmt::Display for Worded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const REQUIRED: &str = "`sandbox` is \"required\", but";
        const LOOSEN: &str = "a newer Linux, or set `sandbox = \"best-effort\"`";
        let Self { finding, config, audience } = *self;
        let named = finding.tenant_role.as_ref().filter(|_| audience == Audience::Operator);
        let role =
            named.map_or("the role".to_owned(), |it| format!("the role {}", config.name_of(it)));
        let gap = |f: &mut fmt::Formatter<'_>, limit: &str, fix: &str| match audience {
            Audience::Operator => f.write_str(limit),
            Audience::Checker => write!(f, "this machine does not enforce {limit}; {fix}"),
        };
        match &finding.flaw {
            Flaw::Reads { secret, path } => write!(f, "{role} can read {}", readable(secret, path)),
            Flaw::Writes { control, path } => {
                let (what, why) = writable(*control);
                write!(f, "{role} can write {what} {}; {why}", path.display())
            }
            Flaw::Unenforced(limit) if finding.severity == Severity::Refusal => match named {
                Some(named) => write!(
                    f,
                    "{REQUIRED} for the role {} this machine cannot enforce {limit}. Use {LOOSEN}",
                    named.role
                ),
                None => write!(f, "{REQUIRED} this machine cannot enforce {limit}; use {LOOSEN}"),
            },
            Flaw::Unenforced(limit) => {
                gap(f, limit, "serve on a newer Linux, or trust these roles' tools with that")
            }
            Flaw::SandboxOff => gap(
                f,
                "any limit on files, network or memory: `sandbox` is \"off\"",
                "remove that key to confine calls",
            ),
            Flaw::HideNotHeld => write!(
                f,
                "`hide` is not enforced for the code that {role} runs, only in the built-in tools, \
                 since it can write the worktree or is not confined. Values in hidden env files \
                 are masked in its results. A linked worktree (`git worktree add`) has no \
                 untracked files to hide"
            ),
            Flaw::MetadataNotHeld(why) => write!(
                f,
                "{role} can change the modes and times of files that it cannot write, since no \
                 broker can run here: {why}"
            ),
            Flaw::TreeNotSeen => write!(
                f,
                "processes that a call leaves behind may outlive it, since the gateway cannot read \
                 /proc; if it runs in a role, add \"/proc/self\" to that role's `read`"
            ),
            Flaw::NoBroker(why) => {
                write!(
                    f,
                    "{role} has no network, since its list of hosts cannot be enforced: {why}"
                )
            }
            Flaw::Unset(warning) => write!(f, "in {role}, {warning}"),
            Flaw::Setting(warning) | Flaw::Remark(warning) => f.write_str(warning),
        }
    }
}

fn readable(secret: &Secret, path: &Path) -> String {
    const UNGRANT: &str = "move it out of the role's worktree, folders, `read`, `write` and `path`";
    const MOVE: &str = "move it outside the worktree and `read`";
    let path = path.display();
    match secret {
        Secret::SigningKey => format!("the signing key {path}; {UNGRANT}"),
        Secret::ValueFile => format!("the secret in {path}; {UNGRANT}"),
        Secret::SignIns => {
            format!("the servers' OAuth tokens in {path}; {UNGRANT}, as with `data_dir`")
        }
        Secret::AuditLog => format!("every tenant's audit log {path}; {UNGRANT}"),
        Secret::OfOtherTenant(owner) => {
            format!("{path}, which belongs to the tenant {owner}; {UNGRANT}")
        }
        Secret::TenantEnvFile => format!("its tenant's env file, {path}; {MOVE}"),
        Secret::RoleEnvFile(role) => format!("the env file of the role {role}, {path}; {MOVE}"),
        Secret::RoleState(role) => format!("the state of the role {role}, {path}; {MOVE}"),
    }
}

/// What it is, and why no role should be able to write it.
fn writable(control: Control) -> (&'static str, &'static str) {
    const MOVE: &str = "keep it outside the role's grants";
    const NOT_RELOADED: &str =
        "it is not reloaded while this role is served. Keep it outside the role's grants";
    const SHARED_RIGHTS: &str = "that code runs with the rights of every role that serves it";
    match control {
        Control::TrustRecords => ("the record of trusted configs", MOVE),
        Control::Revocations => ("the revocations", MOVE),
        Control::Mailboxes => ("the folder through which approvals are given,", MOVE),
        Control::Config => ("the config", NOT_RELOADED),
        Control::Lock => ("the lock", NOT_RELOADED),
        Control::AuditLog => ("the audit log", MOVE),
        Control::IssuerKey => ("an issuer's key", MOVE),
        Control::ServedFolder => ("the served folder", SHARED_RIGHTS),
        Control::ServerProgram => ("a server's program", SHARED_RIGHTS),
        Control::Program => ("a tool's program", SHARED_RIGHTS),
        Control::Interpreter => ("the interpreter", "the gateway starts it once, unconfined"),
    }
}
