//! Looks over a config and the tools of its roles for all that is wrong. Calls no tool.

mod expectations;
mod exposure;
mod finding;
mod machine;
mod operators;
mod patterns;
mod prerequisites;
mod programs;
mod report;
mod rules;
mod sandbox;
mod scanned;
mod schemas;
mod skipped;
mod twins;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use self::finding::Finding;
use self::machine::Machine;
pub(crate) use self::report::Report;
use self::scanned::Scanned;
use crate::catalog::{Catalog, Snapshot, SnapshotHandle};
use crate::config::{Config, Version};
use crate::executor::Executor;
use crate::model::{Subject, TenantRole};
use crate::sandbox::ResolvedRole;
use crate::sys::watcher::Watcher;

pub(crate) async fn run(
    config: &Arc<Config>,
    tenant_roles: Vec<TenantRole>,
    executor: Arc<Executor>,
    scan_timeout: Duration,
    wait_for_scans: impl AsyncFn(&SnapshotHandle) -> Arc<Snapshot>,
) -> Report {
    let all: Vec<ResolvedRole> = tenant_roles
        .iter()
        .filter_map(|tenant_role| ResolvedRole::of(config, tenant_role))
        .collect();
    let mut report = Report::new(config, &tenant_roles, Machine::under(config));

    let refused = sandbox::check(config, &tenant_roles, &mut report);
    prerequisites::check_audit_log(config, &mut report);
    operators::check_scopes(config).into_iter().for_each(|finding| report.add(finding));
    if config.version == Version::One {
        let message = "this config is of version 1, so it lacks the newer stock tools and is not \
                       found from a subfolder; docs/reference/config.md says how to move it to `version = 2`";
        report.add(Finding::note("version", message).in_config(config, None));
    }
    let catalog = Catalog::new(
        config.clone(),
        executor.clone(),
        Watcher::idle(),
        scan_timeout,
        None,
        Default::default(),
    );
    let (mut scanned, mut unscanned) = (Vec::new(), Vec::new());
    for resolved in all {
        let found =
            rules::check(&resolved).into_iter().chain(operators::check_approvers(&resolved));
        found.for_each(|finding| report.add_for(&resolved, finding));
        if refused.contains(&resolved.tenant_role)
            || !prerequisites::check_interpreters(&resolved, &executor, &mut report).await
        {
            let message = "no tool was loaded or checked in a role that cannot be served; \
                           correct its errors, and check again";
            report.add_for(&resolved, Finding::note("unchecked", message).in_config(config, None));
            unscanned.push(resolved);
        } else {
            let exposed = exposure::check(&resolved).await;
            exposed.into_iter().for_each(|finding| report.add_for(&resolved, finding));
            let snapshot =
                wait_for_scans(&catalog.snapshots(&resolved.tenant_role, None, Subject::local()))
                    .await;
            scanned.push(Scanned::new(resolved, snapshot));
        }
    }
    catalog.close();
    executor.shut_down().await;

    for tenant_role in &scanned {
        let findings = [
            skipped::check(tenant_role),
            programs::check(tenant_role),
            variables::check(tenant_role),
            schemas::check(tenant_role),
            twins::check(tenant_role),
            expectations::check(tenant_role),
        ];
        findings
            .into_iter()
            .flatten()
            .for_each(|finding| report.add_for(&tenant_role.resolved, finding));
    }
    patterns::check(&scanned, &unscanned, &mut report);
    report
}
