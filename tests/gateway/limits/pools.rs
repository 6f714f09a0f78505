//! Idle workers are held to `pool_memory`, and to no count.

use serde_json::json;

use crate::support::http::{AUTH, Gateway, HttpClient};
use crate::support::processes::is_running;
use crate::support::{Agent, Era, Project, eventually};

fn serve(project: &Project, tenants: usize, budget: &str) -> (Gateway, Vec<HttpClient>) {
    project.keygen();
    let hold = "self.held = b'x' * args.get('bytes', 0)\nreturn os.getpid()";
    project.agent("agents", Agent::new("Hold", hold));
    let names: Vec<_> = (0..tenants).map(|number| format!("t{number}")).collect();
    let tenants: String =
        names.iter().map(|it| format!("tenants.{it}.roles = ['dev']\n")).collect();
    let role = "roles.dev.folders = [{ path = 'agents', reuse = true }]";
    project.config(&format!(
        "sandbox = 'best-effort'\npool_memory = '{budget}'\n{role}\n{tenants}{AUTH}"
    ));
    let gateway = project.serve_http(&[]);
    let token = |tenant: &String| project.issue(&["--role", "dev", "--tenant", tenant]);
    let clients = names.iter().map(|it| gateway.connect(Era::Modern, &token(it))).collect();
    (gateway, clients)
}

fn hold(client: &HttpClient, bytes: usize) -> u32 {
    client.call_with("Hold", json!({ "bytes": bytes })).text().parse().unwrap()
}

#[test]
fn seventy_tenants_each_keep_their_worker() {
    let project = Project::new();
    let (_gateway, clients) = serve(&project, 70, "8GiB");
    let pids = || clients.iter().map(|client| hold(client, 0)).collect::<Vec<_>>();
    assert_eq!(pids(), pids());
}

#[test]
fn past_the_budget_the_tenant_that_holds_most_loses_its_worker_and_no_other_does() {
    let project = Project::new();
    let (_gateway, clients) = serve(&project, 3, "250MiB");
    let [modest, greedy, last] =
        [(0, 0), (1, 300 << 20), (2, 0)].map(|(it, bytes)| hold(&clients[it], bytes));
    eventually("it is retired", || !is_running(greedy));
    assert_eq!([hold(&clients[0], 0), hold(&clients[2], 0)], [modest, last]);
    assert_ne!(hold(&clients[1], 0), greedy);
}
