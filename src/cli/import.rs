//! `rappmcp import`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;

use super::output::print;
use crate::config::{Loader, MAX_SIZE, Options, Problems, Project, trust};
use crate::import::{self, Document, Importer, Outcome};
use crate::model::names::RoleName;
use crate::sys::paths::real_path;
use crate::sys::text::printable;
use crate::sys::{ambient, files};

#[derive(Args)]
pub(super) struct Import {
    /// A client's config, such as .mcp.json or .codex/config.toml
    file: PathBuf,
    /// The role that gets the servers [else the config's default_role, else reviewer]
    #[arg(long)]
    role: Option<RoleName>,
    /// Add them to the config, instead of printing a new one
    #[arg(long)]
    write: bool,
    /// The config to write [else RAPPMCP_CONFIG, else the project's rappmcp.toml]
    #[arg(long, value_name = "FILE", requires = "write")]
    config: Option<PathBuf>,
}

impl Import {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let entries = import::read(&self.file)?;
        let named = self
            .config
            .as_deref()
            .map(ambient::absolute)
            .or_else(|| ambient::path_variable("RAPPMCP_CONFIG"));
        let (is_named, project) = (named.is_some(), Project::current());
        let path = named.or_else(|| project.nearest_config()).unwrap_or_else(|| project.config());
        let shown = path.display();
        let old = (self.write && path.exists()).then(|| files::read_text(&path, MAX_SIZE));
        let old = old.transpose().with_context(|| format!("cannot read {shown}"))?;
        let options =
            Options { base_class_is_pinned: true, ignore_lock: true, ..Options::default() };
        let loader = Loader::new(Options { config: Some(path.clone()), ..options })?;
        let mut document = Document::new(old.as_deref(), self.role.as_ref())
            .with_context(|| format!("cannot add to {shown}"))?;
        loader
            .check(&document.text())
            .context("nothing is written, since the config does not load")?;

        let (mut importer, mut imported) = (Importer::new(Path::is_file), 0);
        let total = entries.len();
        for (written, entry) in entries {
            let Outcome { name, server, remarks } =
                add(importer.import(&written, entry), &mut document, &loader);
            imported += usize::from(server.is_some());
            let renamed =
                (name != written && server.is_some()).then(|| format!("it is called {name} here"));
            for remark in renamed.into_iter().chain(remarks) {
                eprintln!("{}", printable(&format!("{written:.64}: {remark}")));
            }
        }
        ensure!(
            imported > 0,
            "no server of {} can be imported, so nothing is written",
            self.file.display()
        );
        document.remarks().iter().for_each(|it| eprintln!("the role {}: {it}", document.role()));
        if !self.write {
            print(document.text().trim_end())?;
            return Ok(ExitCode::SUCCESS);
        }

        // An edit that nobody has read must not become trusted along with this one.
        let is_trusted = old.is_none_or(|old| trust::covers(&path, &old));
        // A link stays one.
        files::write_shared(&real_path(&path), document.text().as_bytes())
            .with_context(|| format!("cannot write {shown}"))?;
        print(format!("Wrote {shown}, with {imported} of {total} servers."))?;
        if is_trusted {
            trust::grant(&path, false).context("cannot record the config as trusted")?;
        } else if !is_named {
            print("It was not trusted before. Read it, and run: rappmcp trust")?;
        }
        print(format!("Next: rappmcp tools --role {}", document.role()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A server with which the config would not load is left out.
fn add(outcome: Outcome, document: &mut Document, loader: &Loader) -> Outcome {
    let Some(server) = &outcome.server else { return outcome };
    let mut with_it = document.clone();
    let first = |problems: Problems| problems.0.into_iter().take(1).map(|it| it.message).collect();
    match with_it
        .add(&outcome.name, server)
        .and_then(|()| loader.check(&with_it.text()).map_err(first))
    {
        Ok(()) => *document = with_it,
        Err(why) => return Outcome::left_out(outcome.name, &why),
    }
    outcome
}
