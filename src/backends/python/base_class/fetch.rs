//! Downloads the pinned file into the cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Pin;
use crate::sys::digest::sha256;
use crate::sys::lane::blocking;
use crate::sys::web::{self, WebError};
use crate::sys::{ambient, files};

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("RAPPMCP_OFFLINE is set; unset it to fetch the kernel")]
    Offline,
    #[error("cannot fetch the kernel from {0}: {1}")]
    Download(String, WebError),
    #[error("the file at {0} does not match the digest in kernel.json, and was discarded")]
    WrongDigest(String),
    #[error("cannot write {}: {}; set RAPPMCP_CACHE to a writable folder", .0.display(), .1)]
    Cache(PathBuf, std::io::Error),
}

pub(crate) fn is_offline() -> bool {
    ambient::variable("RAPPMCP_OFFLINE").is_some_and(|value| value != "0")
}

impl Pin {
    /// Returns where the file now is.
    pub(crate) async fn fetch(&self) -> Result<PathBuf, FetchError> {
        if is_offline() {
            return Err(FetchError::Offline);
        }
        let path = self.cache_path();
        self.download(self.url(), &path).await.map(|()| path)
    }

    async fn download(&self, url: String, path: &Path) -> Result<(), FetchError> {
        match web::get(&url, self.size(), TIMEOUT).await {
            Ok(bytes) if sha256(&bytes) == self.sha256() => {
                let cached = path.to_owned();
                let written = blocking(move || files::write_private(&cached, &bytes));
                written.await.map_err(|error| FetchError::Cache(path.into(), error))
            }
            Ok(_) | Err(WebError::TooLarge(_)) => Err(FetchError::WrongDigest(without_login(&url))),
            Err(error) => Err(FetchError::Download(without_login(&url), error)),
        }
    }
}

fn without_login(url: &str) -> String {
    let shown = url::Url::parse(url).ok().and_then(|mut url| {
        url.set_username("").and(url.set_password(None)).ok().map(|()| url.into())
    });
    shown.unwrap_or_else(|| "a malformed URL".into())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    fn serve_once(body: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        });
        url
    }

    #[tokio::test]
    async fn a_failure_names_the_address_without_its_login() {
        let scratch = tempfile::tempdir().unwrap();
        let address = serve_once("altered");
        for (url, shown) in [(&*address, &*address), ("http://127.0.0.1:port/", "malformed URL")] {
            let url = url.replace("//", "//someone:hunter2@");
            let outcome = Pin::of("genuine").download(url, &scratch.path().join("file")).await;
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(shown), "{message}");
            assert!(!message.contains("someone") && !message.contains("hunter2"), "{message}");
        }
    }

    #[tokio::test]
    async fn only_a_download_with_the_pinned_digest_is_kept() {
        for (served, kept) in [("genuine", true), ("altered", false), ("genuine and more", false)] {
            let scratch = tempfile::tempdir().unwrap();
            let path = scratch.path().join("kernel/basic_agent.py");
            let outcome = Pin::of("genuine").download(serve_once(served), &path).await;
            assert_eq!(matches!(outcome, Err(FetchError::WrongDigest(_))), !kept);
            assert_eq!(std::fs::read_to_string(&path).ok().as_deref(), kept.then_some("genuine"));
        }
    }
}
