//! The way to one URL, which outlasts its sessions: credentials, cookies, redirects and pauses.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::body::Bytes;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Client, Method, StatusCode};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until, timeout};
use url::Url;

use super::cookies::Cookies;
use crate::backends::upstream::error::{ConnectionError, Kind};
use crate::backends::upstream::oauth::{Account, Bearer, Challenge};
use crate::backends::upstream::rpc::message::is_whole_reply;
use crate::backends::upstream::rpc::{MAX_MESSAGE, STRAY_GRACE};
use crate::sys::sync::lock;
use crate::sys::web;

const MAX_REDIRECTS: usize = 5;
const MAX_PAUSES: usize = 3;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than the 5 s after which Node and uvicorn close a connection. One that is closed just
/// as a call is written to it would lose the call, which cannot be sent again.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

pub(crate) struct Link {
    url: Url,
    /// Shared by all links to the server, since it is dear to make.
    client: Arc<OnceCell<Client>>,
    headers: HeaderMap,
    pub(crate) account: Option<Arc<Account>>,
    cookies: Mutex<Cookies>,
    not_before: Mutex<Option<Instant>>,
}

/// With the token that it might quote.
pub(super) struct Response(reqwest::Response, Option<Bearer>);

impl Link {
    pub(crate) fn new(
        url: Url,
        client: Arc<OnceCell<Client>>,
        headers: HeaderMap,
        account: Option<Arc<Account>>,
    ) -> Self {
        Self {
            url,
            client,
            headers,
            account,
            cookies: Mutex::default(),
            not_before: Mutex::default(),
        }
    }

    /// Sends it again only where the server says that it has not run it.
    pub(super) async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Vec<u8>,
        deadline: Instant,
    ) -> Result<Response, ConnectionError> {
        headers.extend(self.headers.clone());
        let (body, mut pauses, mut is_renewed) = (Bytes::from(body), 0, false);
        loop {
            self.wait_out_pause(if pauses > MAX_PAUSES { Instant::now() } else { deadline })
                .await?;
            let bearer = match &self.account {
                Some(account) => Box::pin(account.bearer()).await?,
                None => None,
            };
            bearer.as_ref().map(|it| headers.insert(AUTHORIZATION, it.header.clone()));
            let response = self.follow_redirects(&method, &headers, &body).await?;
            let status = response.status();
            match (status, &self.account) {
                (StatusCode::TOO_MANY_REQUESTS, _) if method == Method::POST => {
                    self.pause_for(retry_after(response.headers()).unwrap_or(USUAL_PAUSE));
                    pauses += 1;
                }
                // Some servers refuse a stream, or a goodbye, to anyone.
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(account))
                    if method == Method::POST =>
                {
                    let challenge = Challenge::of(status, response.headers());
                    Box::pin(account.answer(challenge, bearer, is_renewed)).await?;
                    is_renewed = true;
                }
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, None)
                    if method == Method::POST =>
                {
                    let error = self.refusal(status, response.headers());
                    let words = Response(response, None).body().await.unwrap_or_default();
                    return Err(error.quoting(&String::from_utf8_lossy(&words)));
                }
                _ => return Ok(Response(response, bearer)),
            }
        }
    }

    fn refusal(&self, status: StatusCode, headers: &HeaderMap) -> ConnectionError {
        let (status, wants_oauth) =
            (status.as_u16(), Challenge::of(status, headers).metadata.is_some());
        Kind::Forbidden.saying(match wants_oauth && !self.headers.contains_key(AUTHORIZATION) {
            true => format!("needs a sign-in (HTTP status {status}); give it `oauth = true`, then run `rappmcp login`"),
            false => format!("refused the gateway's credentials (HTTP status {status}); check its `bearer_env` or `headers`"),
        })
    }

    fn pause_for(&self, pause: Duration) {
        *lock(&self.not_before) =
            Some(Instant::now() + pause.clamp(USUAL_PAUSE / 10, LONGEST_PAUSE));
    }

    async fn wait_out_pause(&self, deadline: Instant) -> Result<(), ConnectionError> {
        let pause_end = || lock(&self.not_before).filter(|&end| end > Instant::now());
        while let Some(end) = pause_end() {
            if end >= deadline {
                let seconds = (end - Instant::now()).as_secs() + 1;
                return Err(
                    Kind::Busy.saying(format!("has asked for a pause; try again in {seconds} s"))
                );
            }
            sleep_until(end).await;
        }
        Ok(())
    }

    /// By hand, since a redirect may set a cookie, and a POST must stay one.
    async fn follow_redirects(
        &self,
        method: &Method,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<reqwest::Response, ConnectionError> {
        let (client, mut url) =
            (self.client.get_or_try_init(|| self.new_client()).await?, self.url.clone());
        for _ in 0..=MAX_REDIRECTS {
            let mut request = reqwest::Request::new(method.clone(), url);
            *request.headers_mut() = self.with_cookies(headers.clone());
            *request.body_mut() = (!body.is_empty()).then(|| body.clone().into());
            let response =
                client.execute(request).await.map_err(|error| match error.is_connect() {
                    true => unreachable(&error),
                    false => dropped(&error),
                })?;
            lock(&self.cookies).take_from(response.headers());
            let target = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            let target =
                target.filter(|_| matches!(response.status().as_u16(), 301 | 302 | 307 | 308));
            let Some(target) = target.and_then(|it| response.url().join(it).ok()) else {
                return Ok(response);
            };
            if target.origin() != self.url.origin() {
                return Err(Kind::NotSent.saying(
                    "was not followed: it redirects to another origin; if you trust that one, put it in `url`",
                ));
            }
            url = target;
        }
        Err(Kind::NotSent.saying("was not followed: it redirects in a loop"))
    }

    fn with_cookies(&self, mut headers: HeaderMap) -> HeaderMap {
        let mut cookies = lock(&self.cookies);
        let given = self.headers.get(COOKIE).and_then(|it| it.to_str().ok());
        let all = Vec::from_iter(given.into_iter().chain(cookies.pairs())).join("; ");
        HeaderValue::try_from(all)
            .ok()
            .filter(|it| !it.is_empty())
            .map(|it| headers.insert(COOKIE, it));
        headers
    }

    async fn new_client(&self) -> Result<Client, ConnectionError> {
        let settings = web::client_for(self.url.as_str())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(KEEP_ALIVE);
        web::build(settings).await.map_err(|error| unreachable(&error))
    }
}

impl Response {
    pub(super) fn status(&self) -> StatusCode {
        self.0.status()
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        self.0.headers()
    }

    pub(super) fn is_stream(&self) -> bool {
        web::is_event_stream(self.headers())
    }

    /// Says whether there was more. Silence is the end too, if `is_done` with what has come.
    pub(super) async fn read_into(
        &mut self,
        buffer: &mut Vec<u8>,
        is_done: impl FnOnce(&[u8]) -> bool,
    ) -> Result<bool, ConnectionError> {
        let chunk = match timeout(STRAY_GRACE, self.0.chunk()).await {
            Ok(chunk) => chunk,
            Err(_) if is_done(buffer) => Ok(None),
            Err(_) => self.0.chunk().await,
        };
        let chunk = chunk.map_err(|error| dropped(&error))?;
        Ok(chunk.inspect(|chunk| buffer.extend_from_slice(chunk)).is_some())
    }

    pub(super) async fn body(mut self) -> Result<Vec<u8>, ConnectionError> {
        let (mut body, has_failed) = (Vec::new(), !self.status().is_success());
        while self.read_into(&mut body, |it| has_failed || is_whole_reply(it)).await? {
            if body.len() > MAX_MESSAGE {
                return Err(ConnectionError::too_large());
            }
        }
        Ok(self.masked(body))
    }

    /// No role may learn a token, even from a server that repeats it.
    pub(super) fn masked(&self, message: Vec<u8>) -> Vec<u8> {
        match &self.1 {
            Some(bearer) => bearer.secrets.mask_bytes(&message, &[]),
            None => message,
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok()).or_else(until_date)
}

fn unreachable(error: &reqwest::Error) -> ConnectionError {
    Kind::NotSent.saying(format!("cannot be reached ({})", web::innermost(error)))
}

fn dropped(error: &reqwest::Error) -> ConnectionError {
    Kind::Lost.saying(format!("dropped the request ({})", web::innermost(error)))
}
