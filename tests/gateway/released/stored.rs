//! What agents stored under the release is read back whole.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::wingman::{Wingman, press};

#[test]
fn the_storage_class_reads_every_value() {
    let project = Project::new();
    project.restore("stored");
    let recall = project.released("site/work/agents/recall_agent.py");
    project.write_bytes("agents/recall_agent.py", recall);
    let expected = json!({
        "shared": {"greeting": "grüße ✓", "counts": [1, 2.5, null], "nested": {"on": true}},
        "personal": {"likes": "tea"},
        "team": ["ship"],
        "files": ["letter.txt", "raw.bin"],
        "text": "first\r\nsecond ✓\n",
        "bytes": [0, 255, 13, 10, 128],
    });
    assert_eq!(project.serve_dev("", []).call("Recall").structured(), expected);
}

#[test]
fn the_notes_are_all_there_and_a_deleted_ones_id_is_not_reused() {
    let project = Project::new();
    project.restore("stored");
    let agent = include_str!("../../../config/agents/common/notes_agent.py");
    project.write_bytes("agents/notes_agent.py", agent);
    let mut client = project.serve_dev("", []);
    let mut notes = |arguments| -> Value {
        serde_json::from_str(&client.call_with("Notes", arguments).text()).unwrap()
    };
    let released = project.released_json("notes.json");
    assert_eq!(notes(json!({"action": "list"})), released);

    assert_eq!(notes(json!({"action": "add", "text": "New."})), json!({"added": 4}));
    let listed = notes(json!({"action": "list"}));
    assert_eq!(listed["notes"].as_array().unwrap()[1..], released["notes"].as_array().unwrap()[..]);
}

#[test]
fn wingman_goes_on_counting_from_its_record() {
    let mut wingman = Wingman::start();
    wingman.project.restore("stored");
    // Pieces count for ten minutes, so the copy's three digits are made recent.
    wingman.record("UPDATE pieces SET at = strftime('%s', 'now')");
    wingman.refuses(press("9"), "short pieces");
    wingman.allows(press("a"));
    wingman.allows(press("b"));
    wingman.refuses(press("c"), "short pieces");
    let counts = wingman.record("SELECT characters, digits FROM pieces ORDER BY rowid");
    assert_eq!(counts, "[(2, 2), (1, 1), (1, 0), (1, 0)]");
}
