//! Does what a page tells its reader to do, block by block.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::support::kernel::{strictest_mode, without_gaps};
use crate::support::manual::Block;
use crate::support::{Client, Era, Project, Run, eventually, python};

/// The ports that pages name. Each reader has free ones in their place.
const PORTS: [&str; 2] = ["8000", "8080"];
/// Stands for the id of a call, from the output that first shows it.
const CALL_ID: &str = "5c479d2e";

pub struct Reader {
    /// Ended before the project is removed.
    jobs: Vec<Client>,
    pub project: Project,
    /// The `cd` and `export` lines so far, since each command has a shell of its own.
    prelude: String,
    /// What a page says, and what that is here.
    meanings: BTreeMap<&'static str, String>,
}

impl Reader {
    pub fn new(project: Project) -> Self {
        let listeners = PORTS.map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
        let free = listeners.map(|it| it.local_addr().unwrap().port().to_string());
        let mut meanings: BTreeMap<_, _> = PORTS.into_iter().zip(free).collect();
        meanings.insert("/home/you", project.path("../home").display().to_string());
        Self { jobs: Vec::new(), project, prelude: "cd\n".to_owned(), meanings }
    }

    /// Passes over the lines of an `sh` block that start with one of `elsewhere`.
    pub fn follow(&mut self, block: &Block, elsewhere: &[&str]) {
        match block.language.as_str() {
            "sh" => {
                let is_here = |line: &&str| !elsewhere.iter().any(|it| line.starts_with(it));
                block.text.lines().filter(is_here).for_each(|line| self.enter(line));
            }
            "console" => self.compare(block),
            "toml" | "python" | "json" => self.save(block),
            other => panic!("{}: this test cannot follow a {other:?} block", block.place),
        }
    }

    pub fn shell(&self, line: &str) -> Command {
        let folder = |program| Path::new(program).parent().unwrap().display();
        let [ours, pythons] = [env!("CARGO_BIN_EXE_rappmcp"), python()].map(folder);
        let path = format!("{ours}:{pythons}:{}", std::env::var("PATH").unwrap());
        let mut command = self.project.command("sh");
        for name in ["RAPPMCP_DATA_DIR", "RAPPMCP_PYTHON", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"] {
            command.env_remove(name);
        }
        command.envs([("PATH", &*path), ("LC_ALL", "C.UTF-8"), ("COLUMNS", "120")]);
        command.args(["-ec", &format!("{}{}", self.prelude, self.here(line))]);
        command
    }

    fn here(&self, text: &str) -> String {
        let words: Vec<_> = self.meanings.keys().map(|it| format!(r"{it}\b")).collect();
        let meaning = |found: &regex::Captures| self.meanings[&found[0]].clone();
        Regex::new(&words.join("|")).unwrap().replace_all(text, meaning).into_owned()
    }

    /// The file is the last thing that the text before the block has in backticks.
    fn save(&self, block: &Block) {
        assert!(block.lead.contains('.'), "{}: name its file just before it", block.place);
        let path = Run::of(&mut self.shell(&format!("realpath -m {}", block.lead)));
        let path = Path::new(path.success().trim_end());
        assert!(path.starts_with(self.project.path("../home")), "{}: {path:?}", block.place);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mode = format!("sandbox = {:?}", strictest_mode());
        fs::write(path, self.here(&block.text).replace(r#"sandbox = "required""#, &mode)).unwrap();
    }

    /// A line must succeed, or stay in the background if it ends in `&`.
    pub fn enter(&mut self, line: &str) {
        let line = line.split("  #").next().unwrap().trim_end();
        if let Some(job) = line.strip_suffix(" &") {
            self.jobs.push(Client::start(&mut self.shell(&format!("exec {job}")), Era::Legacy));
            for port in PORTS.into_iter().filter(|port| job.contains(port)) {
                let address = format!("127.0.0.1:{}", self.meanings[port]);
                eventually(line, || TcpStream::connect(&address).is_ok());
            }
        } else if line.starts_with("cd ") || line.starts_with("export ") {
            self.prelude += &format!("{line}\n");
        } else {
            let run = Run::of(&mut self.shell(line));
            assert_eq!(run.code, Some(0), "`{line}` failed: {}", run.printed());
        }
    }

    /// Each `$` line must print what follows it.
    fn compare(&mut self, block: &Block) {
        let transcript = block.text.strip_prefix("$ ").expect("a transcript starts with a command");
        for step in transcript.split("\n$ ") {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let expected = pattern(&self.here(shown));
            let print =
                || without_gaps(Run::of(&mut self.shell(&format!("exec 2>&1\n{line}"))).stdout);
            if awaits_a_job(line) {
                eventually(&format!("`{line}` prints {shown}"), || expected.is_match(&print()));
            }
            let printed = print();
            let Some(found) = expected.captures(&printed) else {
                panic!("{}: `{line}` shows\n{shown}\nbut prints\n{printed}", block.place);
            };
            if let Some(id) = found.get(1) {
                self.meanings.insert(CALL_ID, id.as_str().to_owned());
            }
        }
    }
}

/// These change nothing, and show what a job in the background has got to.
fn awaits_a_job(line: &str) -> bool {
    line.starts_with("rappmcp approvals --") || line.starts_with("cat ")
}

/// Times, the widths of columns and the wording of the system's programs may differ. `…` stands for
/// text that is left out: on a line of its own, for whole lines.
fn pattern(shown: &str) -> Regex {
    let mut text = regex::escape(shown.trim_end());
    for (varying, any) in [
        (r"\d{4}\\-\d\d\\-\d\d[ T]\d\d:\d\d:\d\d", r"[-0-9]{10}[ T][:0-9]{8}"),
        (r"\b\d+ min\b", r"\d+ min"),
        (r"(?m)^(cat|ls|mkdir|rm|touch): .*Permission denied$", r"[a-z]+: .*Permission denied.*"),
        (r"(?m)^…\n", r"(?s:.*\n)?"),
        (r"(?m)^…\z", r"(?s:.+)"),
        ("…", ".+"),
        (r" {2,}", " {2,}"),
        (CALL_ID, "([0-9a-f]{8})"),
    ] {
        text = Regex::new(varying).unwrap().replace_all(&text, regex::NoExpand(any)).into_owned();
    }
    Regex::new(&format!(r"\A{text}\s*\z")).unwrap()
}

#[test]
fn only_what_varies_may_differ_from_a_transcript() {
    let shown = pattern("2026-01-31 09:30:02  ok  9 min  in …/a\n…\nend");
    assert!(shown.is_match("2027-02-01 10:00:00  ok    10 min  in /srv/a\none\ntwo\nend\n"));
    for other in ["error  9 min  in /srv/a\none\nend", "ok  9 min  in /srv/a\none\nend\nmore"] {
        assert!(!shown.is_match(&format!("2026-01-31 09:30:02  {other}")), "{other}");
    }
    assert!(pattern("").is_match("") && !pattern("").is_match("Permission denied"));
}
