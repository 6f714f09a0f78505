//! `rappmcp token`

mod revoke;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use self::revoke::{Restore, Revoke};
use super::output::{EXIT_NO, print};
use super::selection::ConfigChoice;
use crate::config::keys::SigningKey;
use crate::config::{Config, Pattern, Seconds};
use crate::identity::{self, Asked, AuthError, Choice, Claims, DEFAULT_LIFETIME, Scope, Verifier};
use crate::sys::os;
use crate::sys::text::escape_hidden;

/// Well past the largest token, which the verifier then refuses by name.
const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(Subcommand)]
pub(super) enum Token {
    /// Write a new signing key
    Keygen {
        /// Where to write it; keep it outside every repository
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Print a new token
    Issue(Issue),
    /// Say whose the token on standard input is, and whether it is accepted
    Inspect {
        #[command(flatten)]
        config: ConfigChoice,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke the token on standard input, and all that were delegated from it; or a subject
    Revoke(Revoke),
    /// Let a revoked subject back in
    Restore(Restore),
}

#[derive(Args)]
pub(super) struct Issue {
    #[command(flatten)]
    config: ConfigChoice,
    #[arg(long)]
    role: String,
    /// [else RAPPMCP_TENANT, else the only one]
    #[arg(long)]
    tenant: Option<String>,
    /// Who holds it, for rate limits and the audit trail [default: the role's name]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    subject: Option<String>,
    /// How long it lasts [default: 1h]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Seconds>,
    /// Narrow the role to these tools
    #[arg(long, value_name = "GLOB,...", value_delimiter = ',')]
    tools: Option<Vec<Pattern>>,
    #[arg(long)]
    task_id: Option<String>,
    #[arg(long)]
    session_id: Option<String>,
    /// Where its calls work; with tenants, beneath the tenant's `worktrees`
    #[arg(long, value_name = "DIR")]
    worktree: Option<PathBuf>,
}

impl Token {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Keygen { out } => keygen(&out)?,
            Self::Issue(issue) => issue.run()?,
            Self::Inspect { config, json } => {
                return inspect(&config.load_for_tokens()?, json).await;
            }
            Self::Revoke(revoke) => return revoke.run().await,
            Self::Restore(restore) => return restore.run().await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn keygen(out: &Path) -> anyhow::Result<()> {
    let key = SigningKey::generate().context("cannot generate a key")?;
    os::create_private_file(out)
        .and_then(|mut file| file.write_all(key.as_bytes()).and_then(|()| file.sync_all()))
        .with_context(|| {
            format!("cannot write a new key to {} (a key is never overwritten)", out.display())
        })?;
    Ok(print(format!("Wrote {}. Name it as `key_file` under [auth].", out.display()))?)
}

impl Issue {
    fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_for_tokens()?;
        let tenant_role = Asked::ByFlag(self.role).tenant_role(&config, self.tenant)?;
        let subject = self.subject.unwrap_or_else(|| tenant_role.role.to_string());
        let mut claims = Claims::new(
            &config,
            &tenant_role,
            subject,
            self.ttl.map_or(DEFAULT_LIFETIME, |ttl| ttl.0),
        );
        // With tenants, a relative one is beneath `worktrees`.
        let absolute = |dir| if config.has_tenants { Ok(dir) } else { std::path::absolute(dir) };
        let worktree = self.worktree.map(absolute).transpose()?;
        if let Some(Err(why)) =
            worktree.as_ref().map(|dir| identity::checked_worktree(&config, &tenant_role, dir))
        {
            tracing::warn!("the token is refused until this holds: {why}");
        }
        claims.scope = Scope {
            tools: self.tools,
            task_id: self.task_id,
            session_id: self.session_id,
            worktree,
        };
        Ok(print(claims.sign(&config)?)?)
    }
}

async fn inspect(config: &Config, as_json: bool) -> anyhow::Result<ExitCode> {
    let (text, verifier) = (read_token()?, Verifier::default());
    let genuine = verifier.read(config, &text).await;
    let path =
        genuine.as_ref().ok().and_then(|it| it.validity.only_at()).unwrap_or_default().to_owned();
    let verdict = match verifier
        .verify(config, &text, &path)
        .await
        .and_then(|token| token.caller(config, &Choice::default()))
    {
        Ok(_) | Err(AuthError::Ambiguous(_)) => None,
        Err(why) => Some(why.to_string()),
    };
    let mut report = json!({ "accepted": verdict.is_none(), "reason": verdict });
    match genuine {
        Ok(token) => describe(config, &token, &mut report),
        Err(_) => {
            report["unverified_claims"] =
                jsonwebtoken::dangerous::insecure_decode_claims(&text).unwrap_or_default()
        }
    }
    if as_json {
        print(escape_hidden(&format!("{report:#}")))?;
    } else {
        let lines = report
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null() && **value != json!([]));
        lines
            .into_iter()
            .try_for_each(|(name, value)| print(escape_hidden(&format!("{name}: {value}"))))?;
    }
    Ok(if verdict.is_none() { ExitCode::SUCCESS } else { EXIT_NO.into() })
}

fn describe(config: &Config, token: &identity::Token, report: &mut Value) {
    // The formatter stops at the year 9999.
    let expires = UNIX_EPOCH + Duration::from_secs(token.validity.expires.min(253_402_300_799));
    let facts = [
        ("issuer", json!(token.issuer)),
        ("subject", json!(token.subject)),
        (
            "roles",
            token.granted_roles(config).map(|tenant_role| config.name_of(tenant_role)).collect(),
        ),
        ("expires", json!(humantime::format_rfc3339_seconds(expires).to_string())),
        ("only_at", json!(token.validity.only_at().map(|path| format!("/mcp{path}")))),
        ("claims", json!(Some(&token.claims).filter(|it| !it.is_empty()))),
        ("jti", json!(token.id)),
        ("tools", json!(token.scope.tools)),
        ("task_id", json!(token.scope.task_id)),
        ("session_id", json!(token.scope.session_id)),
        ("worktree", json!(token.scope.worktree)),
        ("delegated_by", token.ancestors().map(|actor| actor.role.as_str()).collect()),
    ];
    facts.into_iter().for_each(|(name, value)| report[name] = value);
}

fn read_token() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    let text = crate::sys::files::text(bytes).context("cannot read the token on standard input")?;
    Ok(text.trim().trim_start_matches("Bearer ").to_owned())
}
