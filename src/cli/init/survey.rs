//! What a project's commands need from this machine, learnt without running any of them.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use crate::backends::Action;
use crate::backends::builtin::commands_file;
use crate::config::CommandsFile;
use crate::model::Network;
use crate::sandbox::advice::toolchains;
use crate::sandbox::{Files, Observed, ProcessSpec};
use crate::sys::ambient;
use crate::sys::paths::{real_path, with_slashes};

/// A file that shows a project to be of some kind, and the programs that such a project runs.
const MANIFESTS: [(&str, &[&str]); 7] = [
    ("Cargo.toml", &["cargo"]),
    ("go.mod", &["go"]),
    ("package.json", &["node", "npm"]),
    ("pom.xml", &["mvn", "java"]),
    ("pyproject.toml", &["python3"]),
    ("requirements.txt", &["python3"]),
    ("setup.py", &["python3"]),
];
/// These fail where they cannot keep a cache in the project, unless a variable turns it off.
const CACHES: [(&str, (&str, &str)); 3] = [
    ("mypy", ("MYPY_CACHE_DIR", "/dev/null")),
    ("pytest", ("PYTEST_ADDOPTS", "-p no:cacheprovider")),
    ("ruff", ("RUFF_NO_CACHE", "true")),
];
const ENVIRONMENTS: [&str; 2] = [".venv", "venv"];

/// Paths are as a config writes them.
#[derive(Default)]
pub(super) struct Survey {
    /// Whether its AGENTS.md has a command that can run here.
    pub(super) has_commands: bool,
    /// The names of those that cannot.
    pub(super) unavailable: Vec<String>,
    pub(super) path: Vec<String>,
    pub(super) read: Vec<String>,
    pub(super) variables: Vec<(&'static str, String)>,
    /// More variables, for a role that cannot write the project.
    pub(super) without_caches: BTreeSet<(&'static str, &'static str)>,
}

impl Survey {
    pub(super) fn of(project: &Path) -> Self {
        let own = ENVIRONMENTS.iter().find(|it| project.join(it).join("pyvenv.cfg").is_file());
        let mut spec = bare_role(project, own.map(|it| project.join(it).join("bin")));
        let path = own.iter().map(|it| format!("{{worktree}}/{it}/bin")).collect();
        let mut survey = Self { path, ..Self::default() };

        let kinds = MANIFESTS.iter().filter(|(manifest, _)| project.join(manifest).exists());
        let names = kinds.flat_map(|it| it.1.iter().copied()).chain(own.map(|_| "python3"));
        let mut programs: BTreeSet<_> =
            names.filter_map(|it| spec.find_program(it.as_ref())).collect();
        programs.extend(survey.find_commands(project, &spec));

        programs.iter().for_each(|program| spec.grant_installation(program, &[]));
        let names = programs.iter().filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()));
        let lacks = toolchains::lacking(
            &Observed { programs: names.collect(), ..Observed::default() },
            &spec,
        );
        let mut read: BTreeSet<_> =
            spec.confinement.files.into_iter().flat_map(|it| it.read).collect();
        read.extend(lacks.iter().flat_map(|lack| lack.read.clone()));
        let is_needed = |path: &&PathBuf| {
            !path.starts_with(real_path(project))
                && !path.ancestors().skip(1).any(|it| read.contains(it))
        };
        survey.read = read.iter().filter(is_needed).map(|path| from_home(path)).collect();
        survey.variables = lacks.into_iter().map(|lack| lack.variable).collect();
        // Otherwise a run that passed would end in a note that its registry was refused.
        let has_npm = programs.iter().any(|it| it.ends_with("npm"));
        survey
            .variables
            .extend(has_npm.then(|| ("npm_config_update_notifier", "false".to_owned())));
        survey
    }

    /// Gives the programs of those that can run.
    fn find_commands(&mut self, project: &Path, spec: &ProcessSpec) -> Vec<PathBuf> {
        let (path, mut programs) = (project.join("AGENTS.md"), Vec::new());
        let mut file = CommandsFile::at(&path);
        file.options.arguments = true;
        for tool in commands_file::load(&file.into(), &path).tools {
            let Action::Command { steps, .. } = &tool.action else { continue };
            let is_run = |name| steps.iter().flat_map(|step| &step.argv).any(|word| word == name);
            self.without_caches.extend(CACHES.iter().filter(|it| is_run(it.0)).map(|it| it.1));
            let found = steps.iter().map(|step| {
                let cwd = Some(project.join(&step.cwd)).filter(|it| it.is_dir())?;
                let program = which::which_in(&step.argv[0], spec.env.get("PATH"), cwd).ok()?;
                // A link in the project could lead anywhere.
                let is_lure = step.argv[0].contains('/')
                    && !real_path(&program).starts_with(real_path(project));
                (!is_lure).then_some(program)
            });
            match found.collect::<Option<Vec<_>>>() {
                Some(found) => programs.extend(found),
                None => self.unavailable.push(tool.name().to_owned()),
            }
        }
        self.has_commands = !programs.is_empty();
        programs
    }
}

/// What a role has with no grant, with `first` ahead on its PATH.
fn bare_role(project: &Path, first: Option<PathBuf>) -> ProcessSpec {
    let usual = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = first.into_iter().chain(env::split_paths(&usual)).collect();
    let mut spec = ProcessSpec { cwd: project.to_owned(), ..ProcessSpec::default() };
    spec.env.extend(env::join_paths(&folders).ok().map(|path| ("PATH", path)));
    let programs = folders.iter().filter(|it| it.is_absolute()).map(|it| real_path(it)).collect();
    spec.confinement.files = Some(Files { programs, ..Files::default() });
    spec.confinement.network = Network::Closed;
    spec
}

fn from_home(path: &Path) -> String {
    let beneath = path.strip_prefix(real_path(&ambient::home()));
    beneath.map_or_else(|_| with_slashes(path), |rest| format!("~/{}", with_slashes(rest)))
}
