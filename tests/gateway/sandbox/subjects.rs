//! `state_per_subject`.

use serde_json::json;

use crate::support::http::AUTH;
use crate::support::upstream::{StandIn, role};
use crate::support::{Agent, Era, Project, assert_mentions};

const KEEP: &str = "
    folders = [os.environ[name] for name in ('HOME', 'RAPPMCP_DATA_DIR', 'TMPDIR')]
    for folder in folders: pathlib.Path(folder, 'note').write_text(os.environ['RAPPMCP_SUBJECT'])
    return {'folders': folders}
";

#[test]
fn each_subject_has_folders_and_servers_of_its_own_only_when_asked_for() {
    for is_apart in [true, false] {
        let project = Project::new();
        project.keygen();
        project.agent("agents", Agent::new("Keep", KEEP));
        project.agent("agents", Agent::new("Peek", "return open(args['folder'] + '/note').read()"));
        let up = StandIn::command(&project, "up", Era::Legacy);
        let settings = format!("folders = ['agents']\nstate_per_subject = {is_apart}");
        project.config(&format!("{AUTH}{}{}", up.table(""), role("dev", &["up"], &settings)));
        let gateway = project.serve_http(&[]);
        let [one, again, other] = ["one", "one", "../ONE"].map(|subject| {
            gateway.connect(Era::Modern, &project.issue(&["--role", "dev", "--subject", subject]))
        });

        let folders = one.call("Keep").structured()["folders"].clone();
        for folder in folders.as_array().unwrap() {
            assert_eq!(again.call_with("Peek", json!({"folder": folder})).text(), "one");
            let peeked = other.call_with("Peek", json!({"folder": folder}));
            match is_apart {
                true => assert_mentions(&peeked.failure(), &["Permission denied"]),
                false => assert_eq!(peeked.text(), "one"),
            }
        }
        assert_eq!(other.call("Keep").structured()["folders"] != folders, is_apart);
        let pids = [&one, &again, &other].map(|it| it.call_with("act", json!({"pid": 0})).text());
        assert_eq!((pids[0] == pids[1], pids[0] != pids[2]), (true, is_apart));
    }
}
