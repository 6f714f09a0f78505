//! `POST /token`: a child never gets past the bounds of an ancestor.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;

use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, option, prop_assert, prop_assert_eq};

use crate::support::http::{AUTH, Gateway};
use crate::support::issuer::claims_of;
use crate::support::{Agent, Era, Project, assert_mentions, eventually};

const TOOLS: [&str; 4] = ["Read", "Review", "Run", "Where"];
const DELEGATES: [(&str, &[&str]); 4] = [
    ("lead", &["lead", "dev"]),
    ("dev", &["dev", "intern"]),
    ("intern", &[]),
    ("admin", &["lead"]),
];

fn write_config(project: &Project, delegates: &[(&str, &[&str])]) {
    let role = |(name, to): &(&str, &[&str])| {
        format!("roles.{name} = {{ folders = ['agents'], delegates = {to:?} }}\n")
    };
    let roles: String = delegates.iter().map(role).collect();
    let tenant = |name| {
        format!(
            "tenants.{name} = {{ roles = ['lead', 'dev', 'intern', 'admin'], worktrees = 'trees/{name}' }}\n"
        )
    };
    project.config(&format!(
        "sandbox = 'best-effort'\n{roles}{}{}{AUTH}",
        tenant("a"),
        tenant("b")
    ));
}

/// Also returns a lead's token for `trees/a/job`, ten minutes and every tool but `Run`.
fn start() -> (Project, Gateway, String) {
    let project = Project::new();
    project.keygen();
    for name in TOOLS {
        project.agent(
            "agents",
            Agent::new(name, "return os.getcwd() + ' ' + os.environ.get('SA_TASK_ID', '')"),
        );
    }
    for folder in ["a/job/sub/sub", "a/job-2", "b"] {
        fs::create_dir_all(project.path(&format!("trees/{folder}"))).unwrap();
    }
    std::os::unix::fs::symlink("../job-2", project.path("trees/a/job/link")).unwrap();
    write_config(&project, &DELEGATES);
    let bounds = ["--tenant", "a", "--worktree", "job", "--ttl", "10m", "--tools", "Re*,Where"];
    let lead = project.issue(&[&["--role", "lead"], &bounds[..]].concat());
    let gateway = project.serve_http(&[]);
    (project, gateway, lead)
}

#[test]
fn a_child_gets_one_role_task_and_worktree() {
    let (project, gateway, lead) = start();
    let child_of = |parent: &str, fields: &[(&str, &str)]| {
        gateway.exchange(parent, fields).json()["access_token"].as_str().unwrap().to_owned()
    };
    let fields = [("role", "dev"), ("task_id", "7"), ("worktree", "sub"), ("expires_in", "300")];
    let mut response = gateway.exchange(&lead, &fields);
    let answer = response.json();
    assert_eq!(response.header("cache-control"), Some("no-store"));
    assert_eq!((&answer["token_type"], &answer["expires_in"]), (&"Bearer".into(), &300.into()));
    let child = gateway.connect(Era::Legacy, answer["access_token"].as_str().unwrap());
    let worktree = project.path("trees/a/job/sub");
    assert_eq!(child.call("Where").text(), format!("{} 7", worktree.display()));
    child.call("Run").assert_unknown_tool("Run");

    for (field, status, why) in [
        (("role", "admin"), 403, "delegates"),
        (("tenant", "b"), 403, "delegates"),
        (("worktree", "../job-2"), 403, "beneath"),
        (("expires_in", "soon"), 400, "soon"),
        (("grant_type", "password"), 400, "unsupported_grant_type"),
        (("task_id", "two\nlines"), 400, "control character"),
        (("task_id", &"x".repeat(20_000)), 400, "16 KiB"),
        (("task_id", &"x".repeat(66_000)), 413, "64"),
    ] {
        assert_mentions(&gateway.exchange(&lead, &[("role", "dev"), field]).expect(status), &[why]);
    }
    assert_mentions(&gateway.exchange(&lead, &[("role", "")]).expect(400), &["`role`"]);
    let deepest = (0..4).fold(lead.clone(), |parent, _| child_of(&parent, &[("role", "lead")]));
    assert_mentions(&gateway.exchange(&deepest, &[("role", "lead")]).expect(403), &["4 deep"]);

    #[cfg(unix)]
    {
        let inner = child_of(&child.token, &[("role", "dev"), ("worktree", "sub")]);
        let greeting = gateway.client(Era::Modern, &inner).greeting();
        greeting.clone().send().expect(200);
        fs::remove_dir(worktree.join("sub")).unwrap();
        std::os::unix::fs::symlink("../../job-2", worktree.join("sub")).unwrap();
        assert_mentions(&greeting.send().expect(403), &["link"]);
    }

    write_config(&project, &[("lead", &["lead"]), DELEGATES[1], DELEGATES[2], DELEGATES[3]]);
    eventually("the child is refused", || child.bare("GET").send().status == 403);
    gateway.client(Era::Modern, &deepest).greeting().send().expect(200);
}

#[test]
fn no_chain_of_requests_widens_a_role_tool_path_or_lifetime() {
    let (project, gateway, lead) = start();
    let (outside, inside) = (project.path("trees/a"), project.path("trees/a/job/sub"));
    let paths = [".", "sub", "sub/..", "..", "../job-2", "link", "../../b", "absent"];
    let absolute = [outside, inside].map(|path| path.display().to_string());
    let step = (
        select(vec!["lead", "lead", "lead", "dev", "dev", "dev", "intern", "admin", "absent"]),
        option::of(subsequence(vec!["*", "R*", "Re*", "Read", "Run", "Where"], 1..3)),
        option::of(select([&paths.map(String::from)[..], &absolute].concat())),
        option::of(select(vec![120, 500, 3_600, 1_000_000_u64])),
    );
    let matches = |pattern: &&str, tool: &str| {
        pattern.strip_suffix('*').map_or(*pattern == tool, |start| tool.starts_with(start))
    };
    let granted_at_depth = [const { Cell::new(0) }; 4];
    let config = Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(8693),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&collection::vec(step, 1..12), |steps| {
        let (mut parent, mut held, mut depth) = (lead.clone(), "lead", 0);
        let (mut tools, mut folder) =
            (vec!["Read", "Review", "Where"], project.path("trees/a/job"));
        for (role, patterns, path, seconds) in steps {
            let asked =
                path.as_ref().map_or(Ok(folder.clone()), |it| folder.join(it).canonicalize());
            let asked = asked.ok().filter(|asked| asked.starts_with(&folder));
            let may = DELEGATES.iter().any(|(from, to)| *from == held && to.contains(&role));
            let fields = [
                ("role", role),
                ("tools", &patterns.clone().unwrap_or_default().join(",")),
                ("worktree", &path.unwrap_or_default()),
                ("expires_in", &seconds.map(|it| it.to_string()).unwrap_or_default()),
            ];
            let mut response = gateway.exchange(&parent, &fields);
            let Some(asked) = asked.filter(|_| may && depth < 4) else {
                prop_assert_eq!(response.status, 403);
                continue;
            };
            let child = response.json()["access_token"].as_str().unwrap().to_owned();
            let (before, claims) = (claims_of(&parent), claims_of(&child));
            let time = |name: &str| claims[name].as_u64().unwrap();
            prop_assert_eq!(&claims["role"], role);
            prop_assert_eq!(
                (&claims["sub"], &claims["tenant"]),
                (&before["sub"], &before["tenant"])
            );
            prop_assert_eq!(&PathBuf::from(claims["worktree"].as_str().unwrap()), &asked);
            prop_assert!(time("exp") <= before["exp"].as_u64().unwrap());
            prop_assert!(time("exp") <= time("iat") + seconds.unwrap_or(3_600));
            tools.retain(|tool| patterns.iter().all(|all| all.iter().any(|it| matches(it, tool))));
            prop_assert_eq!(gateway.client(Era::Modern, &child).names(), tools.clone());
            granted_at_depth[depth].update(|count| count + 1);
            (parent, held, folder, depth) = (child, role, asked, depth + 1);
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(granted_at_depth.iter().all(|count| count.get() > 0), "{granted_at_depth:?}");
}

#[test]
fn siblings_cannot_use_each_others_sessions() {
    let (_project, gateway, lead) = start();
    let child = |field| {
        let answer = gateway.exchange(&lead, &[("role", "lead"), field]).json();
        answer["access_token"].as_str().unwrap().to_owned()
    };
    let same_work = ("expires_in", "300");
    let owner = gateway.connect(Era::Legacy, &child(same_work));
    for other_work in [("task_id", "8"), ("worktree", "sub"), ("tools", "Read")] {
        let sibling = owner.with_token(&child(other_work));
        sibling.calling("Read", serde_json::json!({})).send().expect(404);
        sibling.bare("DELETE").send().expect(404);
    }
    assert_eq!(owner.with_token(&child(same_work)).names(), ["Read", "Review", "Where"]);
}
