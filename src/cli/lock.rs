//! `rappmcp lock`

use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use super::output::print;
use super::selection::Selection;
use super::{notes, progress};
use crate::backends::python::environments::Environments;
use crate::backends::python::environments::build::wanted;
use crate::backends::python::locked::Hasher;
use crate::config::{self, Options};
use crate::sys::watcher::Watcher;

#[derive(Args)]
pub(super) struct Lock {
    #[command(flatten)]
    selection: Selection,
}

impl Lock {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let mut chosen =
            self.selection.choose(Options { ignore_lock: true, ..Options::default() })?;
        let config = chosen.config.clone();
        let path =
            config.path.as_deref().context("there is no config to lock; name one with --config")?;
        let path = config::Lock::path_beside(path);
        let (gateway, _) = chosen.open(config.tenant_roles().collect(), Watcher::idle()).await?;

        let (mut lock, mut hasher) = (config::Lock::empty(&path), Hasher::default());
        // Hashed before they are scanned: a file that is saved in between then matches neither.
        let folders = config.roles().flat_map(|role| &role.folders);
        for root in folders.map(|folder| folder.root()).filter(|root| root.exists()) {
            let (digests, _) =
                hasher.digests(root).with_context(|| format!("cannot lock {}", root.display()))?;
            lock.add_folder(root, digests);
        }
        let before = config::Lock::read(&path).unwrap_or_else(|_| config::Lock::empty(&path));
        let (environments, mut pinned_before) = (Environments::of(&config), before.pins());
        for ((needs, _), (python, _)) in wanted(&config).0 {
            let name = needs.to_string();
            let pins = environments.pins(&needs, &python).or_else(|| pinned_before.remove(&name));
            pins.into_iter().for_each(|pins| lock.add_pins(&name, pins));
        }
        let snapshots = progress::every_role(&gateway.catalog, &config).await;
        for snapshot in &snapshots {
            for tool in snapshot.everything() {
                tool.fingerprint()
                    .into_iter()
                    .for_each(|it| lock.add_tool(&tool.name_in_lock(), it));
            }
            // A server that is down just now keeps the tools that were reviewed.
            let servers = snapshot.resolved.iter().flat_map(|resolved| &resolved.role.servers);
            for sha256 in servers.map(|server| &server.get_ref().sha256) {
                if snapshot.everything().all(|tool| tool.source_sha256 != *sha256) {
                    let reviewed = before.tools_from(sha256).into_iter();
                    reviewed.for_each(|(name, tool)| lock.add_tool(name, tool.clone()));
                }
            }
        }
        gateway.shut_down().await;

        notes::report_skipped(&snapshots);
        crate::sys::files::write_shared(&path, lock.to_toml()?.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        let (files, tools) = lock.size();
        print(format!(
            "Wrote {}: {tools} tool(s), {files} file(s). It applies with `locked = true`.",
            path.display()
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
