//! A change that is cancelled, times out or loses its gateway leaves nothing behind.

use std::fs::{self, File};

use serde_json::json;

use crate::support::{Client, Project, assert_mentions, eventually};

const INTERRUPTIONS: [fn(&mut Client, u64); 2] = [Client::cancel, |client, _| client.kill()];

/// The call holds this lock until it has ended.
fn await_end(project: &Project) {
    eventually("the call ends", || File::open(project.path("")).unwrap().try_lock().is_ok());
}

#[test]
fn a_commit_that_is_staging_leaves_no_lock() {
    for interrupt in INTERRUPTIONS {
        let project = Project::checkout();
        project.write(".gitattributes", "*.slow filter=slow");
        project.git(&[
            "config",
            "filter.slow.clean",
            "touch .git/objects/info/tmp_obj_x .git/staging; sleep 600",
        ]);
        project.write("big.slow", "content");
        let mut client = project.serve_stock("implementor");
        let id = client.begin_call("git_commit", json!({"message": "Big"}));
        eventually("git stages", || project.path(".git/staging").exists());
        assert!(project.path(".git/index.lock").exists());

        interrupt(&mut client, id);
        eventually("the lock goes", || !project.path(".git/index.lock").exists());
        eventually("the half-written object goes", || {
            !project.path(".git/objects/info/tmp_obj_x").exists()
        });
        assert_eq!(
            project.git_says(&["status", "--porcelain"]),
            "?? .gitattributes\n?? big.slow\n"
        );
    }
}

#[test]
fn a_batch_that_is_being_written_is_made_whole() {
    for interrupt in INTERRUPTIONS {
        let project = Project::new();
        let names = Vec::from_iter((0..200).map(|number| format!("{number}.txt")));
        names
            .iter()
            .for_each(|name| project.write_bytes(name, "old".to_owned() + &" ".repeat(50_000)));
        let edits =
            names.iter().map(|it| json!({"path": it, "old_text": "old", "new_text": "new"}));
        let mut client = project.serve_stock("implementor");
        let entries = || fs::read_dir(project.path("")).unwrap().count();
        let is_new = |name: &String| project.read(name).starts_with("new");

        let id = client.begin_call("apply_edits", json!({"edits": Vec::from_iter(edits)}));
        let begun = std::time::Instant::now();
        while entries() == names.len() && !is_new(&names[0]) {
            assert!(begun.elapsed() < crate::support::PATIENCE);
        }
        interrupt(&mut client, id);
        await_end(&project);
        assert!(names.iter().all(is_new));
        assert_eq!(entries(), names.len());
    }
}

#[test]
fn a_change_that_cannot_get_its_turn_says_so() {
    let project = Project::checkout();
    project.config("[roles.dev]\nextends = 'stock:implementor'\ntimeout = 5");
    let mut client = project.serve("dev");
    let mut write = || client.call_with("write_file", json!({"path": "a.txt", "content": "two"}));
    let other = File::open(project.path("")).unwrap();
    other.lock().unwrap();
    assert_mentions(&write().failure(), &["nothing was changed", "another call"]);
    other.unlock().unwrap();
    write().text();
}
