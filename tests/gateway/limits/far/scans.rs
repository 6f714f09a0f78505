//! The size of the scan cache, under a memory cap.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::support::memory_cap::*;
use crate::support::{Agent, Project, eventually};

const SCANS: &str = "../home/.rappmcp/scans";

#[test]
#[ignore = "slow"]
fn scans_of_512_mib_are_kept_for_30_days() {
    // The first has 511 MiB beside the new scan, and the second has all that is young.
    for (mib_each, hours_apart, kept) in [(73, 1, 7), (0, 100, 7)] {
        let project = Project::new();
        fs::create_dir_all(project.path(SCANS)).unwrap();
        let entry = |number: u64| project.path(&format!("{SCANS}/{number}"));
        for number in 1..=100 {
            let file = File::create(entry(number)).unwrap();
            file.set_len(mib_each << 20).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours_apart * number))
                .unwrap();
        }
        project.agent("agents", Agent::named("Plain"));
        project.dev_role("");
        let mut client = serve(&project, &DEV);
        client.call("Plain").text();
        eventually("the oldest is deleted", || !entry(100).exists());
        assert!((1..=100).filter(|&it| entry(it).exists()).eq(1..=kept));
    }
}

#[test]
#[ignore = "slow"]
fn a_cached_scan_may_have_read_1000_files() {
    for (count, is_cached) in [(1000, true), (1001, false), (20_000, false)] {
        let project = Project::new();
        fill(&project.path("notes"), 0..count);
        let reading = format!("for number in range({count}): open(f'notes/{{number}}').close()");
        project.agent("agents", Agent::named("Plain").on_import(&reading));
        project.dev_role("");
        let mut client = serve(&project, &DEV);
        assert_eq!(client.call("Plain").text(), "Plain");
        client.close_stdin();
        assert_eq!(client.exit_code(), Some(0));
        let mut entries = fs::read_dir(project.path(SCANS)).into_iter().flatten().flatten();
        let is_its_scan = |it: fs::DirEntry| {
            String::from_utf8_lossy(&fs::read(it.path()).unwrap()).contains("About Plain")
        };
        assert_eq!(entries.any(is_its_scan), is_cached, "{count}");
    }
}
