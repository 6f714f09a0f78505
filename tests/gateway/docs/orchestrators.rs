//! The example in docs/reference/clients.md, run as the page says.

use std::env;
use std::path::Path;

use crate::support::{Project, Run, assert_mentions, python};

const PAGE: &str = include_str!("../../../docs/reference/clients.md");

#[test]
fn the_documented_example_commits_as_one_role_and_reviews_as_another() {
    let example = PAGE.split("```python").nth(1).and_then(|rest| rest.split("```").next());
    let project = Project::new();
    project.write_bytes("../cache/task.py", example.unwrap());
    project.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com");
    project.git(&["init", "--initial-branch=main"]);
    project.git(&["commit", "--allow-empty", "--message=Start"]);
    project.git(&["worktree", "add", "-b", "greeting", "../greeting"]);

    let installed = Path::new(env!("CARGO_BIN_EXE_rappmcp")).parent().unwrap().to_owned();
    let usual = env::var_os("PATH").unwrap();
    let path = env::join_paths([installed].into_iter().chain(env::split_paths(&usual))).unwrap();
    let mut task = project.command(python());
    let run = Run::of(task.args(["../cache/task.py", "../greeting", "main"]).env("PATH", path));

    assert_mentions(run.success(), &["+++ b/greeting.txt", "+hello", "Unknown tool: write_file"]);
    assert_eq!(project.read("../greeting/greeting.txt"), "hello\n");
    assert!(!project.path("greeting.txt").exists());
    let log = Run::of(project.command("git").args(["log", "--format=%s", "main..greeting"]));
    assert_eq!(log.success(), "Add a greeting\n");
}
