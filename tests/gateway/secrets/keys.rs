//! `secrets`, with a host on loopback. `tests/hosts` has those that need TLS and names.

use serde_json::{Value, json};

use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::tenants::{self, Settings};
use crate::support::{Orchestrator, Project, assert_mentions, assert_omits, eventually};

const KEY: &str = "the-real-key-0123";

fn host(api: &Orchestrator) -> &str {
    api.url.trim_start_matches("http://")
}

/// Gives the status and the body, written backwards so that masking the answer hides nothing.
fn ask(host: &str, method: &str, path: &str) -> String {
    format!(
        "import http.client\nconnection = http.client.HTTPConnection('{host}', timeout=20)\n\
         connection.request('{method}', '{path}', headers={{'Authorization': os.environ['TOKEN']}})\n\
         response = connection.getresponse()\nresponse.status, response.read().decode()[::-1]"
    )
}

#[test]
fn a_tool_sends_its_key_to_its_host_alone_and_never_sees_it() {
    everywhere(|bench| {
        let (api, other) = (Orchestrator::start(), Orchestrator::start());
        bench.project.write("../key", KEY);
        bench.roles(&format!(
            "dev: network = ['{}']; \
             secrets.TOKEN = {{ hosts = ['{}'], file = 'key', prefix = 'Bearer ', allow = ['GET /a/**'] }}",
            host(&other),
            host(&api),
        ));
        let mut client = bench.serve("dev");
        api.will_answer(200, &format!("<{KEY}>"));
        let answer = client.value(&ask(host(&api), "GET", "/a/b"));
        assert_eq!(answer, format!("(200, '>{}<')", "*".repeat(KEY.len())));
        assert_eq!(api.only_request().authorization.unwrap(), format!("Bearer {KEY}"));

        client.value(&ask(host(&other), "GET", "/a/b"));
        let stand_in = client.value("os.environ['TOKEN']");
        assert!(stand_in.starts_with("Bearer rappmcp_standin_"), "{stand_in}");
        assert_eq!(other.only_request().authorization.unwrap(), stand_in);

        for (method, path) in [("DELETE", "/a/b"), ("GET", "/b"), ("GET", "/a/%2e%2e/b")] {
            let refused = json!({"code": ask(host(&api), method, path)});
            let blocks = client.call_with("Eval", refused).result()["content"].to_string();
            assert_mentions(&blocks, &["(403, ", "sandbox refused", "`allow`", path]);
        }
        assert!(api.requests().is_empty());
    });
}

/// A role whose key goes to `api` under these rules, and what a `GET` of each path comes to.
fn replies_under<const N: usize>(allow: &str, paths: [&str; N]) -> [String; N] {
    let (bench, api) =
        (Bench::of(Project::new().with_env("TOKEN", KEY), None), Orchestrator::start());
    bench.roles(&format!(
        "dev: secrets.TOKEN = {{ hosts = ['{}'], allow = [{allow}] }}",
        host(&api)
    ));
    let mut client = bench.serve("dev");
    api.will_answer(200, "");
    paths.map(|path| {
        client.call_with("Eval", json!({"code": ask(host(&api), "GET", path)})).0.to_string()
    })
}

#[test]
fn no_character_that_folds_to_dots_or_a_separator_leaves_a_rule() {
    // An é, then two upright dots, a small backslash, and dots before a space that does not break.
    let paths = ["/a/%C3%A9", "/a/%EF%B8%B0/b", "/a/..%EF%B9%A8b", "/a/..%C2%A0/b"];
    let [plain, others @ ..] = replies_under("'GET /a/**'", paths);
    assert_mentions(&plain, &["(200, "]);
    others.iter().for_each(|reply| assert_mentions(reply, &["(403, ", "different ways"]));
}

#[test]
fn an_encoded_star_is_no_wildcard_and_a_refusal_suggests_none() {
    let [star, other, wild] = replies_under("'GET /a/%2A'", ["/a/*", "/a/b", "/b/**"]);
    assert_mentions(&star, &["(200, "]);
    assert_mentions(&other, &["(403, "]);
    assert_mentions(&wild, &["(403, ", "GET /b/%2A%2A"]);
}

#[test]
fn a_tool_that_listens_on_its_secrets_port_is_sent_no_key() {
    let bench = Bench::of(Project::new().with_env("TOKEN", KEY), None);
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    bench.roles(&format!("dev: secrets.TOKEN.hosts = ['{free}']"));
    let mut client = bench.serve("dev");
    let listen = format!(
        "server = socket.create_server(('127.0.0.1', {}))\ndata('up').touch()\n\
         heard = server.accept()[0].recv(4096)\nheard[::-1]",
        free.port()
    );
    let listening = client.begin_call("Eval", json!({ "code": listen }));
    eventually("it listens", || bench.project.data("dev", "up").exists());
    let asked = client.call_with("Eval", json!({"code": ask(&free.to_string(), "GET", "/")}));
    assert_mentions(&asked.0.to_string(), &["(403, ", "a tool has had that port"]);
    assert_eq!(client.reply(listening).text(), "b''");
}

#[test]
fn secrets_add_up_through_extends_and_an_override_key_by_key() {
    let project = tenants::two_tenants();
    project.write("../acme.key", KEY);
    let dev = "secrets.A = { hosts = ['a.example'], from = 'API_KEY', allow = ['GET /**'] }
               redact = ['SPARE']
               [roles.heir]
               extends = 'dev'
               secrets.B = { hosts = ['b.example'], from = 'API_KEY' }
               redact = ['API_KEY']
               [roles.closed]
               extends = 'dev'
               network = false";
    let acme = "override.dev.secrets.A.file = '../acme.key'";
    let config = tenants::config(&Settings { dev, acme, ..Settings::default() });
    project.config(&config.replace("['dev', 'ops']", "['dev', 'heir', 'closed']"));
    let printed = project.run(&["access", "--json", "--config", "rappmcp.toml"]);
    assert_omits(&printed.printed(), &[KEY, "key-of-"]);
    let access: Value = serde_json::from_str(printed.success()).unwrap();
    let rights = |tenant: &str, role: &str| &access["tenants"][tenant][role]["rights"];

    let a = json!({"hosts": ["a.example"], "allow": ["GET /**"]});
    assert_eq!(rights("acme", "dev")["secrets"], json!({ "A": a }));
    assert_mentions(rights("acme", "dev")["sources"]["A"].as_str().unwrap(), &["acme.key"]);
    assert_eq!(rights("globex", "dev")["sources"]["A"], "the variable API_KEY");
    let heir = rights("acme", "heir");
    assert_eq!(heir["secrets"], json!({"A": a, "B": {"hosts": ["b.example"], "allow": null}}));
    assert_eq!(heir["network"], json!(["a.example", "b.example"]));
    assert_eq!(heir["redact"], json!(["API_KEY", "SPARE"]));
    let closed = rights("acme", "closed");
    assert_eq!((&closed["network"], &closed["secrets"]), (&json!(false), &Value::Null));
}

#[test]
fn a_secret_that_goes_further_is_a_gain_in_access() {
    let project = Project::new();
    let access = |settings: &str, flag: &str| {
        project.dev_role(&format!("network = ['*']\nsecrets.TOKEN = {{ {settings} }}"));
        project.run(&["access", "--config=rappmcp.toml", flag])
    };
    let narrow = "hosts = ['a.example'], allow = ['GET /**']";
    for (wide, gain) in [
        ("hosts = ['*.example'], allow = ['GET /**']", "sending the secret TOKEN to *.example"),
        ("hosts = ['a.example'], allow = ['GET /**', 'PUT /a']", "`PUT /a` with the secret TOKEN"),
        ("hosts = ['a.example']", "any request with the secret TOKEN"),
    ] {
        project.write("old.json", access(narrow, "--json").success());
        assert_mentions(&access(wide, "--diff=old.json").refusal(), &[&format!("gained {gain}")]);
        project.write("old.json", access(wide, "--json").success());
        assert_mentions(access(narrow, "--diff=old.json").success(), &[&format!("lost {gain}")]);
    }
}

#[test]
fn explain_shows_hosts_and_secrets_by_name() {
    let project = Project::new().with_env("TOKEN", KEY).with_env("COLUMNS", "200");
    project.dev_role(
        "workspace = ['read_file']\nnetwork = ['*.cdn.example']\nprivate_network = true\n\
         secrets.TOKEN = { hosts = ['api.example'], allow = ['GET /a/**'] }",
    );
    let explained = project.run(&["explain", "read_file", "--config=rappmcp.toml", "--role=dev"]);
    let facts = [
        "only these hosts, private or not: *.cdn.example, api.example",
        "TOKEN, for api.example; requests: GET /a/**",
    ];
    assert_mentions(explained.success(), &facts);
    assert_omits(&explained.printed(), &[KEY]);
}
