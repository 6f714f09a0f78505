//! `POST /token`: token exchange, after RFC 8693.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::response::{IntoResponse, Response};

use super::{Server, bearer, endpoint, metadata, refuse};
use crate::config::{Config, Pattern, Seconds};
use crate::identity::{Choice, Credential, DEFAULT_LIFETIME, Scope, delegation, own_name};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT_TYPE: &str = "urn:ietf:params:oauth:token-type:jwt";
const MAX_FORM: usize = 64 * 1024;

type Form = HashMap<String, String>;

pub(super) async fn handle(
    State(server): State<Arc<Server>>,
    request: Request,
) -> Result<Response, Response> {
    let (request, body) = request.into_parts();
    let body = endpoint::read(body, MAX_FORM).await?;
    // OAuth treats a parameter with no value as one that was left out.
    let fields = || url::form_urlencoded::parse(&body).filter(|(_, value)| !value.is_empty());
    let mut form: Form = fields().map(|(name, value)| (name.into(), value.into())).collect();
    if form.get("grant_type").is_some_and(|kind| kind != GRANT_TYPE) {
        return Err(refuse(
            StatusCode::BAD_REQUEST,
            "unsupported_grant_type",
            format!("use {GRANT_TYPE}"),
        ));
    }
    let bad = |why: String| refuse(StatusCode::BAD_REQUEST, "invalid_request", why);
    let config = server.gateway.catalog.config();
    let parent = required(&mut form, "subject_token").map_err(bad)?;
    if form.get("requested_token_type").is_some_and(|it| ![TOKEN_TYPE, JWT_TYPE].contains(&&**it)) {
        return Err(bad(format!("`requested_token_type` can only be {TOKEN_TYPE}")));
    }
    let endpoint = metadata::endpoint_url(&config, &request.headers);
    let is_foreign = |(name, target): &(Cow<'_, str>, Cow<'_, str>)| {
        matches!(&**name, "audience" | "resource") && !is_own_target(target, &endpoint, &config)
    };
    if fields().any(|field| is_foreign(&field)) {
        let why = format!("its tokens are good only here; ask for {endpoint}, or for no target");
        return Err(refuse(StatusCode::BAD_REQUEST, "invalid_target", why));
    }
    let has_scope = form.contains_key("scope");
    let credential = Credential::Presented(parent.as_str().into(), Choice::default());
    let refusal = async |error| bearer::refusal(&server, &request, &credential, &error).await;
    let parent = match server.gateway.verifier.verify(&config, &parent, "").await {
        Ok(parent) => parent,
        Err(error) => return Err(refusal(error).await),
    };
    let asked = asked(form).map_err(bad)?;
    let lane = parent.lane(&config, &Choice { tenant: asked.tenant.clone(), role: None });
    let in_force = config.clone();
    let delegated = lane.run(move || delegation::delegate(&in_force, &parent, asked)).await;
    let claims = match delegated.unwrap_or_else(|stalled| Err(stalled.into())) {
        Ok(claims) => claims,
        Err(error) => return Err(refusal(error).await),
    };
    let mut answer = serde_json::json!({
        "access_token": claims.sign(&config).map_err(|error| bad(error.to_string()))?,
        "issued_token_type": TOKEN_TYPE,
        "token_type": "Bearer",
        "expires_in": claims.lifetime_seconds(),
    });
    // No scope narrows a token, and RFC 8693 has the answer say what it got instead.
    if has_scope {
        answer["scope"] = format!("role:{}", claims.role).into();
    }
    Ok(([(CACHE_CONTROL, "no-store")], Json(answer)).into_response())
}

fn is_own_target(target: &str, endpoint: &str, config: &Config) -> bool {
    let audiences = config.auth.issuers.iter().flat_map(|it| &it.audience).map(String::as_str);
    audiences.chain([own_name(config)]).any(|it| it == target)
        || target
            .strip_prefix(endpoint)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn asked(mut form: Form) -> Result<delegation::Request, String> {
    let patterns = |list: String| {
        let patterns =
            list.split([',', ' ']).filter(|text| !text.is_empty()).map(str::parse::<Pattern>);
        patterns.collect::<Result<_, _>>().map_err(|error| format!("`tools`: {error}"))
    };
    let lifetime = form.remove("expires_in").map(|text| text.parse::<Seconds>()).transpose()?;
    Ok(delegation::Request {
        role: required(&mut form, "role")?,
        tenant: form.remove("tenant"),
        lifetime: lifetime.map_or(DEFAULT_LIFETIME, |seconds| seconds.0),
        scope: Scope {
            tools: form.remove("tools").map(patterns).transpose()?,
            task_id: form.remove("task_id"),
            session_id: form.remove("session_id"),
            worktree: form.remove("worktree").map(Into::into),
        },
    })
}

fn required(form: &mut Form, name: &str) -> Result<String, String> {
    form.remove(name).ok_or_else(|| {
        format!("`{name}` is missing; send it in an application/x-www-form-urlencoded body")
    })
}
