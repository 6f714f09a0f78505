//! Looks over a config and the tools of its roles for all that is wrong. Calls no tool.

mod expectations;
mod machine;
mod patterns;
mod programs;
mod report;
mod sandbox;
mod schemas;
mod skipped;
mod variables;
mod written;

use std::sync::Arc;
use std::time::Duration;

use self::report::Finding;
pub(crate) use self::report::Report;
use self::written::Written;
use crate::catalog::{Catalog, Shelf, Snapshot, Terms};
use crate::config::{Config, Seat};
use crate::executor::Executor;
use crate::identity::Caller;
use crate::policy;
use crate::sources::Tool;
use crate::watcher::Watcher;

/// A seat whose sources have all been loaded.
struct Scanned {
    terms: Terms,
    snapshot: Arc<Snapshot>,
    /// Has all that the role has.
    caller: Caller,
}

impl Scanned {
    fn new(terms: Terms, snapshot: Arc<Snapshot>) -> Self {
        let (issuer, subject, tool_limits, task_id, session_id, worktree, delegated_by) =
            Default::default();
        let seat = terms.seat.clone();
        let caller = Caller {
            seat,
            issuer,
            subject,
            tool_limits,
            task_id,
            session_id,
            worktree,
            delegated_by,
        };
        Self { terms, snapshot, caller }
    }

    fn served(&self) -> impl Iterator<Item = &Arc<Tool>> {
        policy::view(&self.caller, &self.snapshot)
    }

    /// Every name that its sources have, whether or not it is served.
    fn offered(&self) -> impl Iterator<Item = &str> {
        let loaded = self.snapshot.tools().iter().map(|tool| tool.name());
        let withheld = self.snapshot.diagnostics.iter().filter_map(|it| it.tool.as_ref());
        let built_in = self.terms.role.workspace.iter().map(|spec| spec.name);
        loaded
            .chain(withheld.map(|name| name.as_str()))
            .chain(built_in.map(|name| -> &str { name }))
    }
}

pub(crate) async fn run(
    config: &Arc<Config>,
    seats: Vec<Seat>,
    executor: Arc<Executor>,
    scan_timeout: Duration,
    wait_for_scans: impl AsyncFn(&Shelf) -> Arc<Snapshot>,
) -> anyhow::Result<Report> {
    let text = written::text_of(config)?;
    let written = Written::parse(&text)?;
    let all: Vec<Terms> = seats.iter().filter_map(|seat| Terms::of(config, seat)).collect();
    let mut report = Report::new(config, &seats, machine::describe(config));

    let refused = sandbox::check(config, &all, &mut report)?;
    machine::check_audit_log(config, &mut report);
    let catalog = Catalog::new(config.clone(), executor.clone(), Watcher::idle(), scan_timeout);
    let (mut scanned, mut unscanned) = (Vec::new(), Vec::new());
    for terms in all {
        if refused.contains(&terms.seat)
            || !machine::check_interpreters(&terms, &executor, &written, &mut report).await
        {
            let message = "no tool was loaded or checked in a role that cannot be served; \
                           correct its errors, and check again";
            report.add_for(&terms, Finding::note("unchecked", message).in_config(config, None));
            unscanned.push(terms);
        } else {
            let snapshot = wait_for_scans(&catalog.shelf(&terms.seat, None)).await;
            scanned.push(Scanned::new(terms, snapshot));
        }
    }
    catalog.close();
    executor.shut_down().await;

    for seat in &scanned {
        let findings = [
            skipped::check(seat, &written),
            programs::check(seat),
            variables::check(seat, &written),
            schemas::check(seat, &written),
            expectations::check(seat),
        ];
        findings.into_iter().flatten().for_each(|finding| report.add_for(&seat.terms, finding));
    }
    patterns::check(&scanned, &unscanned, &written, &mut report);
    Ok(report)
}
