//! A server that a client starts.

use std::path::Path;

use serde_json::Value;
use toml_edit::{Array, Table};

use super::secrets::{self, Doubt};
use super::server::{Draft, words_of};
use super::values::{Slot, for_shell, variables_in, without_variables};
use crate::sys::ambient;

const SHELLS: [&str; 3] = ["sh", "bash", "zsh"];
const SHELL_SIGNS: [&str; 5] = ["&&", "||", "|", ";", ">"];
const PROGRAM: Slot<'_> = Slot {
    label: "its program",
    name: "",
    is_variable: false,
    workspace: "{project_root}",
    doubt: Doubt::Little,
};

impl Draft<'_> {
    pub(super) fn command(&mut self) -> Result<(), String> {
        let mut words = self.words()?;
        let mut env = self.pairs(&["env", "environment"]);
        let is_setting = |word: &String| {
            matches!(&**word, "env" | "/usr/bin/env")
                || word.split_once('=').is_some_and(|it| !it.0.contains(['/', '-']))
        };
        let settings = words.drain(..words.iter().take_while(|it| is_setting(it)).count());
        env.extend(settings.filter_map(|it| {
            it.split_once('=').map(|(name, it)| (name.to_owned(), it.to_owned()))
        }));
        let (program, arguments) = words.split_first().ok_or("its `command` is empty")?;
        let launcher = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
        let names_us = |word: &String| word.split(['@', '=']).next() == Some("rappmcp");
        if launcher == "rappmcp"
            || matches!(&*launcher, "uvx" | "uv" | "pipx") && arguments.iter().any(names_us)
        {
            return Err("it is this gateway itself".to_owned());
        }
        if let Some(at) = arguments.iter().position(|it| it.split('@').next() == Some("mcp-remote"))
        {
            return self.bridged(&arguments[at + 1..], &env);
        }

        let mut program = self.with_known_filled_in(program, PROGRAM);
        if !variables_in(&program).is_empty()
            || secrets::looks_so(&program, Doubt::Little)
                && !(self.importer.is_file)(program.as_ref())
        {
            return Err(
                "its program's name holds a variable, or what may be a secret; write it out"
                    .to_owned(),
            );
        }
        if program.contains('/') {
            program = in_project(&program, "{project_root}");
        }
        let mut passed = self.list(&["env_vars"]);
        let mut command = Array::from_iter([&program]);
        let is_shell = SHELLS.contains(&&*launcher);
        for (index, word) in arguments.iter().enumerate() {
            // A shell puts in the variables of its own script.
            let is_script =
                is_shell && arguments[..index].last().is_some_and(|it| asks_for_script(it));
            if is_script && !secrets::looks_so(&without_variables(word), Doubt::Some) {
                let (script, given) = (for_shell(word), ["HOME", "PATH", "PWD", "SA_WORKTREE"]);
                passed
                    .extend(variables_in(&script).into_iter().filter(|it| !given.contains(&&**it)));
                command.push(script);
            } else {
                let follows_withheld = command.get(index).is_some_and(|it| !it.is_str());
                command.push(self.argument(index, arguments, follows_withheld));
            }
        }
        self.set("command", command.clone());
        if let Some(cwd) = self.text(&["cwd"]) {
            let cwd = self.with_known_filled_in(
                &cwd,
                Slot { label: "`cwd`", workspace: "{worktree}", ..PROGRAM },
            );
            match variables_in(&cwd).is_empty() {
                true => self.set("cwd", in_project(&cwd, "{worktree}")),
                false => {
                    self.remark("`cwd` holds a variable, and is not carried over; write it out")
                }
            }
        }
        let variables = self.variables(env, &mut passed);
        let in_scripts = arguments.iter().filter(|_| is_shell).flat_map(|it| it.split_whitespace());
        let launchers = Vec::from_iter(in_scripts.chain([&*launcher]));
        self.foresee(&launchers, &command, &variables, &mut passed);
        if !passed.is_empty() {
            self.set("pass_env", Array::from_iter(passed));
        }
        self.server.table["env"] = variables.into();
        Ok(())
    }

    fn words(&mut self) -> Result<Vec<String>, String> {
        let (command, arguments) =
            (self.take(&["command"]).unwrap_or_default(), self.list(&["args"]));
        let is_line = |text: &str| {
            text.trim().contains(' ')
                && !text.contains('\\')
                && !(self.importer.is_file)(text.as_ref())
        };
        let mut words = match &command {
            Value::String(line)
                if is_line(line) && (arguments.is_empty() || !line.starts_with('/')) =>
            {
                let words =
                    shlex::split(line).ok_or("its `command` has a quote that is not closed")?;
                let needs_shell = words.iter().any(|it| SHELL_SIGNS.contains(&&**it));
                if needs_shell { vec!["sh".into(), "-c".into(), line.clone()] } else { words }
            }
            Value::String(program) => vec![program.trim().to_owned()],
            Value::Array(_) => words_of(&command),
            _ => return Err("its `command` is neither text nor a list".to_owned()),
        };
        words.extend(arguments);
        if cfg!(not(windows))
            && matches!(&words[..], [cmd, flag, ..] if matches!(&**cmd, "cmd" | "cmd.exe") && flag == "/c")
        {
            words.drain(..2);
        }
        Ok(words)
    }

    fn argument(
        &mut self,
        index: usize,
        all: &[String],
        follows_withheld: bool,
    ) -> toml_edit::Value {
        let word = &all[index];
        let flag = all[..index]
            .last()
            .filter(|it| it.starts_with('-') && !it.contains('=') && !word.starts_with("--"));
        let own_flag = word
            .split_once('=')
            .map(|it| it.0)
            .filter(|it| it.starts_with('-') || secrets::is_named_so(it));
        let own_flag = own_flag
            .filter(|it| it.chars().all(|it| it.is_ascii_alphabetic() || matches!(it, '-' | '_')));
        // A secret may look like a flag, and must not end up in a variable's name.
        let flag = flag.and_then(|it| match follows_withheld {
            true => secrets::is_named_so(it).then_some("secret"),
            false => Some(it.as_str()),
        });
        let name = own_flag.or(flag).unwrap_or("argument");
        let is_package = all[..index].iter().all(|it| it.starts_with('-') || it == "run");
        let doubt = match name {
            _ if is_package => Doubt::Little,
            "-p" | "-k" | "-t" => Doubt::Much,
            _ => Doubt::Some,
        };
        let label = &format!("argument {}", index + 1);
        self.value(word, Slot { label, name, is_variable: false, workspace: "{worktree}", doubt })
    }

    fn variables(&mut self, env: Vec<(String, String)>, passed: &mut Vec<String>) -> Table {
        let mut table = Table::new();
        table.set_dotted(true);
        // A variable takes no placeholder, and `.` is the project only where the server starts there.
        let project = ambient::absolute("".as_ref()).display().to_string();
        let workspace =
            if self.server.table.contains_key("cwd") { project.trim_end_matches('/') } else { "." };
        for (name, text) in env {
            if name == "PATH" {
                self.remark("PATH is not carried over; put its folders in the role's `path`");
                continue;
            }
            let slot = Slot {
                label: &name,
                name: &name,
                is_variable: true,
                workspace,
                doubt: Doubt::Much,
            };
            let value = self.value(&text, slot);
            let is_passed_on = value.as_inline_table().is_some_and(|it| it.len() == 1)
                && variables_in(&text) == [&*name];
            // What comes `from` outside is masked in results, which would garble a plain setting.
            if is_passed_on
                && !secrets::is_named_so(&name)
                && !name.ends_with("URL")
                && !name.ends_with("URI")
            {
                passed.push(name);
            } else {
                table[&name] = value.into();
            }
        }
        table
    }
}

/// As `-c` and `-lc` do of a shell.
fn asks_for_script(flag: &str) -> bool {
    flag.strip_prefix('-')
        .is_some_and(|it| it.contains('c') && it.bytes().all(|it| it.is_ascii_alphabetic()))
}

/// A client takes a relative path from the project, and a config from its own folder.
fn in_project(path: &str, project: &str) -> String {
    match path.starts_with(['/', '~', '{']) || Path::new(path).is_absolute() {
        true => path.to_owned(),
        false => format!("{project}/{}", path.strip_prefix("./").unwrap_or(path)),
    }
}
