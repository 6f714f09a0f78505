//! `rappmcp token revoke` and `rappmcp token restore`

use std::process::ExitCode;

use anyhow::anyhow;
use clap::Args;

use super::read_token;
use crate::cli::arguments::require_known;
use crate::cli::output::{EXIT_NO, print};
use crate::cli::selection::ConfigChoice;
use crate::cluster::CurrentStore;
use crate::config::Config;
use crate::gateway::audit::{Act, Trail, acts};
use crate::gateway::operating::subject_act;
use crate::identity::revocations::subjects::{self, ShutOut};
use crate::identity::{Operator, Verifier, revocations};
use crate::model::names::TenantName;

#[derive(Args)]
pub(in crate::cli) struct Revoke {
    /// Shut out this `sub`, whatever tokens they hold or get, and end their calls
    #[arg(long)]
    subject: Option<String>,
    #[command(flatten)]
    only: Only,
}

#[derive(Args)]
pub(in crate::cli) struct Restore {
    /// The `sub` that was revoked
    #[arg(long)]
    subject: String,
    #[command(flatten)]
    only: Only,
}

#[derive(Args)]
struct Only {
    /// Only as this issuer knows the subject [default: every issuer]
    #[arg(long, requires = "subject")]
    issuer: Option<String>,
    /// Only in this tenant [default: every tenant]
    #[arg(long, requires = "subject")]
    tenant: Option<TenantName>,
    #[command(flatten)]
    config: ConfigChoice,
}

impl Revoke {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let Some(subject) = self.subject else {
            return revoke_token(&self.only.config.load_for_tokens()?).await;
        };
        let ((config, whom), by) = (self.only.settle(subject)?, Operator::local());
        subjects::shut_out(&config, &CurrentStore::default(), &whom, &by.subject).await?;
        record(&config, subject_act(&by, acts::REVOKE, &whom)).await;
        print(format!("Revoked the subject {:?}, {}", whom.subject, places(&config)))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Restore {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let ((config, whom), by, store) =
            (self.only.settle(self.subject)?, Operator::local(), CurrentStore::default());
        let lifted = subjects::restore(&config, &store, &whom, &by.subject).await?;
        if lifted > 0 {
            record(&config, subject_act(&by, acts::RESTORE, &whom)).await;
        }
        let subject = &whom.subject;
        if subjects::is_held_more_widely(&config, &store, &whom).await? {
            eprintln!(
                "rappmcp: {subject:?} is still revoked more widely; leave out --issuer and --tenant"
            );
        } else if lifted == 0 {
            eprintln!("rappmcp: {subject:?} is not revoked, so nothing was changed");
        } else {
            print(format!("Restored the subject {subject:?}, {}", places(&config)))?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(EXIT_NO.into())
    }
}

impl Only {
    fn settle(self, subject: String) -> anyhow::Result<(Config, ShutOut)> {
        let config = self.config.load_for_tokens()?;
        if let Some(tenant) = &self.tenant {
            require_known(
                "tenant",
                tenant.as_str(),
                config.tenants.keys().map(TenantName::as_str),
            )?;
        }
        let whom = ShutOut { subject, issuer: self.issuer, tenant: self.tenant };
        whom.check(&config).map_err(|why| anyhow!(why))?;
        Ok((config, whom))
    }
}

async fn revoke_token(config: &Config) -> anyhow::Result<ExitCode> {
    let token = match Verifier::default().read(config, &read_token()?).await {
        Ok(token) => token,
        Err(why) => {
            eprintln!("rappmcp: nothing was revoked: {why}");
            return Ok(EXIT_NO.into());
        }
    };
    revocations::add(config, &token).await?;
    let tenant = token.granted_roles(config).next().map(|it| it.tenant.clone());
    let whose = ShutOut { subject: token.subject, issuer: Some(token.issuer), tenant };
    record(config, subject_act(&Operator::local(), "admin/revoke_token", &whose)).await;
    print(format!("Revoked {:?} and all tokens delegated from it, {}", token.id, places(config)))?;
    Ok(ExitCode::SUCCESS)
}

async fn record(config: &Config, act: Act<'_>) {
    Trail::default().record_act(config, act).await;
}

fn places(config: &Config) -> String {
    let shared = if config.cluster.is_some() { " and in the cluster's Redis" } else { "" };
    format!("in {}{shared}", config.revocations_dir().display())
}
