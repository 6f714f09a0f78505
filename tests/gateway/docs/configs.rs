//! Every config that the manual shows, loaded by the binary.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use regex::Regex;
use toml::{Table, Value};

use crate::support::kernel::{WHOLE_SANDBOX, landlock_abi};
use crate::support::manual::{Block, pages};
use crate::support::{Project, Run, python};

/// A `toml` block is a config unless its first line is a comment that names another file.
fn shows_another_file(text: &str) -> bool {
    let comment = Regex::new(r"\A# (\S+\.(toml|lock))\n").unwrap();
    comment.captures(text).is_some_and(|found| !found[1].ends_with("rappmcp.toml"))
}

/// A scratch place that has all that one config names.
struct Stage {
    project: Project,
    variables: Vec<(String, &'static str)>,
}

impl Stage {
    fn provide(&mut self, keys: &[&str], value: &Value) {
        match value {
            Value::Table(table) => {
                table.iter().for_each(|(key, it)| self.provide(&[keys, &[key]].concat(), it));
            }
            Value::Array(items) => items.iter().for_each(|item| self.provide(keys, item)),
            // Tenants' folders may be missing, and the worktree is the caller's.
            Value::String(text) if !text.contains('{') => self.provide_named(keys, text),
            _ => {}
        }
    }

    fn provide_named(&mut self, keys: &[&str], text: &str) {
        match keys {
            [.., "folders"] | [.., "folders", "path"] if text.ends_with(".py") => {
                fs::write(self.place(text), "TOOLS = {}").unwrap();
            }
            [.., "folders"] | [.., "folders", "path"] | [.., "worktrees"] => {
                fs::create_dir_all(self.place(text)).unwrap();
            }
            [.., "commands"] | [.., "commands", "path"] => {
                fs::write(self.place(text), "Run `make test`.").unwrap();
            }
            [.., "env_file"] => fs::write(self.place(text), "").unwrap(),
            [.., "file"] => fs::write(self.place(text), "a value").unwrap(),
            [.., "python"] if text.contains('/') && !self.place(text).exists() => {
                symlink(python(), self.place(text)).unwrap();
            }
            ["auth", "key_file"] => {
                let key = self.place(text);
                self.project.run(&["token", "keygen", "--out", key.to_str().unwrap()]).success();
            }
            ["audit", "path"] => drop(self.place(text)),
            [.., "secret_env" | "bearer_env"] => {
                self.variables.push((text.into(), "a secret that is long enough to sign with"));
            }
            // Nothing connects to it before a call is made.
            ["cluster", "redis_url_env"] => {
                self.variables.push((text.into(), "redis://127.0.0.1:1"))
            }
            _ => {}
        }
    }

    /// Where a path of the config leads, with the folders above it made.
    fn place(&self, text: &str) -> PathBuf {
        let path = self.project.path(&text.replacen("~/", "../home/", 1));
        assert!(path.starts_with(self.project.path("../")), "{text} is not in the scratch place");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn run(&self, args: &[&str]) -> Result<(), String> {
        let mut command = self.project.rappmcp(args);
        command.args(["--config", "rappmcp.toml"]).envs(self.variables.iter().cloned());
        let run = Run::of(&mut command);
        if run.code == Some(0) { Ok(()) } else { Err(run.stderr) }
    }
}

/// Each tenant with each of its roles.
fn seats(config: &Table) -> Vec<(&str, &str)> {
    let named = |key| config.get(key).and_then(Value::as_table).into_iter().flatten();
    if !config.contains_key("tenants") {
        return named("roles").map(|(role, _)| ("default", role.as_str())).collect();
    }
    let seats = named("tenants").flat_map(|(name, tenant)| {
        let roles = tenant["roles"].as_array().unwrap().iter();
        roles.map(|role| (name.as_str(), role.as_str().unwrap()))
    });
    seats.collect()
}

fn load(shown: &str) -> Result<(), String> {
    let project = Project::new();
    let system_path = Regex::new(r#"(["'])(/(etc|home|opt|run|srv|var)/)"#).unwrap();
    let moved = format!("${{1}}{}$2", project.path("../root").display());
    let mut text = system_path.replace_all(shown, moved).into_owned();
    let parse = |text: &str| text.parse::<Table>().map_err(|error| error.to_string());
    if !parse(&text)?.contains_key("roles") {
        text.push_str("\n[roles.example]\n");
    }
    if landlock_abi() < WHOLE_SANDBOX {
        text = format!("sandbox = 'best-effort'\n{}", text.replace("sandbox = ", "# "));
    }
    project.write_bytes("rappmcp.toml", &text);
    let config = parse(&text)?;
    let mut stage = Stage { project, variables: Vec::new() };
    stage.provide(&[], &config.clone().into());

    // `tools` also makes the checks at start, but would download or dial an example's servers.
    let has_servers = config.contains_key("servers");
    let command: &[_] = if has_servers { &["client-config", "generic"] } else { &["tools"] };
    if config.contains_key("locked") {
        if has_servers {
            return Err("locking would start its servers; show the two apart".to_owned());
        }
        stage.run(&["lock"])?;
    }
    let seats = seats(&config);
    assert!(!seats.is_empty(), "nothing would load:\n{shown}");
    seats.into_iter().try_for_each(|(tenant, role)| {
        stage.run(&[command, &["--tenant", tenant, "--role", role]].concat())
    })
}

#[test]
fn every_config_in_the_manual_loads() {
    let blocks = pages().into_iter().flat_map(|page| page.blocks);
    let configs: Vec<Block> =
        blocks.filter(|it| it.language == "toml" && !shows_another_file(&it.text)).collect();
    assert!(configs.len() > 25, "only {} configs were found", configs.len());
    let failures: Vec<_> = configs
        .iter()
        .filter_map(|block| Some(format!("{}: {}", block.place, load(&block.text).err()?)))
        .collect();
    assert!(
        failures.is_empty(),
        "{}\nA block that is no config names its file on its first line, as in `# Cargo.toml`.",
        failures.join("\n")
    );
}

#[test]
fn a_wrong_config_is_noticed_and_only_a_named_file_is_passed_over() {
    assert!(load("[http]\nsesions = false").unwrap_err().contains("sesions"));
    let with_server = "[servers.git]\ncommand = ['git']\n[roles.dev]\nservers = ['gti']";
    assert!(load(with_server).unwrap_err().contains("gti"));
    assert!(load("[auth]\nkey_file = 'key.pem'").unwrap_err().contains("signing key"));

    assert!(shows_another_file("# ~/.codex/config.toml\n[mcp_servers.a]"));
    assert!(!shows_another_file("# /etc/rappmcp/rappmcp.toml\n[roles.a]"));
    assert!(!shows_another_file("# Like Cargo.toml\n[roles.a]"));
}
