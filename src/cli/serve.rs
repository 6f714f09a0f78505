//! `rappmcp serve`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::selection::{Opened, Selection};
use crate::config::Seconds;
use crate::executor::os;
use crate::kernel::{Origin, Pin, is_offline};
use crate::mcp;
use crate::watcher::Watcher;

#[derive(Args)]
pub(super) struct Serve {
    /// An agent file or a folder of them; with no role, it is served with your own rights
    path: Option<PathBuf>,
    /// Look at the folders this often, instead of watching them
    #[arg(long, value_name = "SECS")]
    poll: Option<Seconds>,
    #[command(flatten)]
    selection: Selection,
}

impl Serve {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let watcher = Watcher::new(self.poll.map(|Seconds(interval)| interval));
        let Opened { gateway, caller, loader, kernel } =
            self.selection.open(self.path, watcher).await?;
        gateway.catalog.keep_reloading(loader)?;
        if kernel == Origin::BuiltIn
            && gateway.catalog.config().pythons().next().is_some()
            && !is_offline()
        {
            tokio::spawn(fetch_kernel_for_next_start());
        }
        // The scan runs while the client is still getting ready.
        gateway.catalog.shelf(&caller.seat);
        match &gateway.catalog.config().path {
            Some(path) => tracing::info!(
                "serving the role {} of {} on stdio",
                caller.seat.role,
                path.display()
            ),
            None => tracing::info!("serving on stdio with no role"),
        }
        let served = mcp::stdio::serve(gateway.clone(), caller, os::stop_requested()?).await;
        gateway.shut_down().await;
        served?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn fetch_kernel_for_next_start() {
    match Pin::embedded().fetch().await {
        Ok(_) => tracing::info!("fetched the pinned kernel, which the next start will use"),
        Err(error) => tracing::info!("staying with the built-in base class: {error}"),
    }
}
