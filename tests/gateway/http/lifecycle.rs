//! Starting and stopping an HTTP gateway.

use crate::support::{Agent, Era, Project, assert_mentions};

#[test]
fn it_needs_a_way_to_authenticate_unless_told_otherwise_on_loopback() {
    let project = Project::new();
    project.agent("agents", Agent::named("Hello"));
    project.dev_role("[roles.admin]\nfolders = ['agents']");
    for (args, why) in [
        ("--config rappmcp.toml --http 127.0.0.1:0", "no way to authenticate"),
        ("--config rappmcp.toml --http 127.0.0.1:0 --role dev", "token decides"),
        ("--config rappmcp.toml --http 8080", "HOST:PORT"),
        // With no config to load, nothing would listen even if the address were let through.
        ("--config absent.toml --http 0.0.0.0:0 --no-auth", "only on loopback"),
    ] {
        let args: Vec<&str> = ["serve"].into_iter().chain(args.split(' ')).collect();
        assert_mentions(project.run(&args).usage_error(), &[why]);
    }

    let gateway = project.serve_http(&["--no-auth", "--role", "dev"]);
    for era in [Era::Legacy, Era::Modern] {
        assert_eq!(gateway.connect(era, "").call("Hello").text(), "Hello");
        let client = gateway.client(era, "");
        client.clone().at("/mcp/admin").greeting().send().expect(403);
        client.greeting().header("Host", "rebound.example").send().expect(403);
    }
}

#[cfg(unix)]
#[test]
fn sigterm_lets_calls_finish_and_a_second_one_does_not() {
    use serde_json::json;

    use crate::support::eventually;
    use crate::support::holding::holding_project;

    let project = holding_project("");
    let token = project.issue(&["--role", "dev"]);
    let (mut patient, mut hasty) = (project.serve_http(&[]), project.serve_http(&[]));
    assert_eq!(patient.get("/healthz").expect(200), "ok\n");
    assert_eq!(patient.get("/readyz").expect(200), "ready\n");
    let hold = |client: &crate::support::http::HttpClient, name: &str| {
        let call = client.calling("Hold", json!({"name": name})).begin();
        eventually("the call starts", || project.data("dev", &format!("{name}.started")).exists());
        call
    };

    let _abandoned = hold(&hasty.connect(Era::Modern, &token), "abandoned");
    hasty.signal("TERM");
    hasty.process.await_log(&["signal again"]);
    hasty.signal("TERM");
    assert_eq!(hasty.process.exit_code(), Some(0));

    let clients = [Era::Legacy, Era::Modern].map(|era| patient.connect(era, &token));
    let calls = [hold(&clients[0], "legacy"), hold(&clients[1], "modern")];
    let streams = clients.each_ref().map(|client| client.listen());
    patient.signal("TERM");
    for mut stream in streams {
        stream.expect(200);
    }
    std::fs::write(project.data("dev", "go"), "").unwrap();
    for call in calls {
        assert_eq!(call.response().reply().text(), "released");
    }
    assert_eq!(patient.process.exit_code(), Some(0));
}
