//! A role's rules on arguments.

use serde_json::json;

use crate::support::{Agent, Project, assert_mentions, assert_omits};

fn rule(role: &str, tool: &str, require: &str) -> String {
    format!("[[roles.{role}.rules]]\ntool = '{tool}'\nrequire = '{require}'\n")
}

#[test]
fn a_call_runs_only_if_its_rule_is_true() {
    let project = Project::new();
    let rules = rule("dev", "Deploy*", r#"args.to == "staging""#) + "message = 'Staging only.'";
    let mut client = project.serve_dev(&rules, [Agent::marking("DeployWeb"), Agent::named("Free")]);
    assert_eq!(client.names(), ["DeployWeb", "Free"]);
    let refusal = client.call_with("DeployWeb", json!({"to": "prod"})).failure();
    assert_eq!(refusal, "DeployWeb was not run: Staging only.");
    assert!(!project.data("dev", "DeployWeb.ran").exists());

    assert_eq!(client.call_with("Free", json!({"to": "prod"})).text(), "Free");
    client.call_with("DeployWeb", json!({"to": "staging"})).text();
    assert!(project.data("dev", "DeployWeb.ran").exists());
}

#[test]
fn each_documented_form_allows_and_denies() {
    let cases = [
        (r#"args.a in ["dev", "staging"]"#, json!({"a": "dev"}), json!({"a": "main"})),
        ("!has(args.b) || args.b <= 10", json!({}), json!({"b": 10.5})),
        ("!has(args.c) || args.c <= 10", json!({"c": 10}), json!({"c": u64::MAX})),
        (r#"args.d.matches("^v[0-9]+$")"#, json!({"d": "v1"}), json!({"d": "v1\nx"})),
        (r#"args.e.all(h, h.endsWith(".test"))"#, json!({"e": ["a.test"]}), json!({"e": ["a"]})),
        ("args.f == subject", json!({"f": "local"}), json!({"f": "other"})),
        (
            r#"args.g.h == tenant + "/" + role"#,
            json!({"g": {"h": "default/dev"}}),
            json!({"g": {}}),
        ),
    ];
    let project = Project::new();
    let table: String = (0..cases.len()).map(|n| format!("'t{n}': run, ")).collect();
    let module = format!("def run(**args):\n    return 'ran'\nTOOLS = {{{table}}}");
    project.write("agents/tools.py", &module);
    let rules = cases.iter().enumerate().map(|(n, case)| rule("dev", &format!("t{n}"), case.0));
    let mut client =
        project.serve_dev(&format!("validate = false\n{}", rules.collect::<String>()), []);
    for (n, (require, allowed, denied)) in cases.into_iter().enumerate() {
        assert_eq!(client.call_with(&format!("t{n}"), allowed).text(), "ran", "{require}");
        assert_mentions(&client.call_with(&format!("t{n}"), denied).failure(), &[require]);
    }
}

#[test]
fn a_rule_that_errors_denies() {
    let project = Project::new();
    let rules = [
        rule("dev", "Count", "!(args.count > 10)"),
        rule("dev", "Flag", "args.flag"),
        rule("dev", "Typo", "arg.count == 1"),
    ];
    let names = ["Count", "Flag", "Typo"];
    let mut client = project.serve_dev(&rules.concat(), names.map(Agent::marking));
    for (tool, arguments, why) in [
        ("Count", json!({}), "is missing"),
        ("Count", json!({"count": "11"}), "a type that it does not expect"),
        ("Count", json!({"count": null}), "a type that it does not expect"),
        ("Flag", json!({"flag": "true"}), "other than true or false"),
        ("Typo", json!({"count": 1}), "other than args"),
    ] {
        let refusal = client.call_with(tool, arguments).failure();
        assert_mentions(&refusal, &["could not be evaluated", why]);
        assert!(!project.data("dev", &format!("{tool}.ran")).exists());
    }
    assert_eq!(client.call_with("Count", json!({"count": 10})).text(), "Count");
    assert_eq!(client.call_with("Flag", json!({"flag": true})).text(), "Flag");
}

#[test]
fn rules_that_do_not_compile_stop_the_config_and_name_their_lines() {
    let project = Project::new();
    let (deep, long) = ("(".repeat(900) + "true" + &")".repeat(900), "true && ".repeat(300));
    let rules = [("a", "args.to == "), ("dev", "true"), ("b", &deep), ("c", &long)];
    let rules = rules.map(|(role, text)| rule(role, "*", text));
    project.dev_role(&rules.concat());
    let run = project.tools_of("dev");
    let lines: Vec<&str> = run.usage_error().lines().collect();
    let on = |line| lines.iter().find(|it| it.contains(&format!("rappmcp.toml:{line}:")));
    assert_mentions(on(5).unwrap(), &["not valid CEL"]);
    assert_eq!(on(8), None);
    assert_mentions(on(11).unwrap(), &["nest 12 deep"]);
    assert_mentions(on(14).unwrap(), &["2000 bytes"]);
}

#[test]
fn every_bad_rule_of_one_role_is_reported_at_once() {
    let project = Project::new();
    project.dev_role(&rule("dev", "*", "args.to == ").repeat(2));
    assert_mentions(project.tools_of("dev").usage_error(), &["rappmcp.toml:5:", "rappmcp.toml:8:"]);
}

#[test]
fn a_rule_sees_the_bound_value_and_never_quotes_it() {
    let project = Project::new().with_env("SA_AUTH_TOKEN", "hush-123");
    let settings = [
        "bind = { key = '{auth_token}' }\n".to_owned(),
        rule("dev", "Fits", "size(args.key) == 8"),
        rule("dev", "Forged", r#"args.key == "forged""#),
        rule("dev", "Errs", "args.key + 1 == 2"),
    ];
    let declaring = |name| Agent::named(name).metadata("'parameters': {'properties': {'key': {}}}");
    let mut client =
        project.serve_dev(&settings.concat(), ["Fits", "Forged", "Errs"].map(declaring));
    let forged = json!({"key": "forged"});
    assert_eq!(client.call_with("Fits", forged.clone()).text(), "Fits");
    assert_mentions(&client.call_with("Forged", forged).failure(), &["a rule of this role"]);
    let refusal = client.call("Errs").failure();
    assert_mentions(&refusal, &["could not be evaluated"]);
    assert_omits(&(refusal + client.log()), &["hush-123"]);
}

#[test]
fn rules_and_approvals_add_up_through_extends() {
    let project = Project::new();
    let settings = [
        "approve = ['Wipe']\n",
        &rule("dev", "Scale", "args.n < 10"),
        "[roles.junior]\nextends = 'dev'\napprove = []\n",
        &rule("junior", "*", "args.n > 0"),
    ];
    let mut dev = project.serve_dev(&settings.concat(), ["Scale", "Wipe"].map(Agent::named));
    let mut junior = project.serve("junior");
    assert_eq!(junior.call_with("Scale", json!({"n": 5})).text(), "Scale");
    assert_mentions(&junior.call_with("Scale", json!({"n": 10})).failure(), &["args.n < 10"]);
    assert_mentions(&junior.call_with("Scale", json!({"n": 0})).failure(), &["args.n > 0"]);
    assert_eq!(dev.call_with("Scale", json!({"n": 0})).text(), "Scale");

    assert_mentions(&junior.call_with("Wipe", json!({"n": 1})).failure(), &["approval"]);
    // Nobody is asked about a call that a rule refuses.
    assert_mentions(&junior.call_with("Wipe", json!({"n": 0})).failure(), &["args.n > 0"]);
}
