//! Over random roles, tenants and tokens: `tools/list`, `tools/call`, `explain` and `access` agree
//! with each other and with a model, and one more `deny` or rule never widens access.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, option};
use serde_json::{Value, json};

use crate::support::http::AUTH;
use crate::support::{Era, Project, Run};

/// Built in, so that no case waits for Python. Each takes a `path`.
const TOOLS: [&str; 3] = ["read_file", "list_files", "search_files"];
const PATTERNS: [&str; 6] = ["*", "*_files", "read_*", "list_files", "search_files", "nothing"];
const PATHS: [&str; 2] = ["a.txt", "b.txt"];
/// Each with the paths that it lets through. The last cannot be evaluated.
const RULES: [(&str, &[&str]); 3] =
    [("args.path == 'a.txt'", &["a.txt"]), ("role != ''", &PATHS), ("args.absent == 1", &[])];
const ROLES: usize = 3;
const TENANTS: usize = 2;

type Patterns = Vec<&'static str>;

#[derive(Debug, Clone, Default)]
struct Settings {
    workspace: Option<Patterns>,
    tools: Option<Patterns>,
    deny: Patterns,
    approve: Patterns,
    rules: Vec<(&'static str, usize)>,
}

#[derive(Debug, Clone)]
struct World {
    /// Each with whether it extends the one before.
    roles: Vec<(Settings, bool)>,
    /// For each tenant, the role that it overrides and how. With none, there are no tenants.
    overrides: Option<Vec<(usize, Settings)>>,
}

#[derive(Debug, Clone)]
struct Token {
    tenant: usize,
    role: usize,
    tools: Option<Patterns>,
    path: &'static str,
}

/// From the narrowest to the widest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Hidden,
    Refused,
    Asks,
    Runs,
}

fn any_matches(patterns: &[&str], tool: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => tool.starts_with(start) && tool.ends_with(end),
        None => *pattern == tool,
    })
}

impl Settings {
    fn over(&self, parent: Self) -> Self {
        Self {
            workspace: self.workspace.clone().or(parent.workspace),
            tools: self.tools.clone().or(parent.tools),
            deny: [parent.deny, self.deny.clone()].concat(),
            approve: [parent.approve, self.approve.clone()].concat(),
            rules: [parent.rules, self.rules.clone()].concat(),
        }
    }

    fn toml(&self) -> String {
        let rule = |&(tool, rule): &(&str, usize)| {
            format!("{{ tool = {tool:?}, require = {:?} }}", RULES[rule].0)
        };
        let rules = self.rules.iter().map(rule).collect::<Vec<_>>().join(", ");
        let optional =
            [("workspace", &self.workspace), ("tools", &self.tools)].map(|(key, list)| {
                list.as_ref().map_or(String::new(), |it| format!("{key} = {it:?}\n"))
            });
        let Self { deny, approve, .. } = self;
        format!("{}deny = {deny:?}\napprove = {approve:?}\nrules = [{rules}]\n", optional.concat())
    }

    fn has(&self, tool: &str) -> bool {
        self.workspace.iter().flatten().any(|it| *it == tool)
            && self.tools.iter().all(|tools| any_matches(tools, tool))
            && !any_matches(&self.deny, tool)
    }

    fn verdict(&self, token: &Token, tool: &str) -> Verdict {
        let mut rules = self.rules.iter().filter(|(pattern, _)| any_matches(&[pattern], tool));
        if !self.has(tool) || token.tools.iter().any(|tools| !any_matches(tools, tool)) {
            Verdict::Hidden
        } else if rules.any(|&(_, rule)| !RULES[rule].1.contains(&token.path)) {
            Verdict::Refused
        } else if any_matches(&self.approve, tool) {
            Verdict::Asks
        } else {
            Verdict::Runs
        }
    }
}

impl World {
    fn toml(&self) -> String {
        let mut text = format!("sandbox = 'best-effort'\n{AUTH}");
        for (at, (settings, extends)) in self.roles.iter().enumerate() {
            text += &format!("[roles.r{at}]\n{}", settings.toml());
            if *extends && at > 0 {
                text += &format!("extends = 'r{}'\n", at - 1);
            }
        }
        for (at, (role, settings)) in self.overrides.iter().flatten().enumerate() {
            text += &format!("[tenants.t{at}]\nroles = ['r0', 'r1', 'r2']\nworktrees = 't{at}'\n");
            text += &format!("[tenants.t{at}.override.r{role}]\n{}", settings.toml());
        }
        text
    }

    fn inherited(&self, role: usize) -> Settings {
        let (own, extends) = &self.roles[role];
        own.over(if *extends && role > 0 { self.inherited(role - 1) } else { Settings::default() })
    }

    fn seat(&self, tenant: usize, role: usize) -> Settings {
        match self.overrides.as_ref().map(|all| &all[tenant]) {
            Some((changed, changes)) if *changed == role => changes.over(self.inherited(role)),
            _ => self.inherited(role),
        }
    }

    fn tenant(&self, at: usize) -> String {
        if self.overrides.is_some() { format!("t{at}") } else { "default".to_owned() }
    }
}

fn patterns(count: std::ops::Range<usize>) -> impl Strategy<Value = Patterns> {
    subsequence(PATTERNS.to_vec(), count)
}

fn rule() -> impl Strategy<Value = (&'static str, usize)> {
    (select(PATTERNS.to_vec()), 0..RULES.len())
}

fn settings() -> impl Strategy<Value = Settings> {
    let workspace = option::weighted(0.9, subsequence(TOOLS.to_vec(), 2..=3));
    let tools = option::weighted(0.3, patterns(1..4));
    let deny = subsequence(PATTERNS[2..].to_vec(), 0..2);
    (workspace, tools, deny, patterns(0..2), collection::vec(rule(), 0..2)).prop_map(
        |(workspace, tools, deny, approve, rules)| Settings {
            workspace,
            tools,
            deny,
            approve,
            rules,
        },
    )
}

fn world() -> impl Strategy<Value = World> {
    let roles = collection::vec((settings(), any::<bool>()), ROLES);
    let overrides = option::weighted(0.7, collection::vec((0..ROLES, settings()), TENANTS));
    (roles, overrides).prop_map(|(roles, overrides)| World { roles, overrides })
}

fn token() -> impl Strategy<Value = Token> {
    (0..TENANTS, 0..ROLES, option::weighted(0.4, patterns(1..4)), select(PATHS.to_vec()))
        .prop_map(|(tenant, role, tools, path)| Token { tenant, role, tools, path })
}

fn report(project: &Project, args: &[&str], token: &str) -> (Option<i32>, Value) {
    let mut command = project.rappmcp(args);
    let run =
        Run::of(command.args(["--json", "--config", "rappmcp.toml"]).env("RAPPMCP_TOKEN", token));
    (run.code, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}")))
}

/// Asks in all four ways, and returns the matrix and the verdict for each token and tool.
fn observe(project: &Project, world: &World, tokens: &[Token]) -> (Value, Vec<Verdict>) {
    project.config(&world.toml());
    let (_, matrix) = report(project, &["access"], "");
    let row = |tenant, role| &matrix["tenants"][world.tenant(tenant)][format!("r{role}")]["tools"];
    for (tenant, role) in (0..TENANTS).flat_map(|tenant| (0..ROLES).map(move |it| (tenant, it))) {
        let modelled = TOOLS.map(|tool| world.seat(tenant, role).has(tool));
        assert_eq!(TOOLS.map(|tool| row(tenant, role).get(tool).is_some()), modelled);
    }
    let gateway = project.serve_http(&[]);
    let mut verdicts = Vec::new();
    for token in tokens {
        let (tenant, role) = (world.tenant(token.tenant), format!("r{}", token.role));
        let narrowed = token.tools.as_ref().map(|tools| format!("--tools={}", tools.join(",")));
        let mut flags = vec!["--tenant", &tenant, "--role", &role];
        flags.extend(narrowed.as_deref());
        let text = project.issue(&flags);
        let client = gateway.client(Era::Modern, &text);
        let listed: BTreeSet<_> = client.names().into_iter().collect();
        for tool in TOOLS {
            let mut arguments = json!({"path": token.path});
            if tool == "search_files" {
                arguments["pattern"] = "x".into();
            }
            let (code, explained) =
                report(project, &["explain", tool, &arguments.to_string()], &text);
            let reply = client.call_with(tool, arguments);
            let answer = reply.0["result"]["content"][0]["text"].as_str().unwrap_or_default();
            let called = if reply.0.get("error").is_some() {
                reply.assert_unknown_tool(tool);
                Verdict::Hidden
            } else if !answer.contains("was not run") {
                Verdict::Runs
            } else if answer.contains("approval") {
                Verdict::Asks
            } else {
                Verdict::Refused
            };
            let context = format!("{tool} for {token:?}: {answer}\n{explained}");
            assert_eq!(
                called,
                world.seat(token.tenant, token.role).verdict(token, tool),
                "{context}"
            );
            let (visible, allowed) = (called > Verdict::Hidden, called > Verdict::Refused);
            assert_eq!(listed.contains(tool), visible, "{context}");
            assert_eq!(explained["visible"], visible, "{context}");
            assert_eq!(explained["allowed"], allowed, "{context}");
            assert_eq!(code, Some(i32::from(!allowed)), "{context}");
            assert_eq!(explained["approval"].is_object(), called == Verdict::Asks, "{context}");
            let cell = &row(token.tenant, token.role)[tool];
            let in_token = token.tools.iter().all(|tools| any_matches(tools, tool));
            assert_eq!(cell.is_object() && in_token, visible, "{context}");
            assert!(
                !allowed || (cell["approval"] == true) == (called == Verdict::Asks),
                "{context}"
            );
            assert!(called != Verdict::Refused || cell["rules"].is_array(), "{context}");
            verdicts.push(called);
        }
    }
    (matrix, verdicts)
}

#[test]
fn every_way_of_asking_agrees_and_a_deny_or_a_rule_never_widens() {
    let project = Project::new();
    project.keygen();
    (0..TENANTS)
        .for_each(|at| PATHS.iter().for_each(|it| project.write(&format!("t{at}/{it}"), "x")));
    let config = Config {
        cases: 7,
        max_shrink_iters: 16,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    };
    let seen = RefCell::new(BTreeMap::<_, usize>::new());
    let case = (world(), collection::vec(token(), 3), any::<bool>(), rule());
    let outcome = TestRunner::new(config).run(&case, |(mut world, tokens, denies, rule)| {
        let (matrix, before) = observe(&project, &world, &tokens);
        project.write("old.json", &matrix.to_string());
        let (settings, _) = &mut world.roles[tokens[0].role];
        if denies {
            settings.deny.push(rule.0);
        } else {
            settings.rules.push(rule);
        }
        let (narrowed, after) = observe(&project, &world, &tokens);
        let (code, diff) = report(&project, &["access", "--diff", "old.json"], "");
        prop_assert_eq!((code, &diff["gained"]), (Some(0), &json!([])));
        prop_assert_eq!(diff["lost"] == json!([]), narrowed == matrix);
        for (before, after) in before.into_iter().zip(after) {
            prop_assert!(after <= before, "{before:?} became {after:?}");
            *seen.borrow_mut().entry((before, after)).or_default() += 1;
        }
        Ok(())
    });
    outcome.unwrap();
    // The seed must reach every verdict, and both ways of narrowing.
    use Verdict::{Asks, Hidden, Refused, Runs};
    let seen = seen.into_inner();
    let unchanged = [Hidden, Refused, Asks, Runs].map(|verdict| (verdict, verdict));
    for change in unchanged.iter().chain(&[(Runs, Hidden), (Runs, Refused)]) {
        assert!(seen.contains_key(change), "{change:?} is not in {seen:?}");
    }
}
