//! `rappmcp cancel`

use std::process::ExitCode;

use clap::Args;

use super::operating::{Reach, finish};

#[derive(Args)]
pub(super) struct Cancel {
    /// The call's id, as `status` shows it
    id: String,
    #[command(flatten)]
    reach: Reach,
}

impl Cancel {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        finish(self.reach.cancel(&self.id).await.map(|id| format!("Cancelled {id}.")))
    }
}
