//! What it takes for a person to paste the URL into a client, and what is on record when it fails.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::get_current_timestamp;
use serde_json::{Value, json};

use crate::support::http::{AUTH, Gateway};
use crate::support::issuer::{Key, KeyServer, issuer_table};
use crate::support::tenants::trail;
use crate::support::token_command::with_input;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits};

const SECRET: &str = "a shared secret of more than thirty-two bytes";
const URL: &str = "https://mcp.example/mcp";

fn project(more: &str) -> Project {
    let project = Project::new().with_env("SHARED", SECRET);
    project.keygen();
    project.agent("agents", Agent::named("Who"));
    project.config(&format!(
        "sandbox = 'best-effort'\naudit.path = '../config/audit.jsonl'\n\
         tenants.alpha.roles = ['dev', 'ops']\ntenants.beta.roles = ['dev']\n{AUTH}\
         [[auth.issuers]]\nissuer = 'id'\nsecret_env = 'SHARED'\naudience = ['{URL}', 'https://other.example']\n\
         claims = ['email', 'groups']\n\
         role_map = {{ both = ['alpha/dev', 'alpha/ops'], one = 'alpha/dev', staff = '*/dev' }}\n\
         [roles.ops]\n[roles.dev]\nfolders = ['agents']\ndelegates = ['dev']\n{more}"
    ));
    project
}

fn token(mut claims: Value) -> String {
    claims.as_object_mut().unwrap().entry("aud").or_insert(URL.into());
    Key::secret(SECRET).token("id", claims)
}

fn status(gateway: &Gateway, token: &str, path: &str) -> u16 {
    gateway.client(Era::Modern, token).at(path).greeting().send().status
}

#[test]
fn a_token_for_one_roles_url_is_accepted_there_and_only_there() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let tied = token(json!({"role": "both", "aud": format!("{URL}/alpha/dev")}));
    let paths = ["/mcp/alpha/dev", "/mcp/alpha/dev/", "/mcp/alpha/ops", "/mcp/dev", "/mcp"];
    assert_eq!(paths.map(|path| status(&gateway, &tied, path)), [200, 200, 401, 401, 401]);
    assert_eq!(gateway.exchange(&tied, &[("role", "dev")]).status, 401);
    let whole = token(json!({"role": "both"}));
    assert_eq!(paths.map(|path| status(&gateway, &whole, path)), [200, 200, 200, 200, 403]);
    for aud in [format!("{URL}x/alpha/dev"), "https://other.example/alpha/dev".to_owned()] {
        assert_eq!(status(&gateway, &token(json!({"role": "both", "aud": aud})), paths[0]), 401);
    }
    let ungranted = token(json!({"role": "one", "aud": format!("{URL}/alpha/ops")}));
    assert_eq!(status(&gateway, &ungranted, "/mcp/alpha/ops"), 403);

    assert_mentions(with_input(&project, &["inspect"], &tied).success(), &["/mcp/alpha/dev"]);
    with_input(&project, &["revoke"], &tied).success();
    assert_eq!(status(&gateway, &tied, paths[0]), 401);
}

#[test]
fn a_star_in_role_map_is_that_role_in_every_tenant() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let paths = ["/mcp/alpha/dev", "/mcp/beta/dev", "/mcp/alpha/ops"];
    assert_eq!(
        paths.map(|path| status(&gateway, &token(json!({"role": "staff"})), path)),
        [200, 200, 403]
    );
    assert_eq!(
        paths.map(|path| status(&gateway, &token(json!({"role": "one"})), path)),
        [200, 403, 403]
    );
}

#[test]
fn clients_are_told_the_scopes_and_only_issuers_that_they_could_sign_in_at() {
    let issuer = issuer_table("https://id.example", "tenant = 'alpha'");
    let project = project(&issuer);
    assert_mentions(project.run(&["check", "--config", "rappmcp.toml"]).success(), &["`scopes`"]);
    project.config(&(project.read("rappmcp.toml") + "[http]\nscopes = ['openid', 'api://x/mcp']"));
    let gateway = project.serve_http(&[]);
    let metadata = gateway.get("/.well-known/oauth-protected-resource/mcp/alpha/dev").json();
    assert_eq!(metadata["scopes_supported"], json!(["openid", "api://x/mcp"]));
    assert_eq!(metadata["authorization_servers"], json!(["https://id.example"]));
    assert_mentions(
        gateway.get("/mcp").header("www-authenticate").unwrap(),
        &[r#"scope="openid api://x/mcp""#],
    );
}

#[test]
fn listed_claims_reach_rules_and_the_trail_and_a_delegated_token_keeps_them() {
    let project =
        project("[[roles.dev.rules]]\ntool = '*'\nrequire = '!(\"guests\" in claims.groups)'");
    let gateway = project.serve_http(&[]);
    let person = |group| {
        token(json!({"role": "one", "groups": [group], "email": "a@b.example", "phone": "555"}))
    };
    let child = |group| {
        gateway.exchange(&person(group), &[("role", "dev")]).json()["access_token"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let call = |token: String| gateway.client(Era::Modern, &token).call("Who");
    assert_eq!([call(person("staff")).text(), call(child("staff")).text()], ["Who"; 2]);
    for refused in [person("guests"), child("guests"), token(json!({"role": "one"}))] {
        assert_mentions(&call(refused).failure(), &["claims.groups"]);
    }
    assert_eq!(trail(&project)[2]["claims"], json!({"email": "a@b.example", "groups": ["staff"]}));
}

#[test]
fn a_rule_that_names_what_nothing_defines_is_an_error_of_check() {
    let check = |rule| {
        project(&format!("[[roles.dev.rules]]\ntool = '*'\nrequire = '{rule}'")).run(&[
            "check",
            "--config",
            "rappmcp.toml",
        ])
    };
    for (rule, facts) in [
        ("arg.x == 1", ["`arg`", "did you mean `args`"]),
        ("args.x.all(a, a > 0) && a > 0", ["no variable", "`a`"]),
        (r#"args.x.startswith("a")"#, ["no function", "`startswith`"]),
        (r#"subject.ends_with("a")"#, ["no function", "`ends_with`"]),
        ("len(args.x) > 0", ["no function", "`len`"]),
        (r#"claims.phone == "1""#, ["claims.phone", "`claims`"]),
    ] {
        assert_mentions(&check(rule).refusal(), &facts);
    }
    let sound = r#"args.x.map(a, a.size()).exists(n, n > int("1")) && type(role) == string && subject.matches("a") && has(claims.email) && size({"k": [tenant]}) > 0"#;
    check(sound).success();
}

#[test]
fn times_may_have_fractions_and_an_unreadable_token_gets_the_true_reason() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let now = get_current_timestamp() as f64;
    let timed = |exp: f64, nbf: f64| {
        token(json!({"role": "one", "exp": now + exp, "nbf": now + nbf, "iat": now - 0.5}))
    };
    let statuses = [timed(60.5, -0.5), timed(-0.5, -9.5), timed(900.5, 600.5)]
        .map(|it| status(&gateway, &it, "/mcp"));
    assert_eq!(statuses, [200, 401, 401]);
    for (header, why) in [
        (json!({"alg": "ES512"}), "signed with ES512"),
        (json!({"alg": "RSA-OAEP", "enc": "A256GCM"}), "encrypted"),
        (json!({"alg": "none"}), "not a signed JWT"),
    ] {
        let parts =
            [header, json!({"iss": "id"})].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
        let client = gateway.client(Era::Modern, &format!("{}.c2ln", parts.join(".")));
        assert_mentions(&client.greeting().send().expect(401), &[why]);
    }
}

#[test]
fn an_issuer_with_only_oauth_metadata_is_discovered() {
    let key = Key::ec("k");
    let server = KeyServer::start(vec![key.jwk()]);
    let name = format!("{}/oauth-only", server.url);
    let project = project(&issuer_table(&name, "tenant = 'beta'"));
    let gateway = project.serve_http(&[]);
    assert_eq!(status(&gateway, &key.token(&name, json!({"role": "dev"})), "/mcp"), 200);
}

#[test]
fn a_genuine_token_that_is_refused_is_on_record_once_in_its_own_tenant() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let forged = Key::secret(&"x".repeat(32)).token("id", json!({"sub": "forger", "aud": URL}));
    for _ in 0..20 {
        assert_eq!(
            status(&gateway, &token(json!({"sub": "late", "role": "one", "exp": 1})), "/mcp"),
            401
        );
        assert_eq!(
            status(&gateway, &token(json!({"sub": "lost", "role": "one"})), "/mcp/beta/dev"),
            403
        );
        assert_eq!(status(&gateway, &forged, "/mcp"), 401);
    }
    let [late, lost] = &trail(&project)[..] else { panic!("{:#?}", trail(&project)) };
    assert_eq!(
        ["event", "outcome", "subject", "tenant"].map(|it| &late[it]),
        ["refused", "unauthorized", "late", "alpha"]
    );
    assert_mentions(&late.to_string(), &["expired"]);
    assert_eq!(["subject", "tenant"].map(|it| &lost[it]), ["lost", "alpha"]);
    assert_mentions(&lost.to_string(), &["asked for beta/dev"]);
    assert_omits(&project.read("../config/audit.jsonl"), &["eyJ"]);
}

#[test]
fn an_exchange_refuses_a_foreign_target_and_says_that_a_scope_narrowed_nothing() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let exchange = |name, value| {
        gateway.exchange(&token(json!({"role": "one"})), &[("role", "dev"), (name, value)])
    };
    for name in ["audience", "resource"] {
        assert_mentions(&exchange(name, "https://bank.example").expect(400), &["invalid_target"]);
        assert!(exchange(name, URL).json()["scope"].is_null());
    }
    assert_eq!(exchange("scope", "read").json()["scope"], "role:dev");
    assert_eq!(
        exchange("requested_token_type", "urn:ietf:params:oauth:token-type:saml2").status,
        400
    );
}
