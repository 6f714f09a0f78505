//! `rappmcp console`

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use clap::Args;

use super::output::print;
use super::selection::Selection;
use crate::admin::{self, Links};
use crate::backends::python::cache::ScanStore;
use crate::config::Options;
use crate::mcp;
use crate::sys::os::Stops;
use crate::sys::watcher::Watcher;

#[derive(Args)]
#[command(
    mut_arg("role", |arg| arg.hide(true)),
    mut_arg("tenant", |arg| arg.hide(true)),
    mut_arg("token_file", |arg| arg.hide(true))
)]
pub(super) struct Console {
    /// The port on loopback [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// The audit trail to show [else the config's]
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

impl Console {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let options = Options { audit: self.audit, wants_role: true, ..Options::default() };
        let mut chosen = self.selection.choose(options)?;
        chosen.scan_store = Some(ScanStore::of_this_user());
        let (gateway, _) =
            chosen.open(chosen.config.tenant_roles().collect(), Watcher::new(None)).await?;
        gateway.catalog.keep_reloading(chosen.loader)?;
        let mut stops = Stops::listen()?;
        let listener =
            mcp::http::bind(&[(Ipv4Addr::LOCALHOST, self.port.unwrap_or(0)).into()]).await?;
        let (address, links) = (listener.local_addr()?, Arc::<Links>::default());
        // No browser is started, since every user could read the link on its command line.
        print_link(address, &links)?;
        if io::stdin().is_terminal() {
            eprintln!("Open this link, which works once. Enter prints another, and Ctrl-C stops.");
        }
        let for_more = links.clone();
        thread::spawn(move || {
            io::stdin()
                .lines()
                .map_while(Result::ok)
                .try_for_each(|_| print_link(address, &for_more))
        });
        mcp::http::serve_until(
            listener,
            admin::for_this_machine(gateway.clone(), links),
            stops.next(),
        )
        .await;
        gateway.shut_down().await;
        Ok(ExitCode::SUCCESS)
    }
}

fn print_link(address: SocketAddr, links: &Links) -> io::Result<()> {
    print(format!("http://{address}/admin/#link/{}", links.renew()))
}
