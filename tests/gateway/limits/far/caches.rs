//! What the gateway remembers to save time, filled past its bound under a memory cap.

use serde_json::json;

use crate::support::http::AUTH;
use crate::support::issuer::{Key, issuer_table};
use crate::support::memory_cap::*;
use crate::support::{Agent, Era, Project};

#[test]
#[ignore = "slow"]
fn tokens_past_the_16_384_that_are_remembered_are_checked_again() {
    let secret = "a shared secret of more than thirty-two bytes";
    let project = Project::new().with_env("SHARED", secret);
    let issuer = issuer_table("outside", "secret_env = 'SHARED'\nrole_map = { staff = 'dev' }");
    project.config(&format!("{issuer}[roles.dev]"));
    let gateway = serve_http(&project);
    let status = |key: &Key, id: usize| {
        let token = key.token("outside", json!({"jti": id.to_string(), "role": "staff"}));
        gateway.client(Era::Modern, &token).message("tools/list", json!({})).send().status
    };
    let (key, forged) = (Key::secret(secret), Key::secret(&secret.to_uppercase()));
    for ids in [0..16_384, 16_384..33_000] {
        ids.for_each(|id| assert_eq!(status(&key, id), 200));
        assert_eq!([status(&key, 0), status(&forged, 0)], [200, 401]);
    }
}

#[test]
#[ignore = "slow"]
fn tools_from_any_number_of_callers_worktrees_are_served() {
    let project = Project::new();
    project.keygen();
    project.config(&format!("[roles.dev]\ncommands = ['{{worktree}}/AGENTS.md']\n{AUTH}"));
    let gateway = serve_http(&project);
    // Each worktree's tools count as 4 MiB.
    let padding = "x".repeat(3000);
    let tools = |number: usize| {
        let commands =
            String::from_iter((0..600).map(|it| format!("make w{number}t{it} A={padding}\n")));
        project.write_bytes(&format!("../{number}/AGENTS.md"), format!("```sh\n{commands}```"));
        let worktree = project.path(&format!("../{number}")).display().to_string();
        let token = project.issue(&["--role", "dev", "--worktree", &worktree]);
        gateway.client(Era::Modern, &token).names()
    };
    for number in (0..FAR >> 22).chain([0]) {
        let names = tools(number);
        assert_eq!(names.len(), 600);
        assert!(names.iter().all(|it| it.starts_with(&format!("w{number}t"))), "{}", names[0]);
    }
}

#[test]
#[ignore = "slow"]
fn a_file_may_have_500_imports_done_ahead() {
    let project = Project::new();
    let lib = project.path("../site-packages");
    project.dev_role(&format!("env.PYTHONPATH = {lib:?}\nread = [{lib:?}]"));
    project.write("../site-packages/parts/__init__.py", "");
    for number in 0..5000 {
        let source = "import sys\nAHEAD = not sys.argv[0].endswith('.py')";
        project.write(&format!("../site-packages/parts/p{number}.py"), source);
    }
    // The package itself is the first.
    for count in [499, 5000] {
        let imports = String::from_iter((0..count).map(|it| format!("import parts.p{it}\n")));
        let ahead =
            format!("return sum(getattr(parts, f'p{{it}}').AHEAD for it in range({count}))");
        project.agent("agents", Agent::new("Ahead", &ahead).on_import(&imports));
        assert_eq!(serve(&project, &DEV).call("Ahead").text(), "499");
    }
}
