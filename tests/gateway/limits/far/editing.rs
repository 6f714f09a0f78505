//! The size of the files of an edit, under a memory cap.

use serde_json::{Value, json};

use crate::support::memory_cap::*;
use crate::support::{Project, assert_mentions};

fn edit(path: &str) -> Value {
    json!({"path": path, "old_text": "old", "new_text": "new"})
}

#[test]
#[ignore = "slow"]
fn a_file_may_be_16_mib_and_those_of_a_batch_64_mib() {
    let project = Project::checkout();
    let full = "old".to_owned() + &"a line of code;\n".repeat(1 << 20)[3..];
    let names = Vec::from_iter((0..13).map(|number| number.to_string()));
    names.iter().for_each(|name| project.write_bytes(name, &full));
    project.write_bytes("small", "old");
    project.write_bytes("over", full + "x");
    sparse(&project, "far");
    // The worker holds each file as it was, as it is edited and as it will be stored.
    project.config("version = 2\n[roles.dev]\nextends = 'stock:implementor'\nmemory = '384MiB'");
    let mut client = serve(&project, &DEV);
    let mut batch = |names: &[String]| {
        let edits = Value::from_iter(names.iter().map(|name| edit(name)));
        client.call_with("apply_edits", json!({ "edits": edits }))
    };
    for name in ["over", "far"] {
        assert_mentions(&batch(&[name.into()]).failure(), &["limit of 16.0 MiB"]);
    }
    for over in [&[&names[..4], &["small".into()]].concat(), &names] {
        assert_mentions(&batch(over).failure(), &["No file was changed", "64.0 MiB"]);
    }
    assert_mentions(&batch(&names[..4]).text(), &["4 replacement(s) in 4 file(s)"]);
    assert!(project.read("3").starts_with("new"));
}
