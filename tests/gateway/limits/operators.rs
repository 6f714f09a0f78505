//! The size of what an operator sends, and of what waits for one, under a memory cap.

use serde_json::{Value, json};

use crate::support::http::{AUTH, Gateway, HttpClient, Request};
use crate::support::memory_cap::*;
use crate::support::{Agent, Era, Project, assert_mentions, eventually};

/// The role `dev` has `Deploy`, which waits for `admin`.
pub(super) struct Site {
    pub(super) gateway: Gateway,
    pub(super) project: Project,
    admin: String,
}

impl Site {
    pub(super) fn start(project: Project, more: &str) -> Self {
        project.keygen();
        project.agent("agents", Agent::named("Deploy"));
        let admin = "[roles.admin]\noperate = 'control'";
        project.dev_role(&format!(
            "approve = ['Deploy']\napprovers = ['admin']\n{admin}\n{AUTH}{more}"
        ));
        let admin = project.issue(&["--role", "admin", "--subject", "root"]);
        Self { gateway: serve_http(&project), project, admin }
    }

    pub(super) fn caller(&self, era: Era, subject: &str) -> HttpClient {
        self.gateway.connect(era, &self.project.issue(&["--role", "dev", "--subject", subject]))
    }

    pub(super) fn api(&self, method: &str, path: &str) -> Request {
        let request = self.gateway.request(method, &format!("/admin/api/{path}"));
        request.header("Authorization", &format!("Bearer {}", self.admin))
    }

    pub(super) fn list(&self, path: &str) -> Vec<Value> {
        self.api("GET", path).send().json().as_array().unwrap().clone()
    }

    /// The path at which the first of them is decided.
    pub(super) fn await_approvals(&self, count: usize) -> String {
        eventually(&format!("{count} wait"), || self.list("approvals").len() == count);
        format!("approvals/{}", self.list("approvals")[0]["id"].as_str().unwrap())
    }
}

#[test]
fn a_body_may_be_16_kib_a_subject_1024_bytes_and_a_reason_1000() {
    let site = Site::start(Project::new(), "");
    let post = |path: &str, body: String| site.api("POST", path).body(body).send();
    let mut endless =
        site.api("POST", "revocations").header("Content-Length", &FAR.to_string()).begin();
    assert!(flood(&mut endless.0, &[b' '; 1 << 16]).is_err(), "the gateway read it all");
    assert_mentions(&endless.response().expect(400), &["16 KiB"]);
    let spaced = |size: usize| format!("{:size$}", r#"{"subject": "a"}"#);
    assert_mentions(&post("revocations", spaced((16 << 10) + 1)).expect(400), &["16 KiB"]);
    post("revocations", spaced(16 << 10)).expect(200);

    let revoke = |size| post("revocations", json!({"subject": padded("", size)}).to_string());
    for size in [1025, 16_000] {
        assert_mentions(&revoke(size).expect(400), &["1024 bytes"]);
    }
    revoke(1024).expect(200);

    let waiting = site.caller(Era::Modern, "bot").calling("Deploy", json!({})).begin();
    let path = site.await_approvals(1);
    let deny =
        |size| post(&path, json!({"approve": false, "reason": padded("", size)}).to_string());
    for size in [1001, 16_000] {
        assert_mentions(&deny(size).expect(400), &["1000 bytes"]);
    }
    deny(1000).expect(200);
    assert_mentions(&waiting.response().reply().failure(), &[&padded("", 1000)]);
}
