//! The console's files, as they are written. Nothing builds them, and no data goes into them.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    "console.css",
    "icon.svg",
    "main.js",
    "api.js",
    "dom.js",
    "parts.js",
    "session.js",
    "words.js",
    "views/access.js",
    "views/activity.js",
    "views/approvals.js",
    "views/chart.js",
    "views/running.js",
    "views/servers.js",
    "views/subjects.js",
];

pub(super) async fn index() -> Html<&'static str> {
    Html(include_str!("page/index.html"))
}

pub(super) async fn file(Path(name): Path<String>) -> Result<impl IntoResponse, StatusCode> {
    let (_, text) = FILES.iter().find(|(its, _)| *its == name).ok_or(StatusCode::NOT_FOUND)?;
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, kind)], *text))
}
