//! Builds environments with uv, which runs confined since a package's build is its author's code.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, bail, ensure};

use super::{Environments, MAX_RECORD, NAME_LENGTH, RECORD_VERSION, Record, Requirements};
use crate::backends::python::{file, folder};
use crate::config::{Config, Sandbox};
use crate::executor::{Executor, Installation, OutsideProgram};
use crate::model::Python;
use crate::sandbox::installer;
use crate::sys::digest::sha256;
use crate::sys::{files, os};

const NO_UV: &str = "uv is not on PATH; install it, as with `pip install uv`";

/// Each set of requirements, with an interpreter that is to have it and the first file that asks.
pub(crate) type Wanted = BTreeMap<(Requirements, PathBuf), (Python, PathBuf)>;

/// Of every role, and why some files could not say. Blocks.
pub(crate) fn wanted(config: &Config) -> (Wanted, Vec<String>) {
    let (mut wanted, mut mistakes) = (Wanted::new(), Vec::new());
    let roles = config.tenants.values().flat_map(|tenant| tenant.roles.values());
    let mut seen = std::collections::HashSet::new();
    for folder in roles.flat_map(|role| &role.folders).filter(|&it| seen.insert(it)) {
        for path in folder::list(&folder.path, folder.recursive).files {
            // One that cannot be read is reported when it is loaded.
            let source = files::read_at_most(&path, file::MAX_SIZE).unwrap_or_default();
            let needs = Requirements::of_file(folder, &String::from_utf8_lossy(&source));
            let needs = needs.unwrap_or_else(|why| {
                mistakes
                    .push(format!("{}: its `# /// script` header is wrong: {why}", path.display()));
                Requirements::of_folder(folder)
            });
            if let Some(needs) = needs {
                let key = (needs, folder.python.program.clone());
                wanted.entry(key).or_insert((folder.python.clone(), path));
            }
        }
    }
    (wanted, mistakes)
}

pub(crate) struct Built {
    pub(crate) pins: Vec<String>,
    /// False if it was there already.
    pub(crate) is_new: bool,
}

pub(crate) struct Builder<'a> {
    pub(crate) environments: &'a Environments,
    pub(crate) executor: &'a Executor,
    pub(crate) sandbox: Sandbox,
    pub(crate) said_gaps: Once,
}

impl Builder<'_> {
    /// With no `pins`, it chooses the newest versions that fit.
    pub(crate) async fn build(
        &self,
        needs: &Requirements,
        python: &Python,
        pins: Option<Vec<String>>,
    ) -> anyhow::Result<Built> {
        let base = self.executor.installation(python).await?;
        let ((major, minor), asked) =
            (base.version, needs.requires_python.as_deref().unwrap_or_default());
        match needs.allows_python(base.version) {
            Some(true) => {}
            Some(false) => bail!(
                "it requires Python {asked}, and {} is {major}.{minor}; name another with the \
                 folder's `python`",
                base.executable.display()
            ),
            None => bail!("its `requires-python` is {asked:?}; write it as in \">=3.11\""),
        }
        let home = &self.environments.folder;
        os::create_private_dir(home)
            .with_context(|| format!("cannot create {}", home.display()))?;
        let pins = match pins {
            Some(pins) => pins,
            None => self.resolve(needs, &base).await?,
        };
        let name =
            sha256(format!("{}\n{major}.{minor}\n{}", base.executable.display(), pins.join("\n")));
        let name = name[..NAME_LENGTH].to_owned();
        let turn = File::create(home.join(&name).with_extension("lock"))?;
        turn.lock()?;
        let is_new = !self.environments.is_whole(&name);
        if is_new {
            self.install(&name, &pins, &base).await?;
        }
        let record = Record { version: RECORD_VERSION, name, base: base.executable, pins };
        let (path, bytes) =
            (self.environments.record_path(needs, python), serde_json::to_vec(&record)?);
        // A running gateway loads its files again when this changes.
        if files::read_at_most(&path, MAX_RECORD).ok().as_ref() != Some(&bytes) {
            files::write_private(&path, &bytes)?;
        }
        Ok(Built { pins: record.pins, is_new })
    }

    /// The pins hold on every platform, so that one lock serves them all.
    async fn resolve(
        &self,
        needs: &Requirements,
        base: &Installation,
    ) -> anyhow::Result<Vec<String>> {
        let scratch = tempfile::tempdir_in(&self.environments.folder)?;
        let (asked, pinned) = (scratch.path().join("asked.in"), scratch.path().join("pins.txt"));
        fs::write(&asked, Vec::from_iter(needs.dependencies.iter().cloned()).join("\n"))?;
        let words = "pip compile --universal --generate-hashes --no-header --no-annotate";
        let named = [("--python", &*base.executable), ("--output-file", &pinned), ("--", &asked)];
        self.uv(words, &named, base, &[scratch.path()]).await?;
        let text = files::read_text(&pinned, MAX_RECORD)?.replace("\\\r\n", "").replace("\\\n", "");
        let pins = text.lines().filter(|line| line.starts_with(char::is_alphanumeric));
        Ok(pins.map(|pin| pin.split_whitespace().collect::<Vec<_>>().join(" ")).collect())
    }

    /// Where it is to stay, since its scripts hold their own path.
    async fn install(
        &self,
        name: &str,
        pins: &[String],
        base: &Installation,
    ) -> anyhow::Result<()> {
        let (place, mark) = (self.environments.folder.join(name), self.environments.mark_of(name));
        let _ = fs::remove_file(&mark);
        let _ = fs::remove_dir_all(&place);
        fs::create_dir(&place).with_context(|| format!("cannot create {}", place.display()))?;
        let scratch = tempfile::tempdir_in(&self.environments.folder)?;
        let (pinned, writable) = (scratch.path().join("pins.txt"), [scratch.path(), &place]);
        fs::write(&pinned, pins.join("\n"))?;
        let install = async {
            let named = [("--python", &*base.executable), ("--", &place)];
            self.uv("venv --no-project --allow-existing", &named, base, &writable).await?;
            // Workers write no bytecode, so they would compile each package on every import.
            let words = "pip sync --compile-bytecode --link-mode=copy --allow-empty-requirements";
            self.uv(words, &[("--python", &place), ("--", &pinned)], base, &writable).await
        };
        install.await.inspect_err(|_| drop(fs::remove_dir_all(&place)))?;
        Ok(fs::write(mark, "")?)
    }

    /// It works in the first of `writable`, with a cache there that no other build shares.
    async fn uv(
        &self,
        words: &str,
        named: &[(&str, &Path)],
        base: &Installation,
        writable: &[&Path],
    ) -> anyhow::Result<()> {
        let program = which::which("uv").ok().context(NO_UV)?;
        let spec = installer::spec(&base.folders, writable, self.sandbox != Sandbox::Off);
        let gaps = crate::sandbox::gaps(&spec.confinement);
        ensure!(
            gaps.is_empty() || self.sandbox != Sandbox::Required,
            "`sandbox` is \"required\", and this machine cannot enforce {}",
            gaps.join("; ")
        );
        self.said_gaps
            .call_once(|| gaps.iter().for_each(|it| tracing::warn!("not enforced: {it}")));
        let named = named.iter().flat_map(|&(flag, path)| [OsStr::new(flag), path.as_os_str()]);
        let words = words.split(' ').chain(["--quiet", "--no-python-downloads", "--color=never"]);
        let arguments: Vec<OsString> = words.map(OsStr::new).chain(named).map(Into::into).collect();
        let uv = OutsideProgram {
            program,
            arguments,
            spec,
            start_dir: None,
            reads_own_installation: true,
        };
        let exit = self.executor.run_to_end("uv", uv).await.context("cannot start uv")?;
        ensure!(exit.is_success, "uv failed ({}):\n{}", exit.status, exit.last_words.trim_end());
        Ok(())
    }
}
