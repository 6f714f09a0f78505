//! What an existing client entry relies on in drop-in mode.

use crate::support::{Agent, Project, Run, assert_mentions};

#[test]
fn the_scan_timeout_flag_wins_over_its_variable() {
    let project = Project::new().with_env("RAPPMCP_SCAN_TIMEOUT", "0.1");
    project.agent("agents", Agent::named("Slow").on_import("time.sleep(1)"));
    assert_mentions(project.run(&["tools", "agents"]).success(), &["timed out", "--scan-timeout"]);
    assert_eq!(project.tools(&["agents", "--scan-timeout", "40"]).names(), ["Slow"]);
    let run = Run::of(project.rappmcp(&["tools", "agents"]).env("RAPPMCP_SCAN_TIMEOUT", "soon"));
    assert_mentions(run.usage_error(), &["RAPPMCP_SCAN_TIMEOUT"]);
}

#[test]
fn all_the_flags_work_together_in_the_callers_folder() {
    let project = Project::new();
    project.write("base.py", "class BasicAgent:\n    def __init__(self, **_): pass");
    let perform = "return os.getcwd() + ' ' + os.environ['RAPPMCP_CALL_TIMEOUT']";
    project.agent("agents", Agent::new("Where", perform));
    let line = "serve agents --timeout 33 --scan-timeout 30 --kernel base.py --poll 0.1";
    let mut client = project.connect(&line.split(' ').collect::<Vec<_>>());
    assert_eq!(client.call("Where").text(), format!("{} 33", project.path("../work").display()));
    project.agent("agents", Agent::named("Added"));
    client.await_names(&["Added", "Where"]);
}
