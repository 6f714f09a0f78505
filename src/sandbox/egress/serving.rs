//! Reads a program's HTTP requests, and answers those that go no further.

use axum::body::Body;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1 as server;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use super::host_connection::BUFFER_BYTES;
use super::session::Session;
use crate::model::network::Obstacle;

/// Until the connection ends, or turns into something else.
pub(super) async fn serve_requests<F>(
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    answer: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = hyper::Result<Response<Body>>>,
{
    let mut builder = server::Builder::new();
    builder.half_close(true).auto_date_header(false).max_buf_size(BUFFER_BYTES);
    builder.preserve_header_case(true).title_case_headers(true);
    let _ =
        builder.serve_connection(TokioIo::new(client), service_fn(answer)).with_upgrades().await;
}

pub(super) fn refusal(session: &Session, obstacle: &Obstacle) -> Response<Body> {
    let status = match obstacle {
        Obstacle::Failed(..) => StatusCode::BAD_GATEWAY,
        _ => StatusCode::FORBIDDEN,
    };
    own_answer(status, &session.words_for(obstacle))
}

pub(super) fn own_answer(status: StatusCode, words: &str) -> Response<Body> {
    let mut response = Response::new(Body::from(format!("rappmcp: {words}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
