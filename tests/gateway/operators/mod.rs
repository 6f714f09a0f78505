//! What an operator can see, approve, stop and answer for.

mod approvers;
mod calls;
mod log;
mod page;
mod reports;
mod stdio;
mod subjects;
mod webhook;

use serde_json::{Value, json};

use crate::support::http::{AUTH, Gateway, Pending, Response};
use crate::support::tenants::{holder, trail};
use crate::support::{Agent, Era, Project, Run, eventually};

const ROLES: &str = "
[roles.dev]
folders = ['agents']
approve = ['Deploy']
approvers = ['oncall']
deny = ['Wipe']
delegates = ['dev', 'oncall']
[roles.oncall]
[roles.viewer]
operate = 'view'
[roles.admin]
operate = 'control'
[roles.heir]
extends = 'admin'
";

/// The tenants `acme` and `globex`, each with all of [`ROLES`].
struct Site {
    project: Project,
    gateway: Gateway,
}

fn config(more: &str) -> String {
    let tenant =
        |name| format!("[tenants.{name}]\nroles = ['dev', 'oncall', 'viewer', 'admin', 'heir']\n");
    let (acme, globex) = (tenant("acme"), tenant("globex"));
    format!(
        "sandbox = 'best-effort'\n{more}\n{AUTH}[audit]\npath = '../config/audit.jsonl'\n{ROLES}{acme}{globex}"
    )
}

fn project(more: &str) -> Project {
    let project = Project::new();
    project.keygen();
    for agent in [Agent::marking("Deploy"), Agent::named("Wipe"), Agent::echo(), holder()] {
        project.agent("agents", agent);
    }
    project.config(&config(more));
    project
}

impl Site {
    fn start(more: &str) -> Self {
        Self::of(project(more))
    }

    fn of(project: Project) -> Self {
        Self { gateway: project.serve_http(&[]), project }
    }

    /// `who` is `TENANT/ROLE/SUBJECT`.
    fn token(&self, who: &str) -> String {
        let [tenant, role, subject] = who.splitn(3, '/').collect::<Vec<_>>()[..] else {
            panic!("{who}")
        };
        self.project.issue(&["--tenant", tenant, "--role", role, "--subject", subject])
    }

    fn begin(&self, token: &str, tool: &str, arguments: Value) -> Pending {
        self.gateway.client(Era::Modern, token).calling(tool, arguments).begin()
    }

    fn api(&self, token: &str, method: &str, path: &str, body: Value) -> Response {
        let request = self.gateway.request(method, &format!("/admin/api/{path}"));
        let request = request.header("Authorization", &format!("Bearer {token}"));
        request.body(if body.is_null() { String::new() } else { body.to_string() }).send()
    }

    #[track_caller]
    fn list(&self, token: &str, path: &str) -> Vec<Value> {
        self.api(token, "GET", path, Value::Null).json().as_array().unwrap().clone()
    }

    /// The id of the one item of a list, once it has one.
    #[track_caller]
    fn only(&self, token: &str, path: &str) -> String {
        eventually(&format!("there is one of {path}"), || self.list(token, path).len() == 1);
        self.list(token, path)[0]["id"].as_str().unwrap().to_owned()
    }

    fn decide(&self, token: &str, id: &str, approve: bool) -> Response {
        self.api(token, "POST", &format!("approvals/{id}"), json!({ "approve": approve }))
    }

    fn command(&self, token: &str, args: &[&str]) -> Run {
        let url = format!("http://127.0.0.1:{}/mcp", self.gateway.port);
        Run::of(self.project.rappmcp(args).args(["--url", &url]).env("RAPPMCP_TOKEN", token))
    }

    fn has_deployed(&self) -> bool {
        crate::support::tenants::data(&self.project, "acme", "Deploy.ran").exists()
    }

    /// The lines whose `field` is `value`.
    fn lines(&self, field: &str, value: &str) -> Vec<Value> {
        trail(&self.project).into_iter().filter(|line| line[field] == value).collect()
    }
}
