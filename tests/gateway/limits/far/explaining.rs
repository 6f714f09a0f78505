//! How many refusals `run --explain` shows, under a memory cap.

use crate::support::memory_cap::*;
use crate::support::{Project, Run, assert_mentions};

#[test]
#[ignore = "slow"]
fn explain_shows_200_refusals() {
    let project = Project::new();
    fill(&project.path("../outside"), 0..5000);
    project.config("[roles.dev]");
    for (count, is_cut) in [(200, false), (201, true), (5000, true)] {
        let script = format!(
            "i=0; while [ $i -lt {count} ]; do true <../outside/$i; i=$((i+1)); done 2>/dev/null"
        );
        let mut run = capped(&project, &["run", "--explain"]);
        let report = Run::of(run.args(DEV).args(["--", "/bin/sh", "-c", &script])).stderr;
        assert_mentions(&report, &["was refused:"]);
        assert_eq!(
            (report.matches("\n  read ").count(), report.contains("and more")),
            (200, is_cut),
            "{report:.2000}"
        );
    }
}
