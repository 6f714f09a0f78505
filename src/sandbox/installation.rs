//! What a program needs to read in order to run, and nothing that only lies beside it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use url::Url;

use super::ProcessSpec;
use super::grants::holds_home;
use super::private::{is_likely_secret, likely_secrets};
use crate::config::{ProgramTool, ServerCommand};
use crate::sys::paths::real_path;
use crate::sys::shortage;
use crate::sys::{files, os};

const MAX_LINKS: usize = 8;
const INTERPRETERS: [&str; 7] = ["python", "node", "bun", "deno", "java", "bash", "sh"];
const SCRIPTS: [&str; 7] = ["py", "js", "mjs", "cjs", "ts", "jar", "sh"];
const NODE_FILES: [&str; 6] = ["js", "mjs", "cjs", "ts", "node", "wasm"];
const NODE_FOLDERS: [&str; 5] = ["bin", "build", "dist", "lib", "src"];

/// What belongs to the programs in PREFIX/bin, if PREFIX has the first of these.
#[rustfmt::skip]
const LAYOUTS: &[(&str, &[&str])] = &[
    ("bin", &["lib", "lib64", "libexec"]),
    ("pyvenv.cfg", &["bin", "include", "pyvenv.cfg", "share"]),
    ("conda-meta", &["bin", "share", "ssl"]),
    ("release", &["bin", "conf", "release"]),
    // A version manager's.
    ("shims", &["bin", "installs", "libexec", "plugins", "pyenv.d", "version", "versions"]),
];

struct InstallationSearch<'a> {
    spec: &'a ProcessSpec,
    read: BTreeSet<PathBuf>,
    listed: BTreeSet<PathBuf>,
    followed: BTreeSet<PathBuf>,
    /// Set once a step has gone through the worktree or a place that the role can write. Whoever
    /// wrote that could aim it anywhere, so from there it leads only to an installed Python.
    is_doubtful: bool,
}

impl ProcessSpec {
    /// Lets it read what the program `found` is installed with. Blocks.
    pub(crate) fn grant_installation(&mut self, found: &Path, arguments: &[OsString]) {
        let (read, listed, followed) = Default::default();
        let mut own = InstallationSearch { spec: self, read, listed, followed, is_doubtful: false };
        own.program(found);
        if let Some(script) = script_of(found, arguments.iter().map(|it| self.cwd.join(it))) {
            own.is_doubtful = false;
            own.links(&script);
            own.script(&real_path(&script));
        }
        let InstallationSearch { read, listed, .. } = own;
        if let Some(files) = &mut self.confinement.files {
            let new: Vec<_> = read.into_iter().filter(|path| !files.can_read(path)).collect();
            files.read.extend(new);
            files.listed.extend(listed);
        }
    }

    /// Likewise, if the config's version gives a server that.
    pub(crate) fn grant_to_server(&mut self, command: &ServerCommand) {
        let found = command.reads_own_installation.then(|| self.find_program(&command.program));
        if let Some(found) = found.flatten() {
            let start = command.start_dir(&self.cwd).unwrap_or_default();
            let arguments = command.arguments(&self.cwd).into_iter();
            self.grant_installation(
                &found,
                &Vec::from_iter(arguments.map(|it| start.join(it).into())),
            );
        }
    }

    /// Likewise for a program that is a tool. What a caller names is granted nothing.
    pub(crate) fn grant_to_program(&mut self, tool: &ProgramTool) {
        let found = tool.reads_own_installation.then(|| self.find_program(&tool.program));
        let cwd = tool.cwd.as_ref().and_then(|it| it.within(Some(&self.cwd))).unwrap_or_default();
        let fixed = tool.words.iter().filter(|word| !word.contains('{'));
        if let Some(found) = found.flatten() {
            self.grant_installation(
                &found,
                &fixed.map(|it| cwd.join(it).into()).collect::<Vec<_>>(),
            );
        }
    }

    pub(crate) fn find_program(&self, program: &Path) -> Option<PathBuf> {
        which::which_in(program, self.env.get("PATH"), &self.cwd).ok()
    }
}

impl InstallationSearch<'_> {
    fn program(&mut self, path: &Path) {
        let is_program = path.metadata().is_ok_and(|it| os::is_executable(&it));
        if !is_program || !self.followed.insert(path.to_owned()) {
            return;
        }
        let (steps, real) = (self.links(path), real_path(path));
        for folder in steps.iter().filter_map(|step| step.parent()) {
            let prefix = folder.parent().filter(|prefix| !holds_home(prefix));
            let is_for_programs = ["bin", "sbin", "shims"].iter().any(|it| folder.ends_with(it));
            match prefix.filter(|_| is_for_programs) {
                Some(prefix) if !self.is_doubtful => self.prefix(prefix),
                Some(prefix) if in_lib(prefix, "os.py").next().is_some() => {
                    self.add(prefix.join("lib"));
                    self.read.extend(Some(real.clone()).filter(|it| it.starts_with(folder)));
                }
                _ => {}
            }
        }
        let interpreter = interpreter_of(&real);
        match &interpreter {
            Some(_) => self.script(&real),
            None if !self.is_doubtful => self.add(real),
            None => {}
        }
        let interpreter =
            interpreter.and_then(|(program, argument)| match program.ends_with("env") {
                true => self.spec.find_program(argument?.as_ref()),
                false => Some(program),
            });
        interpreter.inspect(|interpreter| self.program(interpreter));
    }

    /// `path`, and each file that it leads on to, with their folders resolved.
    fn links(&mut self, path: &Path) -> Vec<PathBuf> {
        let next = |step: &PathBuf| Some(step.parent()?.join(step.read_link().ok()?));
        let steps = std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS);
        let (cwd, files) = (real_path(&self.spec.cwd), self.spec.confinement.files.as_ref());
        let is_open =
            |it: &Path| it.starts_with(&cwd) || files.is_some_and(|own| own.can_write(it));
        let resolve = |step: PathBuf| {
            let named = step.ancestors().filter(|it| it.file_name().is_some());
            self.is_doubtful |= named.filter_map(Path::parent).any(|it| is_open(&real_path(it)));
            Some(real_path(step.parent()?).join(step.file_name()?))
        };
        steps.filter_map(resolve).collect()
    }

    fn prefix(&mut self, prefix: &Path) {
        let layouts = LAYOUTS.iter().filter(|(mark, _)| prefix.join(mark).exists());
        layouts.flat_map(|it| it.1).for_each(|part| self.add(prefix.join(part)));
        if !prefix.join("pyvenv.cfg").exists() {
            return;
        }
        self.program(&prefix.join("bin/python"));
        // A package that was installed with `-e` stays where its source is.
        let packages = in_lib(prefix, "site-packages").flat_map(|it| children(&it));
        for project in packages.filter_map(|it| editable_source(&it)).collect::<Vec<_>>() {
            self.python_sources(&project.join("src"));
            self.python_sources(&project);
        }
    }

    fn script(&mut self, script: &Path) {
        let Some(folder) = script.parent().filter(|_| !self.is_doubtful) else { return };
        self.add(script.to_owned());
        if let Some(packages) = script.ancestors().filter(|it| it.ends_with("node_modules")).last()
        {
            return self.add(packages.to_owned());
        }
        let mut above = folder.ancestors().take_while(|it| !holds_home(it));
        if has_type(script, &["py"]) {
            self.python_sources(folder);
        } else if has_type(script, &NODE_FILES)
            && let Some(top) = above.find(|it| it.join("package.json").exists()).or(Some(folder))
            && !holds_home(top)
        {
            self.add(top.join("package.json"));
            top.ancestors().for_each(|it| self.add(it.join("node_modules")));
            let is_code = |it: &PathBuf| {
                has_type(it, &NODE_FILES)
                    || script.starts_with(it)
                    || NODE_FOLDERS.iter().any(|name| it.ends_with(name))
            };
            children(top).into_iter().filter(is_code).for_each(|it| self.source(it));
        }
    }

    fn python_sources(&mut self, folder: &Path) {
        if !holds_home(folder) && folder.is_dir() && real_path(folder) == folder {
            // Python finds a module by listing.
            self.listed.insert(folder.to_owned());
            let is_code = |it: &PathBuf| has_type(it, &["py"]) || it.join("__init__.py").exists();
            children(folder).into_iter().filter(is_code).for_each(|it| self.source(it));
        }
    }

    /// People keep an env file among their code.
    fn source(&mut self, path: PathBuf) {
        if likely_secrets(&path).next().is_none() {
            self.add(path);
        } else if !is_likely_secret(&path) && !path.is_symlink() {
            children(&path).into_iter().for_each(|it| self.source(it));
            self.listed.insert(path);
        }
    }

    /// A link is left out, since it could lead anywhere.
    fn add(&mut self, path: PathBuf) {
        self.read.extend(Some(path).filter(|it| it.exists() && real_path(it) == *it));
    }
}

/// The program on a script's `#!` line, and the first word after it that is no option.
pub(crate) fn interpreter_of(script: &Path) -> Option<(PathBuf, Option<String>)> {
    let file = script.is_file().then(|| os::open_without_waiting(script).ok())??;
    let mut line = String::new();
    BufReader::new(file.take(256)).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    Some((words.next()?.into(), words.find(|word| !word.starts_with('-')).map(Into::into)))
}

/// The widest folder above the resolved `path` that looks like one program's installation.
pub(super) fn containing(path: &Path) -> Option<&Path> {
    let is_prefix = |folder: &Path| {
        let has = |name: &str| folder.join(name).exists();
        has("bin") && ["lib", "libexec", "pkg"].into_iter().any(has) && !folder.ends_with(".local")
    };
    let above = path.ancestors().take_while(|it| it.parent().is_some() && !holds_home(it));
    above.filter(|it| it.ends_with("node_modules") || is_prefix(it)).last()
}

fn editable_source(record: &Path) -> Option<PathBuf> {
    let text = files::read_text(&record.join("direct_url.json"), ByteSize::kib(8)).ok()?;
    let origin: serde_json::Value = serde_json::from_str(&text).ok()?;
    let url = origin["url"].as_str().filter(|_| origin["dir_info"]["editable"] == true)?;
    Some(real_path(&Url::parse(url).ok()?.to_file_path().ok()?))
}

/// Each PREFIX/lib/*/NAME that exists.
fn in_lib(prefix: &Path, name: &str) -> impl Iterator<Item = PathBuf> {
    let is_python = |it: &PathBuf| {
        it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"python"))
    };
    let versions = children(&prefix.join("lib")).into_iter().filter(is_python);
    versions.map(move |it| it.join(name)).filter(|it| it.exists())
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).inspect_err(shortage::note);
    entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The one among `arguments` that `program` runs, and may therefore read.
pub(crate) fn script_of(
    program: &Path,
    mut arguments: impl Iterator<Item = PathBuf>,
) -> Option<PathBuf> {
    let name = program.file_name()?.to_string_lossy();
    let is_interpreter = INTERPRETERS.iter().any(|it| name.starts_with(it));
    arguments.find(|it| is_interpreter && has_type(it, &SCRIPTS))
}

fn has_type(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|it| extensions.iter().any(|&known| it == known)) && file.is_file()
}
