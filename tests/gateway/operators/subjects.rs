//! A subject is shut out, whatever tokens they hold or get, and let back in.

use serde_json::{Value, json};

use super::Site;
use crate::support::issuer::{Key, issuer_table};
use crate::support::tenants::{await_held, release};
use crate::support::{Era, Run, assert_mentions};

const SECRET: &str = "a shared secret of more than thirty-two bytes";

impl Site {
    fn status_of(&self, token: &str) -> u16 {
        self.gateway.client(Era::Modern, token).greeting().send().status
    }

    fn token_command(&self, args: &[&str]) -> Run {
        self.project.run(&[&["token"], args, &["--config", "rappmcp.toml"]].concat())
    }
}

#[test]
fn the_api_shuts_a_subject_out_of_its_tenant_alone_and_ends_their_calls() {
    let site = Site::start("");
    let [leaver, elsewhere, stayer] =
        ["acme/dev/leaver", "globex/dev/leaver", "acme/dev/stayer"].map(|it| site.token(it));
    let hold = |token, tenant, label| {
        let call = site.begin(token, "Hold", json!({ "label": label }));
        await_held(&site.project, tenant, label);
        call
    };
    let (ended, kept) = (hold(&leaver, "acme", "a"), hold(&elsewhere, "globex", "b"));
    let (admin, stranger) = (site.token("acme/admin/root"), site.token("globex/admin/root"));
    let revoke = |token: &str, body| site.api(token, "POST", "revocations", body);
    assert_eq!(revoke(&site.token("acme/viewer/eye"), json!({"subject": "leaver"})).status, 403);
    assert_eq!(revoke(&stranger, json!({"subject": "leaver", "tenant": "acme"})).status, 403);
    for bad in [
        json!({}),
        json!({"subject": ""}),
        json!({"subject": 1}),
        json!({"subject": "a", "issuer": "b"}),
    ] {
        assert_eq!(revoke(&admin, bad).status, 400);
    }
    assert_eq!(revoke(&admin, json!({"subject": "leaver"})).json()["calls_ended"], 1);

    assert_mentions(&ended.response().reply().failure(), &["stopped"]);
    let fresh = site.token("acme/admin/leaver");
    assert_eq!(
        [&leaver, &fresh, &elsewhere, &stayer].map(|it| site.status_of(it)),
        [401, 401, 200, 200]
    );
    assert_eq!(site.gateway.exchange(&leaver, &[("role", "dev")]).status, 401);
    assert_eq!(site.api(&fresh, "GET", "calls", Value::Null).status, 401);
    release(&site.project, "globex", "b");
    assert_eq!(kept.response().reply().text(), "b");

    let path = format!("revocations/{}", site.only(&admin, "revocations"));
    assert!(site.list(&stranger, "revocations").is_empty());
    assert_eq!(
        [&stranger, &admin].map(|it| site.api(it, "DELETE", &path, Value::Null).status),
        [404, 200]
    );
    assert_eq!(site.status_of(&leaver), 200);
    let acts = site.lines("event", "admin");
    assert_eq!(
        Vec::from_iter(acts.iter().map(|it| &it["method"])),
        ["admin/revoke", "admin/restore"]
    );
    assert_eq!(
        [&acts[0]["tenant"], &acts[0]["subject"], &acts[0]["target"]["subject"]],
        ["acme", "root", "leaver"]
    );
}

#[test]
fn the_command_shuts_a_subject_out_everywhere_until_they_are_restored() {
    let mut site = Site::start("");
    let tokens = ["acme/dev/leaver", "globex/dev/leaver"].map(|it| site.token(it));
    let call = site.begin(&tokens[0], "Hold", json!({"label": "a"}));
    await_held(&site.project, "acme", "a");
    for _ in 0..2 {
        site.token_command(&["revoke", "--subject", "leaver"]).success();
    }
    assert_mentions(&call.response().reply().failure(), &["stopped"]);
    // Revoking a token tidies the folder.
    crate::support::token_command::with_input(
        &site.project,
        &["revoke"],
        &site.token("acme/dev/x"),
    )
    .success();
    site.gateway = site.project.serve_http(&[]);
    let statuses = || tokens.each_ref().map(|it| site.status_of(it));
    assert_eq!(statuses(), [401; 2]);
    assert!(site.list(&site.token("acme/admin/root"), "revocations").is_empty());

    let restore =
        |more: &[&str]| site.token_command(&[&["restore", "--subject", "leaver"], more].concat());
    assert_mentions(&restore(&["--tenant", "acme"]).refusal(), &["more widely"]);
    restore(&[]).success();
    assert_eq!(statuses(), [200; 2]);
    assert_mentions(&restore(&[]).refusal(), &["not revoked"]);
    site.token_command(&["revoke", "--subject", "leaver", "--tenant", "globex"]).success();
    assert_eq!(statuses(), [200, 401]);
    restore(&[]).success();
    assert_eq!(statuses(), [200; 2]);
    assert_mentions(
        site.token_command(&["revoke", "--subject", "a", "--tenant", "acne"]).usage_error(),
        &["acme"],
    );
}

#[test]
fn one_issuers_subject_or_one_of_a_tokens_tenants_can_be_shut_out_alone() {
    let project = super::project("").with_env("SHARED", SECRET);
    let issuer = issuer_table("outside", "secret_env = 'SHARED'\nrole_map = { staff = '*/dev' }");
    project.config(&(super::config("") + &issuer));
    let site = Site::of(project);
    let outside = Key::secret(SECRET).token("outside", json!({"sub": "leaver", "role": "staff"}));
    let at = |tenant| {
        site.gateway
            .client(Era::Modern, &outside)
            .at(&format!("/mcp/{tenant}/dev"))
            .greeting()
            .send()
            .status
    };
    site.api(&site.token("acme/admin/root"), "POST", "revocations", json!({"subject": "leaver"}))
        .expect(200);
    assert_eq!([at("acme"), at("globex")], [403, 200]);
    site.token_command(&["revoke", "--subject", "leaver", "--issuer", "outside"]).success();
    assert_eq!([at("globex"), site.status_of(&site.token("globex/dev/leaver"))], [401, 200]);
    assert_mentions(
        site.token_command(&["revoke", "--subject", "a", "--issuer", "other"]).usage_error(),
        &["no issuer"],
    );
}
