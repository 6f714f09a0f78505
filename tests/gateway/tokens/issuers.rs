//! Tokens of outside issuers: their claims, their keys, and all that must be refused.

use std::thread;
use std::time::{Duration, Instant};

use jsonwebtoken::get_current_timestamp;
use serde_json::json;

use crate::support::http::{AUTH, Gateway, Response};
use crate::support::issuer::{AUDIENCE, Key, KeyServer, issuer_table};
use crate::support::token_command::with_input;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits, eventually};

const SECRET: &str = "a-shared-secret-of-at-least-32-bytes";

fn greet(gateway: &Gateway, token: &str) -> Response {
    gateway.client(Era::Modern, token).greeting().send()
}

#[test]
fn each_providers_claims_lead_to_a_tenant_and_a_role() {
    let (key, encrypting) = (Key::rsa("signs"), Key::ec("encrypts"));
    let mut for_encryption = encrypting.jwk();
    for_encryption["use"] = json!("enc");
    let server = KeyServer::start(vec![for_encryption, json!({"kty": "new"}), key.jwk()]);
    let name = |provider: &str| format!("{}/{provider}", server.url);
    let issuers = [
        ("keycloak", "role_claim = ['realm_access', 'roles']\ntenant = 'a'"),
        (
            "entra",
            "role_claim = 'roles'\nrole_map = { Reviewer = 'reviewer' }\ntenant_claim = 'tid'\ntenant_map = { guid-b = 'b' }",
        ),
        ("auth0/", "role_claim = 'https://example.com/roles'\ntenant = 'a'"),
        (
            "okta",
            "role_claim = 'groups'\nrole_map = { '/a/ops' = 'a/admin', '/b/review' = 'b/reviewer' }",
        ),
        ("cognito", "role_claim = 'cognito:groups'\ntenant = 'b'"),
    ];
    let issuers = issuers.map(|(provider, settings)| issuer_table(&name(provider), settings));
    let project = Project::new();
    let who = "return os.environ['RAPPMCP_TENANT'] + '/' + os.environ['SA_ROLE']";
    project.agent("agents", Agent::new("Who", who));
    project.config(&format!(
        "sandbox = 'best-effort'\nroles.reviewer.folders = ['agents']\nroles.admin.folders = ['agents']\n\
         tenants.a.roles = ['reviewer', 'admin']\ntenants.b.roles = ['reviewer']\n{}",
        issuers.concat()
    ));
    let gateway = project.serve_http(&[]);
    let token = |provider, claims| key.token(&name(provider), claims);

    let realm = json!({"realm_access": {"roles": ["reviewer", "offline_access"]}});
    for (provider, claims, seat) in [
        ("keycloak", realm.clone(), "a/reviewer"),
        ("entra", json!({"roles": ["Reviewer"], "tid": "guid-b"}), "b/reviewer"),
        ("auth0/", json!({"https://example.com/roles": ["reviewer"], "tenant": "b"}), "a/reviewer"),
        ("okta", json!({"groups": ["Everyone", "/a/ops"]}), "a/admin"),
        ("cognito", json!({"cognito:groups": ["reviewer"], "aud": ["x", AUDIENCE]}), "b/reviewer"),
    ] {
        let client = gateway.connect(Era::Modern, &token(provider, claims));
        assert_eq!(client.call("Who").text(), seat, "{provider}");
    }
    for (provider, claims, status, hint) in [
        ("keycloak", json!({"aud": "account"}), 401, "audience mapper"),
        (
            "entra",
            json!({"_claim_names": {"roles": "src1"}, "tid": "guid-b"}),
            403,
            "too many groups",
        ),
        ("entra", json!({"roles": ["Reviewer"], "tid": "a"}), 403, "no role"),
        ("entra", json!({"roles": ["reviewer"], "tid": "guid-b"}), 403, "no role"),
        ("cognito", json!({"cognito:groups": ["admin"]}), 403, "no role"),
        ("auth0", json!({"https://example.com/roles": ["reviewer"]}), 401, "`iss`"),
    ] {
        assert_mentions(&greet(&gateway, &token(provider, claims)).expect(status), &[hint]);
    }
    greet(&gateway, &encrypting.token(&name("keycloak"), realm)).expect(401);

    let both = token("okta", json!({"groups": ["/a/ops", "/b/review"]}));
    assert_mentions(&greet(&gateway, &both).expect(403), &["/mcp/a/admin", "/mcp/b/reviewer"]);
    let at = |path| gateway.client(Era::Modern, &both).at(path);
    assert_eq!(at("/mcp/admin").call("Who").text(), "a/admin");
    assert_eq!(at("/mcp/b/reviewer").call("Who").text(), "b/reviewer");
    let ungranted = at("/mcp/a/reviewer").greeting().send().expect(403);
    assert_eq!(at("/mcp/absent/reviewer").greeting().send().expect(403), ungranted);

    let metadata = gateway.get("/.well-known/oauth-protected-resource/mcp").json();
    let names = ["keycloak", "entra", "auth0/", "okta", "cognito"].map(name);
    assert_eq!(metadata["authorization_servers"], json!(names));
}

#[test]
#[cfg_attr(windows, ignore = "sends a signal")]
fn keys_come_in_four_ways_and_a_bad_token_runs_nothing_and_is_never_logged() {
    let (rsa, ec, shared) = (Key::rsa("rsa"), Key::ec("ec"), Key::secret(SECRET));
    let server = KeyServer::start(vec![rsa.jwk(), ec.jwk(), shared.jwk()]);
    let project = Project::new().with_env("SHARED", SECRET).with_env("RAPPMCP_LOG", "trace");
    project.keygen();
    project.write("../config/public.pem", &rsa.public_pem);
    project.agent("agents", Agent::marking("Mark"));
    let issuers = [
        issuer_table(&server.url, ""),
        issuer_table("by-url", &format!("jwks_url = '{}/keys'", server.url)),
        issuer_table("by-file", "public_key_file = '../config/public.pem'"),
        issuer_table("by-secret", "secret_env = 'SHARED'"),
    ];
    project.dev_role(&format!("delegates = ['dev']\n{AUTH}{}", issuers.concat()));
    let mut gateway = project.serve_http(&[]);

    let dev = |key: &Key, issuer: &str| key.token(issuer, json!({"role": "dev"}));
    let changed = |name: &str, value| rsa.token("by-file", json!({"role": "dev", name: value}));
    let (own, other) = (project.issue(&["--role", "dev"]), project.issue(&["--role", "dev"]));
    let part = |token: &str, index| token.split('.').nth(index).unwrap().to_owned();
    let (confused, now) = (Key::secret(&rsa.public_pem), get_current_timestamp());
    let bad = [
        (dev(&Key::ec("ec"), "by-url"), "no current key"),
        (format!("{}.{}.{}", part(&own, 0), part(&other, 1), part(&own, 2)), "no current key"),
        (format!("{}.{}.", part(&own, 0), part(&own, 1)), "no current key"),
        // The header is {"alg":"none"}.
        (format!("eyJhbGciOiJub25lIn0.{}.", part(&own, 1)), "not a signed JWT"),
        (dev(&confused, "by-file"), "no current key"),
        (dev(&confused.clone().named("rsa"), "by-url"), "no current key"),
        (dev(&shared, "by-url"), "no current key"),
        (dev(&shared, "rappmcp"), "no current key"),
        (dev(&rsa, "by-secret"), "no current key"),
        (dev(&rsa, "stranger"), "`iss`"),
        (changed("exp", json!(now - 1)), "expired"),
        (changed("exp", json!(null)), "`exp`"),
        (changed("nbf", json!(now + 300)), "not valid yet"),
        (changed("aud", json!("another")), "`aud`"),
        (changed("aud", json!(null)), "`aud`"),
        (changed("sub", json!("")), "`sub`"),
        (changed("sub", json!("two\nlines")), "control character"),
        (changed("padding", json!("x".repeat(13_000))), "16 KiB"),
    ];
    for (token, why) in &bad {
        let mut response = gateway.client(Era::Modern, token).calling("Mark", json!({})).send();
        assert_mentions(&response.expect(401), &[why]);
        let challenge = response.header("www-authenticate").unwrap();
        assert_mentions(challenge, &["error=\"invalid_token\"", "resource_metadata="]);
        gateway.client(Era::Legacy, token).greeting().send().expect(401);
        gateway.exchange(token, &[("role", "dev")]).expect(401);
    }
    gateway
        .client(Era::Modern, "")
        .at(&format!("/mcp?access_token={own}"))
        .greeting()
        .send()
        .expect(401);
    assert!(!project.data("dev", "Mark.ran").exists());

    let child = gateway.exchange(&dev(&ec, "by-url"), &[("role", "dev")]).json();
    let good = [
        dev(&rsa, &server.url),
        dev(&ec, "by-url"),
        changed("padding", json!("x".repeat(11_000))),
        dev(&shared, "by-secret"),
        child["access_token"].as_str().unwrap().to_owned(),
        own,
    ];
    for (token, era) in good.iter().zip([Era::Legacy, Era::Modern].into_iter().cycle()) {
        assert_eq!(gateway.connect(era, token).call("Mark").text(), "Mark");
    }
    assert!(project.data("dev", "Mark.ran").exists());

    gateway.signal("TERM");
    assert_eq!(gateway.process.exit_code(), Some(0));
    gateway.process.await_log(&["TRACE", "refused a request", "finishing the calls"]);
    let tokens = good.iter().chain(bad.iter().map(|(token, _)| token));
    let mut secrets: Vec<&str> = tokens.flat_map(|token| token.split('.').skip(1)).collect();
    secrets.retain(|part| !part.is_empty());
    let key = project.read("../config/key.pem");
    secrets.extend([SECRET, key.lines().nth(1).unwrap()]);
    assert_omits(gateway.process.log(), &secrets);
}

#[test]
fn an_issuers_keys_rotate_and_unknown_key_ids_do_not_flood_it() {
    let (old, new) = (Key::ec("old"), Key::ec("new"));
    let (server, dead) = (KeyServer::start(vec![old.jwk()]), KeyServer::start(vec![old.jwk()]));
    dead.published().is_down = true;
    let project = Project::new();
    let by_url = format!("jwks_url = '{}/keys'", server.url);
    project.dev_role(&(issuer_table("live", &by_url) + &issuer_table(&dead.url, "")));
    let gateway = project.serve_http(&[]);
    let client = gateway.client(Era::Modern, "");
    let status = |key: &Key, issuer: &str| {
        client.with_token(&key.token(issuer, json!({"role": "dev"}))).greeting().send().status
    };

    assert_eq!(status(&old, &dead.url), 503);
    dead.published().is_down = false;
    assert_eq!([status(&old, "live"), status(&old, "live")], [200, 200]);
    assert_eq!(server.published().fetches, 1);

    let rotated = Instant::now();
    server.published().keys = vec![new.jwk()];
    assert_eq!([status(&new, "live"), status(&old, "live")], [200, 401]);
    server.published().is_down = true;
    thread::scope(|scope| {
        for batch in 0..4 {
            let (new, status) = (&new, &status);
            scope.spawn(move || {
                for number in 0..250 {
                    assert_eq!(
                        status(&new.clone().named(&format!("{batch}-{number}")), "live"),
                        401
                    );
                }
            });
        }
    });
    let allowed = 2 + rotated.elapsed().as_secs() as usize / 5;
    let fetches = server.published().fetches;
    assert!(fetches <= allowed, "{fetches} fetches");

    eventually("a fetch fails", || {
        thread::sleep(Duration::from_millis(100));
        status(&old, "live") == 401 && server.published().fetches > 2
    });
    assert_eq!(status(&new, "live"), 200, "the last good keys serve");
    eventually("the issuer that was down is asked again", || status(&old, &dead.url) == 200);
}

#[test]
fn an_issuer_that_cannot_be_trusted_is_a_config_error() {
    let project = Project::new().with_env("SHORT", "guessable").with_env("LONG", SECRET);
    project.keygen();
    let issue = |settings| {
        project.dev_role(&format!("{AUTH}{}", issuer_table("outside", settings)));
        project.run(&["token", "issue", "--config", "rappmcp.toml", "--role", "dev"])
    };
    for (settings, why) in [
        ("secret_env = 'SHORT'", "32 bytes"),
        ("secret_env = 'UNSET'", "not set"),
        ("public_key_file = '../config/key.pem'", "public key"),
        ("secret_env = 'LONG'\npublic_key_file = 'x'", "only one"),
    ] {
        assert_mentions(issue(settings).usage_error(), &[why]);
    }
    issue("secret_env = 'LONG'").success();
}

#[test]
fn revoking_a_token_or_removing_its_issuer_touches_no_other_issuer() {
    let project = Project::new().with_env("SHARED", SECRET);
    project.keygen();
    let trust = |issuers: &[&str]| {
        let tables = issuers.iter().map(|name| issuer_table(name, "secret_env = 'SHARED'"));
        project.dev_role(&format!("delegates = ['dev']\n{AUTH}{}", tables.collect::<String>()));
    };
    trust(&["one", "two"]);
    let gateway = project.serve_http(&[]);
    let family = |issuer, id: &str| {
        let parent = Key::secret(SECRET).token(issuer, json!({"role": "dev", "jti": id}));
        let answer = gateway.exchange(&parent, &[("role", "dev")]).json();
        [parent, answer["access_token"].as_str().unwrap().to_owned()]
    };
    let statuses = |family: &[String; 2]| family.each_ref().map(|it| greet(&gateway, it).status);
    let (revoked, namesake, kept) = (family("one", "1"), family("two", "1"), family("one", "2"));

    with_input(&project, &["revoke"], &revoked[0]).success();
    assert_eq!([&revoked, &namesake, &kept].map(statuses), [[401; 2], [200; 2], [200; 2]]);

    trust(&["one"]);
    eventually("the issuer is gone", || greet(&gateway, &namesake[0]).status == 401);
    assert_mentions(&greet(&gateway, &namesake[1]).expect(401), &["no longer has"]);
    assert_eq!(statuses(&kept), [200; 2]);
}
