//! Looks over a config and the tools of its roles for all that is wrong. Calls no tool.

mod expectations;
mod finding;
mod machine;
mod patterns;
mod prerequisites;
mod programs;
mod report;
mod sandbox;
mod scanned;
mod schemas;
mod skipped;
mod variables;
mod written;

use std::sync::Arc;
use std::time::Duration;

use self::finding::Finding;
use self::machine::Machine;
pub(crate) use self::report::Report;
use self::scanned::Scanned;
use self::written::Written;
use crate::catalog::{Catalog, Shelf, Snapshot};
use crate::config::Config;
use crate::executor::Executor;
use crate::model::Seat;
use crate::sandbox::Terms;
use crate::sys::watcher::Watcher;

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
    let mut report = Report::new(config, &seats, Machine::under(config));

    let refused = sandbox::check(config, &all, &mut report)?;
    prerequisites::check_audit_log(config, &mut report);
    let catalog = Catalog::new(config.clone(), executor.clone(), Watcher::idle(), scan_timeout);
    let (mut scanned, mut unscanned) = (Vec::new(), Vec::new());
    for terms in all {
        if refused.contains(&terms.seat)
            || !prerequisites::check_interpreters(&terms, &executor, &written, &mut report).await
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
