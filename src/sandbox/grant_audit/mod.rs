//! Finds grants that would undo the sandbox. Landlock cannot take a subfolder back out of one.

mod cause;
mod controls;
mod escalation;
mod finding;
mod secrets;
mod wording;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::controls::{Controls, can_write_config, shared_code};
pub(crate) use self::finding::{Finding, Flaw, Severity};
use self::secrets::{Owners, TenantPaths, ValueFiles};
pub(crate) use self::wording::Audience;
use super::{ProcessSpec, ResolvedRole};
use crate::config::{Config, Level, Problems, Sandbox, Span};
use crate::model::{Network, TenantRole};
use crate::sys::os;

pub(crate) struct Findings {
    config: Arc<Config>,
    all: Vec<Finding>,
}

impl Findings {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.all.iter()
    }

    /// The reasons not to serve.
    pub(crate) fn refusals(&self) -> impl Iterator<Item = &Finding> {
        self.iter().filter(|it| it.severity == Severity::Refusal)
    }

    /// Fails with each reason not to serve, at its line.
    pub(crate) fn refuse(&self) -> Result<(), Problems> {
        let problems: Problems = self.refusals().map(|it| it.to_problem(&self.config)).collect();
        if problems.0.is_empty() { Ok(()) } else { Err(problems) }
    }

    /// Each once, although several roles may have it.
    pub(crate) fn lines(&self, severity: Severity) -> BTreeSet<String> {
        let found = self.iter().filter(|it| it.severity == severity);
        found.map(|it| it.worded(&self.config, Audience::Operator).to_string()).collect()
    }

    pub(crate) fn log(&self) {
        self.lines(Severity::Warning).iter().for_each(|warning| tracing::warn!("{warning}"));
        self.lines(Severity::Gap).iter().for_each(|gap| tracing::warn!("not enforced: {gap}"));
        self.lines(Severity::Caveat).iter().for_each(|caveat| tracing::info!("{caveat}"));
    }
}

/// Looks at those of `tenant_roles` that `config` has.
pub(crate) fn examine(
    config: &Arc<Config>,
    tenant_roles: impl IntoIterator<Item = TenantRole>,
) -> Findings {
    audit(config, tenant_roles, Owners::First)
}

/// As [`examine`], but a grant that reaches several tenants has a finding for each of them.
pub(crate) fn examine_fully(
    config: &Arc<Config>,
    tenant_roles: impl IntoIterator<Item = TenantRole>,
) -> Findings {
    audit(config, tenant_roles, Owners::All)
}

fn audit(
    config: &Arc<Config>,
    tenant_roles: impl IntoIterator<Item = TenantRole>,
    owners: Owners,
) -> Findings {
    let of_config = |flaw, span| Finding::new(config, None, flaw, span);
    let warnings = config.warnings.iter();
    let mut all: Vec<_> =
        warnings.map(|it| of_config(Flaw::Setting(it.get_ref().clone()), it.span())).collect();
    let remarks = config.remarks.iter();
    all.extend(remarks.map(|it| of_config(Flaw::Remark(it.get_ref().clone()), it.span())));
    if config.sandbox == Sandbox::Off {
        all.push(of_config(Flaw::SandboxOff, config.spans.sandbox.clone()));
    }
    if !super::can_see_processes() {
        all.push(of_config(Flaw::TreeNotSeen, Span::default()));
    }
    let (owned, shared) = (TenantPaths::of(config), shared_code(config.tenants.values()));
    let value_files = ValueFiles::of(config);
    let sign_ins = config.servers().any(|it| it.oauth().is_some()).then(|| config.sign_ins_dir());
    for resolved in tenant_roles.into_iter().filter_map(|it| ResolvedRole::of(config, &it)) {
        let confinement = &resolved.usual_spec.confinement;
        let mut flaws: Vec<_> =
            super::gaps(confinement).into_iter().map(Flaw::Unenforced).collect();
        let own = resolved.role.isolated();
        if own.is_some_and(|own| own.limits.network.host_list().is_some())
            && confinement.network == Network::Closed
        {
            flaws.extend(super::broker_obstacle().map(Flaw::NoBroker));
        }
        if own.is_some_and(|own| !own.limits.hide.is_empty()) && !holds_hide(&resolved) {
            flaws.push(Flaw::HideNotHeld);
        }
        if confinement.files.is_some() && confinement.changes_any_metadata() && os::CAN_CONFINE {
            flaws.extend(super::broker_obstacle().map(Flaw::MetadataNotHeld));
        }
        all.extend(own.iter().flat_map(|own| &own.outside.unset).map(|unset| {
            let flaw = Flaw::Unset(unset.get_ref().clone());
            Finding::new(config, Some(resolved.tenant_role.clone()), flaw, unset.span())
        }));
        if let Some(files) = &with_servers(&resolved).confinement.files {
            flaws.extend(secrets::of_gateway(config, sign_ins.as_ref(), files));
            flaws.extend(value_files.readable(files));
            flaws.extend(owned.of_others(&resolved.tenant_role.tenant, files, owners));
            flaws.extend(secrets::of_other_roles(&resolved, files));
            flaws.extend(controls::writable(&resolved, files, &shared));
        }
        all.extend(flaws.into_iter().map(|flaw| {
            let span = cause::setting_behind(&flaw, &resolved);
            Finding::new(config, Some(resolved.tenant_role.clone()), flaw, span)
        }));
    }
    Findings { config: config.clone(), all }
}

/// A caller may bring a worktree where the tenant has none, so that goes by the level.
fn holds_hide(resolved: &ResolvedRole) -> bool {
    let spec = &resolved.usual_spec;
    let only_reads = resolved.role.isolated().is_some_and(|it| it.limits.level == Level::ReadOnly);
    only_reads && spec.confinement.files.is_some() && (spec.hide.is_none() || spec.enforces_hide())
}

/// What any of the role's processes is given.
fn with_servers(resolved: &ResolvedRole) -> ProcessSpec {
    let mut spec = ProcessSpec::clone(&resolved.usual_spec);
    let commands = resolved.role.servers.iter().filter_map(|server| server.get_ref().command());
    commands.for_each(|command| spec.grant_to_server(command));
    resolved.role.programs.iter().for_each(|program| spec.grant_to_program(program.get_ref()));
    spec
}
