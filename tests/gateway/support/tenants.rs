//! A project with the tenants `acme` and `globex`, and ways to see what their calls did.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::http::{AUTH, Gateway, HttpClient};
use super::{Agent, Era, Project, eventually};

/// Further lines for each part of the config. Both tenants have the roles `dev` and `ops`.
#[derive(Default)]
pub struct Settings<'a> {
    pub top: &'a str,
    pub dev: &'a str,
    pub acme: &'a str,
    pub globex: &'a str,
}

pub fn two_tenants() -> Project {
    let project = Project::new();
    project.keygen();
    for tenant in ["acme", "globex"] {
        project.write(&format!("srv/{tenant}/app/notes.txt"), &format!("notes of {tenant}"));
        project.write(&format!("env/{tenant}.env"), &format!("API_KEY=key-of-{tenant}\nSPARE=1"));
    }
    project.agent("agents", Agent::echo());
    configure(&project, &Settings::default());
    project
}

pub fn configure(project: &Project, settings: &Settings) {
    project.config(&config(settings));
}

/// Best effort, so that all but the tests of confinement run on any kernel.
pub fn config(Settings { top, dev, acme, globex }: &Settings) -> String {
    let tenant = |name, more| {
        format!(
            "[tenants.{name}]\nroles = ['dev', 'ops']\nworktrees = 'srv/{name}'\n\
             env_file = 'env/{name}.env'\n{more}\n"
        )
    };
    format!(
        "sandbox = 'best-effort'\n{top}\n{AUTH}[audit]\npath = '../config/audit.jsonl'\n\
         [roles.dev]\nfolders = ['agents', 'own/{{tenant}}']\n{dev}\n\
         [roles.ops]\nfolders = ['agents']\n{}{}",
        tenant("acme", acme),
        tenant("globex", globex),
    )
}

pub fn token(project: &Project, tenant: &str, more: &[&str]) -> String {
    project.issue(&[&["--role", "dev", "--tenant", tenant], more].concat())
}

/// A client of the role `dev` for each tenant.
pub fn clients(project: &Project, gateway: &Gateway, era: Era) -> [HttpClient; 2] {
    ["acme", "globex"].map(|tenant| gateway.connect(era, &token(project, tenant, &[])))
}

/// Writes its pid to `LABEL.pid`, and answers once `LABEL.go` exists.
pub fn holder() -> Agent {
    let perform = "
        data(args['label'] + '.new').write_text(str(os.getpid()))
        data(args['label'] + '.new').rename(data(args['label'] + '.pid'))
        while not data(args['label'] + '.go').exists():
            time.sleep(0.01)
        return args['label']";
    Agent::new("Hold", perform)
}

pub fn data(project: &Project, tenant: &str, name: &str) -> PathBuf {
    project.path(&format!("../data/tenants/{tenant}/dev/data/{name}"))
}

/// The pid of the call to `holder` with this label, once it runs.
#[track_caller]
pub fn await_held(project: &Project, tenant: &str, label: &str) -> u32 {
    let file = data(project, tenant, &format!("{label}.pid"));
    eventually(&format!("{label} runs"), || file.exists());
    fs::read_to_string(file).unwrap().parse().unwrap()
}

pub fn release(project: &Project, tenant: &str, label: &str) {
    fs::write(data(project, tenant, &format!("{label}.go")), "").unwrap();
}

/// The complete lines of an audit log.
pub fn lines_in(project: &Project, file: &str) -> Vec<Value> {
    let text = project.read(file);
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn trail(project: &Project) -> Vec<Value> {
    lines_in(project, "../config/audit.jsonl")
}

pub const METRICS: &str = "http.metrics = '127.0.0.1:0'";

pub fn scrape(gateway: &mut Gateway) -> String {
    let logged = regex::Regex::new(r"metrics on http://127\.0\.0\.1:(\d+)").unwrap();
    let port = logged.captures(gateway.process.log()).unwrap()[1].parse().unwrap();
    super::http::Request::new(port, "GET", "/metrics").send().expect(200)
}

#[track_caller]
pub fn await_load(gateway: &mut Gateway, running: usize, waiting: usize) {
    let load = [
        format!("rappmcp_calls_running {running}\n"),
        format!("rappmcp_calls_waiting {waiting}\n"),
    ];
    eventually(&format!("{load:?}"), || {
        let text = scrape(gateway);
        load.iter().all(|line| text.contains(line))
    });
}
