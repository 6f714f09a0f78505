//! Starts a command or reaches a URL, for one worktree or subject.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::error::{ConnectionError, Kind};
use super::greeting::Greeter;
use super::oauth::Account;
use super::rpc::web::{Link, Web};
use super::rpc::{Inbox, Pipe, Transport};
use super::settings::Settings;
use crate::config::{Endpoint, Header, Remote, SUBJECT_MARK, ServerCommand};
use crate::executor::OutsideProgram;
use crate::model::{Modes, Subject};
use crate::sandbox::ProcessSpec;

/// Beside all that is not ASCII.
const ESCAPED_IN_SUBJECTS: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
/// Some servers answer a request for their stream only once they have something to send.
const STREAM_WAIT: Duration = Duration::from_secs(1);

/// All that it takes to reach one instance of a server.
pub(super) struct Address {
    pub(super) settings: Arc<Settings>,
    pub(super) spec: Arc<ProcessSpec>,
    pub(super) subject: Subject,
    link: Option<Result<Arc<Link>, ConnectionError>>,
}

impl Address {
    pub(super) fn new(settings: Arc<Settings>, spec: Arc<ProcessSpec>, subject: Subject) -> Self {
        let link = settings.server.remote().map(|remote| link(&settings, remote, &subject));
        Self { settings, spec, subject, link }
    }

    pub(super) fn account(&self) -> Option<&Arc<Account>> {
        self.link.as_ref()?.as_ref().ok()?.account.as_ref()
    }

    pub(super) async fn dial(&self) -> Result<Connection, ConnectionError> {
        let Settings { server, wanted, .. } = &*self.settings;
        let any = Modes { form: server.elicitation, url: server.elicitation };
        let (capabilities, deadline) =
            (&self.settings.capabilities(any), Instant::now() + server.start_timeout);
        let mut transport = self.connect().await?;
        let mut greeting =
            Greeter { transport: &transport, capabilities, deadline }.in_any_era().await;
        // Older SDKs exit on a first request that they do not know.
        if matches!(transport, Transport::Pipe(_))
            && greeting.as_ref().is_err_and(|it| it.kind == Kind::Lost)
        {
            transport = self.connect().await?;
            greeting = Greeter { transport: &transport, capabilities, deadline }.initialize().await;
        }
        let greeting = greeting?;
        if let Transport::Web(web) = &transport
            && !greeting.is_modern
        {
            let has_begun = web.listen();
            if server.elicitation || wanted.resources {
                let _ = timeout(STREAM_WAIT, has_begun).await;
            }
        }
        Ok(Connection::new(transport, greeting, self.settings.clone()))
    }

    async fn connect(&self) -> Result<Transport, ConnectionError> {
        match (&self.settings.server.endpoint, self.link.clone()) {
            (Endpoint::Command(command), _) => self.start(command).await,
            (_, Some(link)) => Ok(Transport::Web(Web::new(link?, Inbox::new(&self.spec.tenant)))),
            (_, None) => Err(Kind::NotSent.saying(
                "lacks a value for its `command`, `url` or `oauth`; set the variable that it names",
            )),
        }
    }

    async fn start(&self, command: &ServerCommand) -> Result<Transport, ConnectionError> {
        let Settings { server, secrets, executor, .. } = &*self.settings;
        let mut spec = ProcessSpec::clone(&self.spec);
        spec.env.extend(server.variables.iter());
        secrets.borrow().withhold_keys(&mut spec.env);
        let program = OutsideProgram {
            program: command.program.clone(),
            arguments: command.arguments(&spec.cwd),
            start_dir: command.start_dir(&spec.cwd),
            spec,
            reads_own_installation: command.reads_own_installation,
        };
        let label = format!("the server `{}`", server.name);
        let started = executor.start_resident(&label, program, secrets.subscribe()).await;
        let (process, output, input) =
            started.map_err(|error| Kind::NotSent.saying(format!("cannot start: {error}")))?;
        Ok(Transport::Pipe(Pipe::new(process, output, input, Inbox::new(&self.spec.tenant))))
    }
}

fn link(
    settings: &Settings,
    remote: &Remote,
    subject: &Subject,
) -> Result<Arc<Link>, ConnectionError> {
    let mut headers: HeaderMap =
        remote.headers.iter().filter_map(|it| header(it, settings, subject)).collect();
    if let Some(name) = &remote.bearer_env {
        headers.insert(
            AUTHORIZATION,
            bearer(name, settings).map_err(|why| Kind::NotSent.saying(why))?,
        );
    }
    let account =
        Account::of(&settings.server, &settings.tenant_role.tenant, subject, &settings.vault);
    Ok(Link::new(remote.url.clone(), settings.client.clone(), headers, account).into())
}

fn header(
    header: &Header,
    settings: &Settings,
    subject: &Subject,
) -> Option<(HeaderName, HeaderValue)> {
    let mut text = header.value.0.clone();
    if header.is_written {
        let subject = utf8_percent_encode(&subject.name, ESCAPED_IN_SUBJECTS).to_string();
        text = text.replace("{tenant}", settings.tenant_role.tenant.as_str());
        text = text
            .replace("{role}", settings.tenant_role.role.as_str())
            .replace(SUBJECT_MARK, &subject);
    }
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some((header.name.parse().ok()?, value))
}

fn bearer(name: &str, settings: &Settings) -> Result<HeaderValue, String> {
    let token = settings.server.variables.get(name).and_then(|value| value.to_str());
    let token = token.map(str::trim).filter(|token| !token.is_empty()).ok_or_else(|| {
        format!(
            "has no token: set {name} for the gateway, or with tenants in the tenant's `env_file`"
        )
    })?;
    let value = HeaderValue::try_from(format!("Bearer {token}")).ok();
    let mut value =
        value.filter(|_| token.bytes().all(|it| it.is_ascii_graphic())).ok_or_else(|| {
            format!(
                "has no usable token: {name} must hold the token alone, with no \"Bearer\" or space"
            )
        })?;
    value.set_sensitive(true);
    Ok(value)
}
